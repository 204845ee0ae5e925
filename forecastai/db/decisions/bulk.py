"""All the outliers that match a filter: their totals, their groups, and one decision on them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from psycopg import sql
from psycopg.rows import class_row, dict_row
from psycopg.types.json import Jsonb

from forecastai.core.errors import InputError
from forecastai.core.panel import Events, to_day
from forecastai.db import locks
from forecastai.db.connection import Connection, set_local
from forecastai.db.decisions.events import store_events
from forecastai.db.decisions.listing import Filters, list_outliers, matching
from forecastai.db.decisions.overrides import Applied, apply_overrides, record_decision
from forecastai.db.publish.checking import CHECKSUM
from forecastai.db.schema.tables import Tables
from forecastai.decisions.override import Action, OnView, Override

MOST_ROWS = 50_000  # in one decision, for which every other planner has to wait


@dataclass(frozen=True)
class Matches:
    rows: int  # at most MOST_ROWS + 1
    series: int
    decided: int
    units_moved: float
    mark: str  # changes if any of the rows, their corrections or their decisions do


def describe_matches(connection: Connection, tables: Tables, filters: Filters) -> Matches:
    query = f"""SELECT count(*) AS rows, count(DISTINCT unique_id COLLATE "C") AS series,
                       count(*) FILTER (WHERE NOT {{unreviewed}}) AS decided, {{units_in_all}} AS units_moved,
                       concat({CHECKSUM}, '_',
                              sum(hashtext(concat(unique_id, date, correction_method)))) AS mark
                FROM (SELECT x.* FROM {{source}} x WHERE {{where}} LIMIT {{limit}}) x"""
    query_values = matching(connection, tables, filters) | {"limit": MOST_ROWS + 1}
    return (
        connection.cursor(row_factory=class_row(Matches))
        .execute(tables.sql(query, **query_values))
        .fetchall()[0]
    )


def decide_matches(
    connection: Connection,
    tables: Tables,
    filters: Filters,
    mark: str,
    action: Action,
    note: str | None,
    author: str,
    about: str,
) -> Applied:
    """Decide on the matches that had this `mark`. A row whose qty has changed since the run is left out."""
    locks.wait_for(connection, locks.WRITING, tables.own_schema)
    matches = describe_matches(connection, tables, filters)
    if matches.rows > MOST_ROWS:
        raise InputError(f"One decision covers at most {MOST_ROWS:,} rows. Narrow the filters.")
    if matches.mark != mark:
        raise InputError("These rows have changed since you looked, so nothing was stored. Look again.")
    overrides = [
        Override(
            row["unique_id"], row["date"], action, None, note, on_view=OnView(row["qty"], row["decision_id"])
        )
        for row in list_outliers(connection, tables, filters)
        if action != "clear" or row["override"]
    ]
    set_local(connection, enable_hashjoin="on")  # a list of overrides turns it off
    decision = record_decision(connection, tables, author, about=about)
    applied = overrides and apply_overrides(
        connection, tables, overrides, author, decision, skip_refused=True
    )
    if not (applied and applied.changed):
        raise InputError("That would change none of these rows, so nothing was stored.")
    return applied


def declare_event(
    connection: Connection, tables: Tables, filters: Filters, kind: str, author: str, about: str
) -> None:
    """An event on the filters' dates, for their series, or their group, or else for every series."""
    if not (filters.since and filters.until and filters.since <= filters.until) or filters.search:
        raise InputError("An event needs its dates, and cannot be for a search. Nothing was stored.")
    locks.wait_for(connection, locks.WRITING, tables.own_schema)
    matching(connection, tables, filters)  # refuses an attribute that the next run would
    scope = tuple(sorted((name, values[0]) for name, values in (filters.where or {}).items()))
    whom, first = filters.series[0] if filters.series else scope or None, np.zeros(1, np.int64)
    starts, ends = (np.array([to_day(date)], np.int32) for date in (filters.since, filters.until))
    added, _ = store_events(connection, tables, Events([whom], first, starts, ends, [kind], first))
    if not added:
        raise InputError("Such an event already starts on that date. Nothing was stored.")
    event = {"date": str(filters.since), "end_date": str(filters.until), "kind": kind}
    named = {"unique_id": whom} if isinstance(whom, str) else {"scope": dict(scope)} if scope else {}
    record_decision(connection, tables, author, about=about, effects=Jsonb({"declared": event | named}))


def list_groups(
    connection: Connection,
    tables: Tables,
    filters: Filters,
    column: str | None,
    attribute: str | None,
    limit: int,
    offset: int,
) -> list[dict[str, Any]]:
    """The matches folded by a `column` or else an `attribute`, most units moved first."""
    name: sql.Composable = sql.Identifier("x", column) if column else sql.SQL("a.name")
    # OFFSET has each series' value read from its JSON once, and not for each of its outliers.
    named = """LEFT JOIN (SELECT unique_id AS id, attributes ->> {attribute} AS name FROM {series} OFFSET 0) a
               ON a.id = x.unique_id"""
    query = f"""SELECT {{name}} AS name, count(*) AS outliers, {{units_in_all}} AS units_moved,
                       min(date) AS first_date, max(date) AS last_date, count(*) OVER () AS total
                FROM {{source}} x {"" if column else named} WHERE {{where}}
                GROUP BY 1 ORDER BY 3 DESC, 2 DESC, 1 LIMIT {{limit}} OFFSET {{offset}}"""
    values = matching(connection, tables, filters) | {"name": name, "attribute": attribute}
    set_local(connection, enable_hashjoin="on")
    if column == "unique_id":  # each parallel worker would build nearly every group, and take longer
        set_local(connection, max_parallel_workers_per_gather=0)
    cursor = connection.cursor(row_factory=dict_row)
    return cursor.execute(tables.sql(query, limit=limit, offset=offset, **values)).fetchall()


def totals(connection: Connection, tables: Tables) -> dict[str, Any]:
    """What detected_outliers holds now, with planners' decisions."""
    query = """SELECT count(*) FILTER (WHERE {unreviewed}) AS waiting,
                      count(*) FILTER (WHERE {where} AND {unreviewed}) AS new,
                      count(*) FILTER (WHERE detection_method <> 'manual') AS flagged,
                      count(*) FILTER (WHERE corrected_value <> original_value) AS changed,
                      {units_in_all} AS units_moved
               FROM {outliers} x"""
    new = matching(connection, tables, Filters(new=True))
    return connection.cursor(row_factory=dict_row).execute(tables.sql(query, **new)).fetchall()[0]


def attribute_values(connection: Connection, tables: Tables, most: int) -> dict[str, list[str]]:
    """The attributes that the last run found, each with up to `most` of its values."""
    query = """SELECT name, ARRAY(SELECT DISTINCT attributes ->> name FROM {series}
                                  WHERE attributes ->> name <> '' ORDER BY 1 LIMIT {most})
               FROM (SELECT attributes FROM {series} LIMIT 1) one, jsonb_object_keys(one.attributes) name
               ORDER BY name"""
    return dict(connection.execute(tables.sql(query, most=most)).fetchall())
