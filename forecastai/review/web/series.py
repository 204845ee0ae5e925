"""One series: its chart, the period that is selected, and its decisions."""

import datetime as dt
from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from flask import Blueprint, abort, render_template

from forecastai.core.errors import InputError
from forecastai.core.panel import to_day
from forecastai.db.connection import Connection
from forecastai.db.decisions.overrides import override_history
from forecastai.review.evidence import Evidence, evidence_of
from forecastai.review.series import Series, read_series
from forecastai.review.web import charts, links, words
from forecastai.review.web.site import page, site

LISTED_POINTS, LISTED_CHANGES, MOST_CHANGES = 100, 20, 10_000
NARROWEST, WIDEST = 280, 960  # of the chart, in pixels
FIGURES = ("expected", "lower_bound", "upper_bound")
STORED = ("reason", "suggestion", "detection_method", *FIGURES)
OVERRIDE = (
    *("override", "override_value", "override_qty", "override_reason", "override_reason_by", "override_by"),
    *("override_at", "stale", "decision_id"),
)

views = Blueprint("series", __name__)


@dataclass(frozen=True)
class View:
    series: Series
    row: int  # the one selected
    rows: slice  # those on the chart

    @property
    def is_long(self) -> bool:
        return len(self.series.history.dates) > charts.WINDOW

    @cached_property
    def evidence(self) -> Evidence:
        return evidence_of(self.series)


def read_view(connection: Connection) -> View:
    asked, name = links.date_argument("date"), links.series_id()
    try:
        series = read_series(connection, site().tables, name, site().bases)
    except InputError as error:
        abort(404, str(error))
    dates = series.history.dates
    date = asked or next(iter(series.outliers), series.date_of(-1))
    row = int(np.abs(dates - to_day(date)).argmin())
    shown = len(dates) if links.argument("whole", str) else charts.WINDOW
    return View(series, row, charts.around(len(dates), row, shown))


@views.get("/series")
def show() -> str:
    with site().database() as connection:
        view = read_view(connection)
        series = view.series
        wanted = min(max(links.argument("changes", int) or 0, LISTED_CHANGES), MOST_CHANGES)
        changes = override_history(connection, site().tables, [series.unique_id], wanted + 1)
        marked = sorted(series.outliers.keys() | series.overrides.keys())
        asked = links.date_argument("date")
        # An override outlives its row, and must still be reachable to be cleared.
        date = asked if asked in marked and asked else series.date_of(view.row)
        listed = charts.around(len(marked), bisect_left(marked, date), LISTED_POINTS)
        return page(
            connection,
            "series.html",
            view=view,
            series=series,
            point=_point(series, date) | {"evidence": _evidence_on(view, date)},
            points=[_point(series, other) for other in marked[listed]],
            unlisted=len(marked) - len(marked[listed]),
            earlier=next((other for other in reversed(marked) if other < date), None),
            later=next((other for other in marked if other > date), None),
            changes=changes[:wanted],
            more_changes=len(changes) > wanted and min(10 * wanted, MOST_CHANGES),
            **_chart(view, WIDEST),
        )


@views.get("/series/chart")
def chart() -> str:
    """The chart again, for a screen on which it would shrink until its text was too small."""
    with site().database() as connection:
        view = read_view(connection)
    width = min(max(links.argument("width", int) or WIDEST, NARROWEST), WIDEST)
    return render_template("chart.html", **_chart(view, width))


def _point(series: Series, date: dt.date) -> dict[str, Any]:
    """What is known of one date, under the keys that a row of the queue has."""
    row, result, override = series.row_of(date), series.result, series.overrides.get(date, {})
    point: dict[str, Any] = {key: override.get(key) for key in OVERRIDE} | series.history.on(date)
    point |= dict.fromkeys([*FIGURES, "detection_method"]) | {"unique_id": series.unique_id, "date": date}
    if row is None:
        return point
    figures = (result.expected, result.lower, result.upper)
    point |= {k: float(v[row]) for k, v in zip(FIGURES, figures, strict=True) if not np.isnan(v[row])}
    point |= {"event": series.event_kinds[row], "would_flag": result.is_outlier[row]}
    if series.flagged[row]:
        point |= {key: series.outliers[date][key] for key in STORED}
    return point | {"repeated": len(series.history.copies(date)) > 1}


def _evidence_on(view: View, date: dt.date) -> list[tuple[str, str]]:
    evidence, row = view.evidence, view.series.row_of(date)
    if row is None:
        return []
    found = [
        (name, f"{values[row]:.2f}x their usual")
        for name, values in evidence.related.items()
        if values[row] >= 0
    ]
    found += [(name, words.number(values[row])) for name, values in evidence.drivers.items()]
    return found + [(name, words.day(day)) for day, name in evidence.holidays_near(date).items()]


def _chart(view: View, width: int) -> dict[str, Any]:
    """The picture, and for each strip of it: its top and bottom, and each row's place, date and figures.

    Places are shares of the picture's size.
    """
    series = view.series
    picture, strips = charts.series_chart(series, view.evidence, view.rows, view.row, width)
    readout = []
    for rows, canvas in strips:
        across = (canvas.pixels(series.history.dates[rows], 0)[0] / width).round(5).tolist()
        periods = [(share, *_said(view, row)) for row, share in enumerate(across, rows.start)]
        readout.append([*(edge / picture.height for edge in canvas.down), periods])
    return {"chart": picture, "readout": readout}


def _said(view: View, row: int) -> tuple[str, str]:
    series = view.series
    date, expected = series.date_of(row), float(series.result.expected[row])
    parts = [
        f"{words.day(date, weekday=True)}: {words.number(float(series.history.qty[row]))}",
        "" if np.isnan(expected) else f"expected {words.rough(expected)}",
        series.event_kinds[row],
        *view.evidence.holidays_near(date).values(),
    ]
    return date.isoformat(), " · ".join(filter(None, parts))
