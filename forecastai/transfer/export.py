"""Writing the database's demand to a file, in flat memory."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl

from forecastai.db.connection import Target, transaction
from forecastai.db.read.export import read_series
from forecastai.db.schema.tables import inspect_tables
from forecastai.files.writing import write_batches

EXPORT_ROWS = 200_000  # written at a time
_EXPORTED = pl.Schema(
    {"unique_id": pl.String, "date": pl.Date, "qty": pl.Float64, "corrected_qty": pl.Float64}
)


def export_file(output: Path, target: Target) -> int:
    """Returns the number of rows."""
    rows = 0

    def batches(series: Iterator[tuple]) -> Iterator[pl.DataFrame]:
        nonlocal rows
        batch = pl.DataFrame(schema=_EXPORTED)
        for ids, lengths, (days, qty, corrected) in series:
            id_of_row = pl.Series(ids, dtype=pl.String).gather(np.repeat(np.arange(len(ids)), lengths))
            dates = pl.Series(days, nan_to_null=True).cast(pl.Int32).cast(pl.Date)
            columns = {"unique_id": id_of_row, "date": dates, "qty": qty, "corrected_qty": corrected}
            batch = batch.vstack(pl.DataFrame(columns))
            rows += len(days)
            if batch.height >= EXPORT_ROWS:
                yield batch
                batch = batch.clear()
        yield batch

    with (
        transaction(target) as connection,
        closing(read_series(connection, inspect_tables(connection, target.settings))) as series,
    ):
        write_batches(batches(series), output)
    return rows
