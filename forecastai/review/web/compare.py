"""Every detector side by side on one series. The dials are in the address, so they outlast a zoom."""

from typing import Any

from flask import Blueprint, render_template

from forecastai.core.errors import InputError
from forecastai.review.comparing import DIALS, Trial, setting_of
from forecastai.review.series import rehearse
from forecastai.review.web import charts, links
from forecastai.review.web.series import View, read_view
from forecastai.review.web.site import page, site

views = Blueprint("compare", __name__)


@views.get("/compare")
def show() -> str:
    """Detectors that may have to compile are left for the browser to ask for, one at a time."""
    with site().database() as connection:
        view = read_view(connection)
        trials = {method: _trial(view, method) for method in DIALS}
        cards = {method: _card(view, trial) for method, trial in trials.items() if method in site().compiled}
        values = {"dials": DIALS, "trials": trials, "cards": cards, "chosen": _chosen(view)}
        return page(connection, "compare.html", view=view, series=view.series, **values)


@views.get("/compare/card")
def card() -> str:
    view, trial = _asked()
    shown = _card(view, trial)
    if trial.method not in site().compiled:  # this series may have been too short to need every kernel
        rehearse(view.series.basis, trial.rules)
        site().compiled.add(trial.method)
    return render_template("trial.html", card=shown)


@views.get("/compare/yaml")
def yaml() -> str:
    _, trial = _asked()
    return render_template("paste.html", trial=trial, title=DIALS[trial.rules.detection_method].title)


def _asked() -> tuple[View, Trial]:
    with site().database() as connection:
        view = read_view(connection)
    return view, _trial(view, _chosen(view))


def _chosen(view: View) -> str:
    method = links.argument("method", str) or view.series.rules.detection_method
    if method not in DIALS:
        raise InputError(f"There is no detector {method!r:.60}.")
    return method


def _trial(view: View, method: str) -> Trial:
    setting = links.argument(method, float)
    return Trial(view.series, method, setting_of(view.series, method) if setting is None else setting)


def _card(view: View, trial: Trial) -> dict[str, Any]:
    chart = charts.trial_chart(view.series, trial.result, view.rows)
    return {"title": DIALS[trial.method].title, "counts": trial.result.counts, "chart": chart}
