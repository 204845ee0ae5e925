"""Loading a file of demand into the database, in flat memory."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain

import polars as pl

from forecastai.db.connection import Target, mark_last, transaction
from forecastai.db.load.demand import Load, Loaded
from forecastai.db.schema.tables import inspect_tables
from forecastai.files.stream import DemandFile

SAMPLE_ROWS = 500  # looked up to tell a file of new rows from one that repeats history


def load_file(file: DemandFile, target: Target) -> Loaded:
    """Insert or update by series and date, all or nothing."""
    batches = file.batches()
    first = next(batches)
    sample, batches = first.gather_every(1 + first.height // SAMPLE_ROWS), chain([first], batches)
    with transaction(target) as connection:
        mark_last(connection)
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
