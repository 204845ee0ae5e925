"""Outliers as a planner reviews them: filtered, and ranked by the units that their correction moves."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

from psycopg import sql
from psycopg.rows import dict_row

from forecastai.db.connection import Connection, set_local
from forecastai.db.schema.tables import Tables, statement

COLUMNS = (
    *("unique_id", "date", "qty", "corrected_qty", "units_moved", "expected", "lower_bound", "upper_bound"),
    *("z_score", "detection_method", "correction_method", "reason", "run_id"),
    *("override", "override_value", "override_qty", "override_reason", "override_by", "override_at", "stale"),
)
UNITS = "abs(original_value - corrected_value)"
SAMPLED_PERCENT = 3  # of the pages: quick to read, and it rules out all but about thirty rows per row wanted


@dataclass(frozen=True)
class Place:
    """A position in the ranking, which stays good when rows before it leave or move."""

    units: float  # -1 for none, which ranks last
    gap: float  # from expected; the same
    unique_id: str
    date: dt.date

    @classmethod
    def of(cls, row: dict[str, Any]) -> "Place":
        units = -1.0 if row["units_moved"] is None else row["units_moved"]
        gap = -1.0 if None in (row["qty"], row["expected"]) else abs(row["qty"] - row["expected"])
        return cls(units, gap, row["unique_id"], row["date"])


@dataclass(frozen=True)
class Filters:
    series: Sequence[str] | None = None
    search: str | None = None  # part of an id, in any case
    since: dt.date | None = None
    until: dt.date | None = None
    direction: Literal["up", "down"] | None = None  # a spike or a dip
    min_units: float | None = None
    unreviewed: bool = False
    new: bool = False  # first flagged by the last published run
    stale: bool = False  # instead of outliers, overrides whose qty has changed
    after: Place | None = None


def list_outliers(
    connection: Connection, tables: Tables, filters: Filters, limit: int | None = None, offset: int = 0
) -> list[dict[str, Any]]:
    """Rows with the keys COLUMNS. Among equal moves, the farthest from expected comes first."""
    source, where = _source(connection, tables, filters), _where(tables, filters)
    if limit and not filters.stale and filters.series is None:
        # The n-th largest move of any sample is at most that of all rows, so smaller ones need no ranking.
        floor = f"""CASE WHEN {UNITS} < (
                        SELECT {UNITS} FROM {{outliers}} d TABLESAMPLE SYSTEM ({SAMPLED_PERCENT})
                        WHERE {{where}} ORDER BY 1 DESC NULLS LAST OFFSET {{last}} LIMIT 1)
                    THEN false ELSE {{where}} END"""
        where = tables.sql(floor, where=where, last=offset + limit - 1)
    query = tables.sql(
        statement("decisions/list_outliers"), source=source, where=where, limit=limit, offset=offset
    )
    return connection.cursor(row_factory=dict_row).execute(query).fetchall()


def count_outliers(connection: Connection, tables: Tables, filters: Filters) -> int:
    source, where = _source(connection, tables, filters), _where(tables, filters)
    [(count,)] = connection.execute(
        tables.sql("SELECT count(*) FROM {source} d WHERE {where}", source=source, where=where)
    )
    return count


def count_unreviewed(connection: Connection, tables: Tables) -> tuple[int, int]:
    """How many outliers wait for a decision, and how many of those are new, in one scan."""
    query = "SELECT count(*), count(*) FILTER (WHERE {new}) FROM {outliers} d WHERE {unreviewed}"
    new, unreviewed = _where(tables, Filters(new=True)), _where(tables, Filters(unreviewed=True))
    [(waiting, fresh)] = connection.execute(tables.sql(query, new=new, unreviewed=unreviewed))
    return waiting, fresh


def _source(connection: Connection, tables: Tables, filters: Filters) -> sql.Composed:
    """A FROM item with the columns of detected_outliers."""
    if filters.stale and tables.indexed:  # past some thousands of overrides, the planner would scan demand
        set_local(connection, enable_hashjoin="off", enable_mergejoin="off")
    elif filters.stale:
        set_local(connection, enable_nestloop="off")
    return tables.sql(f"({statement('decisions/stale_overrides')})" if filters.stale else "{outliers}")


def _where(tables: Tables, filters: Filters) -> sql.Composed:
    """The condition that a row `d` passes the filters."""
    ranked = f"(-coalesce({UNITS}, -1), -coalesce(abs(original_value - expected), -1), unique_id, date)"
    conditions = {
        "strpos(lower(unique_id), lower({search})) > 0": filters.search,
        "date >= {since}": filters.since,
        "date <= {until}": filters.until,
        "original_value > coalesce(expected, corrected_value)": filters.direction == "up",
        "original_value < coalesce(expected, corrected_value)": filters.direction == "down",
        UNITS + " >= {min_units}": filters.min_units,
        "correction_method NOT LIKE 'override%'": filters.unreviewed,
        "run_id = (SELECT max(run_id) FROM {runs} WHERE status = 'published')": filters.new,
        ranked + " > (-({units}::float8), -({gap}::float8), {unique_id}, {date})": filters.after,
    }
    where = " AND ".join(["{own}", *(condition for condition, wanted in conditions.items() if wanted)])
    values = {name: getattr(filters, name) for name in ("search", "since", "until", "min_units")}
    values |= asdict(filters.after) if filters.after else {}
    return tables.sql(where, own=tables.in_own(filters.series), **values)
