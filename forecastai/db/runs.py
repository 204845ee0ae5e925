"""The record of runs."""

import datetime as dt
from collections.abc import Sequence
from typing import Any

from psycopg import sql
from psycopg.rows import dict_row
from psycopg.types.json import Jsonb

from forecastai.db.connection import Connection
from forecastai.db.schema.tables import Tables
from forecastai.version import __version__

Summary = dict[str, Any]

HABIT_RUNS = 200  # half a year of nights, so that a monthly table has a habit too
# The day before which a run judged. No run can judge beyond the day on which it ran.
REACH = "least(as_of, started_at::date)"


def record_start(
    connection: Connection, tables: Tables, as_of: dt.date, settings: dict, series: Sequence[str] | None
) -> int:
    insert = """INSERT INTO {runs} (started_at, status, version, as_of, settings, scope)
                VALUES (now(), 'running', {app}, {as_of}, {settings}, {scope}::text[]) RETURNING run_id"""
    values = {"app": __version__, "as_of": as_of, "settings": Jsonb(settings), "scope": _scope(series)}
    [(run_id,)] = connection.execute(tables.sql(insert, **values))
    return run_id


def record_end(
    connection: Connection,
    tables: Tables,
    run_id: int,
    status: str,
    summary: Summary | None,
    error: str | None,
) -> None:
    """Close a run's record, unless it is closed: a commit whose answer was lost did publish."""
    update = """UPDATE {runs} SET finished_at = clock_timestamp(), status = {status}, summary = {summary},
                error = {error} WHERE run_id = {run} AND status = 'running'"""
    values = {"status": status, "summary": summary and Jsonb(summary), "error": error, "run": run_id}
    connection.execute(tables.sql(update, **values))


def close_abandoned(connection: Connection, tables: Tables) -> None:
    """Call this while holding the run lock: any run still open then is dead."""
    update = """UPDATE {runs} SET status = 'failed', error = 'The run was killed or lost its connection.'
                WHERE status = 'running'"""
    connection.execute(tables.sql(update))


def last_published(connection: Connection, tables: Tables, series: Sequence[str] | None) -> Summary | None:
    """The summary of the last published run on just these series."""
    query = """SELECT summary FROM {runs} WHERE status = 'published'
               AND scope IS NOT DISTINCT FROM {scope}::text[]
               ORDER BY run_id DESC LIMIT 1"""
    return next((summary for (summary,) in connection.execute(tables.sql(query, scope=_scope(series)))), None)


def overdue_habit(connection: Connection, tables: Tables) -> list[tuple[dt.date, int, int]]:
    """For each newest date that recent runs have seen, the least and most that the next was overdue."""
    query = """SELECT (summary ->> 'newest_date')::date, min(days), max(days)
               FROM (SELECT summary, (summary ->> 'days_overdue')::int AS days FROM {runs}
                     WHERE status = 'published' AND scope IS NULL
                     ORDER BY run_id DESC LIMIT {runs_back}) recent
               WHERE summary ->> 'newest_date' IS NOT NULL GROUP BY 1"""
    return connection.execute(tables.sql(query, runs_back=HABIT_RUNS)).fetchall()


def published_until(connection: Connection, tables: Tables, series: Sequence[str] | None) -> dt.date | None:
    """The latest day before which what is published now, of any of these series, was judged."""
    query = f"""SELECT max({REACH}) FROM {{runs}}
                WHERE status = 'published' AND coalesce(scope && {{scope}}::text[], true) AND run_id >= (
                    SELECT coalesce(max(run_id), 0) FROM {{runs}}
                    WHERE status = 'published' AND (scope IS NULL OR scope @> {{scope}}::text[]))"""
    return connection.execute(tables.sql(query, scope=_scope(series))).fetchall()[0][0]


def leave_for_next(
    connection: Connection, tables: Tables, run_id: int, memory: bytes, catalog: bytes | None
) -> None:
    """Store a run's memory and, for one on every series, its catalog, in place of those that they outdate."""
    forget = """UPDATE {runs} r SET (memory, catalog) = (NULL, NULL) FROM {runs} this
                WHERE this.run_id = {run} AND r.memory IS NOT NULL
                  AND (this.scope IS NULL OR r.scope = this.scope)"""
    connection.execute(tables.sql(forget, run=run_id))
    table = tables.sql("{runs}").as_string().replace("%", "%%")
    connection.execute(
        f"UPDATE {table} SET (memory, catalog) = (%b, %b) WHERE run_id = %s", (memory, catalog, run_id)
    )


def last_memory(
    connection: Connection, tables: Tables, series: Sequence[str] | None
) -> tuple[int, bytes] | None:
    """The id and memory of the last published run on every series, or on just these."""
    query = """SELECT run_id, memory FROM {runs}
               WHERE memory IS NOT NULL AND (scope IS NULL OR scope = {scope}::text[])
               ORDER BY run_id DESC LIMIT 1"""
    return connection.execute(tables.sql(query, scope=_scope(series)), binary=True).fetchone()


def last_catalog(connection: Connection, tables: Tables) -> bytes | None:
    found = connection.execute(
        tables.sql("SELECT catalog FROM {runs} WHERE catalog IS NOT NULL"), binary=True
    )
    return next((catalog for (catalog,) in found), None)


def last_run_on(connection: Connection, tables: Tables, unique_id: str | None) -> tuple[int, dt.date] | None:
    """The id and as-of of the last published run that covered this series (None: every series)."""
    query = """SELECT run_id, as_of FROM {runs}
               WHERE status = 'published' AND (scope IS NULL OR {name}::text = ANY(scope))
               ORDER BY run_id DESC LIMIT 1"""
    return connection.execute(tables.sql(query, name=unique_id)).fetchone()


def settings_of_run(connection: Connection, tables: Tables, run_id: int) -> dict[str, Any]:
    [(settings,)] = connection.execute(
        tables.sql("SELECT settings FROM {runs} WHERE run_id = {run}", run=run_id)
    )
    return settings


def recent_runs(
    connection: Connection, tables: Tables, limit: int, among: str = "true"
) -> list[dict[str, Any]]:
    """Newest first, without their settings, which can be large. `among` is a condition in SQL."""
    query = """SELECT run_id, started_at, status, cardinality(scope) AS scope, summary, error FROM {runs}
               WHERE {among}
               ORDER BY run_id DESC LIMIT {limit}"""
    cursor = connection.cursor(row_factory=dict_row)
    return cursor.execute(tables.sql(query, among=sql.SQL(among), limit=limit)).fetchall()


def other_table(connection: Connection, tables: Tables) -> str | None:
    """The demand table of the last published run, if it is not this one and still exists."""
    query = """SELECT name FROM (SELECT summary ->> 'table' AS name FROM {runs} WHERE status = 'published'
                                 ORDER BY run_id DESC LIMIT 1) last
               WHERE name <> {label} AND name IN (
                   SELECT nspname || '.' || relname
                   FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace)"""
    return next((name for (name,) in connection.execute(tables.sql(query, label=tables.demand.label))), None)


def list_runs(connection: Connection, tables: Tables, limit: int) -> list[dict[str, Any]]:
    """The latest runs, newest first."""
    query = """SELECT run_id, started_at, finished_at, status, version, as_of, settings, scope, summary, error
               FROM {runs} ORDER BY run_id DESC LIMIT {limit}"""
    return connection.cursor(row_factory=dict_row).execute(tables.sql(query, limit=limit)).fetchall()


def _scope(series: Sequence[str] | None) -> list[str] | None:
    return None if series is None else sorted(set(series))
