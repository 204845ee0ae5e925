"""Loading a file of demand into the database, in flat memory."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain

import polars as pl

from forecastai.db.connection import Target, mark_last, transaction
from forecastai.db.load.columns import Beside
from forecastai.db.load.demand import Load, Loaded
from forecastai.db.schema.tables import Tables, inspect_tables
from forecastai.files.formats.cells import quoted
from forecastai.files.inference.context import ATTRIBUTE, DRIVER, FLAG
from forecastai.files.stream import DemandFile
from forecastai.transfer.accidents import refuse_accidents

SAMPLE_ROWS = 500  # looked up to tell a file of new rows from one that repeats history


def load_file(file: DemandFile, target: Target, force: bool = False) -> Loaded:
    """Insert or update by series and date, all or nothing. `force` allows what looks like an accident."""
    read = file.batches()
    read = chain([next(read)], read)  # sums take the whole file, which need not hold the lock
    with transaction(target) as connection:
        mark_last(connection)
        tables = inspect_tables(connection, target.settings)
        beside = _beside(file, tables)
        load, loaded = Load(connection, tables, list(beside.values())), None
        batches = _rows(file, read, tables, list(beside))
        first = next(batches)
        sample, batches = first.gather_every(1 + first.height // SAMPLE_ROWS), chain([first], batches)
        if load.can_append(_csv(sample)):
            loaded = load.append(_ahead(batch.drop("row") for batch in batches))
            batches = _rows(file, file.batches(), tables, list(beside))  # should a merge be needed after all
        loaded = loaded or _merge(file, batches, load, force)
        if loaded.inserted or loaded.updated:
            load.forget_outliers(min(file.seen.days), max(file.seen.days))
    return loaded


def _beside(file: DemandFile, tables: Tables) -> dict[str, Beside]:
    """The context columns that the table has too, under their names in the file's batches."""
    read, named = file.layout.context, file.wanted.context
    found = {
        **{name: (ATTRIBUTE + name, "text") for name in read.groups},
        **{named.events[kind]: (FLAG + kind, "bool") for kind in read.flags},
        **{name: (DRIVER + name, "float8") for name in read.drivers},
    }
    ours = {*tables.key.names, tables.date.name, tables.qty.name, tables.corrected.name}
    return {
        source: Beside(column, kind)
        for name, (source, kind) in found.items()
        if name not in ours and (column := tables.demand.columns.get(name)) and not column.generated
    }


def _rows(
    file: DemandFile, batches: Iterator[pl.DataFrame], tables: Tables, beside: list[str]
) -> Iterator[pl.DataFrame]:
    """The file's batches, with the columns that `Load` takes."""
    key = [ATTRIBUTE + name for name in tables.key.part_names]
    for batch in batches:
        for name, column in zip(tables.key.part_names, key, strict=True):
            if len(empty := batch["row"].filter(batch[column].is_null())):
                raise file.sheet.error(f"the {name} is empty. Fill it in, or remove the row.", empty[0])
        yield batch.select("row", *(key or ["unique_id"]), "date", "qty", *beside)


def _merge(file: DemandFile, batches: Iterator[pl.DataFrame], load: Load, force: bool) -> Loaded:
    demand = load.tables.demand
    load.stage(_ahead(batches))
    if duplicate := load.first_duplicate():
        raise file.duplicate_error(*duplicate)
    if misfit := load.first_misfit():
        row, column, value = misfit
        raise file.sheet.error(
            f"{demand.label}.{column} ({demand.columns[column].declared}) cannot hold "
            f"{'an empty quantity' if value is None else value}. Correct the file, or change the column.",
            row,
        )
    load.compare()
    if shared := load.first_shared():
        row, name, date, count = shared
        raise file.sheet.error(
            f"{demand.label} has {count} rows for {quoted(name)} on {date}, and this one row would replace "
            "them all. If another column tells them apart, add it to database.id_column. "
            "Otherwise merge them first.",
            row,
        )
    if not force:
        refuse_accidents(file, load)
    return load.merge()


def _csv(batch: pl.DataFrame) -> bytes:
    return batch.write_csv(include_header=False).encode()


def _ahead(batches: Iterator[pl.DataFrame]) -> Iterator[bytes]:
    """Reads the next batch while the server takes in this one."""
    chunks = map(_csv, batches)
    with ThreadPoolExecutor(1) as reader:
        ahead = reader.submit(next, chunks, b"")
        while chunk := ahead.result():
            ahead = reader.submit(next, chunks, b"")
            yield chunk
