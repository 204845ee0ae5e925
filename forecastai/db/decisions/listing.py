"""Outliers as a planner reviews them: filtered, and ranked by the units that their correction moves."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, fields
from typing import Any, Literal

from psycopg import sql
from psycopg.rows import dict_row

from forecastai.db.connection import Connection, set_local
from forecastai.db.decisions.attributes import having
from forecastai.db.schema.spellings import with_spellings
from forecastai.db.schema.tables import Tables, statement
from forecastai.decisions.override import suggestion

COLUMNS = (
    *("unique_id", "date", "qty", "corrected_qty", "units_moved", "expected", "lower_bound", "upper_bound"),
    *("z_score", "detection_method", "correction_method", "reason", "run_id"),
    *("override", "override_value", "override_qty", "override_reason", "override_by", "override_at", "stale"),
)
SAMPLED_PERCENT = 3  # of the pages: quick to read, and it rules out all but about thirty rows per row wanted


@dataclass(frozen=True)
class Place:
    """A position in the ranking, which stays good when rows before it leave or move."""

    unique_id: str
    date: dt.date
    qty: float | None
    corrected_qty: float | None
    expected: float | None

    @classmethod
    def of(cls, row: dict[str, Any]) -> "Place":
        return cls(*(row[field.name] for field in fields(cls)))


@dataclass(frozen=True)
class Filters:
    series: Sequence[str] | None = None
    search: str | None = None  # part of an id, in any case
    where: Mapping[str, Sequence[str]] | None = None  # one of these values of each attribute
    since: dt.date | None = None
    until: dt.date | None = None
    direction: Literal["up", "down"] | None = None  # a spike or a dip
    min_units: float | None = None
    unreviewed: bool = False
    new: bool = False  # first flagged by the last published run
    stale: bool = False  # instead of outliers, overrides whose qty has changed
    overridden: bool = False  # instead of outliers, every override
    after: Place | None = None


def list_outliers(
    connection: Connection, tables: Tables, filters: Filters, limit: int | None = None, offset: int = 0
) -> list[dict[str, Any]]:
    """Rows with the keys COLUMNS, and the `suggestion` that accepting would store."""
    source, where = _source(connection, tables, filters), _where(connection, tables, filters)
    if limit and not filters.stale and filters.series is None:
        # The n-th largest move of any sample is at most that of all rows, so smaller ones need no ranking.
        floor = """CASE WHEN {units_moved} < (
                       SELECT {units_moved} FROM {outliers} x TABLESAMPLE SYSTEM ({percent})
                       WHERE {where} ORDER BY 1 DESC NULLS LAST OFFSET {last} LIMIT 1)
                   THEN false ELSE {where} END"""
        where = tables.sql(floor, percent=SAMPLED_PERCENT, where=where, last=offset + limit - 1)
    query = tables.sql(
        statement("decisions/list_outliers"), source=source, where=where, limit=limit, offset=offset
    )
    rows = connection.cursor(row_factory=dict_row).execute(query).fetchall()
    for row in rows:
        row["suggestion"] = suggestion(
            row["qty"], row.pop("suggested"), row["expected"], row.pop("suggested_by")
        )
    return rows


def count_outliers(connection: Connection, tables: Tables, filters: Filters) -> int:
    source, where = _source(connection, tables, filters), _where(connection, tables, filters)
    [(count,)] = connection.execute(
        tables.sql("SELECT count(*) FROM {source} x WHERE {where}", source=source, where=where)
    )
    return count


def count_unreviewed(connection: Connection, tables: Tables) -> tuple[int, int]:
    """How many outliers wait for a decision, and how many of those are new, in one scan."""
    query = "SELECT count(*), count(*) FILTER (WHERE {new}) FROM {outliers} x WHERE {unreviewed}"
    new, unreviewed = (
        _where(connection, tables, only) for only in (Filters(new=True), Filters(unreviewed=True))
    )
    [(waiting, fresh)] = connection.execute(tables.sql(query, new=new, unreviewed=unreviewed))
    return waiting, fresh


def _source(connection: Connection, tables: Tables, filters: Filters) -> sql.Composed:
    """A FROM item with the columns of detected_outliers."""
    if not (filters.stale or filters.overridden):
        return tables.sql("{outliers}")
    if tables.key.part_names:  # a key of one column is compared by the database's own rule
        tables = with_spellings(connection, tables, filters.series)
    if tables.indexed:  # past some thousands of overrides, the planner would scan demand
        set_local(connection, enable_hashjoin="off", enable_mergejoin="off")
    else:
        set_local(connection, enable_nestloop="off")
    source, shown = tables.shown
    match = tables.sql(
        "{match} AND {named}", named=tables.in_series(None if tables.indexed else filters.series)
    )
    values = {"source": source, "shown": shown, "match": match, "only_stale": filters.stale}
    return tables.sql(f"({statement('decisions/overridden_rows')})", **values)


def _where(connection: Connection, tables: Tables, filters: Filters) -> sql.Composed:
    """The condition that a row `x` passes the filters."""
    after = """({rank}) > (
               SELECT {rank} FROM {place} x(unique_id, date, original_value, corrected_value, expected))"""
    conditions = {
        "strpos(lower(unique_id), lower({search})) > 0": filters.search,
        "{having}": filters.where,
        "date >= {since}": filters.since,
        "date <= {until}": filters.until,
        "original_value > coalesce(expected, corrected_value)": filters.direction == "up",
        "original_value < coalesce(expected, corrected_value)": filters.direction == "down",
        "{units_moved} >= {min_units}": filters.min_units,
        "correction_method NOT LIKE 'override%'": filters.unreviewed,
        "run_id = (SELECT max(run_id) FROM {runs} WHERE status = 'published')": filters.new,
        after: filters.after,
    }
    where = " AND ".join(["{own}", *(condition for condition, wanted in conditions.items() if wanted)])
    values = {name: getattr(filters, name) for name in ("search", "since", "until", "min_units")}
    if filters.where:
        values["having"] = having(connection, tables, filters.where)
    if filters.after:
        place = sql.SQL("(VALUES ({}::text, {}, {}::float8, {}::float8, {}::float8))")
        values["place"] = place.format(*astuple(filters.after))
    return tables.sql(where, own=tables.in_own(filters.series, "x"), **values)
