"""Reading a seeded sample of the series, and their events, without writing anything."""

import tempfile
from collections.abc import Sequence

import numpy as np

from forecastai.core.errors import ForecastaiError
from forecastai.core.panel import Events, Panel, offsets_of
from forecastai.db.connection import Connection, Target, connect, prepare
from forecastai.db.read.reader import Batch, Reader
from forecastai.db.read.scans import Shard
from forecastai.db.schema.tables import Tables, inspect_tables, statement


def read_sample(target: Target, size: int, seed: int) -> tuple[Panel, Events]:
    with connect(target) as connection, connection.transaction(), tempfile.TemporaryFile() as scratch:
        connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        prepare(connection, target.settings)
        tables = inspect_tables(connection, target.settings)
        series = sample_ids(connection, tables, size, seed)
        if not series:
            raise ForecastaiError(f"{tables.demand.label} in {target.name} has no demand. Load some first.")
        reader = Reader(connection, tables, Shard(series), scratch)
        for scan in reader.scans:
            reader.park(scan.fetch(connection))
        return _joined([load() for load in reader.batches()])


def sample_ids(connection: Connection, tables: Tables, size: int, seed: int) -> list[str]:
    by_index = _has_index_in_id_order(connection, tables)
    ids = tables.sql(
        statement("read/skip_scan_ids") if by_index else "SELECT DISTINCT {d_id} FROM {demand} d"
    )
    query = tables.sql(statement("read/sample_series"), ids=ids, seed=str(seed), size=size)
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
        (tables.demand.oid, tables.id.name),
    )
    return found.fetchone() is not None


def _joined(batches: Sequence[Batch]) -> tuple[Panel, Events]:
    panels, events = [batch.panel for batch in batches], [batch.events for batch in batches]
    panel = Panel(
        [name for part in panels for name in part.ids],
        offsets_of(np.concatenate([np.diff(part.offsets) for part in panels])),
        np.concatenate([part.dates for part in panels]),
        np.concatenate([part.values for part in panels]),
    )
    firsts = offsets_of(np.array([len(part.ids) for part in events]))
    return panel, Events(
        [name for part in events for name in part.ids],
        np.concatenate([part.series + first for part, first in zip(events, firsts, strict=False)]),
        np.concatenate([part.starts for part in events]),
        np.concatenate([part.ends for part in events]),
        events[0].kinds,  # a reader numbers kinds alike in all its batches
        np.concatenate([part.kind for part in events]),
    )
