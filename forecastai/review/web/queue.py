"""The queue: outliers one by one, or folded into groups."""

from dataclasses import replace
from typing import Any

from flask import Blueprint, flash, redirect
from werkzeug import Response

from forecastai.core.panel import to_day
from forecastai.db.connection import Connection, set_local
from forecastai.db.decisions.bulk import list_groups
from forecastai.db.decisions.listing import Filters, has_many_overrides, list_outliers, page_of_outliers
from forecastai.db.read.series import stored_keys
from forecastai.review.series import read_rows
from forecastai.review.web import charts, links
from forecastai.review.web.site import page, site

PAGE_ROWS = 15
LAST_PAGE = 100_000  # keeps an offset within PostgreSQL's integers
FOLDED_COLUMNS = {"series": "unique_id", "date": "date"}

views = Blueprint("queue", __name__)


def filters_on(connection: Connection) -> Filters:
    """The filters of the address, as quick as the size of this database needs them."""
    filters = links.filters()
    quick = filters.stale and not filters.series and has_many_overrides(connection, site().tables)
    return replace(filters, found_stale=quick)


@views.get("/queue")
def show() -> str | Response:
    number = min(max(links.argument("page", int) or 1, 1), LAST_PAGE)
    offset, by, at = (number - 1) * PAGE_ROWS, links.argument("by", str), links.argument("at", str)
    with site().database() as connection:
        filters = filters_on(connection)
        rows, total = _groups(connection, filters, by, offset) if by else _rows(connection, filters, offset)
        if not rows and number > 1:  # its last row has just been decided
            last = number - 1 if links.argument("row", int) is not None else None
            return redirect(links.link("queue.show", page=last))
        keys = [row.get("key") for row in rows]
        if at and keys[PAGE_ROWS:] == [at]:
            return redirect(links.link("queue.show", page=number + 1))
        return page(
            connection,
            "queue.html",
            rows=rows[:PAGE_ROWS],
            cursor=keys.index(at) if at and at in keys else links.argument("row", int) or 0,
            filters=filters,
            attributes=site().attributes(connection),
            named=filters.search and stored_keys(connection, site().tables, [filters.search]),
            by=by,
            total=total,
            number=number,
            offset=offset,
        )


def _rows(connection: Connection, filters: Filters, offset: int) -> tuple[list[dict[str, Any]], int]:
    """A page of outliers with the quantities that they have now, and the first of the next page."""
    tables = site().tables
    rows, total = site().scan(page_of_outliers, connection, filters, PAGE_ROWS + 1, offset)
    histories = read_rows(connection, tables, [row["unique_id"] for row in rows[:PAGE_ROWS]])
    keys = [links.row_key(row["unique_id"], row["date"]) for row in rows]
    for row, key, following in zip(rows, keys, [*keys[1:], None], strict=False):
        row |= {"key": key, "then": following, "link": links.row_link(row), "listed_qty": row["qty"]}
        history = histories.get(row["unique_id"])
        row |= history.on(row["date"]) if history else {"qty": None, "corrected_qty": None}
        row["chart"] = history and charts.sparkline(history, to_day(row["date"]))
        if row["qty"] != row["listed_qty"]:
            row["detection_method"] = None  # the run did not flag this quantity
        if row["override"]:
            del row["suggestion"]  # it is not on view
    return rows, total


def _groups(
    connection: Connection, filters: Filters, by: str, offset: int
) -> tuple[list[dict[str, Any]], int]:
    """A page of groups, each with the parameters that narrow the queue to it."""
    column, attribute = FOLDED_COLUMNS.get(by), by.removeprefix(links.WHERE)
    groups = site().scan(list_groups, connection, filters, column, attribute, PAGE_ROWS, offset)
    for group in groups:
        name = group["name"]
        narrowed = {"since": name, "until": name} if by == "date" else {by: name}
        group["narrowed"] = name and narrowed | {"page": None}
    return groups, groups[0]["total"] if groups else 0


@views.get("/next")
def following() -> Response:
    """The row after the one on view, by the rank that it had before any decision moved it."""
    with site().database() as connection:
        # No two planners share this scan, so helper processes would only compete for the cores.
        set_local(connection, max_parallel_workers_per_gather=0)
        rows = list_outliers(
            connection, site().tables, replace(filters_on(connection), after=links.place()), 1
        )
    if rows:
        return redirect(links.row_link(rows[0]))
    flash("That was the last in this queue.", "notice")
    return redirect(links.link("queue.show", page=None))
