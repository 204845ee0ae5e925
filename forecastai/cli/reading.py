"""The options of every command that reads a user's file."""

from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from typing import Any

import click

from forecastai.files.options import DATE_ORDERS, DECIMAL_MARKS, PERIODS, ReadOptions

Command = Callable[..., Any]

_ANY_FILE = (
    click.option(
        "--id-column",
        "id_columns",
        multiple=True,
        metavar="NAME",
        help="Column of the series id, by header or as '#2'. Repeat it for an id of several columns.",
    ),
    click.option(
        "--date-column",
        "date_columns",
        multiple=True,
        metavar="NAME",
        help="Column of the date. Repeat it for a date in parts, such as year and month.",
    ),
    click.option("--sheet", metavar="NAME", help="Sheet of a workbook that has several tables."),
    click.option("--encoding", default="utf-8", metavar="NAME", help="Encoding of a CSV file, if not utf-8."),
    click.option(
        "--date-order",
        type=click.Choice(list(DATE_ORDERS)),
        help="How to read 03/01/2024 or 03/01/24; yw reads 202403 as a week.",
    ),
    click.option(
        "--timezone", metavar="ZONE", help="Take each time's day in this zone, such as Europe/Berlin."
    ),
    click.option(
        "--decimal", type=click.Choice(DECIMAL_MARKS), help="The decimal mark, where 1,234 leaves it open."
    ),
)
_DEMAND_FILE = (
    click.option(
        "--qty-column",
        "qty_columns",
        multiple=True,
        metavar="NAME",
        help="Column of the quantity. Repeat it to pick items from a table with one column per item.",
    ),
    click.option("--series-name", metavar="ID", help="Read the file as one series with this id."),
    click.option(
        "--aggregate",
        type=click.Choice(list(PERIODS)),
        help="Sum order lines into periods. Weeks start on Monday.",
    ),
    click.option(
        "--keep-partial",
        is_flag=True,
        help="With --aggregate, keep a first or last period that the file seems to cover only in part.",
    ),
)


def reading_options(command: Command) -> Command:
    """For events and decisions. The command gets one argument, `reading: ReadOptions`."""

    @wraps(command)
    def with_reading(*args: Any, **given: Any) -> Any:
        said = {field.name: given.pop(field.name) for field in fields(ReadOptions) if field.name in given}
        return command(*args, reading=ReadOptions(**said), **given)

    return _with(_ANY_FILE, with_reading)


def demand_reading_options(command: Command) -> Command:
    """The same, with the options that only demand needs."""
    return reading_options(_with(_DEMAND_FILE, command))


def _with(options: tuple[Callable[[Command], Command], ...], command: Command) -> Command:
    for option in reversed(options):
        command = option(command)
    return command
