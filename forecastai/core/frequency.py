"""The calendars that a series can have."""

from enum import IntEnum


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
