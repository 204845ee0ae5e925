"""The stored calendar of events."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from psycopg import sql
from psycopg.rows import dict_row

from forecastai.core.event_kinds import plain_kind
from forecastai.core.panel import Events
from forecastai.db import locks
from forecastai.db.connection import Connection, json_text, set_local
from forecastai.db.decisions.attributes import has_values, having
from forecastai.db.packing import Coded, copy_binary, postgres_days
from forecastai.db.schema.tables import Tables, statement

EVENTS_PER_COPY = 100_000


@dataclass(frozen=True)
class EventFilters:
    series: Sequence[str] | None = None  # "" picks the events that are for every series
    kind: str | None = None  # in any spelling that a run takes for the same kind
    where: Mapping[str, Sequence[str]] | None = None  # for a group or series with a value of each
    since: dt.date | None = None  # events that overlap these days
    until: dt.date | None = None

    def condition(self, connection: Connection, tables: Tables) -> sql.Composed:
        conditions = {
            "coalesce(unique_id, '') = ANY({series}::text[]) AND scope IS NULL": self.series,
            "{scoped}": self.where,
            "kind = ANY({kinds}::text[])": self.kind is not None,
            "end_date >= {since}": self.since,
            "date <= {until}": self.until,
        }
        where = " AND ".join(["true", *(condition for condition, wanted in conditions.items() if wanted)])
        kinds = []
        if self.kind is not None:
            stored = connection.execute(tables.sql("SELECT DISTINCT kind FROM {events}"))
            kinds = [kind for (kind,) in stored if plain_kind(kind) == plain_kind(self.kind)]
        series, scoped = tables.key.with_spellings(self.series or ()), sql.SQL("true").format()
        if self.where:
            names = connection.execute(tables.sql("SELECT DISTINCT jsonb_object_keys(scope) FROM {events}"))
            own = having(connection, tables, self.where, also_known=[name for (name,) in names])
            scoped = sql.SQL("({} OR {})").format(own, has_values("scope", self.where))
        return tables.sql(
            where, series=series, scoped=scoped, kinds=kinds, since=self.since, until=self.until
        )


def store_events(
    connection: Connection, tables: Tables, events: Events, incident_id: int | None = None
) -> tuple[int, int]:
    """Add events, or move the end of one with the same series, start and kind. Returns both counts."""
    locks.wait_for(connection, locks.EVENTS, tables.own_schema)
    columns = "unique_id text, scope text, date date, end_date date, kind text"
    connection.execute(f"CREATE TEMP TABLE incoming_events ({columns})")
    ids = [name if isinstance(name, str) else "" for name in events.ids]
    scopes = [json_text(dict(name)) if isinstance(name, tuple) else "" for name in events.ids]
    scoped = np.array([bool(scope) for scope in scopes])
    for start in range(0, len(events.series), EVENTS_PER_COPY):
        part = slice(start, start + EVENTS_PER_COPY)
        series, kinds = events.series[part], Coded(events.kinds, events.kind[part])
        whom = Coded(ids, series), Coded(scopes, np.where(scoped[series], series, -1))
        days = postgres_days(events.starts[part]), postgres_days(events.ends[part])
        with connection.cursor().copy("COPY incoming_events FROM STDIN (FORMAT binary)") as copy:
            copy.write(copy_binary([*whom, *days, kinds]))
    set_local(connection, enable_nestloop="off")
    [(added, changed)] = connection.execute(
        tables.sql(statement("decisions/store_events"), incident=incident_id)
    )
    connection.execute("DROP TABLE incoming_events")
    return added, changed


def shared_events(connection: Connection, tables: Tables) -> Events:
    """The events that are for every series, or for a group."""
    query = """SELECT scope, kind,
                      array_agg(date - date '1970-01-01'), array_agg(end_date - date '1970-01-01')
               FROM {events} WHERE unique_id IS NULL GROUP BY scope, kind"""
    groups = connection.execute(tables.sql(query), binary=True).fetchall()
    group = np.repeat(np.arange(len(groups)), [len(starts) for _, _, starts, _ in groups])
    starts, ends = (np.array([day for row in groups for day in row[at]], np.int32) for at in (2, 3))
    whom = [tuple(sorted(scope.items())) if scope else None for scope, *_ in groups]
    return Events(whom, group, starts, ends, [kind for _, kind, *_ in groups], group)


def list_events(
    connection: Connection, tables: Tables, filters: EventFilters, limit: int | None = None
) -> list[dict[str, Any]]:
    query = """SELECT unique_id, date, end_date, kind, scope FROM {events} WHERE {where}
               ORDER BY date, unique_id NULLS FIRST, scope NULLS FIRST, kind LIMIT {limit}"""
    cursor = connection.cursor(row_factory=dict_row)
    return cursor.execute(
        tables.sql(query, where=filters.condition(connection, tables), limit=limit)
    ).fetchall()


def remove_events(connection: Connection, tables: Tables, filters: EventFilters) -> int:
    locks.wait_for(connection, locks.EVENTS, tables.own_schema)
    return connection.execute(
        tables.sql("DELETE FROM {events} WHERE {where}", where=filters.condition(connection, tables))
    ).rowcount
