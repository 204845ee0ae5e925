"""Each series' calendar: its frequency, its finished periods, and its rows laid out on them."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from forecastai.core.frequency import Frequency
from forecastai.core.panel import Codes, Days, Flags, Ints, Panel, offsets_of
from forecastai.core.settings import Rules
from forecastai.engine import calendar_kernel as kernels
from forecastai.engine.grid import Grid

RARE_DAY = 20  # a date with under a twentieth of the usual rows says nothing about the table's calendar


class TableCalendar(NamedTuple):
    """The calendar that most of a table's rows are on."""

    frequency: int = Frequency.IRREGULAR
    anchor: int = 0


@dataclass(frozen=True)
class Calendars:
    """One entry for each of `series`, which are positions in a panel."""

    series: Ints
    frequency: Codes  # a Frequency, or negative where the dates have no calendar
    anchor: Codes
    finished: Ints  # leading rows whose periods are over
    slots: Ints  # periods from the first of those rows to the last

    def __getitem__(self, which: Ints | Flags) -> Calendars:
        return Calendars(*(getattr(self, field.name)[which] for field in fields(self)))

    @property
    def repeated(self) -> Flags:
        """Two rows share a date."""
        return self.frequency == kernels.REPEATED_DATE

    @property
    def off_calendar(self) -> Flags:
        """The dates contradict the stated frequency."""
        return self.frequency == kernels.OFF_CALENDAR


@dataclass(frozen=True)
class Placement:
    """A grid, and where its slots lie in the panel and in time."""

    grid: Grid
    series: Ints  # per series: its position in the panel
    rows: Ints  # per slot: its row in the panel, or negative for a period with none or several
    last_days: Days  # per slot; the first days are the grid's dates

    @property
    def periods_with_several_rows(self) -> int:
        return int(np.count_nonzero(self.rows == kernels.SEVERAL_ROWS))


def survey(panel: Panel, series: Ints, rules: Rules, as_of: int) -> Calendars:
    """The calendars of `series`. A period is finished if its last day is before the day `as_of`."""
    stated = kernels.INFER if rules.frequency == "auto" else int(Frequency[rules.frequency.upper()])
    frequency, anchor = np.empty((2, len(series)), np.int8)
    finished, slots = np.empty((2, len(series)), np.int64)
    options = (as_of, stated, rules.missing_periods == "zero", rules.week_label == "end")
    kernels.survey(panel.offsets, panel.dates, series, *options, frequency, anchor, finished, slots)
    return Calendars(series, frequency, anchor, finished, slots)


def table_calendar(rows_by_day: Counter[int], rules: Rules, as_of: int) -> TableCalendar:
    past = sorted((day, rows) for day, rows in rows_by_day.items() if day < as_of)
    if not past:
        return TableCalendar()
    days, rows = np.array(past).T
    usual = np.quantile(rows, 0.5, weights=rows, method="inverted_cdf")  # the median row's date has so many
    days = days[RARE_DAY * rows >= usual].astype(np.int32)
    table = Panel([""], np.array([0, len(days)]), days, np.zeros(len(days)))
    found = survey(table, np.zeros(1, np.int64), Rules(week_label=rules.week_label), as_of)
    return TableCalendar(int(found.frequency[0]), int(found.anchor[0]))


def lay(panel: Panel, calendars: Calendars, rules: Rules) -> Placement:
    """The finished periods of series that have some, one slot each."""
    offsets = offsets_of(calendars.slots)
    values, rows = np.empty(offsets[-1]), np.empty(offsets[-1], np.int64)
    first_days, last_days = np.empty((2, offsets[-1]), np.int32)
    kernels.lay(
        panel.offsets[calendars.series],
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
    return Placement(
        Grid(values, offsets, first_days, calendars.frequency), calendars.series, rows, last_days
    )
