"""Planners' decisions on rows. They take effect at once, by the same steps that publish a run."""

import datetime as dt
import json
import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from psycopg import sql
from psycopg.rows import dict_row

from forecastai.core.errors import ForecastaiError, InputError
from forecastai.db import locks
from forecastai.db.connection import Connection
from forecastai.db.publish.checking import Extent, check, demand_checksum, refusal, rules_in_play
from forecastai.db.publish.publishing import Publisher, find_rows, plan
from forecastai.db.read.series import stored_keys
from forecastai.db.schema.column_types import as_stored
from forecastai.db.schema.spellings import respell_records, with_spellings
from forecastai.db.schema.tables import Tables, statement
from forecastai.decisions.override import PRECISION, Override, Standing, suggestion

RowKey = tuple[str, dt.date]


@dataclass(frozen=True)
class Applied:
    changed: int  # overrides that differed from what was stored
    refused: int
    corrected: list[float | None]  # corrected_qty of each row afterwards


class DecidedRows:
    """Some rows as they stand. After `begin_deciding`, change their overrides and then `publish`."""

    def __init__(self, connection: Connection, tables: Tables, keys: Sequence[RowKey]) -> None:
        self.connection, self.tables, self.extent = connection, tables, Extent.of_rows(tables, keys)
        self._checksum = demand_checksum(connection, tables, self.extent.series)
        found = find_rows(connection, tables, keys, self.extent.series)
        [(rows,)] = connection.execute(tables.sql(statement("decisions/standing_rows"), found=found))
        self.rows: dict[RowKey, dict[str, Any]] = {
            (row["unique_id"], dt.date.fromisoformat(row["date"])): row
            for row in json.loads(rows, parse_int=float)
        }
        judged = "SELECT * FROM jsonb_populate_recordset(NULL::{staging}, {rows}) WHERE qty IS NOT NULL"
        self.judged = tables.sql(judged, rows=rows)
        plan(connection, lookups=self.extent.is_small)

    @cached_property
    def known_series(self) -> Collection[str]:
        return stored_keys(self.connection, self.tables, self.extent.series or ())

    def publish(self) -> dict[RowKey, float]:
        """Returns the corrected_qty of each row that has a quantity."""
        connection, tables = self.connection, self.tables
        publisher = Publisher(connection, tables, self.judged, self.extent)
        _, outliers = publisher.write(None, [sql.SQL("true")])
        if fault := check(connection, tables, self.extent, self._checksum, outliers):
            if rules_in_play(connection, tables, fault):
                raise refusal(connection, tables, fault)
            raise ForecastaiError(
                "The demand changed while the decisions were being stored. Nothing was. Try again."
            )
        decided = tables.sql(
            "SELECT unique_id, date, coalesce(target, qty) FROM ({rows}) s", rows=publisher.decided
        )
        return {(name, date): value for name, date, value in connection.execute(decided)}


def begin_deciding(connection: Connection, tables: Tables, series: Sequence[str]) -> Tables:
    """Keep runs and other planners from writing. Returns `tables` with the spellings of these series."""
    locks.wait_for(connection, locks.WRITING, tables.own_schema)
    tables = with_spellings(connection, tables, sorted(set(series)))
    respell_records(connection, tables)
    return tables


def record_decision(connection: Connection, tables: Tables, author: str, **columns: Any) -> int:
    """Open a decision, while holding the writing lock. These are its further columns:

    about        what was decided, in words, unless it is an override or a file of them
    undoes       the decision that it takes back
    incident_id  the incident that it settles
    effects      what `undoing` must know of its changes to tables other than the overrides
    """
    insert = "INSERT INTO {decisions} (decided_at, {names}) VALUES (now(), {values}) RETURNING decision_id"
    columns["author"], comma = author, sql.SQL(", ")
    names, values = comma.join(map(sql.Identifier, columns)), comma.join(columns.values())
    [(decision,)] = connection.execute(tables.sql(insert, names=names, values=values))
    return decision


