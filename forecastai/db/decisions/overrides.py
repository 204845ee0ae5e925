"""Planners' decisions on single rows. They take effect at once, by the same SQL that publishes a run."""

import datetime as dt
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from psycopg import sql
from psycopg.rows import dict_row

from forecastai.core.errors import ForecastaiError, InputError
from forecastai.db import locks
from forecastai.db.connection import Connection
from forecastai.db.publish.publishing import Publisher, unstage
from forecastai.db.read.series import unknown_series
from forecastai.db.schema.column_types import as_stored
from forecastai.db.schema.tables import Tables, statement
from forecastai.decisions.suggestion import suggestion

Action = Literal["keep", "set", "accept", "clear"]

NO_RUN = 0  # what decisions are staged under; the writing lock keeps them to one transaction at a time
FEW = 1000  # decisions are looked up by index up to here, and joined by hashing beyond
# A spreadsheet may have rounded a quantity to two decimals, and a `real` column holds seven digits.
ROUNDING, PRECISION = 0.00501, 1e-6


@dataclass(frozen=True)
class Override:
    unique_id: str
    date: dt.date
    action: Action
    value: float | None = (
        None  # for set; for accept, the suggestion that the planner saw, if not the last run's
    )
    reason: str | None = None
    seen_qty: float | None = None  # if given, a set or accept is refused when qty has changed since
    source: str = ""  # where it was written, such as "review.xlsx, row 7: ", for messages

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.source}{self.unique_id!r} on {self.date}: {problem} Nothing was stored.")


@dataclass(frozen=True)
class Applied:
    changed: int  # decisions that differed from what was stored
    corrected: list[float | None]  # corrected_qty of each row afterwards


def apply_overrides(
    connection: Connection, tables: Tables, overrides: Sequence[Override], author: str
) -> Applied:
    """Store and apply all of `overrides`, which name distinct rows. On an error, roll back."""
    locks.wait_for(connection, locks.WRITING, tables.own_schema)
    series = sorted({override.unique_id for override in overrides})
    unknown = set(unknown_series(connection, tables, series))
    publisher, few = Publisher(connection, tables, NO_RUN, series), len(overrides) <= FEW
    keys = {"ids": [o.unique_id for o in overrides], "dates": [o.date for o in overrides], "run": NO_RUN}

    present = [override for override in overrides if override.unique_id not in unknown]
    publisher.plan(lookups=few and tables.indexed)
    stage = tables.sql(
        statement("decisions/stage_decisions"),
        ids=[override.unique_id for override in present],
        dates=[override.date for override in present],
        run=NO_RUN,
        scope=tables.in_series(None if tables.indexed else sorted(set(series) - unknown)),
    )
    rows = {(name, date): rest for name, date, *rest in connection.execute(stage)}
    known = connection.execute(
        tables.sql("SELECT unique_id, date FROM {overrides} d WHERE {own}", own=tables.in_own(series))
    )
    standing = set(known)
    values = [_value(o, rows.get((o.unique_id, o.date)), o.unique_id in unknown, standing) for o in overrides]
    _require_storable(connection, tables, overrides, values)

    asked = {
        "actions": [o.action for o in overrides],
        "values": values,
        "reasons": [o.reason for o in overrides],
    }
    changed = connection.execute(
        tables.sql(statement("decisions/store_decisions"), **keys, **asked, author=author)
    ).rowcount
    publisher.series = sorted(set(series) - unknown)
    publisher.write_rows()
    decided = tables.sql(
        "SELECT unique_id, date, coalesce(target, qty) FROM ({decided}) s", decided=publisher.decided
    )
    corrected = {(name, date): value for name, date, value in connection.execute(decided)}
    if len(corrected) < sum(qty is not None for _, qty, *_ in rows.values()):
        raise ForecastaiError(
            "The demand changed while the decisions were being stored. Nothing was. Try again."
        )
    named = "(d.unique_id, d.date) IN (SELECT * FROM unnest({ids}::text[], {dates}::date[]))"
    publisher.record_outliers(tables.sql(named, **keys), lookups=few)
    unstage(connection, tables, NO_RUN)
    return Applied(changed, [corrected.get((o.unique_id, o.date)) for o in overrides])


def _value(override: Override, row: list | None, unknown: bool, standing: set[tuple]) -> float | None:
    """The value to store for a decision, or the reason that it cannot be taken."""
    if override.action == "clear" and (override.unique_id, override.date) in standing:
        return None  # even if its row has gone from the demand table
    if row is None:
        raise override.error("there is no such series." if unknown else "the series has no row on that date.")
    copies, qty, *verdict = row
    if copies > 1:
        raise override.error(f"the series has {copies} rows on that date.")
    if qty is None:
        raise override.error("the row has no quantity.")
    if override.action in ("keep", "clear"):
        return None
    seen = override.seen_qty
    if seen is not None and not math.isclose(seen, qty, rel_tol=PRECISION, abs_tol=ROUNDING):
        raise override.error(f"the decision was made for a qty of {seen:g}, but it is {qty:g} now.")
    if override.action == "accept" and override.value is None:
        if (suggested := suggestion(qty, *verdict)) is None:
            raise override.error("the last run did not flag this qty, so there is no suggestion to accept.")
        return suggested
    if override.value is None or not math.isfinite(override.value):
        raise override.error("the value to set is not a number.")
    if override.value < 0 <= qty:
        raise override.error("a sale cannot be set to a negative quantity.")
    return float(override.value)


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
