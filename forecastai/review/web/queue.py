"""The overview and the queue."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from flask import Blueprint, flash, redirect, render_template
from werkzeug import Response

from forecastai.core.panel import to_day
from forecastai.core.wording import counted
from forecastai.db.connection import transaction
from forecastai.db.decisions.listing import Filters, count_outliers, count_unreviewed, list_outliers
from forecastai.db.runs import recent_runs
from forecastai.review.series import read_rows
from forecastai.review.web import charts, links
from forecastai.review.web.site import Site, site

PAGE_ROWS = 15
LAST_PAGE = 100_000  # keeps an offset within PostgreSQL's integers
CHARTED_RUNS = 30
LISTED = 6  # runs, crowded dates and stale overrides on the overview

views = Blueprint("queue", __name__)


@views.get("/")
def overview() -> str:
    tables = site().tables
    with transaction(site().target) as connection:
        runs = recent_runs(connection, tables, LISTED)
        nights = recent_runs(connection, tables, CHARTED_RUNS, whole=True)[::-1]
        waiting, new = count_unreviewed(connection, tables)
        stale = list_outliers(connection, tables, Filters(stale=True), LISTED + 1)
    trends = {}
    if nights:
        names = [f"Run {run['run_id']}" for run in nights]
        flagged, moved = (
            [run["summary"][key] for run in nights] for key in ("points_flagged", "volume_moved")
        )
        trends["Outliers in each run"] = charts.runs_chart(names, flagged)
        trends["Volume moved in each run"] = charts.runs_chart(names, [100 * share for share in moved], "%")
    last = nights[-1] if nights else next((run for run in runs if run["status"] == "published"), None)
    return render_template(
        "overview.html",
        runs=runs,
        last=last,
        trends=trends,
        waiting=waiting,
        new=new,
        stale=stale,
        listed=LISTED,
    )


@views.get("/queue")
def show() -> str | Response:
    tables, filters = site().tables, links.filters()
    page = min(max(links.argument("page", int) or 1, 1), LAST_PAGE)
    offset = (page - 1) * PAGE_ROWS
    with ThreadPoolExecutor(1) as pool, transaction(site().target) as connection:
        counting = pool.submit(_count, site(), filters)  # a scan of its own, so it runs meanwhile
        rows = list_outliers(connection, tables, filters, PAGE_ROWS, offset)
        histories = read_rows(connection, tables, [row["unique_id"] for row in rows])
        for row in rows:
            if row["override"]:
                del row["suggestion"]
            history = histories.get(row["unique_id"])
            row["chart"] = history and charts.sparkline(history, to_day(row["date"]))
    total = counting.result()
    if not rows and page > 1:  # its last row has just been decided
        return redirect(links.link("queue.show", page=min(math.ceil(total / PAGE_ROWS), page - 1)))
    summary = counted(total, "stale override" if filters.stale else "outlier")
    return render_template(
        "queue.html", rows=rows, filters=filters, total=total, summary=summary, page=page, offset=offset
    )


def _count(site: Site, filters: Filters) -> int:
    with transaction(site.target) as connection:
        return count_outliers(connection, site.tables, filters)


@views.get("/next")
def following() -> Response:
    """The row after the one on view, by the rank that it had before any decision moved it."""
    with transaction(site().target) as connection:
        rows = list_outliers(connection, site().tables, replace(links.filters(), after=links.place()), 1)
    if rows:
        return redirect(links.row_link(rows[0]))
    flash("That was the last in this queue.", "notice")
    return redirect(links.link("queue.show", page=None))
