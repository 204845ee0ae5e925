"""Running the Alembic migrations, adopting the demand table and checking replication, in one transaction.

A migration must give the same result for ever, so it imports nothing of forecastai. It finds these in
`op.get_context().opts`, and they keep their meaning:

    driver_connection      the psycopg connection
    version_table_schema   the schema of our own tables
    alter                  alter(schema, table, clauses) runs ALTER TABLE on a table that others may be using

It refuses a table that stands under one of our names by raising psycopg's DuplicateTable.
"""

import logging
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from psycopg import errors

from forecastai.core.errors import ForecastaiError, InputError
from forecastai.core.settings import Context, Database
from forecastai.db import locks
from forecastai.db.connection import Connection, Target, connect, last_commit, prepare
from forecastai.db.schema.adoption import Adoption, resolve_schemas
from forecastai.db.schema.catalog import find_relation
from forecastai.db.schema.declared import declared_schema
from forecastai.db.schema.obstacles import obstacle_in_replication
from forecastai.db.schema.replication import published_tables, subscriber_statements
from forecastai.db.schema.tables import OWN_TABLES, REVISION

log = logging.getLogger(__name__)


def upgrade(
    target: Target, beside: Context | None = None, subscribers_ready: bool = False, last: bool = False
) -> None:
    """Bring the schema up to date. This is safe to repeat, and to run from two places at once.

    A new demand table gets the columns that `beside` names. `last` says that this is all of the command's
    work, as `mark_last` does.
    """
    package = Path(__file__).parents[2]
    # A wheel carries the migrations inside the package; a checkout has them beside it.
    folder = next(path for path in (package / "migrations", package.parent / "migrations") if path.is_dir())
    config = Config(
        attributes={
            "target": target,
            "beside": beside or Context(),
            "subscribers_ready": subscribers_ready,
            "last": last,
        }
    )
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    try:
        command.upgrade(config, "head")
    except CommandError as error:
        raise ForecastaiError(f"The schema may be from a later forecastai: {error}") from None


def migrate(
    context: Any, target: Target, beside: Context, subscribers_ready: bool, last: bool = False
) -> None:
    """Do what Alembic's `context` was asked to do, on `target`."""
    with connect(target) as driver:
        driver.autocommit = False
        adoption = Adoption(driver)
        engine = sa.create_engine("postgresql+psycopg://", creator=lambda: driver, poolclass=sa.StaticPool)
        try:
            with engine.begin() as connection:
                prepare(driver, target.settings)
                locks.wait_for(driver, locks.MIGRATING, "")
                published = published_tables(driver)
                theirs, ours = resolve_schemas(driver, target.settings)
                _run_migrations(context, connection, adoption, ours)
                problems = []
                if context.get_context().get_current_revision() == REVISION:
                    # Not a migration: it depends on the config, and an ETL may recreate its table.
                    adoption.adopt_demand(theirs, target.settings, beside)
                    problems = _unwritable(driver, theirs, ours, target.settings)
                statements = subscriber_statements(published, published_tables(driver))
                if statements and not subscribers_ready:
                    problems.append(_ask_of_subscribers(statements))
                if problems:
                    raise ForecastaiError("Nothing was changed. " + "\n\n".join(problems))
                if last:
                    with last_commit(target, driver):
                        driver.commit()
        except sa.exc.DBAPIError as error:
            raise error.orig or error from None
        except errors.DuplicateTable as error:
            raise InputError(
                f"{error}. Nothing was changed. Rename it, or keep our tables apart with database.own_schema."
            ) from None
    for change in adoption.changes:
        log.info("%s", change)


def _run_migrations(context: Any, connection: sa.Connection, adoption: Adoption, ours: str) -> None:
    version = find_relation(adoption.connection, ours, OWN_TABLES["version"])
    if version and list(version.columns) != ["version_num"]:
        raise errors.DuplicateTable(f"{version.label} exists, but its one column should be version_num")
    default = connection.dialect.default_schema_name
    context.configure(
        connection=connection,
        target_metadata=declared_schema(None if ours == default else ours),
        version_table=OWN_TABLES["version"],
        version_table_schema=ours,
        include_schemas=True,
        # Unfiltered, autogenerate would propose dropping the customer's tables.
        include_name=lambda name, kind, _: _is_ours(name or default, kind, ours),
        driver_connection=adoption.connection,
        alter=adoption.alter,
    )
    context.run_migrations()


def _unwritable(connection: Connection, theirs: str, ours: str, settings: Database) -> list[str]:
    """Why publications would make every run fail. Our other tables are made with a replica identity."""
    written = (
        (theirs, settings.table, settings.corrected_column, False),
        (ours, OWN_TABLES["outliers"], "corrected_value", True),
    )
    found = (
        obstacle_in_replication(connection, table, table.columns[column], deletes)
        for schema, name, column, deletes in written
        if column and (table := find_relation(connection, schema, name))
    )
    return [obstacle for obstacle in found if obstacle]


def _ask_of_subscribers(statements: list[str]) -> str:
    afterwards = ""
    if any(statement.startswith("CREATE") for statement in statements):
        afterwards = ", and at last ALTER SUBSCRIPTION ... REFRESH PUBLICATION to copy the new tables"
    return (
        "The upgrade changes what this database publishes for logical replication, which would stall its "
        "subscribers. Run the SQL below on each subscriber, then `forecastai db upgrade --subscribers-ready`"
        f"{afterwards}.\n" + "\n".join(statements)
    )


def _is_ours(name: str | None, kind: str, own_schema: str) -> bool:
    if kind == "table":
        return name in OWN_TABLES.values() and name != OWN_TABLES["version"]
    return kind != "schema" or name == own_schema
