"""What a detector is given, and what it gives back."""

from dataclasses import dataclass
from enum import IntEnum

from forecastai.panel import Codes, Days, Flags, Floats, Ints


class Frequency(IntEnum):
    IRREGULAR = 0
    DAILY = 1
    BUSINESS_DAILY = 2
    WEEKLY = 3
    FORTNIGHTLY = 4
    FOUR_WEEKLY = 5
    MONTHLY = 6
    QUARTERLY = 7


# Periods in the shortest season of each Frequency: a week for days, else a year. 1 is no season.
SEASON = (1, 7, 5, 52, 26, 13, 12, 4)
YEAR = (0.0, 365.25, 260.89, 52.18, 26.09, 13.04, 12.0, 4.0)  # periods in a year


@dataclass(frozen=True)
class Grid:
    """Series laid on their calendars, one slot a period: series `i` is `offsets[i]:offsets[i + 1]`.

    A slot is NaN when its period is absent, NULL or inside an event. No value is infinite, and every
    series has at least one that is known.
    """

    values: Floats
    offsets: Ints
    dates: Days  # per slot
    frequency: Codes  # per series


@dataclass(frozen=True)
class Detection:
    """A detector's verdict on each slot of a Grid, in the units of the data.

    `expected` and the bounds are given for unknown slots too, since events are measured against them.
    Bounds are NaN where a point was not judged.
    """

    flagged: Flags
    expected: Floats
    lower: Floats
    upper: Floats
    seasonal: Flags  # per series: `expected` follows a season
    fell_back: Flags  # per series: too short for the method asked for, so judged by IQR
