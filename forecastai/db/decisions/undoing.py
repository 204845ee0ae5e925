"""Taking back a planner's decision."""

import datetime as dt
from dataclasses import dataclass

from forecastai.db import locks
from forecastai.db.connection import Connection
from forecastai.db.decisions.overrides import NO_RUN, Override, apply_overrides
from forecastai.db.publish.publishing import Publisher, unstage
from forecastai.db.review import Record, read_overrides
from forecastai.db.schema.tables import Tables, statement

DECISION = ("action", "value", "original_qty", "reason", "author", "decided_at")


@dataclass(frozen=True)
class Change:
    """A decision, with the row's override before and after it."""

    asked: Override
    before: Record | None
    after: Record | None


def decide(connection: Connection, tables: Tables, override: Override, author: str) -> Change:
    """Apply one decision, and return what `undo` needs."""
    before = _standing(connection, tables, override.unique_id, override.date)
    apply_overrides(connection, tables, [override], author)
    return Change(override, before, _standing(connection, tables, override.unique_id, override.date))


def undo(connection: Connection, tables: Tables, change: Change, author: str) -> bool:
    """Put back the override that `change` replaced. False, and nothing done, if another has come since."""
    name, date = change.asked.unique_id, change.asked.date
    if _standing(connection, tables, name, date) != change.after:
        return False
    if change.before is None:
        apply_overrides(connection, tables, [Override(name, date, "clear")], author)
        return True
    # Deciding afresh would revive a stale override, and give an accept today's suggestion.
    publisher = Publisher(connection, tables, NO_RUN, [name])
    publisher.plan(lookups=tables.indexed)
    keys = {"ids": [name], "dates": [date], "run": NO_RUN}
    connection.execute(
        tables.sql(statement("decisions/stage_decisions"), **keys, scope=tables.in_series([name]))
    )
    restore = statement("decisions/restore_override")
    connection.execute(tables.sql(restore, **change.before, name=name, on=date, run=NO_RUN, undone_by=author))
    publisher.write_rows()
    row = tables.sql("(d.unique_id, d.date) = ({name}, {on})", name=name, on=date)
    publisher.record_outliers(row, lookups=True)
    unstage(connection, tables, NO_RUN)
    return True


def _standing(connection: Connection, tables: Tables, unique_id: str, date: dt.date) -> Record | None:
    """The row's override, which nobody else can change until the transaction ends."""
    locks.wait_for(connection, locks.WRITING, tables.own_schema)
    found = read_overrides(connection, tables, unique_id).get(date)
    return found and {key: found[key] for key in DECISION}
