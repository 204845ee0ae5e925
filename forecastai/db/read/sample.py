"""Reading a seeded sample of the series, and their events, without writing anything."""

from psycopg import sql

from forecastai.core.errors import ForecastaiError
from forecastai.core.panel import Events, Panel
from forecastai.core.settings import Context
from forecastai.db.connection import Connection, Target, transaction
from forecastai.db.read.reader import read_series
from forecastai.db.read.request import Request
from forecastai.db.schema.spellings import with_spellings
from forecastai.db.schema.tables import Tables, inspect_tables, statement


def read_sample(target: Target, size: int, seed: int, context: Context) -> tuple[Panel, Events | None]:
    with transaction(target, repeatable=True) as connection:
        tables = with_spellings(connection, inspect_tables(connection, target.settings))
        series = sample_ids(connection, tables, size, seed)
        if not series:
            raise ForecastaiError(f"{tables.demand.label} in {target.name} has no demand. Load some first.")
        batch = read_series(connection, tables, Request(series, context))
    return batch.panel, batch.events


def sample_ids(connection: Connection, tables: Tables, size: int, seed: int) -> list[str]:
    keys = tables.sql("SELECT DISTINCT {parts} FROM {demand} d", parts=sql.SQL(", ").join(tables.key.parts))
    if not tables.key.part_names and _has_index_in_id_order(connection, tables):
        keys = tables.sql(statement("read/skip_scan_ids"), key=sql.Identifier(*tables.key.names))
    query = tables.sql(statement("read/sample_series"), keys=keys, seed=str(seed), size=size)
    return [name for (name,) in connection.execute(query)]


def _has_index_in_id_order(connection: Connection, tables: Tables) -> bool:
    """Without one, each probe of a skip scan would read the whole table."""
    found = connection.execute(
        """SELECT 1 FROM pg_index
           JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[0]
           JOIN pg_opclass c ON c.oid = indclass[0] JOIN pg_am am ON am.oid = opcmethod
           WHERE indrelid = %s AND attname = %s AND indisvalid AND indpred IS NULL AND amname = 'btree'
             AND opcdefault AND indcollation[0] = attcollation
             AND indoption[0] IN (0, 3)  -- plain ASC or DESC
             AND NOT EXISTS (SELECT FROM pg_inherits JOIN pg_class p ON p.oid = inhparent
                             WHERE inhparent = indrelid AND relkind = 'r')  -- children inherit no index""",
        (tables.demand.oid, *tables.key.names),
    )
    return found.fetchone() is not None
