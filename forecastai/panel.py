"""Many series of different lengths in flat arrays."""

from __future__ import annotations

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]
Codes = NDArray[np.int8]
Days = NDArray[np.int32]  # since 1970-01-01

EPOCH = dt.date(1970, 1, 1)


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

    @classmethod
    def from_rows(cls, ids: Sequence[str], series: Ints, dates: Days, values: Floats) -> tuple[Panel, Ints]:
        """Group rows in any order, `series` being each row's position in `ids`.

        Also returns, for each row of the panel, its position among the given rows.
        """
        keys = row_keys(series, dates)
        if (keys[1:] >= keys[:-1]).all():
            offsets = np.searchsorted(series, np.arange(len(ids) + 1))
            # A strided or read-only array would have each kernel compiled again.
            dates, values = np.require(dates, None, ["C", "W"]), np.require(values, None, ["C", "W"])
            return cls(ids, offsets, dates, values), np.arange(len(keys))
        # A radix pass leaves rows that arrived in date order nearly sorted, which the merge sort likes.
        order = np.argsort(series.astype(np.uint16), kind="stable")
        order = order[np.argsort(keys[order], kind="stable")]
        offsets = offsets_of(np.bincount(series, minlength=len(ids)))
        return cls(ids, offsets, dates[order], values[order]), order

    def series_of(self, rows: Ints) -> Ints:
        """The position in `ids` of each of these rows."""
        return np.searchsorted(self.offsets, rows, side="right") - 1


@dataclass(frozen=True)
class Events:
    """Known promotions, stock-outs and the like. Each covers the days `starts` to `ends`, inclusive."""

    ids: Sequence[str | None]  # None stands for every series
    series: Ints  # each event's position in `ids`
    starts: Days
    ends: Days
    kinds: Sequence[str]
    kind: Ints  # each event's position in `kinds`


def row_keys(series: Ints, dates: Days) -> Ints:
    """One number per row that sorts by series, then date."""
    keys = np.left_shift(series, 32, dtype=np.int64)
    keys += dates
    return keys


def offsets_of(lengths: Ints) -> Ints:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets
