"""Many series of different lengths in flat arrays.

Kernels are imported on first use, so that a command which needs none does not load numba.
"""

import datetime as dt
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

lazy from forecastai.core.panel_kernel import count_each, find_days, order_by_group

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]
Codes = NDArray[np.int8]
Days = NDArray[np.int32]  # since 1970-01-01
Scope = tuple[tuple[str, str], ...]  # the series that have these attributes, such as (("store", "17"),)

EPOCH = dt.date(1970, 1, 1)
FIRST_DAY, LAST_DAY = -719_162, 2_932_896  # the years 1 to 9999


def to_day(date: dt.date) -> int:
    return date.toordinal() - EPOCH.toordinal()


def to_date(day: int) -> dt.date:
    return EPOCH + dt.timedelta(days=int(day))


@dataclass(frozen=True)
class Panel:
    """Series `i` is rows `offsets[i]:offsets[i + 1]`, in date order. A NULL quantity is NaN."""

    ids: Sequence[str]
    offsets: Ints
    dates: Days
    values: Floats
    drivers: Mapping[str, Floats] = field(default_factory=dict)  # per row, by column; NaN is unknown
    flags: Mapping[str, Flags] = field(default_factory=dict)  # per row, by kind of event
    # Per series, as text: the parts of its key, its group columns, and what was loaded about it.
    attributes: Mapping[str, Sequence[str | None]] = field(default_factory=dict)
    key: tuple[str, ...] = ()  # the attributes that its id is made of, when there are several

    @classmethod
    def from_rows(cls, ids: Sequence[str], series: Ints, dates: Days, values: Floats) -> tuple[Panel, Ints]:
        """Group rows in any order, `series` being each row's position in `ids`.

        Also returns, for each row of the panel, its position among the given rows.
        """
        order, offsets = grouped(series, len(ids))
        days = dates[order]
        steps_back = np.flatnonzero(days[1:] < days[:-1]) + 1
        if (offsets[np.searchsorted(offsets, steps_back)] != steps_back).any():  # within a series
            order = order[np.argsort(row_keys(series[order], days), kind="stable")]
            days = dates[order]
        return cls(ids, offsets, days, values[order]), order

    @classmethod
    def concat(cls, panels: Sequence[Panel]) -> Panel:
        """The series of one or more panels that have the same drivers and flags."""
        first = panels[0]
        names = dict.fromkeys(name for panel in panels for name in panel.attributes)
        return cls(
            [name for panel in panels for name in panel.ids],
            offsets_of(np.concatenate([panel.lengths for panel in panels])),
            np.concatenate([panel.dates for panel in panels]),
            np.concatenate([panel.values for panel in panels]),
            {name: np.concatenate([panel.drivers[name] for panel in panels]) for name in first.drivers},
            {kind: np.concatenate([panel.flags[kind] for panel in panels]) for kind in first.flags},
            {
                name: [
                    value for panel in panels for value in panel.attributes.get(name, [None] * len(panel.ids))
                ]
                for name in names
            },
            first.key,
        )

    @property
    def lengths(self) -> Ints:
        return np.diff(self.offsets)

    def take(self, series: Sequence[int], lengths: Ints | None = None) -> tuple[Panel, Ints]:
        """A copy of these series, or of their first `lengths` rows, and where in this panel its rows are."""
        chosen = np.asarray(series, np.int64)
        lengths = self.lengths[chosen] if lengths is None else lengths
        offsets = offsets_of(lengths)
        rows = np.arange(offsets[-1]) + np.repeat(self.offsets[chosen] - offsets[:-1], lengths)
        taken = Panel(
            [self.ids[at] for at in series],
            offsets,
            self.dates[rows],
            self.values[rows],
            {name: column[rows] for name, column in self.drivers.items()},
            {kind: column[rows] for kind, column in self.flags.items()},
            {name: [values[at] for at in series] for name, values in self.attributes.items()},
            self.key,
        )
        return taken, rows

    def between(self, first: int, stop: int) -> Panel:
        """These neighbouring series, without a copy of their rows."""
        rows = slice(self.offsets[first], self.offsets[stop])
        return Panel(
            self.ids[first:stop],
            self.offsets[first : stop + 1] - rows.start,
            self.dates[rows],
            self.values[rows],
            {name: column[rows] for name, column in self.drivers.items()},
            {kind: column[rows] for kind, column in self.flags.items()},
            {name: values[first:stop] for name, values in self.attributes.items()},
            self.key,
        )

    def series_of(self, rows: Ints) -> Ints:
        """The position in `ids` of each of these rows."""
        return np.searchsorted(self.offsets, rows, side="right") - 1

    def find(self, series: Ints, days: Days) -> tuple[Ints, Ints]:
        """For each series and day: the first row that has them, and how many do. The series -1 has none."""
        return find_days(self.offsets, self.dates, _plain(series, np.int64), _plain(days, np.int32))


@dataclass(frozen=True)
class Events:
    """Known promotions, stock-outs and the like. Each covers the days `starts` to `ends`, inclusive."""

    ids: Sequence[str | Scope | None]  # whom they are for; None stands for every series
    series: Ints  # each event's position in `ids`
    starts: Days
    ends: Days
    kinds: Sequence[str]
    kind: Ints  # each event's position in `kinds`

    def joined(self, other: Events) -> Events:
        kinds = {kind: at for at, kind in enumerate(dict.fromkeys([*self.kinds, *other.kinds]))}
        both = (self, other)
        return Events(
            [*self.ids, *other.ids],
            np.concatenate([self.series, other.series + len(self.ids)], dtype=np.int64),
            np.concatenate([self.starts, other.starts]),
            np.concatenate([self.ends, other.ends]),
            list(kinds),
            np.concatenate(
                [np.array([kinds[kind] for kind in each.kinds], np.int64)[each.kind] for each in both]
            ),
        )


class Published(NamedTuple):
    """The rows of a panel that stand as outliers of `auto`, in order, with what they were then."""

    rows: Ints
    qty: Floats
    suggested: Floats
    in_incident: Flags  # it was repaired with its group, and had no margin of its own


def row_keys(series: Ints, dates: Days) -> Ints:
    """One number per row that sorts by series, then date."""
    keys = np.left_shift(series, 32, dtype=np.int64)
    keys += dates
    return keys


def offsets_of(lengths: Ints) -> Ints:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def grouped(groups: NDArray[np.integer], size: int) -> tuple[Ints, Ints]:
    """The stable order of rows by their `groups`, which are below `size`, and each group's offset in it."""
    groups = _plain(groups, np.int32)
    offsets = offsets_of(counts_of(groups, size))
    return order_by_group(groups, offsets), offsets


def counts_of(numbers: NDArray[np.integer], size: int, first: int = 0) -> Ints:
    """How often each of `size` numbers occurs, from `first` on. No other may."""
    return count_each(_plain(numbers, np.int32), first, size)


def by_day(dates: Days) -> Counter[int]:
    if not len(dates):
        return Counter()
    first = int(dates.min())
    counts = counts_of(dates, int(dates.max()) + 1 - first, first)
    days = np.flatnonzero(counts)
    return Counter(dict(zip((days + first).tolist(), counts[days].tolist(), strict=True)))


def _plain(array: NDArray, dtype: type) -> NDArray:
    """Another type, or a strided or read-only array, would have a kernel compiled again."""
    return np.require(array, dtype, ["C", "W"])
