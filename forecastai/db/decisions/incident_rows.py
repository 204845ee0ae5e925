"""Deciding on all of an incident's rows at once. Each gets an ordinary override, in one stored decision."""

import datetime as dt
from dataclasses import replace
from typing import Literal

import numpy as np

from forecastai.core.errors import InputError
from forecastai.core.incident import Incident
from forecastai.core.panel import Events, Scope, to_day
from forecastai.db import locks
from forecastai.db.connection import Connection
from forecastai.db.decisions.events import store_events
from forecastai.db.decisions.incidents import find_incident
from forecastai.db.decisions.listing import Filters, list_outliers
from forecastai.db.decisions.overrides import apply_overrides, record_decision
from forecastai.db.schema.tables import Tables
from forecastai.decisions.override import Action, OnView, Override

Verdict = Literal["fault", "real", "event", "clear"]


def rows_of(incident: Incident) -> Filters | None:
    """The filters that list an incident's outliers. None for one whose rows are not there to be judged."""
    if incident.kind not in ("zero", "scaled"):
        return None
    where = {name: [value] for name, value in incident.scope}
    direction: Literal["up", "down"] = "up" if (incident.factor or 0) > 1 else "down"
    return Filters(where=where, since=incident.first_date, until=incident.last_date, direction=direction)


def decide_incident(
    connection: Connection,
    tables: Tables,
    incident_id: int,
    verdict: Verdict,
    author: str,
    note: str | None = None,
    event: str | None = None,
    event_is_kept: bool = True,
) -> tuple[Incident, int]:
    """Replace whatever was decided of it. Returns the incident, and the number of rows that changed hands.

    A fault holds its corrections, and real demand is kept. So is an `event`, unless its policy replaces it.
    """
    locks.wait_for(connection, locks.WRITING, tables.own_schema)
    incident = find_incident(connection, tables, incident_id)
    if verdict == "event" and incident.kind in ("stale", "repeated"):
        raise InputError(f"Incident {incident_id} is of the kind {incident.kind}, which no event explains.")
    decision = {"clear": None, "event": f"{'event' if event_is_kept else 'replaced event'}: {event}"}.get(
        verdict, verdict
    )
    earlier = tables.sql(
        """(SELECT jsonb_build_object('incident', i, 'events',
                                      ARRAY(SELECT e FROM {events} e WHERE incident_id = i.id))
            FROM {incidents} i WHERE id = {incident})""",
        incident=incident_id,
    )
    about = f"Incident {incident_id}: {decision or 'undecided again'}"
    record_decision(connection, tables, author, about=about, incident_id=incident_id, effects=earlier)
    connection.execute(
        tables.sql("DELETE FROM {events} WHERE incident_id = {incident}", incident=incident_id)
    )
    record = """UPDATE {incidents} SET (decision, decided_by, decided_at, note)
                   = ({decision}, {author}, now(), {note})
                WHERE id = {incident}"""
    connection.execute(tables.sql(record, decision=decision, author=author, note=note, incident=incident_id))
    incident = replace(incident, decision=decision)
    return incident, apply_decision(connection, tables, incident)


def apply_decision(
    connection: Connection, tables: Tables, incident: Incident, since: dt.date | None = None
) -> int:
    """Lay an incident's decision on its rows from `since` on, sparing those with an override of their own."""
    query = """SELECT decided_by, note, decision_id FROM {incidents} i
               LEFT JOIN {decisions} d ON (d.incident_id, d.decided_at) = (i.id, i.decided_at)
               WHERE id = {incident} ORDER BY decision_id DESC LIMIT 1"""
    [(author, note, decision)] = connection.execute(tables.sql(query, incident=incident.id))
    (verdict, _, event), rows = (incident.decision or "").partition(": "), []
    if verdict and (filters := rows_of(incident)):
        rows = list_outliers(connection, tables, replace(filters, since=since or incident.first_date))
    if event:
        events = _as_events(incident, event, [row["unique_id"] for row in rows])
        store_events(connection, tables, events, incident.id)
    # The rows that an earlier verdict settled are cleared, unless this one settles them too.
    query = """SELECT unique_id, date FROM {overrides}
               WHERE decision_id IN (SELECT decision_id FROM {decisions} WHERE incident_id = {incident})"""
    earlier = [] if since else connection.execute(tables.sql(query, incident=incident.id)).fetchall()
    overrides = {(name, date): Override(name, date, "clear") for name, date in earlier}
    action: Action = "accept" if verdict == "fault" else "keep"
    reason = f"Incident {incident.id}: {note or incident.decision}"
    is_replaced = verdict == "replaced event"  # its corrections stand, and the next run goes by the event
    for row in [] if is_replaced else rows:
        key, seen = (row["unique_id"], row["date"]), OnView(row["qty"], row["decision_id"])
        if key in overrides or not row["override"]:
            overrides[key] = Override(*key, action, reason=reason, on_view=seen)
    asked = list(overrides.values())
    changed = (
        apply_overrides(connection, tables, asked, author, decision, skip_refused=True).changed
        if asked
        else 0
    )
    return len(rows) if is_replaced else changed


def _as_events(incident: Incident, kind: str, series: list[str]) -> Events:
    """For its group. If it has none: for every series, or for its own when they are a minority."""
    whom: list[str | Scope | None] = [incident.scope or None]
    if not incident.scope and 2 * incident.series < incident.members:
        if not series:
            raise InputError(
                f"Incident {incident.id} names no group. Load events for its series from a file."
            )
        whom = list(dict.fromkeys(series))
    first, last = (
        np.full(len(whom), to_day(date), np.int32) for date in (incident.first_date, incident.last_date)
    )
    return Events(whom, np.arange(len(whom)), first, last, [kind], np.zeros(len(whom), np.int64))
