"""Handing the rows that a run has judged to PostgreSQL, where they wait until it publishes."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
from psycopg.sql import Composable

from forecastai.core.errors import ForecastaiError
from forecastai.core.panel import Days, Floats, Ints
from forecastai.db import locks
from forecastai.db.connection import Connection
from forecastai.db.packing import Coded, copy_binary, postgres_days
from forecastai.db.publish.publishing import find_rows, plan
from forecastai.db.schema.tables import Tables


@dataclass(frozen=True)
class JudgedRows:
    """Rows that are flagged or overridden, named as the staging table's columns are."""

    date: Days
    qty: Floats
    stored: Floats  # corrected_qty as it was read, where it differed from qty
    place: Ints  # where such a row was: 65,536 times its page, plus its line. Else -1.
    suggested: Floats  # the engine's correction; NaN where the row is not flagged
    z_score: Floats
    lower_bound: Floats
    upper_bound: Floats
    expected: Floats
    unique_id: Coded
    detection_method: Coded
    correction_method: Coded
    reason: Coded


class Stage:
    """Takes one shard's rows, in place of whatever an earlier try at that shard left."""

    def __init__(self, connection: Connection, tables: Tables, run_id: int, shard: int) -> None:
        self.connection, self.run_id, self.shard = connection, run_id, shard
        self.names = [field.name for field in fields(JudgedRows)]
        columns = ", ".join(["run_id", "shard", *self.names])
        self.copy = tables.sql(f"COPY {{staging}} ({columns}) FROM STDIN (FORMAT binary)")
        _hold_shard(connection, tables, run_id, shard)
        clear = "DELETE FROM {staging} WHERE run_id = {run} AND shard = {shard}"
        connection.execute(tables.sql(clear, run=run_id, shard=shard))

    def add(self, judged: JudgedRows) -> None:
        rows = len(judged.date)
        run, shard = np.full(rows, self.run_id, np.int64), np.full(rows, self.shard, np.int32)
        rest = [getattr(judged, name) for name in self.names[1:]]
        data = copy_binary([run, shard, postgres_days(judged.date), *rest])
        with self.connection.cursor().copy(self.copy) as copy:
            copy.write(data)


def collect(
    connection: Connection, tables: Tables, run_id: int, series: Sequence[str] | None, shards: int, rows: int
) -> Composable:
    """A query for the `rows` that a run's shards staged, and those that planners have overridden since."""
    for shard in range(shards):
        _hold_shard(connection, tables, run_id, shard)
    judged = tables.sql(
        "SELECT * FROM {staging} WHERE run_id = {run} AND shard < {shards}", run=run_id, shards=shards
    )
    [(staged,)] = connection.execute(tables.sql("SELECT count(*) FROM ({judged}) s", judged=judged))
    if staged != rows:
        raise ForecastaiError(f"{rows:,} rows were staged, but {staged:,} are there. Run again.")
    unstaged = """SELECT unique_id, date FROM {overrides} d WHERE {own} AND NOT EXISTS (
                      SELECT FROM ({judged}) s WHERE (s.unique_id, s.date) = (d.unique_id, d.date))"""
    plan(connection, lookups=False)
    if late := connection.execute(tables.sql(unstaged, own=tables.in_own(series), judged=judged)).fetchall():
        stage = """INSERT INTO {staging} (run_id, shard, unique_id, date, qty, stored, place)
                   SELECT {run}, 0, unique_id, date, qty, 'NaN', -1 FROM ({found}) s WHERE qty IS NOT NULL"""
        connection.execute(tables.sql(stage, run=run_id, found=find_rows(connection, tables, late, series)))
    return judged


def unstage(connection: Connection, tables: Tables, run_id: int) -> None:
    """Remove a run's rows, with any that killed runs left before it."""
    connection.execute(tables.sql("DELETE FROM {staging} WHERE run_id <= {run}", run=run_id))


def _hold_shard(connection: Connection, tables: Tables, run_id: int, shard: int) -> None:
    """Keep every other try at this shard out of the staging table until the transaction ends."""
    locks.wait_for(connection, locks.STAGING, f"{tables.own_schema}/{run_id}/{shard}")
