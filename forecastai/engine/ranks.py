"""Medians, quantiles and spreads of many series at once."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from forecastai.core.panel import Flags, Floats, Ints

# Scales a median absolute deviation to the standard deviation of normal data.
MAD_TO_SIGMA = 1.4826
# A spread under this share of a series' size is rounding error: a float64 holds 16 digits,
# and a long chain of sums such as STL's loses about three of them.
ROUNDING = 1e-12
LARGEST = np.finfo(np.float64).max


def per_slot(per_series: NDArray, offsets: Ints) -> NDArray:
    """Each series' figure, repeated for each of its slots."""
    return np.repeat(per_series, np.diff(offsets))


def count(slots: NDArray, offsets: Ints) -> Ints:
    """How many of each series' slots are true."""
    return np.diff(np.searchsorted(np.flatnonzero(slots), offsets))


def equal_lengths(offsets: Ints) -> list[tuple[int, int]]:
    """The first and past-the-last series of each run of neighbours that have one length."""
    return list(pairwise(np.flatnonzero(np.diff(np.diff(offsets), prepend=-1, append=-1)).tolist()))


class Ranked:
    """Each series sorted, unknown values last. A series with nothing known has NaN for every figure."""

    def __init__(self, values: Floats, offsets: Ints) -> None:
        self.offsets = offsets
        self.known = np.diff(offsets) - count(np.isnan(values), offsets)
        self.values = values.copy()
        # numpy sorts the rows of a matrix with vector instructions, faster than a kernel can select.
        for first, last in equal_lengths(offsets):
            self.values[offsets[first] : offsets[last]].reshape(last - first, -1).sort()

    def at(self, rank: Ints | int) -> Floats:
        """The value of each series that has `rank` others below it."""
        return self.values[self.offsets[:-1] + np.maximum(np.minimum(rank, self.known - 1), 0)]

    def median(self) -> Floats:
        return self.at((self.known - 1) // 2) / 2 + self.at(self.known // 2) / 2

    def quantile(self, share: float) -> Floats:
        """Interpolated from the nearer value, as numpy.quantile does, so a point on a fence stays on it."""
        part, whole = np.modf((self.known - 1) * share)
        rank = whole.astype(np.int64)
        below, above = self.at(rank), self.at(rank + 1)
        return np.where(part < 0.5, below + (above - below) * part, above - (above - below) * (1 - part))

    def sigma(self) -> Floats:
        """The median absolute deviation, scaled to a standard deviation."""
        distances = self.values - per_slot(self.median(), self.offsets)
        return MAD_TO_SIGMA * Ranked(np.abs(distances, out=distances), self.offsets).median()

    def moments(self) -> tuple[Floats, Floats]:
        """The mean and the sample standard deviation."""
        # In units of a power of two near the largest value, which is exact and keeps squares finite.
        unit = np.ldexp(0.5, np.frexp(self._magnitude(0, 0))[1])
        values, starts = self.values / per_slot(unit, self.offsets), self.offsets[:-1]
        mean = np.add.reduceat(np.nan_to_num(values), starts) / self.known
        squares = np.add.reduceat(np.nan_to_num(values - per_slot(mean, self.offsets)) ** 2, starts)
        return mean * unit, np.sqrt(squares / np.maximum(self.known - 1, 1)) * unit

    def mostly_zero(self) -> Flags:
        """Whether both quartiles are zero."""
        return (self.quantile(0.25) == 0) & (self.quantile(0.75) == 0)

    def noise(self) -> Floats:
        """The largest spread that is only rounding error.

        Size is read near the quartiles, or from the middle sale and return where those are zero,
        so that a barcode typed as a quantity does not make the rest of its series look like noise.
        """
        tail = (self.known + 1) // 4
        size = self._magnitude(tail, tail)
        if not size.all():
            returns, sales = count(self.values < 0, self.offsets), count(self.values > 0, self.offsets)
            size = np.where(size > 0, size, self._magnitude(returns // 2, sales // 2))
        return ROUNDING * size

    def _magnitude(self, lowest: Ints | int, highest: Ints | int) -> Floats:
        """The largest magnitude once so many of the lowest and the highest values are set aside."""
        return np.maximum(np.abs(self.at(lowest)), np.abs(self.at(self.known - 1 - highest)))


def real_spread(spread: Floats, noise: Floats) -> Floats:
    """`spread`, or NaN where it is too small to judge by."""
    return np.where(spread > noise, spread, np.nan)
