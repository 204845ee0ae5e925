"""The command line. Commands import what they need when they run, so that --help is instant."""

import gc
import sys

import click

from forecastai.cli import database, demo, evaluate, events, files, overrides, process, review, run
from forecastai.cli.terminal import plain
from forecastai.core.errors import ForecastaiError
from forecastai.version import __version__


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="forecastai")
def cli() -> None:
    """Clean outliers from demand history before anything forecasts from it.

    \b
    Try it:  forecastai demo
    """


@cli.group()
def db() -> None:
    """Create the tables, and move demand in and out."""


@cli.group()
def outliers() -> None:
    """Find, correct and review outliers."""


db.add_command(database.upgrade)
db.add_command(files.load)
db.add_command(files.export)
outliers.add_command(files.clean)
outliers.add_command(run.run)
outliers.add_command(run.runs)
outliers.add_command(evaluate.evaluate)
outliers.add_command(overrides.list_)
outliers.add_command(overrides.override)
outliers.add_command(overrides.history)
outliers.add_command(review.review)
outliers.add_command(review.plot)
cli.add_command(events.events)
cli.add_command(demo.demo)


def invoke(arguments: list[str]) -> int:
    """Run one command and return its exit code."""
    try:
        cli(arguments, prog_name="forecastai")
    except SystemExit as end:
        return int(end.code or 0)
    except (ForecastaiError, OSError) as error:
        click.echo(f"Error: {plain(str(error), lines=True)}", err=True)
        return error.exit_code if isinstance(error, ForecastaiError) else 1
    return 0


def main() -> None:
    process.set_up()
    code = invoke(sys.argv[1:])
    gc.freeze()  # spares a last search for garbage, which takes a quarter of a second
    sys.exit(code)
