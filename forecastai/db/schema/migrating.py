"""Running the Alembic migrations, in one transaction."""

from pathlib import Path
from typing import Any

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError

from forecastai.core.errors import ForecastaiError
from forecastai.db import locks
from forecastai.db.connection import Target, connect, prepare
from forecastai.db.schema.adoption import adopt_demand, refuse, resolve_schemas
from forecastai.db.schema.catalog import find_relation
from forecastai.db.schema.declared import declared_schema
from forecastai.db.schema.tables import OWN_TABLES, REVISION


def upgrade(target: Target) -> None:
    """Bring the schema up to date. This is safe to repeat, and to run from two places at once."""
    package = Path(__file__).parents[2]
    # A wheel carries the migrations inside the package; a checkout has them beside it.
    folder = next(path for path in (package / "migrations", package.parent / "migrations") if path.is_dir())
    config = Config(attributes={"target": target})
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    try:
        command.upgrade(config, "head")
    except CommandError as error:
        raise ForecastaiError(f"The schema may be from a later forecastai: {error}") from None


def migrate(context: Any, target: Target) -> None:
    """Do what Alembic's `context` was asked to do, on `target`."""
    with connect(target) as driver:
        driver.autocommit = False
        engine = sa.create_engine("postgresql+psycopg://", creator=lambda: driver, poolclass=sa.StaticPool)
        try:
            with engine.begin() as connection:
                prepare(driver, target.settings)
                locks.wait_for(driver, locks.MIGRATING, "")
                theirs, ours = resolve_schemas(driver, target.settings)
                version = find_relation(driver, ours, OWN_TABLES["version"])
                if version and list(version.columns) != ["version_num"]:
                    raise refuse(version, "its one column should be version_num")
                default = connection.dialect.default_schema_name
                context.configure(
                    connection=connection,
                    target_metadata=declared_schema(None if ours == default else ours),
                    version_table=OWN_TABLES["version"],
                    version_table_schema=ours,
                    include_schemas=True,
                    # Unfiltered, autogenerate would propose dropping the customer's tables.
                    include_name=lambda name, kind, _: _is_ours(name or default, kind, ours),
                    driver_connection=driver,
                    demand_schema=theirs,
                    database=target.settings,
                )
                context.run_migrations()
                if context.get_context().get_current_revision() == REVISION:
                    # An ETL that drops and recreates its table takes our column with it.
                    adopt_demand(driver, theirs, target.settings)
        except sa.exc.DBAPIError as error:
            raise error.orig or error from None


def _is_ours(name: str | None, kind: str, own_schema: str) -> bool:
    if kind == "table":
        return name in OWN_TABLES.values() and name != OWN_TABLES["version"]
    return kind != "schema" or name == own_schema
