"""forecastai events load, list and remove"""

from pathlib import Path
from typing import Any

import click

from forecastai.cli import options
from forecastai.cli.listing import Listing, listing_options, row_filters
from forecastai.cli.reading import reading_options
from forecastai.cli.terminal import plain, tell
from forecastai.core.wording import counted
from forecastai.files.options import ReadOptions
lazy from forecastai.core.config_file import load_config
lazy from forecastai.core.errors import InputError
lazy from forecastai.db.decisions.attributes import attribute_names
lazy from forecastai.db.decisions.events import EventFilters, list_events, remove_events, store_events
lazy from forecastai.db.read.series import add_key_parts, require_series
lazy from forecastai.files.events import read_events

kind_option = click.option("--kind", help="Only events of this kind.")


@click.group()
def events() -> None:
    """Tell the cleaner about promotions, holidays and stock-outs."""


@events.command()
@click.argument("file", type=options.FILE)
@click.option("--replace", is_flag=True, help="Remove every stored event first.")
@options.database_options
@reading_options
def load(
    file: Path, replace: bool, config: Path | None, database_url: str | None, reading: ReadOptions
) -> None:
    """Store the events of a file, all or nothing. The next run uses them.

    Its columns are unique_id (empty for every series), date, optionally end_date, and kind. A row may name
    an attribute in place of the id, such as a store, and give days_before and days_after.

    \b
    Example:  forecastai events load promotions.csv
    """
    loaded = load_config(config)
    context = loaded.outlier_detection.context
    with options.ready_database(loaded, database_url) as (connection, tables):
        found = read_events(
            file, reading, tell, attribute_names(connection, tables, context), tables.key.part_names
        )
        if not len(found.series):
            raise InputError(
                f"{file} has no events. To remove those stored, use `forecastai events remove --all`."
            )
        require_series(connection, tables, [name for name in found.ids if isinstance(name, str)], f"{file}: ")
        removed = remove_events(connection, tables, EventFilters()) if replace else 0
        added, changed = store_events(connection, tables, found)
    kinds = plain(", ".join(sorted(found.kinds)[:10]))
    counts = f"{added:,} added, {changed:,} given a new end" + f", {removed:,} removed" * replace
    if repeats := len(found.series) - len(set(zip(found.series, found.starts, found.kind, strict=True))):
        counts += f", {counted(repeats, 'repeat')} merged under the latest end"
    click.echo(f"Read {counted(len(found.series), 'event')} ({kinds}): {counts}. The next run uses them.")


@events.command("list")
@options.database_options
@row_filters
@kind_option
@listing_options
def list_(config: Path | None, database_url: str | None, listing: Listing, **chosen: Any) -> None:
    """List the stored events by date. One that names no id or attribute is for every series.

    \b
    Example:  forecastai events list --kind promotion --from 2025-01-01
    """
    with options.ready_database(config, database_url) as (connection, tables):
        rows = list_events(connection, tables, EventFilters(**chosen), listing.fetch)
        scopes = [row.pop("scope") or {} for row in rows]
        own = ["unique_id", "date", "end_date", "kind"]
        named = [
            *add_key_parts(connection, tables, rows),
            *sorted({name for scope in scopes for name in scope}),
        ]
    columns = list(dict.fromkeys([*own, *named]))
    for row, scope in zip(rows, scopes, strict=True):
        row.update({name: scope.get(name, row.get(name)) for name in columns[len(own) :]})
    listing.show(rows, columns, columns, "events")


@events.command()
@options.database_options
@row_filters
@kind_option
@click.option("--all", "everything", is_flag=True, help="Remove every event.")
def remove(config: Path | None, database_url: str | None, everything: bool, **chosen: Any) -> None:
    """Remove the events that `events list` shows for the same filters.

    \b
    Example:  forecastai events remove --series SKU-1 --kind stockout
    """
    if everything == any(chosen.values()):
        raise click.UsageError("Give --all, or one or more of --series, --where, --kind, --from and --to.")

    with options.ready_database(config, database_url) as (connection, tables):
        removed = remove_events(connection, tables, EventFilters(**chosen))
    click.echo(f"Removed {counted(removed, 'event')}." + " The next run does without them." * bool(removed))
