"""The record of runs."""

import datetime as dt
from collections.abc import Sequence
from typing import Any

from psycopg.rows import dict_row
from psycopg.types.json import Jsonb

from forecastai.db.connection import Connection
from forecastai.db.schema.tables import Tables
from forecastai.version import __version__

Summary = dict[str, Any]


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


def last_published(
    connection: Connection, tables: Tables, series: Sequence[str] | None, settings: dict | None = None
) -> Summary | None:
    """The summary of the last published run on this scope and, if given, with these settings."""
    query = """SELECT summary FROM {runs}
               WHERE status = 'published' AND scope IS NOT DISTINCT FROM {scope}::text[]
                 AND coalesce(settings - 'guardrail' = {settings}::jsonb - 'guardrail', true)
               ORDER BY run_id DESC LIMIT 1"""
    found = connection.execute(tables.sql(query, scope=_scope(series), settings=settings and Jsonb(settings)))
    return next((summary for (summary,) in found), None)


def other_table(connection: Connection, tables: Tables) -> str | None:
    """The demand table of the last published run, if it is not this one and still exists."""
    query = """SELECT name FROM (SELECT summary ->> 'table' AS name FROM {runs} WHERE status = 'published'
                                 ORDER BY run_id DESC LIMIT 1) last
               WHERE name <> {label} AND name IN (SELECT schemaname || '.' || tablename FROM pg_tables)"""
    return next((name for (name,) in connection.execute(tables.sql(query, label=tables.demand.label))), None)


def list_runs(connection: Connection, tables: Tables, limit: int) -> list[dict[str, Any]]:
    """The latest runs, newest first."""
    query = tables.sql("SELECT * FROM {runs} ORDER BY run_id DESC LIMIT {limit}", limit=limit)
    return connection.cursor(row_factory=dict_row).execute(query).fetchall()


def _scope(series: Sequence[str] | None) -> list[str] | None:
    return None if series is None else sorted(set(series))
