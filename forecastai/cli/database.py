"""forecastai db upgrade"""

from pathlib import Path

import click

from forecastai.cli.options import database_options
from forecastai.cli.terminal import plain
lazy from forecastai.core.config_file import load_config
lazy from forecastai.db.connection import open_database
lazy from forecastai.db.schema import migrating


@click.command()
@database_options
@click.option(
    "--subscribers-ready",
    is_flag=True,
    help="Go on: each logical replication subscriber has run the statements that this command printed.",
)
def upgrade(config: Path | None, database_url: str | None, subscribers_ready: bool) -> None:
    """Create the tables, or adopt and update those that exist. Safe to repeat.

    \b
    Example:  forecastai db upgrade --database-url postgresql://user@host/demand
    """
    given = load_config(config)
    with open_database(database_url, given.database, create=True) as target:
        migrating.upgrade(target, given.outlier_detection.context, subscribers_ready, last=True)
    click.echo(f"The tables in {plain(target.name)} are ready.")
