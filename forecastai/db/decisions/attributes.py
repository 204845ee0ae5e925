"""Attributes of series: those that users load, and all of them as the last run found them."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from psycopg import sql

from forecastai.core.panel import Panel, Scope
from forecastai.core.series import Attributes, id_parts, parse_ids, require_attributes
from forecastai.core.settings import Context
from forecastai.db import locks
from forecastai.db.connection import Connection, json_text, set_local
from forecastai.db.schema.tables import Tables

ROWS_AT_A_TIME = 50_000


def store_attributes(
    connection: Connection,
    tables: Tables,
    scopes: Sequence[Mapping[str, str]],
    values: Attributes,
    replace_all: bool,
) -> None:
    """Give each of `scopes`, such as {"item": "17"}, its value of each attribute. None takes a value away."""
    locks.wait_for(connection, locks.EVENTS, tables.own_schema)
    if replace_all:
        connection.execute(tables.sql("DELETE FROM {attributes}"))
    store = """INSERT INTO {attributes} AS a SELECT item -> 0, {name}, item ->> 1
               FROM jsonb_array_elements({rows}) item
               ON CONFLICT (scope, name) DO UPDATE SET value = excluded.value
               WHERE a.value IS DISTINCT FROM excluded.value"""
    for name, column in values.items():
        for start in range(0, len(scopes), ROWS_AT_A_TIME):
            part = slice(start, start + ROWS_AT_A_TIME)
            rows = json_text(list(zip(scopes[part], column[part], strict=True)))
            connection.execute(tables.sql(store, name=name, rows=rows))


def attribute_names(connection: Connection, tables: Tables, context: Context) -> list[str]:
    """Every attribute that a run with this context knows."""
    loaded = [name for (name,) in connection.execute(tables.sql("SELECT DISTINCT name FROM {attributes}"))]
    groups = [name for name in context.groups or () if name in tables.demand.columns]
    return sorted({*id_parts(context, tables.key.names), *groups, *loaded})


class LoadedAttributes:
    def __init__(self, connection: Connection, tables: Tables, series: Sequence[str] | None) -> None:
        names = connection.execute(tables.sql("SELECT DISTINCT name FROM {attributes}"))
        self._by_id: dict[str, dict[str, str]] = {name: {} for (name,) in names}
        # By the names of some parts of the id, and then by their values.
        self._by_parts: dict[tuple[str, ...], dict[tuple, dict[str, str]]] = defaultdict(dict)
        query = """SELECT name, value, unique_id, CASE WHEN unique_id IS NULL THEN scope END
                   FROM (SELECT *, scope ->> 'unique_id' AS unique_id FROM {attributes}) d
                   WHERE value IS NOT NULL AND (unique_id IS NULL OR {own})"""
        for name, value, unique_id, scope in connection.execute(tables.sql(query, own=tables.in_own(series))):
            if scope is None:
                self._by_id[name][tables.key.id_of(unique_id)] = value
            else:
                parts, key = zip(*sorted(scope.items()), strict=True)
                self._by_parts[parts].setdefault(key, {})[name] = value

    def added_to(self, panel: Panel, context: Context) -> Panel:
        """The table's own value wins, then one loaded for the id, then one for the most parts of it."""
        if not self._by_id:
            return panel
        own = {**panel.attributes, **parse_ids(panel.ids, context.id_format)}
        loaded: dict[str, list[str | None]] = {name: [None] * len(panel.ids) for name in self._by_id}
        for parts in sorted(self._by_parts, key=lambda parts: (len(parts), parts)):
            keys = zip(*(own[part] for part in parts), strict=True) if own.keys() >= set(parts) else ()
            for at, key in enumerate(keys):
                for name, value in self._by_parts[parts].get(key, {}).items():
                    loaded[name][at] = value
        for name, by_id in self._by_id.items():
            given = own.get(name, [None] * len(panel.ids))
            own[name] = [
                by_id.get(unique_id, by_part) if theirs is None else theirs
                for unique_id, by_part, theirs in zip(panel.ids, loaded[name], given, strict=True)
            ]
        return replace(panel, attributes=own)


