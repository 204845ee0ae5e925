"""The periods of a table as a whole, and whether the next one is overdue."""

import datetime as dt
from collections import Counter
from collections.abc import Sequence
from statistics import median_low
from typing import NamedTuple

import numpy as np

from forecastai.core import public_holidays
from forecastai.core.frequency import FACTS, SEASON, Frequency
from forecastai.core.incident import Incident
from forecastai.core.panel import Days, Flags, Ints, to_date, to_day
from forecastai.core.settings import Rules, Settings
from forecastai.engine import calendar

FIRST_PATIENCE = 7  # days that a period may be overdue while no habit is known; a whole period if longer
HABIT_WEEKS = 8  # a weekday is expected if half of so many recent weeks have it


class Periods(NamedTuple):
    """The finished periods of the calendar that most of a table's rows are on."""

    frequency: int
    dates: Days  # as the table dates them, or would have
    first_days: Days
    last_days: Days
    has_rows: Flags
    holiday: Flags  # in any region that the settings name

    @property
    def week(self) -> int:
        """The periods in a week of days, and else 1."""
        return SEASON[self.frequency] if FACTS[self.frequency].named_by == "weekday" else 1

    def columns_of(self, days: Days) -> Ints:
        """The period whose date is nearest to each day, or -1 for a day before or after them all."""
        steps = np.diff(self.dates)
        edges = np.concatenate([self.dates[:1] - steps[0] // 2, self.dates[1:] - steps // 2])
        lengths = np.diff(edges, append=self.dates[-1] + (steps[-1] + 1) // 2)
        by_day = np.concatenate([[-1], np.repeat(np.arange(len(edges)), lengths), [-1]])
        return by_day.take(days - (edges[0] - 1), mode="clip")


def table_periods(rows_by_day: Counter[int], settings: Settings, as_of: dt.date) -> Periods | None:
    """None for a table with fewer than two."""
    table, rules = calendar.table_dates(rows_by_day, to_day(as_of)), Rules(week_label=settings.week_label)
    if len(table.dates) < 2:
        return None
    found = calendar.survey(table, np.zeros(1, np.int64), rules, to_day(as_of), calendar.TableCalendar())
    if found.frequency[0] < 0 or found.slots[0] < 2:
        return None
    placement = calendar.lay(table, found, rules)
    firsts, lasts, has_rows = placement.grid.dates, placement.grid.last_days, placement.rows >= 0
    dated, known = table.dates.take(placement.rows, mode="clip"), np.flatnonzero(has_rows)[0]
    by_end = dated[known] - firsts[known] > lasts[known] - dated[known]
    dates = np.where(has_rows, dated, lasts if by_end else firsts)
    holidays = _holidays(settings, int(firsts[0]), int(lasts[-1]))
    holiday = np.searchsorted(holidays, firsts) < np.searchsorted(holidays, lasts, side="right")
    frequency = int(found.frequency[0])
    return Periods(frequency, dates, firsts, lasts, has_rows, holiday & FACTS[frequency].holidays)


def overdue_days(periods: Periods, settings: Settings, as_of: dt.date) -> int:
    """For how many days the next period that the table should have has been over. Negative until it is."""
    end, today = int(periods.last_days[-1]), to_day(as_of)
    if periods.week == 1:
        lengths, season = np.diff(periods.last_days), SEASON[periods.frequency]
        return today - 1 - end - int(lengths[-season] if 1 < season <= len(lengths) else lengths[-12:].max())
    recent = periods.dates[periods.has_rows & (periods.dates > end - 7 * HABIT_WEEKS)] % 7
    weekdays = np.bincount(recent, minlength=7)
    ahead, holidays = np.arange(end + 1, end + 32), _holidays(settings, end, end + 32)
    expected = 2 * weekdays[ahead % 7] >= weekdays.max()
    if not (periods.holiday.any() and periods.has_rows[periods.holiday].all()):
        expected &= ~np.isin(ahead, holidays)
    return today - 1 - int(ahead[expected.argmax()])


def staleness(
    periods: Periods, overdue: int, habit: Sequence[tuple[dt.date, int, int]], series: int, as_of: dt.date
) -> Incident | None:
    """`habit` has the newest dates that runs saw, each with the least and most that the next was overdue."""
    newest, length = to_date(periods.dates[-1]), int(np.diff(periods.last_days)[-12:].min())
    earlier = [(date, most) for date, _, most in habit if date < newest]
    first_seen = [least for date, least, _ in habit if date == newest]
    if earlier:
        # One long wait is an outage, or a first run on old data. It takes a second to make a habit.
        longest = max(
            [
                *sorted(most + length // 7 for _, most in earlier)[:-1],
                min([overdue, *first_seen]) + max(FIRST_PATIENCE, length) - 1,
            ]
        )
        if periods.frequency == Frequency.DAILY:  # an ETL may rest at weekends
            earlier = [
                (date, most) for date, most in earlier if date.weekday() == newest.weekday()
            ] or earlier
        # A weekly load may come a day later than usual, and a monthly one four.
        patience = max(min(median_low(most for _, most in earlier) + length // 7, longest), -1)
    else:  # the next period should come a period after this one was first seen
        patience = min([max(FIRST_PATIENCE, length), *(max(least + length - 1, -1) for least in first_seen)])
    if overdue <= patience:
        return None
    return Incident("stale", (), newest + dt.timedelta(1), as_of, series, series, current=True)


def _holidays(settings: Settings, first: int, last: int) -> Ints:
    regions = {rules.holidays for rules in settings.rule_sets if rules.holidays}
    years = [year for year in public_holidays.YEARS if to_date(first).year <= year <= to_date(last).year]
    days = {
        to_day(date) for region in regions for year in years for date in public_holidays.in_year(region, year)
    }
    return np.array(sorted(days), np.int64)
