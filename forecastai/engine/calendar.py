"""Each series' calendar: its frequency, its finished periods, and its rows laid out on them."""

from collections import Counter
from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from forecastai.core.frequency import Frequency
from forecastai.core.panel import Codes, Days, Flags, Floats, Ints, Panel, offsets_of
from forecastai.core.settings import Rules
from forecastai.engine import calendar_kernel as kernels
from forecastai.engine.calendar_fitting import INFER, OFF_CALENDAR
from forecastai.engine.grid import Grid

RARE_DAY = 20  # a date with under a twentieth of the usual rows says nothing about the table's calendar


class TableCalendar(NamedTuple):
    """The calendar that most of a table's rows are on."""

    frequency: int = Frequency.IRREGULAR
    anchor: int = 0


@dataclass(frozen=True)
class Calendars:
    """One entry for each of `series`, which are positions in a panel.

    A series' rows `starts:finished` are in periods that are over, and `finished:stops` in later ones. Any
    others have stray dates.
    """

    series: Ints
    frequency: Codes  # a Frequency, or negative where the dates have no calendar
    anchor: Codes
    starts: Ints
    finished: Ints
    stops: Ints
    slots: Ints  # periods from the first row to the last finished one
    repeats: Ints  # dates that have several rows

    def __getitem__(self, which: Ints | Flags) -> Calendars:
        return Calendars(*(getattr(self, field.name)[which] for field in fields(self)))

    @property
    def repeated(self) -> Flags:
        """Most dates have several rows, as when the id is only part of the key."""
        return self.frequency == kernels.REPEATED_DATES

    @property
    def off_calendar(self) -> Flags:
        """The dates contradict the stated frequency."""
        return self.frequency == OFF_CALENDAR

    def stray_dates(self, panel: Panel) -> dict[str, Days]:
        """By id, the dates of the rows that are set aside."""
        firsts, ends = panel.offsets[self.series], panel.offsets[self.series + 1]
        return {
            panel.ids[self.series[at]]: np.append(
                panel.dates[firsts[at] : self.starts[at]], panel.dates[self.stops[at] : ends[at]]
            )
            for at in np.flatnonzero((firsts < self.starts) | (self.stops < ends)).tolist()
        }


@dataclass(frozen=True)
class Placement:
    """A grid, and where its slots lie in the panel."""

    grid: Grid
    rows: Ints  # per slot: its row in the panel, or negative for a period with none or several
    # Per slot: -1 if its event needs weeks to be dated by their first day, 1 by their last, and else 0.
    doubt: Codes | None = None

    @property
    def periods_with_several_dates(self) -> int:
        return int(np.count_nonzero(self.rows == kernels.SEVERAL_DATES))


def survey(panel: Panel, series: Ints, rules: Rules, as_of: int, table: TableCalendar) -> Calendars:
    """The calendars of `series`. A period is finished if its last day is before the day `as_of`."""
    stated = INFER if rules.frequency == "auto" else int(Frequency[rules.frequency.upper()])
    found = (*np.empty((2, len(series)), np.int8), *np.empty((5, len(series)), np.int64))
    options = (as_of, stated, rules.missing_periods == "zero", rules.week_label == "end")
    kernels.survey(panel.offsets, panel.dates, series, *options, int(table.frequency), table.anchor, *found)
    return Calendars(series, *found)


def table_dates(rows_by_day: Counter[int], as_of: int) -> Panel:
    """The table's usual dates before `as_of`, as one series."""
    days, rows = (
        np.array(sorted(item for item in rows_by_day.items() if item[0] < as_of), np.int64).reshape(-1, 2).T
    )
    if len(days):
        usual = np.quantile(
            rows, 0.5, weights=rows, method="inverted_cdf"
        )  # the median row's date has so many
        days = days[RARE_DAY * rows >= usual]
    return Panel([""], np.array([0, len(days)]), days.astype(np.int32), np.zeros(len(days)))


def table_calendar(rows_by_day: Counter[int], rules: Rules, as_of: int) -> TableCalendar:
    table = table_dates(rows_by_day, as_of)
    if not len(table.dates):
        return TableCalendar()
    found = survey(table, np.zeros(1, np.int64), Rules(week_label=rules.week_label), as_of, TableCalendar())
    return TableCalendar(int(found.frequency[0]), int(found.anchor[0]))


def lay(panel: Panel, calendars: Calendars, rules: Rules) -> Placement:
    """The finished periods of series that have some, one slot each."""
    offsets = offsets_of(calendars.slots)
    values, rows = np.empty(offsets[-1]), np.empty(offsets[-1], np.int64)
    first_days, last_days = np.empty((2, offsets[-1]), np.int32)
    kernels.lay(
        calendars.starts,
        calendars.finished,
        panel.dates,
        panel.values,
        calendars.frequency,
        calendars.anchor,
        0.0 if rules.missing_periods == "zero" else np.nan,
        rules.week_label == "end",
        offsets,
        values,
        rows,
        first_days,
        last_days,
    )

    def laid(driver: Floats) -> Floats:
        given = driver.take(rows, mode="clip")
        return np.where((rows >= 0) & np.isfinite(given), given, np.nan)

    drivers = {name: laid(driver) for name, driver in panel.drivers.items()}
    grid = Grid(
        values, offsets, first_days, calendars.frequency, last_days, calendars.series, values, drivers
    )
    return Placement(grid, rows)
