"""Alembic's entry point, for both `forecastai db upgrade` and the `alembic` command."""

import sys

from alembic import context

from forecastai.core.config_file import load_config
from forecastai.core.errors import ForecastaiError, InputError
from forecastai.db.connection import open_database
from forecastai.db.schema.migrating import migrate

if context.config.attributes:
    migrate(context, **context.config.attributes)
else:
    given = context.get_x_argument(as_dictionary=True)
    try:
        if context.is_offline_mode():
            raise InputError("These migrations look at the tables that exist, so --sql cannot print them.")
        config = load_config(given.get("config"))
        with open_database(given.get("url"), config.database, create=True) as target:
            migrate(context, target, config.outlier_detection.context, given.get("subscribers") == "ready")
    except ForecastaiError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
