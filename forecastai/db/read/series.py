"""Questions about the demand table's series that need none of their quantities in bulk."""

from collections import Counter
from collections.abc import Iterator, Sequence

from psycopg import sql

from forecastai.core.errors import InputError
from forecastai.db.connection import Connection
from forecastai.db.read.scans import ROWS_PER_CHUNK
from forecastai.db.schema.catalog import is_indexed
from forecastai.db.schema.spellings import with_spellings
from forecastai.db.schema.tables import Tables


def stored_keys(connection: Connection, tables: Tables, series: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """The key of each of `series` that the demand table has."""
    texts = sql.SQL(", ").join(tables.key.texts)
    query = "SELECT DISTINCT {id}, {texts} FROM {demand} d WHERE {named}"
    if is_indexed(connection, tables.demand, tables.key.names, tables.date, by_series=True):
        # One row of each is enough.
        query = """SELECT found.* FROM {asked},
                   LATERAL (SELECT {id}, {texts} FROM {demand} d WHERE {is_row}
                            ORDER BY {date} LIMIT 1) found"""
    values = {
        "named": tables.in_series(series),
        "asked": tables.key.as_rows(series),
        "is_row": tables.key.is_row,
    }
    found = connection.execute(tables.sql(query, texts=texts, date=tables.column(tables.date), **values))
    return {name: tuple(parts) for name, *parts in found}


def require_series(
    connection: Connection, tables: Tables, series: Sequence[str], source: str = ""
) -> tuple[Tables, list[str]]:
    """`tables` with the spellings of these series, and the id that stands for each."""
    tables = with_spellings(connection, tables, series)
    known = stored_keys(connection, tables, series)
    if unknown := [name for name in series if tables.key.id_of(name) not in known]:
        more = f" (nor {len(unknown) - 1:,} more of those named)" if len(unknown) > 1 else ""
        raise InputError(f"{source}There is no series {unknown[0]!r} in {tables.demand.label}{more}.")
    return tables, [tables.key.id_of(name) for name in series]


def add_key_parts(connection: Connection, tables: Tables, rows: Sequence[dict]) -> tuple[str, ...]:
    """Give each row the parts of its `unique_id` under their own names, unless taken. Returns the names."""
    if not (names := tables.key.part_names):
        return names
    readings = {name: tables.key.readings(name) for name in {row["unique_id"] for row in rows} if name}
    keys = {name: found[0] for name, found in readings.items() if found}
    if unclear := [name for name, found in readings.items() if len(found) > 1]:
        keys |= stored_keys(connection, tables, unclear)
    for row in rows:
        for name, part in zip(names, keys.get(row["unique_id"], [None] * len(names)), strict=True):
            row.setdefault(name, part)
    return names


def ordered_ids(connection: Connection, tables: Tables) -> list[str]:
    """Every id, in the order of the key."""
    query = """SELECT {id} FROM (SELECT DISTINCT {parts} FROM {demand} d WHERE {keyed}) d ORDER BY {parts}"""
    return [
        name for (name,) in connection.execute(tables.sql(query, parts=sql.SQL(", ").join(tables.key.parts)))
    ]


def rows_without_key(connection: Connection, tables: Tables, parts: Sequence[str]) -> Iterator[list[tuple]]:
    """The rows that the reader leaves out: id, date (if any), qty, corrected_qty and these key parts."""
    source, corrected = tables.shown
    texts = [text for name, text in zip(tables.key.names, tables.key.texts, strict=True) if name in parts]
    query = """SELECT {id}, CASE WHEN {day} BETWEEN '0001-01-01' AND '9999-12-31' THEN {day} END,
                      {qty}, {rest}
               FROM {source} WHERE {keyed} IS NOT TRUE ORDER BY 1, 2"""
    with connection.cursor("forecastai_rows_without_key") as cursor:
        cursor.execute(tables.sql(query, source=source, rest=sql.SQL(", ").join([corrected, *texts])))
        yield from iter(lambda: cursor.fetchmany(ROWS_PER_CHUNK), [])


def rows_by_day(connection: Connection, tables: Tables, series: Sequence[str] | None) -> Counter[int]:
    """What a reader counts as it goes, for a caller that has none."""
    query = (
        "SELECT {day} - date '1970-01-01', count(*) FROM {demand} d WHERE {keyed} AND {named} GROUP BY {day}"
    )
    return Counter(dict(connection.execute(tables.sql(query, named=tables.in_series(series))).fetchall()))
