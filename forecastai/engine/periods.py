"""Numbering the periods of each calendar, and the days that each one covers.

A calendar is a frequency and an `anchor`: the day that labels period 0 of weeks, the days by which a label
is short of its month, the month that starts a quarter, or the days in the first half of a month.
"""

from typing import Any

import numpy as np

from forecastai.core.frequency import WEEKS, Frequency
from forecastai.core.jit import kernel

IRREGULAR, DAILY, BUSINESS_DAILY, WEEKLY, FORTNIGHTLY, FOUR_WEEKLY, MONTHLY, QUARTERLY, SEMI_MONTHLY = map(
    int, Frequency
)

wide: Any = np.int64  # helpers are given one integer type, so each is compiled once


@kernel
def month_of(day: int) -> int:
    """Months since January 1970, by the usual arithmetic on 400-year eras that start in March."""
    era, in_era = divmod(day + 719_468, 146_097)
    year = (in_era - in_era // 1460 + in_era // 36_524 - in_era // 146_096) // 365
    in_year = in_era - (365 * year + year // 4 - year // 100)
    return (era * 400 + year - 1970) * 12 + (5 * in_year + 2) // 153 + 2


@kernel
def month_start(month: int) -> int:
    year, in_year = divmod(month - 2 + 1970 * 12, 12)
    return 365 * year + year // 4 - year // 100 + year // 400 + (153 * in_year + 2) // 5 - 719_468


@kernel
def period_of(day: int, frequency: int, anchor: int) -> int:
    """The number of the period with this label."""
    if frequency == WEEKLY:
        return (day - anchor + 3) // 7  # the nearest usual label
    if WEEKS[frequency]:
        days = 7 * WEEKS[frequency]
        return (day - anchor + days // 2) // days
    if frequency == BUSINESS_DAILY:
        week, weekday = divmod(day + 3, 7)  # 1970-01-01 was a Thursday
        return 5 * week + weekday
    if frequency == MONTHLY:
        return month_of(day + anchor)
    if frequency == QUARTERLY:
        return (month_of(day) - anchor) // 3
    if frequency == SEMI_MONTHLY:
        month = month_of(day)
        return 2 * month + (day - month_start(month) >= anchor)
    return day


@kernel
def span(period: int, frequency: int, anchor: int, weeks_end: bool) -> tuple[int, int]:
    """The first and last day of a period."""
    if WEEKS[frequency]:
        days = 7 * WEEKS[frequency]
        first = days * period + anchor - (days - 1 if weeks_end else 0)
        return first, first + days - 1
    if frequency == MONTHLY:
        return month_start(period), month_start(period + 1) - 1
    if frequency == QUARTERLY:
        return month_start(3 * period + anchor), month_start(3 * period + anchor + 3) - 1
    if frequency == SEMI_MONTHLY:
        middle = month_start(period // 2) + anchor
        return (middle, month_start(period // 2 + 1) - 1) if period % 2 else (middle - anchor, middle - 1)
    day = period // 5 * 7 + period % 5 - 3 if frequency == BUSINESS_DAILY else period
    return day, day
