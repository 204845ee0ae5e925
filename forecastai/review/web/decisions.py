"""Keeping, accepting, setting and undoing. Each answer is a redirect, so a reload decides nothing twice."""

import math
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast, get_args

import numpy as np
from flask import Blueprint, flash, g, redirect, request, session
from werkzeug import Response

from forecastai.core.errors import ForecastaiError, InputError
from forecastai.core.wording import counted
from forecastai.db.connection import Connection
from forecastai.db.decisions import undoing
from forecastai.db.decisions.listing import Filters, list_outliers
from forecastai.db.decisions.overrides import apply_overrides
from forecastai.decisions.override import Action, OnView, Override
from forecastai.review.series import read_rows
from forecastai.review.web import links, words
from forecastai.review.web.site import site

# In characters: a refusal and its draft travel in a cookie, which holds 4 KB.
DRAFTED, LONGEST_MESSAGE = {"value": 60, "reason": 500}, 600
DOUBTFUL = 10  # times the series' largest quantity: more is likelier a slip than a plan

views = Blueprint("decisions", __name__)


@contextmanager
def refusing(subject: str) -> Iterator[None]:
    """Show an error on the next view, and give the form of this subject back what was typed."""
    try:
        yield
    except ForecastaiError as error:
        flash(str(error)[:LONGEST_MESSAGE], "problem")
        kept = {name: request.form.get(name, "")[:longest] for name, longest in DRAFTED.items()}
        session["draft"] = kept | {"of": _short(subject), "doubted": g.get("doubted")}


def draft_for(subject: str) -> dict[str, Any]:
    """What was typed into this subject's form, if it has just been refused."""
    draft = g.setdefault("draft", session.pop("draft", {}))
    return draft if draft.get("of") == _short(subject) else {}


def typed(name: str) -> str | None:
    return request.form.get(name, "").replace("\0", "").strip() or None


def told(decision: undoing.Decision) -> str:
    """A stored decision in words."""
    if decision.about or decision.action is None or decision.date is None:
        return f"{decision.about} ({counted(decision.rows, 'row')})" if decision.rows else str(decision.about)
    if decision.rows > 1:
        return f"{decision.rows:,} overrides from a file"
    name = words.label(decision.unique_id or "", 50)
    return f"{name}, {words.day(decision.date)}: {words.decided(decision.action, decision.value)}"


@views.post("/decide")
def decide() -> Response:
    name, date = links.series_id(), links.date_argument("date")
    if date is None:
        raise InputError("A decision needs a series and a date.")
    # The queue's cursor stays on a row that was refused, and otherwise goes to the one that was below it.
    at: str | None = links.row_key(name, date)
    with refusing(links.row_key(name, date)):
        action = request.form.get("action")
        if action not in get_args(Action):
            raise InputError("A decision needs an action.")
        if action == "note" and not typed("reason"):
            raise InputError("Type the note to store.")
        value = _quantity(request.form.get("value", "")) if action == "set" else None
        if action == "accept":  # the suggestion on view, which a run may have moved since
            value = links.argument("suggested", float)
        seen = OnView(links.argument("seen", float), links.argument("over", int))
        override = Override(name, date, cast(Action, action), value, typed("reason"), on_view=seen)
        with site().database() as connection:
            _question(connection, override)
            apply_overrides(connection, site().tables, [override], g.person)
        at = links.argument("then", str)
    row = links.argument("row", int)
    return redirect(
        links.series_link("series.show") if row is None else links.link("queue.show", row=row, at=at), 303
    )


def _quantity(text: str) -> float:
    """A comma is a decimal mark, except that 1,234 could be either."""
    if re.fullmatch(r"\s*[+-]?[1-9]\d{0,2},\d{3}\s*", text):
        meanings = f"{text.replace(',', '')} or {text.replace(',', '.')}"
        raise InputError(f"{text} may mean {meanings}. Type one of those. Nothing was stored.")
    try:
        return float(text.replace(",", "."))
    except ValueError:
        raise InputError("Type the quantity to set, such as 1250 or 12.5. Nothing was stored.") from None


def _question(connection: Connection, override: Override) -> None:
    """Refuse a quantity far beyond the series' own, until it is sent a second time."""
    value = override.value
    if override.action != "set" or value is None or not math.isfinite(value) or typed("sure") == repr(value):
        return
    for history in read_rows(connection, site().tables, [override.unique_id]).values():
        largest = float(np.nanmax(np.abs(history.qty), initial=0))
        if abs(value) > DOUBTFUL * max(largest, 1):
            g.doubted = repr(value)
            raise InputError(
                f"Do you mean {words.number(value)}? This series has never been above "
                f"{words.number(largest)}. Nothing was stored. Press Set again if you do."
            )


@views.post("/undo")
def undo() -> Response:
    """Goes back to the row, in the kind of view that the planner is in."""
    view, back = links.argument("from", str), links.link("queue.show")
    if view == "overview":
        back = links.link("overview.show")
    elif view == "incidents" and (number := links.argument("incident", int)):
        back = links.link("incidents.show", incident=number)
    with refusing(request.path):
        with site().database() as connection:
            tables = site().tables
            decision, undone = undoing.undo(
                connection, tables, links.argument("decision", int) or 0, g.person
            )
            name, date = decision.unique_id, decision.date
            if name is not None and date and decision.rows == 1 and view == "series":
                rows = list_outliers(connection, tables, Filters([name], since=date, until=date))
                back = links.row_link(rows[0]) if rows else links.link("series.show", id=name, date=date)
            elif name is not None and date and view == "queue":
                back = links.link("queue.show", at=links.row_key(name, date))
        if undone != decision.rows:
            which = f"{decision.rows - undone:,} of its rows" if undone else "it"
            done = f"Undone for {counted(undone, 'row')}" if undone else "Not undone"
            flash(
                f"{done}: {told(decision):.300}. "
                f"Someone has decided on {which} since, so their decision stands.",
                "problem",
            )
        else:
            flash(f"Undone: {told(decision):.300}.", "notice")
    return redirect(back, 303)


def _short(subject: str) -> int:
    return zlib.crc32(subject.encode())
