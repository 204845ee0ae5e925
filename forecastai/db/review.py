"""What the review page and `plot` read: a few whole series, and the state of the last runs."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from psycopg.rows import dict_row

from forecastai.core.panel import Days, Events, Floats
from forecastai.db.connection import Connection
from forecastai.db.schema.tables import Tables

Record = dict[str, Any]


@dataclass(frozen=True)
class History:
    """One series' rows in date order. A quantity that is NULL or infinite is NaN."""

    dates: Days
    qty: Floats
    corrected: Floats  # qty, where no run has written the row yet


def read_histories(connection: Connection, tables: Tables, series: Sequence[str]) -> dict[str, History]:
    """Those of `series` that have rows, in one scan at most."""
    query = """SELECT {id}, string_agg(float8send({day} - date '1970-01-01')
                                       || float8send(coalesce({qty}, 'NaN'))
                                       || float8send(coalesce({corrected}, {qty}, 'NaN')), '')
               FROM {demand} d WHERE {named} AND {keyed} GROUP BY 1"""
    found = {}
    for name, packed in connection.execute(tables.sql(query, named=tables.in_series(series)), binary=True):
        rows = np.frombuffer(packed, ">f8").reshape(-1, 3)
        rows = rows[np.argsort(rows[:, 0])].astype(np.float64)
        days, qty, corrected = np.where(np.isfinite(rows), rows, np.nan).T.copy()
        found[name] = History(days.astype(np.int32), qty, corrected)
    return found


def read_events(connection: Connection, tables: Tables, unique_id: str) -> Events:
    """The series' own events, and those for every series."""
    query = """SELECT date - date '1970-01-01', end_date - date '1970-01-01', kind
               FROM {events} WHERE unique_id = {name} OR unique_id IS NULL"""
    rows = connection.execute(tables.sql(query, name=unique_id)).fetchall()
    starts, ends = (np.array([row[at] for row in rows], np.int32) for at in (0, 1))
    kinds, kind = np.unique(np.array([row[2] for row in rows], object), return_inverse=True)
    return Events([unique_id], np.zeros(len(rows), np.int64), starts, ends, kinds.tolist(), kind)


def read_overrides(connection: Connection, tables: Tables, unique_id: str) -> dict[dt.date, Record]:
    query = tables.sql("SELECT * FROM {overrides} WHERE unique_id = {name}", name=unique_id)
    return {row["date"]: row for row in connection.cursor(row_factory=dict_row).execute(query)}


def last_run_on(connection: Connection, tables: Tables, unique_id: str | None) -> tuple[int, dt.date] | None:
    """The id and as-of of the last published run that covered this series (None: every series)."""
    query = """SELECT run_id, as_of FROM {runs}
               WHERE status = 'published' AND (scope IS NULL OR {name}::text = ANY(scope))
               ORDER BY run_id DESC LIMIT 1"""
    return connection.execute(tables.sql(query, name=unique_id)).fetchone()


def settings_of_run(connection: Connection, tables: Tables, run_id: int) -> Record:
    [(settings,)] = connection.execute(
        tables.sql("SELECT settings FROM {runs} WHERE run_id = {run}", run=run_id)
    )
    return settings


def recent_runs(connection: Connection, tables: Tables, limit: int, whole: bool = False) -> list[Record]:
    """Newest first, without their settings, which can be large. `whole`: published, and on every series."""
    query = """SELECT run_id, started_at, status, cardinality(scope) AS scope, summary, error FROM {runs}
               WHERE NOT {whole} OR (status = 'published' AND scope IS NULL)
               ORDER BY run_id DESC LIMIT {limit}"""
    cursor = connection.cursor(row_factory=dict_row)
    return cursor.execute(tables.sql(query, whole=whole, limit=limit)).fetchall()
