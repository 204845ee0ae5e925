"""Moving demand between a file and the database, in flat memory."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl

from forecastai.db.connection import Target, transaction
from forecastai.db.exporting import read_series
from forecastai.db.loading import Load, Loaded
from forecastai.db.tables import inspect_tables
from forecastai.files.demand import DemandFile
from forecastai.files.writer import write_batches

SAMPLE_ROWS = 500  # looked up to tell a file of new rows from one that repeats history
EXPORT_ROWS = 200_000  # written at a time
_EXPORTED = pl.Schema(
    {"unique_id": pl.String, "date": pl.Date, "qty": pl.Float64, "corrected_qty": pl.Float64}
)


def load_file(file: DemandFile, target: Target) -> Loaded:
    """Insert or update by series and date, all or nothing."""
    batches = file.batches()
    first = next(batches)
    sample, batches = first.gather_every(1 + first.height // SAMPLE_ROWS), chain([first], batches)
    with transaction(target) as connection:
        load, loaded = Load(connection, inspect_tables(connection, target.settings)), None
        if load.can_append(sample["unique_id"].to_list(), sample["date"].to_list()):
            loaded = load.append(_as_csv(batch.drop("row") for batch in batches))
            batches = file.batches()  # from the start, should a merge be needed after all
        loaded = loaded or _merge(file, batches, load)
        if loaded.inserted or loaded.updated:
            load.forget_outliers(min(file.seen.days), max(file.seen.days))
    return loaded


def _merge(file: DemandFile, batches: Iterator[pl.DataFrame], load: Load) -> Loaded:
    load.stage(_as_csv(batches))
    if duplicate := load.first_duplicate():
        raise file.duplicate_error(*duplicate)
    if misfit := load.first_misfit():
        (row, qty), column = misfit, load.tables.qty
        raise file.sheet.error(
            f"{load.tables.demand.label}.{column.name} ({column.declared}) cannot hold "
            f"{'an empty quantity' if qty is None else qty}. Correct the file, or change the column.",
            row,
        )
    return load.merge()


def _as_csv(batches: Iterator[pl.DataFrame]) -> Iterator[bytes]:
    """Reads the next batch while the server takes in this one."""
    chunks = (batch.write_csv(include_header=False).encode() for batch in batches)
    with ThreadPoolExecutor(1) as reader:
        ahead = reader.submit(next, chunks, b"")
        while chunk := ahead.result():
            ahead = reader.submit(next, chunks, b"")
            yield chunk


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
