"""Taking back a decision, on one row or on many, from what the history has stored of it."""

import datetime as dt
from dataclasses import dataclass

from psycopg.rows import class_row

from forecastai.core.errors import InputError
from forecastai.db import locks
from forecastai.db.connection import Connection
from forecastai.db.decisions.overrides import DecidedRows, begin_deciding, record_decision
from forecastai.db.schema.tables import Tables, statement

UNDO_DAYS = 7  # one stray key should not take back last month's work

# The changes of a decision that nobody has decided over since.
STANDING = """SELECT h.unique_id, h.date, h.replaced, to_jsonb(o) AS standing
              FROM {history} h LEFT JOIN {overrides} o USING (unique_id, date)
              WHERE h.decision_id = {decision} AND CASE h.action WHEN 'clear' THEN o.action IS NULL
                                                                 ELSE o.decision_id = {decision} END"""


@dataclass(frozen=True)
class Decision:
    """A stored decision, and one of the changes that it made."""

    decision_id: int
    decided_at: dt.datetime
    about: str | None  # for one on many rows
    rows: int
    unique_id: str | None
    date: dt.date | None
    action: str | None
    value: float | None


def last_decision(connection: Connection, tables: Tables, author: str) -> Decision | None:
    """The one that this person's next undo takes back."""
    query = """SELECT decision_id, d.decided_at, about, h.unique_id, h.date, h.action, h.value,
                      (SELECT count(*) FROM {history} WHERE decision_id = d.decision_id) AS rows
               FROM (SELECT * FROM {decisions} d
                     WHERE author = {author} AND undoes IS NULL
                       AND decided_at > now() - {days} * interval '1 day'
                       AND NOT EXISTS (SELECT FROM {decisions} WHERE undoes = d.decision_id)
                     ORDER BY decision_id DESC LIMIT 1) d
               LEFT JOIN LATERAL (SELECT unique_id, date, action, value FROM {history}
                                  WHERE decision_id = d.decision_id LIMIT 1) h ON true"""
    cursor = connection.cursor(row_factory=class_row(Decision))
    return cursor.execute(tables.sql(query, author=author, days=UNDO_DAYS)).fetchone()


def undo(
    connection: Connection, tables: Tables, decision_id: int, author: str
) -> tuple[Decision, int | None]:
    """Take back the author's last decision, which must be this one. Also returns how many rows went back.

    A row on which someone has decided since is left as it is. So is a whole incident, which gives None.
    """
    named = tables.sql("SELECT DISTINCT unique_id FROM {history} WHERE decision_id = {id}", id=decision_id)
    tables = begin_deciding(connection, tables, [name for (name,) in connection.execute(named)])
    decision = last_decision(connection, tables, author)
    if decision is None or decision.decision_id != decision_id:
        raise InputError("That is no longer your last decision, so nothing was undone.")
    undoing = record_decision(connection, tables, author, undoes=decision_id)
    locks.wait_for(connection, locks.EVENTS, tables.own_schema)
    [(stands,)] = connection.execute(tables.sql(statement("decisions/undo_effects"), decision=decision_id))
    if not stands:
        return decision, None
    changes = tables.sql(STANDING, decision=decision_id)
    keys = connection.execute(tables.sql("SELECT unique_id, date FROM ({of}) h", of=changes)).fetchall()
    if keys:
        rows = DecidedRows(connection, tables, keys)
        values = {"changes": changes, "judged": rows.judged, "author": author, "undoing": undoing}
        connection.execute(tables.sql(statement("decisions/restore_overrides"), **values))
        rows.publish()
    return decision, len(keys)
