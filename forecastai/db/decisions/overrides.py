"""Planners' decisions on single rows. They take effect at once, by the same steps that publish a run."""

import datetime as dt
import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from psycopg import sql
from psycopg.rows import dict_row

from forecastai.core.errors import ForecastaiError
from forecastai.db import locks
from forecastai.db.connection import Connection
from forecastai.db.publish.checking import Extent, check, demand_checksum, refusal, rules_in_play
from forecastai.db.publish.publishing import Publisher, find_rows, plan
from forecastai.db.read.series import stored_keys
from forecastai.db.schema.column_types import as_stored
from forecastai.db.schema.spellings import respell_records, with_spellings
from forecastai.db.schema.tables import Tables, statement
from forecastai.decisions.override import PRECISION, Override, suggestion

RowKey = tuple[str, dt.date]


@dataclass(frozen=True)
class Applied:
    changed: int  # decisions that differed from what was stored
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


def apply_overrides(
    connection: Connection, tables: Tables, overrides: Sequence[Override], author: str
) -> Applied:
    """Store and apply all of `overrides`, which name distinct rows. On an error, roll back."""
    tables = begin_deciding(connection, tables, [override.unique_id for override in overrides])
    overrides = [replace(override, unique_id=tables.key.id_of(override.unique_id)) for override in overrides]
    keys = [(override.unique_id, override.date) for override in overrides]
    rows = DecidedRows(connection, tables, keys)
    standing = set(
        connection.execute(
            tables.sql("SELECT unique_id, date FROM {overrides} d WHERE {own}", own=rows.extent.own)
        )
    )
    # An override can be cleared even if its row has gone.
    values = [
        None if override.action == "clear" and key in standing else _value(override, rows)
        for key, override in zip(keys, overrides, strict=True)
    ]
    _require_storable(connection, tables, overrides, values)
    store = tables.sql(
        statement("decisions/store_decisions"),
        ids=[override.unique_id for override in overrides],
        dates=[override.date for override in overrides],
        actions=[override.action for override in overrides],
        values=values,
        reasons=[override.reason for override in overrides],
        author=author,
        judged=rows.judged,
    )
    changed = connection.execute(store).rowcount
    return Applied(changed, list(map(rows.publish().get, keys)))


def _value(override: Override, rows: DecidedRows) -> float | None:
    """The value to store for a decision, or the reason that it cannot be taken."""
    row = rows.rows.get((override.unique_id, override.date))
    if row is None:
        known = override.unique_id in stored_keys(rows.connection, rows.tables, [override.unique_id])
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
    """Changes to overrides, newest first."""
    query = """SELECT unique_id, date, action, value, original_qty AS qty, reason, author, decided_at
               FROM {history} d WHERE {own} ORDER BY change_id DESC LIMIT {limit}"""
    cursor = connection.cursor(row_factory=dict_row)
    return cursor.execute(tables.sql(query, own=tables.in_own(series), limit=limit)).fetchall()
