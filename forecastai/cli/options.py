"""Options that several commands share."""

import datetime as dt
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

lazy from forecastai.core.config_file import load_config
lazy from forecastai.core.settings import Config
lazy from forecastai.db.connection import Connection, mark_last, open_database, transaction
lazy from forecastai.db.schema.tables import Tables, inspect_tables


class IsoDate(click.ParamType):
    name = "date"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> dt.date:
        try:
            return dt.date.fromisoformat(str(value))
        except ValueError:
            self.fail(f"{value!r} is not a date such as 2025-03-31.", param, ctx)


FILE = click.Path(dir_okay=False, path_type=Path)

config_option = click.option("--config", type=FILE, help="A YAML file of settings. Without it, the defaults.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for programs to read.")
as_of_option = click.option(
    "--as-of",
    type=IsoDate(),
    help="Leave out periods that have not ended before this date.  [default: today]",
)
workers_option = click.option(
    "--workers", type=click.IntRange(1, 256), help="How many cores to use.  [default: those available]"
)


def database_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds `config` and `database_url`."""
    about = (
        "PostgreSQL to use, or `demo`.  [default: database.url, else DATABASE_URL, else the embedded server]"
    )
    return config_option(click.option("--database-url", metavar="URL", help=about)(command))


@contextmanager
def ready_database(
    config: Config | Path | None, database_url: str | None
) -> Iterator[tuple[Connection, Tables]]:
    """One transaction on the database that these options name, whose tables must be ready.

    A command that has read its config passes that, since a pipe can be read only once.
    """
    settings = (load_config(config) if config is None or isinstance(config, Path) else config).database
    with open_database(database_url, settings) as target, transaction(target) as connection:
        mark_last(connection)
        yield connection, inspect_tables(connection, settings)
