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
    "override_reason_by",
)
SAMPLED_PERCENT = 3  # of the pages: quick to read, and it rules out all but about thirty rows per row wanted
MANY_OVERRIDES = 5000  # each is a look-up in the demand table


@dataclass(frozen=True)
class Place:
    """A position in the ranking, which stays good when rows before it leave or move."""

    unique_id: str
    date: dt.date
    qty: float | None
    corrected_qty: float | None
    expected: float | None

    @classmethod
    def of(cls, row: dict[str, Any]) -> Place:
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
    new: bool = False  # first flagged by the last published run on every series, or since
    stale: bool = False  # instead of outliers, overrides whose qty has changed
    found_stale: bool = False  # with `stale`, look only at those that the last run found so
    overridden: bool = False  # instead of outliers, every override
    after: Place | None = None


def list_outliers(
    connection: Connection, tables: Tables, filters: Filters, limit: int | None = None, offset: int = 0
) -> list[dict[str, Any]]:
    """Rows with the keys COLUMNS, `decision_id`, and the `suggestion` that accepting would store."""
    values = matching(connection, tables, filters) | {"scan": sql.SQL(""), "total": sql.SQL("0")}
    if best := _may_be_best(tables, filters, values, limit, offset):
        values["where"] = tables.sql("({best}) AND {where}", best=best, **values)
    return _listed(connection, tables, values, limit, offset)[0]


def page_of_outliers(
    connection: Connection, tables: Tables, filters: Filters, limit: int | None, offset: int = 0
) -> tuple[list[dict[str, Any]], int]:
    """The rows of `list_outliers`, and how many match in all. That is 0 for a page past the last."""
    values = matching(connection, tables, filters)
    if best := _may_be_best(tables, filters, values, limit, offset):
        scan = tables.sql(statement("decisions/shortlist"), may_be_best=best, **values)
        where = tables.sql("ctid = ANY((SELECT places FROM scan)::tid[]) AND ({where}) IS TRUE", **values)
        values |= {"scan": scan, "where": where, "total": sql.SQL("(SELECT total FROM scan)")}
    else:
        source = tables.sql("(SELECT *, count(*) OVER () AS total FROM {source} x WHERE {where})", **values)
        values = {
            "scan": sql.SQL(""),
            "source": source,
            "where": sql.SQL("true"),
            "total": sql.SQL("x.total"),
        }
    return _listed(connection, tables, values, limit, offset)


def _may_be_best(
    tables: Tables, filters: Filters, values: dict[str, Any], limit: int | None, offset: int
) -> sql.Composed | None:
    """A quick condition that the rows up to the end of a page pass, where there are many to choose from."""
    if not limit or filters.stale or filters.overridden or filters.series is not None:
        return None
    last = offset + limit - 1
    return tables.sql(statement("decisions/may_be_best"), percent=SAMPLED_PERCENT, last=last, **values)


def _listed(
    connection: Connection, tables: Tables, values: dict[str, Any], limit: int | None, offset: int
) -> tuple[list[dict[str, Any]], int]:
    query = tables.sql(statement("decisions/list_outliers"), limit=limit, offset=offset, **values)
    rows, total = connection.cursor(row_factory=dict_row).execute(query).fetchall(), 0
    for row in rows:
        total = row.pop("total")
        row["suggestion"] = suggestion(
            row["qty"], row.pop("suggested"), row["expected"], row.pop("suggested_by")
        )
    return rows, total


def matching(connection: Connection, tables: Tables, filters: Filters) -> dict[str, Any]:
    """The values for a statement that reads `FROM {source} x WHERE {where}`."""
    return {"source": _source(connection, tables, filters), "where": _where(connection, tables, filters)}


def has_many_overrides(connection: Connection, tables: Tables) -> bool:
    """Whether looking up the quantity of each would keep a planner waiting."""
    query = tables.sql("SELECT FROM {overrides} OFFSET {many} LIMIT 1", many=MANY_OVERRIDES)
    return bool(connection.execute(query).rowcount)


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
    values = {"source": source, "shown": shown, "match": match}
    values |= {"only_stale": sql.Literal(filters.stale), "only_found": sql.Literal(filters.found_stale)}
    return tables.sql(f"({statement('decisions/overridden_rows')})", **values)


def _where(connection: Connection, tables: Tables, filters: Filters) -> sql.Composed:
    """The condition that a row `x` passes the filters."""
    after = """({rank}) > (
               SELECT {rank} FROM {place} x(unique_id, date, original_value, corrected_value, expected))"""
    new = """run_id >= (SELECT coalesce(max(run_id) FILTER (WHERE scope IS NULL), max(run_id))
                        FROM {runs} WHERE status = 'published')"""
    conditions = {
        "{search}": filters.search,
        "{having}": filters.where,
        "date >= {since}": filters.since,
        "date <= {until}": filters.until,
        "original_value > coalesce(expected, corrected_value)": filters.direction == "up",
        "original_value < coalesce(expected, corrected_value)": filters.direction == "down",
        "{units_moved} >= {min_units}": filters.min_units,
        "{unreviewed}": filters.unreviewed,
        new: filters.new,
        after: filters.after,
    }
    where = " AND ".join(["{own}", *(condition for condition, wanted in conditions.items() if wanted)])
    values = {name: getattr(filters, name) for name in ("since", "until", "min_units")}
    if filters.search:
        values["search"] = _contains(filters.search)
    if filters.where:
        values["having"] = having(connection, tables, filters.where)
    if filters.after:
        place = sql.SQL("(VALUES ({}::text, {}, {}::float8, {}::float8, {}::float8))")
        values["place"] = place.format(*astuple(filters.after))
    return tables.sql(where, own=tables.in_own(filters.series, "x"), **values)


def _contains(text: str) -> sql.Composed:
    """The condition that `unique_id` has `text` in it, in any case.

    lower() knows only ASCII under the C locale, and is slow under others. So it is used for ASCII alone, and
    the few other letters of the text are replaced one by one.
    """
    name = sql.SQL("lower({})").format(sql.SQL('unique_id COLLATE "C"'))
    for letter in sorted({letter for letter in text if not letter.isascii()}):
        for form in sorted({letter, letter.lower(), letter.upper(), letter.upper().lower()}):
            if len(form) == 1 and not form.isascii() and form != letter.casefold():
                name = sql.SQL("replace({}, {}, {})").format(name, form, letter.casefold())
    return sql.SQL("strpos({}, {}) > 0").format(name, text.casefold())
