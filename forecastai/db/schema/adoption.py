"""Creating tables, or taking over those that are already there."""

import time
from dataclasses import dataclass, field

from psycopg import errors, sql

from forecastai.core.errors import ForecastaiError
from forecastai.core.series import group_columns
from forecastai.core.settings import Context, Database
from forecastai.db.connection import Connection, set_local
from forecastai.db.schema.catalog import find_relation
from forecastai.db.schema.column_types import column_for_corrections
from forecastai.db.schema.corrected_view import keep_view_current
from forecastai.db.schema.replication import published_members
from forecastai.db.schema.tables import demand_columns, inspect_tables

# A first run rewrites every row, a little wider. Room for that on the same page spares the index.
FILLFACTOR = 45
BRIEF_WAIT, RETRY_SECONDS = "200ms", 0.5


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


@dataclass
class Adoption:
    """Changes to tables that others may own and use. `changes` words them, to be shown once committed."""

    connection: Connection
    changes: list[str] = field(default_factory=list)

    def adopt_demand(self, schema: str, settings: Database, beside: Context) -> None:
        """Create the demand table or add its corrected column. If it is only read, make our view of it."""
        demand = find_relation(self.connection, schema, settings.table)
        if settings.corrected_column is None:
            if change := keep_view_current(self.connection, inspect_tables(self.connection, settings)):
                self.changes.append(change)
        elif demand is None:
            table = sql.Identifier(schema, settings.table)
            columns = [
                sql.SQL("{} {}").format(sql.Identifier(name), sql.SQL(kind))
                for name, kind in _new_columns(settings, beside).items()
            ]
            key = map(sql.Identifier, [*settings.id_column, settings.date_column])
            create = sql.SQL("CREATE TABLE {} ({}, PRIMARY KEY ({})) WITH (fillfactor = {})")
            self.connection.execute(
                create.format(table, sql.SQL(", ").join(columns), sql.SQL(", ").join(key), FILLFACTOR)
            )
            self.changes.append(f"Creating the table {table.as_string()}.")
        else:
            _, _, qty, present = demand_columns(demand, settings)
            if present is None:
                words = (
                    sql.Identifier(settings.corrected_column),
                    sql.SQL(column_for_corrections(qty).declared),
                )
                self.alter(schema, settings.table, [sql.SQL("ADD COLUMN {} {}").format(*words)])

    def alter(self, schema: str, name: str, clauses: list[sql.Composable]) -> None:
        """Run ALTER TABLE with exactly these clauses, or tell the user what to ask the owner for."""
        connection, table = self.connection, find_relation(self.connection, schema, name)
        assert table
        change = sql.SQL("ALTER TABLE {} {};").format(table.identifier, sql.SQL(", ").join(clauses))
        if not table.owned:
            where = ""
            if published_members(connection, table):
                where = " on each of its logical replication subscribers first, and only then here"
            raise ForecastaiError(
                f"Only the owner of {table.label} may change it. Ask your DBA to run this{where}, then run "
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
        if not name.startswith("forecastai_"):  # what happens to our own tables is no news
            self.changes.append(change.as_string())


def _new_columns(settings: Database, beside: Context) -> dict[str, str]:
    """The types of a new demand table's columns, by name."""
    numbers = filter(None, [settings.qty_column, settings.corrected_column])
    own = {
        **dict.fromkeys(settings.id_column, "text"),
        settings.date_column: "date",
        **dict.fromkeys(numbers, "double precision"),
    }
    context = {
        **dict.fromkeys(group_columns(beside, settings.id_column), "text"),
        **dict.fromkeys(beside.events.values(), "boolean"),
        **dict.fromkeys(beside.drivers, "double precision"),
    }
    return own | {name: kind for name, kind in context.items() if name not in own}
