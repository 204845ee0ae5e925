"""Keys that the database holds equal though their text differs: citext, a case-blind collation, 1.0 and 1.00.

Each such key is one series. Its id is one of its spellings in the demand table: one that our own tables
already use if there is one, so that it stays the same from night to night.
"""

from collections.abc import Sequence
from dataclasses import replace

from psycopg import sql

from forecastai.db.connection import Connection
from forecastai.db.schema.tables import Tables

_KEPT = """SELECT unique_id FROM {overrides} UNION SELECT unique_id FROM {outliers}"""
_NAMED = """SELECT unique_id FROM {events} WHERE unique_id IS NOT NULL
            UNION SELECT scope ->> 'unique_id' FROM {attributes} WHERE scope ? 'unique_id'"""
_GROUPS = """
    SELECT array_agg(name) FILTER (WHERE stored), array_agg(name)
    FROM (SELECT DISTINCT {spelled}, {parts}, true FROM {demand} d WHERE {scope} AND {keyed}
          UNION ALL SELECT *, false FROM {others}) spelling(name, {numbered}, stored)
    GROUP BY {numbered}
    HAVING bool_or(stored) AND count(DISTINCT name) > 1"""


def with_spellings(connection: Connection, tables: Tables, series: Sequence[str] | None = None) -> Tables:
    """`tables`, knowing the other spellings of `series`. For all of them (None), this scans a loose key."""
    key = tables.key
    if not key.is_loose:
        return tables
    kept, named = ({name for (name,) in connection.execute(tables.sql(query))} for query in (_KEPT, _NAMED))
    query = tables.sql(
        _GROUPS,
        spelled=key.spelled,
        parts=sql.SQL(", ").join(key.parts),
        numbered=sql.SQL(", ".join(f"part_{at}" for at in range(len(key.columns)))),
        scope=tables.in_series(series),
        others=key.as_rows(sorted({*kept, *named, *(series or ())})),
    )
    spellings: dict[str, str] = {}
    for stored, every in connection.execute(query):
        chosen = min(stored, key=lambda name: (name not in kept, name))
        spellings |= {name: chosen for name in every if name != chosen}
    return replace(tables, key=replace(key, spellings=spellings))


def respell_records(connection: Connection, tables: Tables) -> None:
    """Move overrides and outliers to the spelling in use. Of two for one row, the later stays."""
    if not tables.key.spellings:
        return
    ours, theirs = (tables.key.respelled(sql.Identifier(alias, "unique_id")) for alias in ("o", "e"))
    for table, age in (("overrides", "decided_at"), ("outliers", "ctid"), ("history", None)):
        if age:
            drop = f"""DELETE FROM {{{table}}} o USING {{{table}}} e
                       WHERE ({{ours}}, o.date) = ({{theirs}}, e.date)
                       AND (o.{age}, o.unique_id) < (e.{age}, e.unique_id)"""
            connection.execute(tables.sql(drop, ours=ours, theirs=theirs))
        move = f"UPDATE {{{table}}} o SET unique_id = {{ours}} WHERE unique_id = ANY({{others}}::text[])"
        connection.execute(tables.sql(move, ours=ours, others=list(tables.key.spellings)))
