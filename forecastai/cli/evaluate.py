"""forecastai outliers evaluate"""

import datetime as dt
from pathlib import Path

import click

from forecastai.cli import options
from forecastai.cli.reading import demand_reading_options
from forecastai.cli.terminal import plain, print_json, progress_bars, tell
from forecastai.files.options import ReadOptions
lazy from forecastai.cli.evaluation_report import print_report
lazy from forecastai.core.config_file import load_config
lazy from forecastai.core.series import id_parts
lazy from forecastai.db.connection import open_database
lazy from forecastai.db.read.sample import read_sample
lazy from forecastai.evaluation import evaluate as pipeline
lazy from forecastai.evaluation.sampling import CONTEXT_SERIES
lazy from forecastai.files.demand import read_demand
lazy from forecastai.files.events import read_events

MAX_SAMPLE = 5000  # intervals are then a fifth as wide as the default's, and resampling takes 500 MB


@click.command()
@click.argument("file", type=options.FILE, required=False)
@options.database_options
@click.option(
    "--sample",
    type=click.IntRange(1, MAX_SAMPLE),
    default=200,
    show_default=True,
    help="How many series to draw.",
)
@click.option(
    "--seed",
    type=click.IntRange(0, 2**63 - 1),
    default=1,
    show_default=True,
    metavar="N",
    help="The same seed gives the same report.",
)
@click.option(
    "--events", "events_file", type=options.FILE, help="A file of events, in place of the database's."
)
@options.as_of_option
@options.workers_option
@options.json_option
@demand_reading_options
def evaluate(
    file: Path | None,
    config: Path | None,
    database_url: str | None,
    sample: int,
    seed: int,
    events_file: Path | None,
    as_of: dt.date | None,
    workers: int | None,
    as_json: bool,
    reading: ReadOptions,
) -> None:
    """Measure which cleaning helps on FILE, or on the database, and recommend a config. Writes nothing.

    Compares no cleaning, the current config and every method on a sample of series: by the forecasts that
    follow, by how well planted faults are repaired, and by how much volume is moved.

    \b
    Example:  forecastai outliers evaluate sales.csv --config config/config.yaml
    """
    if file and database_url:
        raise click.UsageError("Give a FILE or --database-url, not both.")
    if not file and not events_file and reading != ReadOptions():
        raise click.UsageError("The options for reading a file need a FILE.")

    loaded, events = load_config(config), None
    settings = loaded.outlier_detection
    if file:
        rows = read_demand(file, reading, settings.context, loaded.database.id_column)
        click.echo(plain(rows.understood), err=True)
        source, (demand, _), settings = str(file), rows.to_panel(), rows.applied_to(settings)
    else:
        with open_database(database_url, loaded.database) as target:
            demand, events = read_sample(target, max(sample, CONTEXT_SERIES), seed, settings.context)
            source = target.name
    if events_file:
        names = [*demand.attributes, *id_parts(settings.context)]
        events = read_events(events_file, reading.for_events(), tell, names, demand.key)

    chosen = pipeline.EvaluateOptions(as_of or loaded.database.today(), sample, seed, workers)
    with progress_bars() as progress:
        report = pipeline.evaluate(demand, events, settings, chosen, progress)
    (print_json if as_json else print_report)({"source": source, **report})
