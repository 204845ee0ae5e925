"""One series, and every detector side by side on it."""

import datetime as dt
from bisect import bisect_left
from dataclasses import dataclass
from typing import Any

import numpy as np
from flask import Blueprint, abort, render_template

from forecastai.core.errors import InputError
from forecastai.core.panel import to_day
from forecastai.db.connection import transaction
from forecastai.db.decisions.overrides import override_history
from forecastai.review.comparing import DIALS, setting_of, try_method
from forecastai.review.series import Series, read_series, rehearse
from forecastai.review.web import charts, links, words
from forecastai.review.web.canvas import Canvas
from forecastai.review.web.site import site

WINDOW = 160  # rows that a chart can show apart: three years of weeks, or five months of days
LISTED_POINTS, LISTED_CHANGES = 100, 20
FIGURES = ("qty", "corrected_qty", "expected", "lower_bound", "upper_bound")
STORED = ("reason", "suggestion", "detection_method", "expected", "lower_bound", "upper_bound")
OVERRIDE = (
    "override",
    "override_value",
    "override_qty",
    "override_reason",
    "override_by",
    "override_at",
    "stale",
)

views = Blueprint("series", __name__)


@dataclass(frozen=True)
class View:
    series: Series
    row: int  # the one selected
    rows: slice  # those on the chart

    @property
    def is_long(self) -> bool:
        return len(self.series.history.dates) > WINDOW


def _view() -> View:
    asked, name = links.date_argument("date"), links.series_id()
    with transaction(site().target) as connection:
        try:
            series = read_series(connection, site().tables, name, site().bases)
        except InputError as error:
            abort(404, str(error))
    dates = series.history.dates
    date = asked or next(iter(series.outliers), series.date_of(-1))
    row = int(np.abs(dates - to_day(date)).argmin())
    return View(
        series, row, charts.around(len(dates), row, len(dates) if links.argument("whole", str) else WINDOW)
    )


@views.get("/series")
def show() -> str:
    view = _view()
    series = view.series
    with transaction(site().target) as connection:
        changes = override_history(connection, site().tables, [series.unique_id], LISTED_CHANGES)
    chart = charts.series_chart(series, view.rows, view.row)
    marked = sorted(series.outliers.keys() | series.overrides.keys())
    asked = links.date_argument("date")
    # An override outlives its row, and must still be reachable to be cleared.
    date = asked if asked in marked and asked else series.date_of(view.row)
    listed = charts.around(len(marked), bisect_left(marked, date), LISTED_POINTS)
    return render_template(
        "series.html",
        view=view,
        series=series,
        chart=chart,
        readout=_readout(view, chart),
        point=_point(series, date),
        points=[_point(series, other) for other in marked[listed]],
        unlisted=len(marked) - len(marked[listed]),
        earlier=next((other for other in reversed(marked) if other < date), None),
        later=next((other for other in marked if other > date), None),
        changes=changes,
    )


def _point(series: Series, date: dt.date) -> dict[str, Any]:
    """What is known of one date, under the keys that a row of the queue has."""
    row, history, result = series.row_of(date), series.history, series.result
    override = series.overrides.get(date, {})
    point: dict[str, Any] = {key: override.get(key) for key in OVERRIDE}
    point |= dict.fromkeys([*FIGURES, "detection_method"]) | {"date": date}
    if row is None:
        return point
    figures = (history.qty, history.corrected, result.expected, result.lower, result.upper)
    point |= {k: float(v[row]) for k, v in zip(FIGURES, figures, strict=True) if not np.isnan(v[row])}
    point |= {"event": series.event_kinds[row], "would_flag": result.is_outlier[row]}
    if series.flagged[row]:
        point |= {key: series.outliers[date][key] for key in STORED}
    return point


def _readout(view: View, chart: Canvas) -> list[tuple[float, str, str]]:
    """For each row on the chart: how far across it lies, its date, and what to say when it is pointed at."""
    series, found = view.series, []
    dates = series.history.dates[view.rows]
    across = chart.shares.transform(np.column_stack([dates, np.zeros(len(dates))]))[:, 0]
    for row, share in enumerate(across.round(4).tolist(), view.rows.start):
        date, expected = series.date_of(row), series.result.expected[row]
        said = f"{words.day(date, weekday=True)}: {words.number(series.history.qty[row])}"
        parts = [
            said,
            "" if np.isnan(expected) else f"expected {words.rough(expected)}",
            series.event_kinds[row],
        ]
        found.append((share, date.isoformat(), " · ".join(filter(None, parts))))
    return found


@views.get("/compare")
def compare() -> str:
    """Detectors that may have to compile are left for the browser to ask for, one at a time."""
    view = _view()
    settings = {method: setting_of(view.series, method) for method in DIALS}
    cards = {method: _card(view, method, settings[method]) for method in DIALS if method in site().compiled}
    return render_template(
        "compare.html", view=view, series=view.series, dials=DIALS, settings=settings, cards=cards
    )


@views.get("/compare/<method>")
def trial(method: str) -> str:
    if method not in DIALS:
        abort(404)
    view, setting = _view(), links.argument("setting", float)
    card = _card(view, method, setting_of(view.series, method) if setting is None else setting)
    if method not in site().compiled:  # this series may have been too short to need every kernel
        rehearse(card["trial"].rules)
        site().compiled.add(method)
    return render_template("trial.html", card=card)


def _card(view: View, method: str, setting: float) -> dict[str, Any]:
    tried = try_method(view.series, method, setting)
    chart = charts.trial_chart(view.series, tried.result, view.rows)
    return {"title": DIALS[method].title, "trial": tried, "counts": tried.result.counts, "chart": chart}
