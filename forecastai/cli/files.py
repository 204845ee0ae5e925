"""forecastai outliers clean, db load and db export"""

import datetime as dt
from dataclasses import asdict
from pathlib import Path

import click

from forecastai.cli import options
from forecastai.cli.reading import demand_reading_options
from forecastai.cli.summary import print_summary
from forecastai.cli.terminal import plain, print_json, tell
from forecastai.core.errors import ForecastaiError
from forecastai.core.wording import counted
from forecastai.files.options import ReadOptions
lazy from forecastai.core.config_file import load_config
lazy from forecastai.db.connection import open_database, transaction
lazy from forecastai.db.schema.migrating import upgrade
lazy from forecastai.db.schema.tables import inspect_tables
lazy from forecastai.files.demand import read_demand
lazy from forecastai.files.events import read_events
lazy from forecastai.files.inference.context import Wanted
lazy from forecastai.files.stream import DemandFile
lazy from forecastai.files.writing import check_target
lazy from forecastai.transfer.clean_file import clean_to_file
lazy from forecastai.transfer.export import export_file
lazy from forecastai.transfer.load import load_file


@click.command()
@click.argument("source", metavar="IN", type=options.FILE)
@click.option("--output", "-o", required=True, type=options.FILE, help="A .csv, .csv.gz, .xlsx or .parquet.")
@options.config_option
@click.option("--events", type=options.FILE, help="A file of promotions, stock-outs and the like.")
@options.as_of_option
@options.json_option
@demand_reading_options
def clean(
    source: Path,
    output: Path,
    config: Path | None,
    events: Path | None,
    as_of: dt.date | None,
    as_json: bool,
    reading: ReadOptions,
) -> None:
    """Clean a CSV, TSV, xlsx or Parquet file into a new file, with no database.

    \b
    Example:  forecastai outliers clean sales.xlsx --output cleaned.xlsx
    """
    loaded = load_config(config)
    settings, as_of = loaded.outlier_detection, as_of or loaded.database.today()
    check_target(output, [source, events, config])
    demand = read_demand(source, reading, settings.context, loaded.database.id_column)
    tell(demand.understood)
    names = demand.attribute_names(settings.context)
    known = read_events(events, reading.for_events(), tell, names, demand.key) if events else None
    summary = clean_to_file(demand, output, settings, as_of, known)
    method = {"detection_method": settings.detection_method, "correction_method": settings.corrector}
    files = {"read": demand.understood, "output": str(output)}
    print_summary({**files, "as_of": as_of.isoformat(), **method, **summary}, as_json)
    if not as_json:
        click.echo(f"Wrote {plain(str(output))}.")


@click.command()
@click.argument("file", type=options.FILE)
@options.database_options
@click.option(
    "--force",
    is_flag=True,
    help="Overwrite stored quantities even where it looks like an accident, as with an empty cell.",
)
@options.json_option
@demand_reading_options
def load(
    file: Path,
    config: Path | None,
    database_url: str | None,
    force: bool,
    as_json: bool,
    reading: ReadOptions,
) -> None:
    """Insert or update demand from a CSV, TSV, xlsx or Parquet file, all or nothing.

    A row whose quantity changes loses its correction until the next run.

    \b
    Example:  forecastai db load orders.csv --id-column store --id-column sku --aggregate week
    """
    given = load_config(config)
    settings, context = given.database, given.outlier_detection.context
    demand = DemandFile(file, reading, Wanted(context, settings.id_column, for_loading=True))
    with open_database(database_url, settings, create=True) as target:
        if target.embedded:  # anyone else's schema changes only on `db upgrade`
            try:
                with transaction(target) as connection:
                    inspect_tables(connection, settings)
            except ForecastaiError:
                upgrade(target, context)
        loaded = load_file(demand, target, force)
    tell(demand.understood())
    if as_json:
        print_json({"read": demand.understood(), "database": target.name, **asdict(loaded)})
    else:
        counts = ", ".join(f"{count:,} {name}" for name, count in asdict(loaded).items())
        click.echo(plain(f"Rows of {settings.table} in {target.name}: {counts}."))


@click.command()
@click.argument("file", type=options.FILE)
@options.database_options
def export(file: Path, config: Path | None, database_url: str | None) -> None:
    """Write each row's key, date, qty and corrected_qty to a .csv, .csv.gz, .xlsx or .parquet file.

    \b
    Example:  forecastai db export demand.parquet
    """
    check_target(file, [config])
    with open_database(database_url, load_config(config).database) as target:
        rows = export_file(file, target)
    click.echo(plain(f"Wrote {counted(rows, 'row')} from {target.name} to {file}."))
