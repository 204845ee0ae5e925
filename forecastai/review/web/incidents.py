"""The list of incidents, and one incident with its evidence and its one decision."""

from typing import Any, cast, get_args

from flask import Blueprint, abort, flash, g, redirect, request, url_for
from werkzeug import Response

from forecastai.core.errors import InputError
from forecastai.core.incident import Incident, Status
from forecastai.core.wording import counted
from forecastai.db import locks
from forecastai.db.connection import Connection
from forecastai.db.decisions.incident_rows import Verdict, decide_incident, rows_of
from forecastai.db.decisions.incidents import list_incidents
from forecastai.db.decisions.listing import page_of_outliers
from forecastai.db.schema.tables import Tables
from forecastai.engine.events import KEEP, policies
from forecastai.review.groups import Totals, totals_around
from forecastai.review.web import charts, links
from forecastai.review.web.decisions import refusing, typed
from forecastai.review.web.site import page, site

LISTED, SHOWN_ROWS = 500, 8

views = Blueprint("incidents", __name__)


@views.get("/incidents")
def listed() -> str:
    with site().database() as connection:
        found = list_incidents(connection, site().tables, get_args(Status), LISTED + 1)
        return page(connection, "incidents.html", incidents=found[:LISTED], more=len(found) > LISTED)


@views.get("/incident")
def show() -> str:
    with site().database() as connection:
        incident, record = _asked(connection)
        totals = site().scan(_totals, connection, incident)
        filters = rows_of(incident)
        largest, rows = site().scan(page_of_outliers, connection, filters, SHOWN_ROWS) if filters else ([], 0)
        return page(
            connection,
            "incident.html",
            incident=incident,
            record=record,
            mark=_mark(record),
            sides=[(side, charts.totals_chart(side, incident)) for side in totals],
            largest=largest,
            rows=rows,
            queue=filters and links.queue_link(filters),
        )


def _totals(connection: Connection, tables: Tables, incident: Incident) -> list[Totals]:
    return totals_around(connection, tables, site().bases.of(connection, tables, None), incident)


@views.post("/incident")
def decide() -> Response:
    with refusing(request.path):
        verdict, kind = request.form.get("verdict"), (typed("value") or "").lower()
        if verdict not in get_args(Verdict) or (verdict == "event" and not kind):
            raise InputError("Choose a fault or real demand, or type the kind of event. Nothing was stored.")
        with site().database() as connection:
            tables, event = site().tables, kind if verdict == "event" else None
            locks.wait_for(connection, locks.WRITING, tables.own_schema)
            _, record = _asked(connection)
            if request.form.get("mark") != _mark(record):
                decided = (
                    record["decision"] and f" {record['decided_by']} has decided it: {record['decision']}."
                )
                raise InputError(
                    f"The incident has changed since you looked.{decided or ''} Nothing was stored."
                )
            kept = bool(
                event and policies([event], site().bases.of(connection, tables, None).settings)[0] >= KEEP
            )
            asked = record["id"], cast(Verdict, verdict), g.person, typed("reason"), event, kept
            _, rows = decide_incident(connection, tables, *asked)
        flash(f"Stored, for {counted(rows, 'row')}.", "notice")
    return redirect(url_for("incidents.show", incident=links.argument("incident", int)), 303)


def _asked(connection: Connection) -> tuple[Incident, dict[str, Any]]:
    number = links.argument("incident", int) or 0
    for found in list_incidents(connection, site().tables, get_args(Status), incident_id=number):
        return found
    abort(404, f"There is no incident {number}.")


def _mark(record: dict[str, Any]) -> str:
    """Changes when the incident grows, ends or is decided."""
    return " ".join(str(record[key]) for key in ("first_date", "last_date", "status", "decided_at"))
