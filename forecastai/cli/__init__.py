"""The command line. Commands import lazily, so that --help is instant."""

import io
import sys
from contextlib import suppress

import click

from forecastai.cli import (
    database,
    demo,
    evaluate,
    events,
    files,
    incidents,
    overrides,
    process,
    review,
    run,
    series,
)
from forecastai.cli.terminal import plain
from forecastai.core.ending import settled_code
from forecastai.core.errors import ForecastaiError, InputError
from forecastai.core.passwords import has_password, without_passwords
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
cli.add_command(series.series)
cli.add_command(incidents.incidents)
cli.add_command(demo.demo)


def invoke(arguments: list[str]) -> int:
    """Run one command and return its exit code."""
    settled_code.set(None)
    try:
        _refuse_stray_passwords(arguments)
        code = cli.main(arguments, prog_name="forecastai", standalone_mode=False)
        sys.stdout.flush()
    except (Exception, KeyboardInterrupt, SystemExit) as error:
        settled = settled_code.get()
        settled_code.set(1)  # so that a further Ctrl-C cannot break into the message
        code, message = _failure(error, settled is not None)
        if code == 1 and settled is not None:
            code, message = settled, message and f"{message}\nThe command had done its work by then."
        if message:
            with suppress(OSError):
                click.echo(plain(without_passwords(message), lines=True), err=True)
    return code or 0


def _refuse_stray_passwords(arguments: list[str]) -> None:
    """Taken for a file, an id or a reason, a URL would be repeated in messages and stored in tables."""
    for place, (before, argument) in enumerate(zip(["", *arguments], arguments, strict=False), 1):
        if has_password(argument) and "--database-url" not in (before, argument.partition("=")[0]):
            raise InputError(
                f"Argument {place} holds a password. A database's URL goes after --database-url, in quotes."
            )


def _failure(error: BaseException, committed: bool) -> tuple[int, str]:
    """The exit code and the message for what ended a command."""
    if isinstance(error, click.ClickException):
        error.show(usage := io.StringIO())
        return error.exit_code, usage.getvalue().rstrip()
    if isinstance(error, SystemExit):  # as click ends when the reader of a pipe has left
        return int(error.code or 0), ""
    if isinstance(error, BrokenPipeError):
        return 1, ""
    if isinstance(error, KeyboardInterrupt) or isinstance(error.__cause__, KeyboardInterrupt):
        return 1, "Aborted!"
    if isinstance(error, ForecastaiError | OSError | UnicodeEncodeError):
        return getattr(error, "exit_code", 1), f"Error: {error}"
    if not committed:
        raise error  # a fault of ours, which needs its traceback
    return 1, f"Error: {error!r}"


def main() -> None:
    process.set_up()
    try:
        process.end(invoke(sys.argv[1:]))
    except KeyboardInterrupt:  # never raised once a command has committed
        process.end(1)
