"""forecastai outliers list, override and history"""

import datetime as dt
import getpass
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from forecastai.cli import options
from forecastai.cli.listing import Listing, listing_options, row_filters
from forecastai.cli.reading import reading_options
from forecastai.cli.terminal import cell, plain, tell
from forecastai.core.wording import counted
from forecastai.files.options import ReadOptions
lazy from forecastai.core.errors import InputError
lazy from forecastai.db.decisions.listing import COLUMNS, Filters, list_outliers
lazy from forecastai.db.decisions.overrides import apply_overrides, override_history
lazy from forecastai.db.read.series import add_key_parts, require_series
lazy from forecastai.decisions.override import Override
lazy from forecastai.files.decisions import read_decisions

SHOWN = ("unique_id", "date", "qty", "corrected_qty", "units_moved", "expected", "reason", "override")
SHOWN_STALE = ("unique_id", "date", "qty", "corrected_qty", "override", "override_value", "override_qty")


@click.command("list")
@options.database_options
@row_filters
@click.option("--search", metavar="TEXT", help="Only series whose id contains this.")
@click.option("--direction", type=click.Choice(["up", "down"]), help="Only spikes, or only dips.")
@click.option("--min-units", type=click.FloatRange(0), help="Only corrections of at least this many units.")
@click.option("--unreviewed", is_flag=True, help="Only those with no override.")
@click.option("--new", is_flag=True, help="Only those that the last run flagged first.")
@click.option("--stale", is_flag=True, help="List overrides whose qty has changed since they were made.")
@listing_options
def list_(
    config: Path | None, database_url: str | None, series: Sequence[str], listing: Listing, **chosen: Any
) -> None:
    """List outliers, ranked by units moved.

    A CSV or a file has empty `decision` and `note` columns, for `outliers override --file`.

    \b
    Example:  forecastai outliers list --unreviewed --output review.xlsx
    """
    with options.ready_database(config, database_url) as (connection, tables):
        if series and not chosen["stale"]:
            tables, series = require_series(connection, tables, series)
        rows = list_outliers(connection, tables, Filters(series or None, **chosen), listing.fetch)
        parts = add_key_parts(connection, tables, rows)
    # The planner's two columns stand beside the figures that they decide on.
    for_sheets = [
        *COLUMNS[:6],
        "decision",
        "note",
        "reason",
        *(name for name in COLUMNS[6:] if name != "reason"),
    ]
    shown, what = (SHOWN_STALE, "stale overrides") if chosen["stale"] else (SHOWN, "outliers")
    listing.show(rows, shown, [*for_sheets, *(name for name in parts if name not in for_sheets)], what)


@click.command()
@click.argument("unique_id", metavar="ID", required=False)
@click.argument("date", type=options.IsoDate(), required=False)
@click.option("--keep", is_flag=True, help="The value was real: leave it as it is.")
@click.option("--set", "value", type=float, metavar="QTY", help="Correct it to this, flagged or not.")
@click.option("--accept", is_flag=True, help="Take the suggested correction, and hold it there.")
@click.option("--clear", is_flag=True, help="Remove the override.")
@click.option("--reason", metavar="TEXT", help="Why, for whoever looks later.")
@click.option("--author", metavar="NAME", help="Who decided.  [default: your login name]")
@click.option("--file", type=options.FILE, help="Load the decision column of a file from `outliers list`.")
@options.database_options
@reading_options
def override(
    unique_id: str | None,
    date: dt.date | None,
    value: float | None,
    reason: str | None,
    author: str | None,
    file: Path | None,
    config: Path | None,
    database_url: str | None,
    reading: ReadOptions,
    **flags: bool,
) -> None:
    """Overrule the cleaner on one row, or on many from a file. It takes effect at once and outlives reruns.

    \b
    Examples:  forecastai outliers override SKU-1 2025-03-01 --keep --reason "A real contract"
               forecastai outliers override --file review.xlsx
    """
    actions: list[Any] = [name for name, given in {**flags, "set": value is not None}.items() if given]
    if file and (unique_id is not None or actions):
        raise click.UsageError("--file takes its rows and decisions from the file. Give nothing else.")
    if not file and (date is None or len(actions) != 1):
        raise click.UsageError(
            "Give ID, DATE and one of --keep, --set, --accept and --clear; or give --file."
        )

    with options.ready_database(config, database_url) as (connection, tables):
        if file:
            overrides = [
                Override(
                    d.unique_id, d.date, d.action, d.value, d.note or reason, d.qty, f"{file}, row {d.row}: "
                )
                for d in read_decisions(file, reading, tell, tables.key.part_names)
            ]
            if not overrides:
                raise InputError(f"No row of {file} has a decision. Write keep, accept, clear or a quantity.")
        else:
            assert unique_id is not None and date
            overrides = [Override(unique_id, date, actions[0], value, reason)]
        applied = apply_overrides(connection, tables, overrides, author or login_name())
    if file:
        stood = len(overrides) - applied.changed
        click.echo(f"{counted(applied.changed, 'decision')} stored, {stood:,} already stood.")
    else:
        done = "Done" if applied.changed else "Nothing to change"
        now = (
            "the row is gone"
            if applied.corrected[0] is None
            else f"corrected_qty is {cell(applied.corrected[0])}"
        )
        click.echo(f"{done}: for {plain(overrides[0].unique_id)} on {date}, {now}.")


def login_name() -> str:
    try:
        return getpass.getuser()
    except KeyError, OSError:  # a container's user may have no name
        return f"uid {os.getuid()}"


@click.command()
@click.argument("series", metavar="[ID]...", nargs=-1)
@options.database_options
@listing_options
def history(series: tuple[str, ...], config: Path | None, database_url: str | None, listing: Listing) -> None:
    """Show who changed which override, when and why, newest first.

    \b
    Example:  forecastai outliers history SKU-1
    """
    with options.ready_database(config, database_url) as (connection, tables):
        rows = override_history(connection, tables, series or None, listing.fetch)
        parts = add_key_parts(connection, tables, rows)
    columns = ("decided_at", "author", "unique_id", "date", "action", "qty", "value", "reason")
    listing.show(rows, columns, list(dict.fromkeys([*columns, "undo", *parts])), "overrides")