def describe_series(panel: Panel) -> str | None:
    """The attributes of a panel's series, in the form that `record_series` takes. None if there are none."""
    if not panel.attributes:
        return None
    values = (
        dict(zip(panel.attributes, row, strict=True)) for row in zip(*panel.attributes.values(), strict=True)
    )
    return json_text(dict(zip(panel.ids, values, strict=True)))


def record_series(
    connection: Connection, tables: Tables, series: Sequence[str] | None, descriptions: Sequence[str]
) -> None:
    """Keep each series' attributes as a run found them, so that lists can filter without reading demand."""
    store = """WITH found AS (SELECT * FROM jsonb_each({described})), stored AS (
                   INSERT INTO {series} SELECT key, value FROM found
                   WHERE value IS DISTINCT FROM (SELECT attributes FROM {series} WHERE unique_id = key)
                   ON CONFLICT (unique_id) DO UPDATE SET attributes = excluded.attributes)
               SELECT count(*) FROM found"""
    # In a table that was last seen empty, the planner would look for each series by scanning all before it.
    set_local(connection, enable_seqscan="off")
    found = sum(
        connection.execute(tables.sql(store, described=each)).fetchall()[0][0] for each in descriptions
    )
    set_local(connection, enable_seqscan="on")
    own = tables.in_own(series)
    [(stored,)] = connection.execute(tables.sql("SELECT count(*) FROM {series} d WHERE {own}", own=own))
    if stored > found:  # some have left the demand, or no series has attributes any more
        ids = [name for each in descriptions for name in json.loads(each)]
        gone = """DELETE FROM {series} WHERE unique_id = ANY(ARRAY(
                      SELECT unique_id FROM {series} d WHERE {own} EXCEPT SELECT unnest({ids}::text[])))"""
        connection.execute(tables.sql(gone, own=own, ids=ids))


def having(
    connection: Connection, tables: Tables, where: Mapping[str, Sequence[str]], also_known: Sequence[str] = ()
) -> sql.Composed:
    """The condition that the series `unique_id` had, at the last run, one of the values of each attribute."""
    known = """SELECT name FROM unnest({names}::text[]) name
               WHERE EXISTS (SELECT FROM {series} WHERE attributes ? name)
               UNION SELECT jsonb_object_keys(attributes) FROM (SELECT * FROM {series} LIMIT 1) one"""
    found = [name for (name,) in connection.execute(tables.sql(known, names=list(where)))]
    require_attributes({*found, *also_known}, where, "The filter, which uses what the last run found,")
    each = has_values("attributes", where)
    return tables.sql("unique_id IN (SELECT unique_id FROM {series} WHERE {each})", each=each)


def some_members(connection: Connection, tables: Tables, scope: Scope, most: int) -> tuple[list[str], int]:
    """Up to `most` of a group's series, the same ones each time, and how many it has."""
    query = """SELECT unique_id, count(*) OVER () FROM {series} WHERE attributes @> {scope}::jsonb
               ORDER BY hashtext(unique_id) LIMIT {most}"""
    found = connection.execute(tables.sql(query, scope=json_text(dict(scope)), most=most)).fetchall()
    return [name for name, _ in found], found[0][1] if found else 0


def some_others(connection: Connection, tables: Tables, scope: Scope, most: int) -> list[str]:
    """The same of the series outside a group, or of all. None are known if they have no attributes."""
    query = """SELECT unique_id FROM {series} WHERE (attributes @> {scope}::jsonb) IS NOT TRUE
               ORDER BY hashtext(unique_id) LIMIT {most}"""
    found = connection.execute(tables.sql(query, scope=json_text(dict(scope)) if scope else None, most=most))
    return [name for (name,) in found]


def has_values(column: str, where: Mapping[str, Sequence[str]]) -> sql.Composed:
    """The condition that the JSON in `column` has one of the values of each attribute."""
    test = sql.SQL("{} ->> {} = ANY({}::text[])")
    return sql.SQL(" AND ").join(
        test.format(sql.Identifier(column), name, list(values)) for name, values in where.items()
    )
