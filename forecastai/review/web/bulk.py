"""One decision on all that match the queue's filters, and an event for a date that many share."""

from typing import cast

from flask import Blueprint, flash, g, redirect, request
from werkzeug import Response

from forecastai.core.errors import InputError
from forecastai.core.wording import counted
from forecastai.db.decisions.bulk import MOST_ROWS, decide_matches, declare_event, describe_matches
from forecastai.db.decisions.listing import Filters, list_outliers
from forecastai.decisions.override import Action
from forecastai.review.web import links, words
from forecastai.review.web.decisions import refusing, typed
from forecastai.review.web.queue import filters_on
from forecastai.review.web.site import page, site

SHOWN = 8  # of the largest matches

views = Blueprint("bulk", __name__)


@views.get("/all")
def confirm() -> str:
    with site().database() as connection:
        filters = filters_on(connection)
        matches = describe_matches(connection, site().tables, filters)
        largest = list_outliers(connection, site().tables, filters, SHOWN)
        values = {"matches": matches, "largest": largest, "about": _about(filters), "most": MOST_ROWS}
        return page(connection, "bulk.html", filters=filters, **values)


@views.post("/all")
def decide() -> Response:
    with refusing(request.path):
        action, mark = request.form.get("action"), request.form.get("mark", "")
        if action not in ("keep", "accept", "clear"):
            raise InputError("Many rows can be kept, accepted or cleared.")
        did = words.decided(action, None)
        with site().database() as connection:
            filters = filters_on(connection)
            asked = cast(Action, action), typed("reason"), g.person, f"{did} {_about(filters)}"
            applied = decide_matches(connection, site().tables, filters, mark, *asked)
        left = (
            f" {applied.refused:,} left out, as the quantity has changed or there is nothing to {action}."
            if applied.refused
            else ""
        )
        flash(f"{did} {counted(applied.changed, 'row')}.{left}", "notice")
        # From a folded queue, go back to the other groups.
        group = links.argument("by", str)
        widened = (
            dict.fromkeys(("since", "until") if group == "date" else [group])
            if group and request.args.get("one")
            else {}
        )
        return redirect(links.link("queue.show", page=None, **widened), 303)
    return redirect(links.link("bulk.confirm", one=request.args.get("one")), 303)


@views.post("/event")
def declare() -> Response:
    """An event on the filters' dates, for their series or group. The next run acts on it."""
    with refusing(request.path):
        filters, kind = links.filters(), typed("kind")
        if not kind:
            raise InputError("An event needs a kind. Nothing was stored.")
        with site().database() as connection:
            about = f"Declared the event {kind} {_narrowing(filters)}"
            declare_event(connection, site().tables, filters, kind, g.person, about)
        flash("The event is stored, and the next run will use it.", "notice")
    return redirect(links.link("queue.show"), 303)


def _about(filters: Filters) -> str:
    """The filters in words."""
    kind = (
        "stale overrides"
        if filters.stale
        else {"up": "spikes", "down": "dips", None: "outliers"}[filters.direction]
    )
    return f"{'new ' * filters.new}{'unreviewed ' * filters.unreviewed}{kind} {_narrowing(filters)}".strip()


def _narrowing(filters: Filters) -> str:
    since, until = (date and words.day(date) for date in (filters.since, filters.until))
    parts = [
        filters.series and f"of {filters.series[0]}",
        filters.search and f"with “{filters.search}” in the id",
        *(f"in {name} {values[0]}" for name, values in (filters.where or {}).items()),
        since and (f"on {since}" if since == until else f"from {since}"),
        until and since != until and f"up to {until}",
    ]
    return " ".join(part for part in parts if isinstance(part, str))
