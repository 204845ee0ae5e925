"""Keeping, accepting, setting and undoing. Each answer is a redirect, so a reload decides nothing twice."""

import re
from typing import cast, get_args

from flask import Blueprint, flash, redirect, request
from werkzeug import Response

from forecastai.core.errors import ForecastaiError, InputError
from forecastai.db.connection import explained, transaction
from forecastai.db.decisions import undoing
from forecastai.decisions.override import Action, Override
from forecastai.review.web import links
from forecastai.review.web.site import Step, site

views = Blueprint("decisions", __name__)


@views.post("/decide")
def decide() -> Response:
    row = links.argument("row", int)
    page = links.series_link("series.show") if row is None else links.link("queue.show", row=row)
    try:
        override = _asked()
        with site().deciding:
            with explained(site().target), transaction(site().target) as connection:
                change = undoing.decide(connection, site().tables, override, site().author)
            if change.before != change.after:
                site().steps.append(Step(change, page))
    except ForecastaiError as error:
        flash(f"{error!s:.600}", "problem")  # it travels in a cookie
    return redirect(page, 303)


def _asked() -> Override:
    action, date = request.form.get("action"), links.date_argument("date")
    if action not in get_args(Action) or date is None:
        raise InputError("A decision needs a series, a date and an action.")
    value = _quantity(request.form.get("value", "")) if action == "set" else None
    if action == "accept":  # the suggestion on view, which a run may have moved since
        value = links.argument("suggested", float)
    reason = request.form.get("reason", "").replace("\0", "").strip() or None
    return Override(
        links.series_id(), date, cast(Action, action), value, reason, links.argument("seen", float)
    )


def _quantity(typed: str) -> float:
    """A comma is a decimal mark, except that 1,234 could be either."""
    if re.fullmatch(r"\s*[+-]?[1-9]\d{0,2},\d{3}\s*", typed):
        meanings = f"{typed.replace(',', '')} or {typed.replace(',', '.')}"
        raise InputError(f"{typed} may mean {meanings}. Type one of those. Nothing was stored.")
    try:
        return float(typed.replace(",", "."))
    except ValueError:
        raise InputError("Type the quantity to set, such as 1250 or 12.5. Nothing was stored.") from None


@views.post("/undo")
def undo() -> Response:
    with site().deciding:
        steps = site().steps
        if not steps or steps[-1].number != links.argument("step", int):
            flash("That was no longer the latest decision, so nothing was undone.", "problem")
            return redirect(steps[-1].page if steps else links.link("queue.show"), 303)
        with transaction(site().target) as connection:
            undone = undoing.undo(connection, site().tables, steps[-1].change, site().author)
        step = steps.pop()
    if undone:
        flash("Undone.", "notice")
    else:
        flash("Someone has decided on that row since, so their decision stands.", "problem")
    return redirect(step.page, 303)
