"""Taking back a planner's decision."""

import datetime as dt
from dataclasses import dataclass, replace
from typing import Any

from psycopg.rows import dict_row

from forecastai.db.connection import Connection
from forecastai.db.decisions.overrides import DecidedRows, apply_overrides, begin_deciding
from forecastai.db.schema.tables import Tables, statement
from forecastai.decisions.override import Override

Record = dict[str, Any]


@dataclass(frozen=True)
class Change:
    """A decision, with the row's override before and after it."""

    asked: Override
    before: Record | None
    after: Record | None


def decide(connection: Connection, tables: Tables, override: Override, author: str) -> Change:
    """Apply one decision, and return what `undo` needs."""
    tables = begin_deciding(connection, tables, [override.unique_id])
    override = replace(override, unique_id=tables.key.id_of(override.unique_id))
    before = _standing(connection, tables, override.unique_id, override.date)
    apply_overrides(connection, tables, [override], author)
    return Change(override, before, _standing(connection, tables, override.unique_id, override.date))


def undo(connection: Connection, tables: Tables, change: Change, author: str) -> bool:
    """Put back the override that `change` replaced. False, and nothing done, if another has come since."""
    tables = begin_deciding(connection, tables, [change.asked.unique_id])
    name, date = tables.key.id_of(change.asked.unique_id), change.asked.date
    if _standing(connection, tables, name, date) != change.after:
        return False
    if change.before is None:
        apply_overrides(connection, tables, [Override(name, date, "clear")], author)
        return True
    # Deciding afresh would revive a stale override, and give an accept today's suggestion.
    row, restore = DecidedRows(connection, tables, [(name, date)]), statement("decisions/restore_override")
    connection.execute(
        tables.sql(restore, **change.before, name=name, on=date, judged=row.judged, undone_by=author)
    )
    row.publish()
    return True


def _standing(connection: Connection, tables: Tables, unique_id: str, date: dt.date) -> Record | None:
    query = """SELECT action, value, original_qty, reason, author, decided_at FROM {overrides}
               WHERE (unique_id, date) = ({name}, {on})"""
    return (
        connection.cursor(row_factory=dict_row).execute(tables.sql(query, name=unique_id, on=date)).fetchone()
    )
