"""Creating tables, or taking over those that are already there."""

import logging
import time

from psycopg import errors, sql

from forecastai.core.errors import ForecastaiError, InputError
from forecastai.core.settings import Database
from forecastai.db.connection import Connection, set_local
from forecastai.db.schema.catalog import Relation, find_relation
from forecastai.db.schema.column_types import type_for_corrections
from forecastai.db.schema.tables import demand_columns

# A first run rewrites every row, a little wider. Room for that on the same page spares the index.
FILLFACTOR = 45
BRIEF_WAIT, RETRY_SECONDS = "200ms", 0.5

log = logging.getLogger(__name__)


def resolve_schemas(connection: Connection, settings: Database) -> tuple[str, str]:
    """The schemas of the demand table and of our own tables, created if need be."""
    demand = find_relation(connection, settings.schema_name, settings.table)
    [(current,)] = connection.execute("SELECT current_schema()")
    theirs = demand.schema if demand else settings.schema_name or current or "public"
    ours = settings.own_schema or theirs
    for schema in (theirs, ours):
        if not connection.execute("SELECT 1 FROM pg_namespace WHERE nspname = %s", (schema,)).fetchone():
            connection.execute(sql.SQL("CREATE SCHEMA {}").format(sql.Identifier(schema)))
    return theirs, ours


def adopt_demand(connection: Connection, schema: str, settings: Database) -> None:
    """Create the demand table, or add its corrected column. Nothing else of it is changed."""
    table, corrected = sql.Identifier(schema, settings.table), sql.Identifier(settings.corrected_column)
    demand = find_relation(connection, schema, settings.table)
    if demand is None:
        create = """CREATE TABLE {0} ({1} text, {2} date, {3} double precision, {4} double precision,
                    PRIMARY KEY ({1}, {2})) WITH (fillfactor = {5})"""
        names = map(sql.Identifier, (settings.id_column, settings.date_column, settings.qty_column))
        connection.execute(sql.SQL(create).format(table, *names, corrected, FILLFACTOR))
        log.info("Creating the table %s.", table.as_string())
        return
    _, _, qty, present = demand_columns(demand, settings)
    if present is None:
        add = sql.SQL("ADD COLUMN {} {}").format(corrected, sql.SQL(type_for_corrections(qty)))
        alter(connection, demand, [add])


def alter(connection: Connection, table: Relation, changes: list[sql.Composed]) -> None:
    """Change a table, or tell the user what to ask its owner for."""
    if not changes:
        return
    change = sql.SQL("ALTER TABLE {} {};").format(table.identifier, sql.SQL(", ").join(changes))
    if not table.owned:
        raise ForecastaiError(
            f"Only the owner of {table.label} may change it. Ask your DBA to run this, then run "
            f"`forecastai db upgrade` again:\n{change.as_string()}"
        )
    # While we wait for the table, so does everyone behind us. So wait briefly, and often.
    [(patience,)] = connection.execute("SELECT setting::int FROM pg_settings WHERE name = 'lock_timeout'")
    deadline = time.monotonic() + patience / 1000
    while True:
        try:
            with connection.transaction():
                set_local(connection, lock_timeout=BRIEF_WAIT)
                connection.execute(change)
                set_local(connection, lock_timeout=patience)
            break
        except errors.LockNotAvailable:
            if time.monotonic() > deadline:
                raise
            time.sleep(RETRY_SECONDS)
    log.info("%s", change.as_string())


def refuse(table: Relation, problem: str) -> InputError:
    return InputError(
        f"{table.label} exists but is not the table that forecastai needs: {problem}. Nothing was changed. "
        "Rename it, or keep our tables apart with database.own_schema."
    )
