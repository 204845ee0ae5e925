"""Printing rows as a table, CSV or JSON, or writing them to a file."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Any

import click

from forecastai.cli.options import FILE, IsoDate, json_option
from forecastai.cli.terminal import plain, print_json, print_table
from forecastai.core.wording import counted
lazy from forecastai.files.writing import write_table

Command = Callable[..., Any]

TABLE_ROWS = 50  # about a screen


@dataclass(frozen=True)
class Listing:
    form: str
    output: Path | None
    limit: int | None

    @property
    def fetch(self) -> int | None:
        """How many rows to ask for. One more than a table shows tells whether it is cut short."""
        return self.limit or (TABLE_ROWS + 1 if self.form == "table" and not self.output else None)

    def show(self, rows: list[dict[str, Any]], brief: Sequence[str], full: Sequence[str], what: str) -> None:
        """A table has the `brief` columns, a CSV or file the `full` ones, and JSON all that the rows have."""
        if self.output or self.form == "csv":
            columns = {name: [row.get(name) for row in rows] for name in full}
            if not self.output and sys.stdout.isatty():  # a pipe or a file gets the true text
                for cells in columns.values():
                    cells[:] = [plain(cell) if isinstance(cell, str) else cell for cell in cells]
            write_table(columns, self.output or sys.stdout)
            if self.output:
                click.echo(plain(f"Wrote {counted(len(rows), 'row')} to {self.output}."))
        elif self.form == "json":
            print_json(rows)
        elif not rows:
            click.echo(f"No {what}.")
        else:
            shown = rows[: self.limit or TABLE_ROWS]
            print_table(brief, [[row[name] for name in brief] for row in shown])
            if len(shown) < len(rows):
                click.echo(f"These are the first {len(shown)}. --limit or --output gives more.", err=True)


def listing_options(command: Command) -> Command:
    """The command gets one argument, `listing: Listing`."""

    @click.option(
        "--limit",
        type=click.IntRange(1, 10**9),
        help=f"How many rows.  [default: {TABLE_ROWS} in a table, else all]",
    )
    @click.option(
        "--format",
        "form",
        type=click.Choice(["table", "csv", "json"]),
        default="table",
        help="What to print.",
    )
    @json_option
    @click.option("--output", type=FILE, help="Write a .csv, .xlsx or .parquet file instead.")
    @wraps(command)
    def with_listing(limit: int | None, form: str, as_json: bool, output: Path | None, **given: Any) -> Any:
        if output and (as_json or form == "json"):
            raise click.UsageError("--output writes .csv, .xlsx or .parquet. For JSON, drop it and redirect.")
        return command(listing=Listing("json" if as_json else form, output, limit), **given)

    return with_listing


def row_filters(command: Command) -> Command:
    """Adds `series`, `where`, `since` and `until`."""
    about = "Only where an attribute has this value, as in store=17. Repeat it for more."
    command = click.option("--where", multiple=True, metavar="NAME=VALUE", callback=_where, help=about)(
        command
    )
    command = click.option("--to", "until", type=IsoDate(), help="Only up to this date.")(command)
    command = click.option("--from", "since", type=IsoDate(), help="Only from this date.")(command)
    return click.option(
        "--series", multiple=True, metavar="ID", help="Only this series. Repeat it for more."
    )(command)


def _where(context: click.Context, option: click.Parameter, given: Sequence[str]) -> dict[str, list[str]]:
    """Each attribute's values. A row needs one of those of every attribute."""
    where: dict[str, list[str]] = {}
    for name, equals, value in (text.partition("=") for text in given):
        if not equals:
            raise click.BadParameter("write it as NAME=VALUE, such as store=17.")
        where.setdefault(name, []).append(value)
    return where