def apply_overrides(
    connection: Connection,
    tables: Tables,
    overrides: Sequence[Override],
    author: str,
    decision: int | None = None,
    skip_refused: bool = False,
) -> Applied:
    """Store and apply `overrides`, which name distinct rows, as one decision. On an error, roll back.

    They join a `decision` that has been recorded. Without one, they are a new one if they change anything.
    """
    tables = begin_deciding(connection, tables, [override.unique_id for override in overrides])
    overrides = [replace(override, unique_id=tables.key.id_of(override.unique_id)) for override in overrides]
    keys = [(override.unique_id, override.date) for override in overrides]
    rows = DecidedRows(connection, tables, keys)
    standing = _standing(connection, tables, rows.extent)
    taken, values = [], []
    for key, override in zip(keys, overrides, strict=True):
        try:
            values.append(_value(override, rows, standing.get(key)))
            taken.append(override)
        except InputError:
            if not skip_refused:
                raise
    _require_storable(connection, tables, taken, values)
    recorded = decision or record_decision(connection, tables, author)
    store = tables.sql(
        statement("decisions/store_decisions"),
        ids=[override.unique_id for override in taken],
        dates=[override.date for override in taken],
        actions=[override.action for override in taken],
        values=values,
        reasons=[override.reason for override in taken],
        author=author,
        decision=recorded,
        judged=rows.judged,
    )
    changed = connection.execute(store).rowcount
    if not (changed or decision):
        connection.execute(tables.sql("DELETE FROM {decisions} WHERE decision_id = {id}", id=recorded))
    corrected = list(map(rows.publish().get, keys))
    return Applied(changed, len(overrides) - len(taken), corrected)


def _standing(connection: Connection, tables: Tables, extent: Extent) -> dict[RowKey, Standing]:
    query = """SELECT unique_id, date, action, value, author, {noted_by}, reason, {decision_of}
               FROM (SELECT * FROM {overrides} d WHERE {own}) o"""
    found = connection.execute(tables.sql(query, own=extent.own))
    return {(name, date): Standing(*rest) for name, date, *rest in found}


def _value(override: Override, rows: DecidedRows, standing: Standing | None) -> float | None:
    """The value to store for a decision, or the reason that it cannot be taken."""
    row = rows.rows.get((override.unique_id, override.date))
    override.require_as_seen(row["qty"] if row else None, standing)
    if standing and override.action in ("clear", "note"):  # even if its row has gone
        return None
    if override.action == "note":
        raise override.error("a note goes with a decision, so keep, accept or set the quantity.")
    if row is None:
        known = override.unique_id in rows.known_series
        raise override.error("the series has no row on that date." if known else "there is no such series.")
    if row["copies"] > 1:
        raise override.error(f"the series has {row['copies']:.0f} rows on that date.")
    if row["qty"] is None:
        raise override.error("the row has no quantity.")
    suggested = suggestion(row["qty"], row["suggested"], row["expected"], row["correction_method"])
    return override.value_for(row["qty"], suggested)


def _require_storable(
    connection: Connection, tables: Tables, overrides: Sequence[Override], values: list[float | None]
) -> None:
    """A planner's own figure is never rounded or capped silently."""
    stored = as_stored(sql.SQL("value"), tables.corrected)
    query = tables.sql("SELECT {stored} FROM unnest({values}::float8[]) value", stored=stored, values=values)
    for override, (value,) in zip(overrides, connection.execute(query), strict=True):
        if override.action == "set" and not math.isclose(value, override.value or 0, rel_tol=PRECISION):
            column = tables.corrected
            raise override.error(f"{column.name} is {column.declared}, which cannot hold {override.value:g}.")


def override_history(
    connection: Connection, tables: Tables, series: Sequence[str] | None, limit: int | None
) -> list[dict[str, Any]]:
    """Changes to overrides, newest first. Those of an `undo` show what it put back."""
    query = """SELECT unique_id, date, action, value, original_qty AS qty, reason, d.author, d.decided_at,
                      undoes IS NOT NULL AS undo
               FROM {history} d LEFT JOIN {decisions} USING (decision_id)
               WHERE {own} ORDER BY change_id DESC LIMIT {limit}"""
    cursor = connection.cursor(row_factory=dict_row)
    return cursor.execute(tables.sql(query, own=tables.in_own(series), limit=limit)).fetchall()
