"""The stored calendar of events."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from psycopg import sql
from psycopg.rows import dict_row

from forecastai.core.event_kinds import plain_kind
from forecastai.core.panel import Events
from forecastai.db import locks
from forecastai.db.connection import Connection, set_local
from forecastai.db.packing import Coded, copy_binary, postgres_days
from forecastai.db.schema.tables import Tables, statement

EVENTS_PER_COPY = 100_000


@dataclass(frozen=True)
class EventFilters:
    series: Sequence[str] | None = None  # "" picks the events that are for every series
    kind: str | None = None  # in any spelling that a run takes for the same kind
    since: dt.date | None = None  # events that overlap these days
    until: dt.date | None = None

    def condition(self, connection: Connection, tables: Tables) -> sql.Composed:
        conditions = {
            "coalesce(unique_id, '') = ANY({series}::text[])": self.series,
            "kind = ANY({kinds}::text[])": self.kind is not None,
            "end_date >= {since}": self.since,
            "date <= {until}": self.until,
        }
        where = " AND ".join(["true", *(condition for condition, wanted in conditions.items() if wanted)])
        kinds = []
        if self.kind is not None:
            stored = connection.execute(tables.sql("SELECT DISTINCT kind FROM {events}"))
            kinds = [kind for (kind,) in stored if plain_kind(kind) == plain_kind(self.kind)]
        return tables.sql(
            where, series=list(self.series or ()), kinds=kinds, since=self.since, until=self.until
        )


def store_events(connection: Connection, tables: Tables, events: Events) -> tuple[int, int]:
    """Add events, or move the end of one with the same series, start and kind. Returns both counts."""
    locks.wait_for(connection, locks.EVENTS, tables.own_schema)
    connection.execute(tables.sql("CREATE TEMP TABLE incoming_events (LIKE {events}) ON COMMIT DROP"))
    ids = [name if isinstance(name, str) else "" for name in events.ids]
    for start in range(0, len(events.series), EVENTS_PER_COPY):
        part = slice(start, start + EVENTS_PER_COPY)
        starts, ends = postgres_days(events.starts[part]), postgres_days(events.ends[part])
        with connection.cursor().copy("COPY incoming_events FROM STDIN (FORMAT binary)") as copy:
            copy.write(
                copy_binary(
                    [Coded(ids, events.series[part]), starts, ends, Coded(events.kinds, events.kind[part])]
                )
            )
    set_local(connection, enable_nestloop="off")
    [(added, changed)] = connection.execute(tables.sql(statement("decisions/store_events")))
    return added, changed


def list_events(
    connection: Connection, tables: Tables, filters: EventFilters, limit: int | None = None
) -> list[dict[str, Any]]:
    query = """SELECT unique_id, date, end_date, kind FROM {events} WHERE {where}
               ORDER BY date, unique_id NULLS FIRST, kind LIMIT {limit}"""
    cursor = connection.cursor(row_factory=dict_row)
    return cursor.execute(
        tables.sql(query, where=filters.condition(connection, tables), limit=limit)
    ).fetchall()


def remove_events(connection: Connection, tables: Tables, filters: EventFilters) -> int:
    locks.wait_for(connection, locks.EVENTS, tables.own_schema)
    return connection.execute(
        tables.sql("DELETE FROM {events} WHERE {where}", where=filters.condition(connection, tables))
    ).rowcount
