"""Writing the database's demand to a file, in flat memory."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from forecastai.db.connection import Target, transaction
from forecastai.db.read.reader import Batch, Reader, open_reader
from forecastai.db.read.request import Request
from forecastai.db.read.series import ordered_ids, rows_without_key
from forecastai.db.schema.spellings import with_spellings
from forecastai.db.schema.tables import inspect_tables
from forecastai.files.writing import write_batches

EXPORT_ROWS = 200_000  # written at a time
_EXPORTED = {"unique_id": pl.String, "date": pl.Date, "qty": pl.Float64, "corrected_qty": pl.Float64}


def export_file(output: Path, target: Target) -> int:
    """Write every row, by series and date. Returns their number."""
    with transaction(target, repeatable=True) as connection:
        tables = with_spellings(connection, inspect_tables(connection, target.settings))
        with open_reader(connection, tables, Request(context=None)) as reader:
            reader.index.number(
                ordered_ids(connection, tables)
            )  # batches keep the order in which ids are met
            reader.read()
            write_batches(_frames(reader), output)
    return reader.rows_by_day.total() + reader.rows_without_key


def _frames(reader: Reader) -> Iterator[pl.DataFrame]:
    parts = [name for name in reader.tables.key.part_names if name not in _EXPORTED]
    schema = pl.Schema(_EXPORTED | dict.fromkeys(parts, pl.String))
    for part in reader.parts(EXPORT_ROWS):
        yield pl.DataFrame(_columns(reader.load(part), parts)).cast(schema)
    if reader.rows_without_key:
        for rows in rows_without_key(reader.connection, reader.tables, parts):
            yield pl.DataFrame(rows, schema, orient="row")


def _columns(batch: Batch, parts: list[str]) -> dict[str, pl.Series | np.ndarray]:
    panel = batch.panel
    series = np.repeat(np.arange(len(panel.ids)), panel.lengths)
    return {
        "unique_id": pl.Series(panel.ids, dtype=pl.String).gather(series),
        "date": panel.dates,
        "qty": panel.values,
        "corrected_qty": batch.corrected,
        **{name: pl.Series(panel.attributes[name], dtype=pl.String).gather(series) for name in parts},
    }
