"""The calendars that a series can have, and all that is known of each."""

from enum import IntEnum
from typing import Literal, NamedTuple


class Frequency(IntEnum):
    """Stored catalogs hold these numbers, so a new one goes at the end."""

    IRREGULAR = 0
    DAILY = 1
    BUSINESS_DAILY = 2
    WEEKLY = 3
    FORTNIGHTLY = 4
    FOUR_WEEKLY = 5
    MONTHLY = 6
    QUARTERLY = 7
    SEMI_MONTHLY = 8


class Backtest(NamedTuple):
    """In periods. Steps of days are not whole weeks, so origins fall on different weekdays."""

    least: int  # known before an origin
    horizon: int
    step: int  # between origins


class Facts(NamedTuple):
    unit: str
    season: int  # periods in the shortest season: a week for days, else a year. 1 is no season.
    year: float  # periods in a year
    slack: int  # periods by which a yearly peak may move
    steps: tuple[int, int]  # the least and most days from one label to the next
    weeks: int  # the length of a period of whole weeks, whose label may be its first day or its last
    holidays: bool  # a public holiday is rare enough among these periods to set one apart
    named_by: Literal["weekday", "month", "quarter", "time of year"]  # a place in the season, in a reason
    backtest: Backtest


# By Frequency. The steps of months and quarters include retail's, which are of whole weeks.
FACTS = (
    Facts("irregular dates", 1, 0.0, 0, (1, 0), 0, False, "time of year", Backtest(12, 3, 3)),
    Facts("days", 7, 365.25, 1, (1, 1), 0, True, "weekday", Backtest(56, 14, 30)),
    Facts("working days", 5, 260.89, 1, (1, 1), 0, True, "weekday", Backtest(40, 10, 21)),
    Facts("weeks", 52, 52.18, 1, (6, 8), 1, True, "time of year", Backtest(26, 8, 8)),
    Facts("fortnights", 26, 26.09, 1, (13, 15), 2, False, "time of year", Backtest(13, 4, 4)),
    Facts("four-week periods", 13, 13.04, 0, (28, 28), 4, False, "time of year", Backtest(13, 3, 3)),
    Facts("months", 12, 12.0, 0, (27, 35), 0, False, "month", Backtest(12, 3, 3)),
    Facts("quarters", 4, 4.0, 0, (84, 98), 0, False, "quarter", Backtest(8, 2, 2)),
    Facts("half-months", 24, 24.0, 0, (13, 17), 0, False, "time of year", Backtest(24, 4, 4)),
)

# Columns of the table, as plain tuples that a kernel can index.
SEASON = tuple(facts.season for facts in FACTS)
YEAR = tuple(facts.year for facts in FACTS)
SLACK = tuple(facts.slack for facts in FACTS)
STEPS = tuple(facts.steps for facts in FACTS)
WEEKS = tuple(facts.weeks for facts in FACTS)

DAYS = (Frequency.DAILY, Frequency.BUSINESS_DAILY)  # their season is a week
STATED = tuple(kind.name.lower() for kind in Frequency if kind != Frequency.IRREGULAR)  # in a config
