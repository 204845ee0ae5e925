"""The periods that the series of one frequency share, as the columns of a matrix."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from forecastai.core.frequency import SEASON, WEEKS, Frequency
from forecastai.core.panel import Days, Ints, offsets_of
from forecastai.engine.grid import Grid

# Six years of days. Older periods are judged without other series, which bounds the size of a catalog.
MOST_PERIODS = 2200


class Span(NamedTuple):
    frequency: int
    first: int  # the number of its first period
    periods: int

    @classmethod
    def between(cls, first_day: int, last_day: int, frequency: int) -> Span:
        first, last = _numbers(np.array([first_day, last_day]), frequency).tolist()
        # A date may be its period's last day, and the period then has the number before.
        periods = min(last - first + 2, MOST_PERIODS)
        return cls(frequency, last + 1 - periods, periods)

    def overlap(self, grid: Grid) -> Overlap:
        series = np.flatnonzero(grid.frequency == self.frequency)
        starts, stops = grid.offsets[series], grid.offsets[series + 1]
        ends = _numbers(grid.dates[stops - 1], self.frequency) + 1 - self.first
        columns = ends - (stops - starts)
        early = np.maximum(-columns, 0)
        lengths = np.minimum(ends, self.periods) - columns - early
        inside = lengths > 0
        starts, columns, lengths = (starts + early)[inside], (columns + early)[inside], lengths[inside]
        steps = np.arange(lengths.sum()) - np.repeat(offsets_of(lengths)[:-1], lengths)
        slots, places = steps + np.repeat(starts, lengths), steps + np.repeat(columns, lengths)
        return Overlap(self.periods, series[inside], starts, columns, lengths, slots, places)

    def days(self, first_days: NDArray) -> tuple[Days, Days]:
        """The first and last day of each period, from a matrix of some series' first days, or NaN."""
        columns = np.arange(self.periods + 1)
        if self.frequency == Frequency.BUSINESS_DAILY:
            days = np.busday_offset(np.datetime64(0, "D"), self.first + columns).astype(np.int32)
            return days[:-1], days[:-1]
        steady, seen = columns * _length(self.frequency), np.fmin.reduce(first_days)
        known = np.flatnonzero(~np.isnan(seen))
        days = np.rint(steady + np.interp(columns, known, seen[known] - steady[known])).astype(np.int32)
        return days[:-1], days[1:] - 1


class Overlap(NamedTuple):
    """Where the series of a grid reach into a span of so many `periods`."""

    periods: int
    series: Ints
    starts: Ints  # per series: its first slot there
    columns: Ints  # per series: the column of that slot
    lengths: Ints
    slots: Ints  # all of those slots
    places: Ints  # the column of each

    def cells(self, rows: Ints) -> Ints:
        """The place of each slot in a flattened matrix, in which the series have these rows."""
        return self.places + np.repeat(rows * self.periods, self.lengths)

    def matrix(self, values: NDArray, blank: float) -> NDArray:
        """The `values` of the grid's slots, with a row for each series."""
        laid = np.full((len(self.series), self.periods), blank, values.dtype)
        laid.ravel()[self.cells(np.arange(len(laid)))] = values[self.slots]
        return laid


def _length(frequency: int) -> float:
    """In days, on average."""
    return 1 if frequency == Frequency.DAILY else 7 * WEEKS[frequency] or 365.2425 / SEASON[frequency]


def _numbers(first_days: NDArray, frequency: int) -> Ints:
    """Successive periods get successive numbers, and those that begin a little apart get the same."""
    if frequency == Frequency.BUSINESS_DAILY:
        return np.busday_count(np.datetime64(0, "D"), first_days.astype("datetime64[D]"))
    return np.floor(first_days / _length(frequency) + 0.3).astype(np.int64)
