"""forecastai series load"""

from pathlib import Path

import click

from forecastai.cli import options
from forecastai.cli.reading import reading_options
from forecastai.cli.terminal import plain, tell
from forecastai.core.wording import counted
from forecastai.files.options import ReadOptions
lazy from forecastai.core.config_file import load_config
lazy from forecastai.core.series import id_parts
lazy from forecastai.db.decisions.attributes import store_attributes
lazy from forecastai.db.read.series import stored_keys
lazy from forecastai.db.schema.spellings import with_spellings
lazy from forecastai.files.attributes import BY_ID, read_attributes


@click.group()
def series() -> None:
    """Tell the cleaner about series, such as each item's category."""


@series.command()
@click.argument("file", type=options.FILE)
@click.option("--replace", is_flag=True, help="Remove every loaded attribute first.")
@options.database_options
@reading_options
def load(
    file: Path, replace: bool, config: Path | None, database_url: str | None, reading: ReadOptions
) -> None:
    """Store attributes of series, all or nothing. The next run uses them.

    A row names a series by unique_id or by its key, or many series by a part of it, such as the item. Every
    other column is an attribute.

    \b
    Example:  forecastai series load items.csv --config config.yaml
    """
    loaded = load_config(config)
    context = loaded.outlier_detection.context
    with options.ready_database(loaded, database_url) as (connection, tables):
        key = tables.key.part_names
        rows = read_attributes(file, reading, id_parts(context, key), key, tell)
        if rows.by == BY_ID:
            # A master list also has items that are yet to sell, so these are no error.
            ids = [name for (name,) in rows.keys]
            tables = with_spellings(connection, tables, ids)
            known = stored_keys(connection, tables, ids)
            if unknown := [name for name in ids if tables.key.id_of(name) not in known]:
                tell(f"Ids with no demand yet: {len(unknown):,}, such as {unknown[0]!r}.")
        scopes = [dict(zip(rows.by, parts, strict=True)) for parts in rows.keys]
        store_attributes(connection, tables, scopes, rows.values, replace)
    stored = f"{', '.join(rows.values)} for {counted(len(scopes), 'row')}, by {' and '.join(rows.by)}"
    click.echo(plain(f"Stored {stored}. The next run uses them."))
