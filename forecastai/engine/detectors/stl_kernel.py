"""Robust STL (Cleveland, Cleveland, McRae and Terpenning, 1990), with statsmodels' default settings.

The weight that loess gives a neighbour for its distance depends only on the series' length. So these weights
are laid out once, distance by distance, and smoothing becomes plain loops along the series. The compiler
turns those into vector instructions if their indices are unsigned, as a negative one would wrap around.
"""

import math
from typing import NamedTuple

import numpy as np

from forecastai.core.jit import kernel
from forecastai.core.panel import Floats, Ints

SEASONAL_SPAN = 7  # cycles
INNER_PASSES = 2
REWEIGHTINGS = 15
# STL rounds a weight to one within this share of its reach, and to zero within it of the far end.
# It also fits no slope through points that spread over less than this share of the series.
MARGIN = 0.001
PERFECT_FIT = 1e-12  # no residual above this share of the mean magnitude


class Smoother(NamedTuple):
    """Loess of `stride` interleaved subseries, with one fit for each point and `beyond` past each end."""

    stride: int
    beyond: int
    farthest: int  # run `i` is for the neighbours `i - farthest` steps away
    weights: Floats  # run `i` is `weights[offsets[i]:offsets[i + 1]]`...
    offsets: Ints
    first_fits: Ints  # ...and serves the fits from `first_fits[i]` on
    least_variance: Floats  # per fit
    factors: Floats  # per fit, what turns its two sums into its value, under the current trust
    sums: Floats


@kernel
def _window(fit: int, n: int, stride: int, span: int, beyond: int) -> tuple[int, int, int]:
    """The distances to a fit's first and last neighbour, and the length of its subseries."""
    x, size = fit // stride - beyond, (n - 1 - fit % stride) // stride + 1
    width = min(span, size)
    left = max(min(x - span // 2, size - width), 0) - x
    return left, left + width - 1, size


@kernel
def _smoother(n: int, stride: int, span: int, beyond: int) -> Smoother:
    fits, farthest = n + 2 * beyond * stride, span - 1 + beyond
    firsts, ends = np.full(2 * farthest + 1, fits), np.zeros(2 * farthest + 1, np.int64)
    for fit in range(fits):
        left, right, _ = _window(fit, n, stride, span, beyond)
        for run in range(farthest + left, farthest + right + 1):
            firsts[run], ends[run] = min(firsts[run], fit), fit + 1
    offsets = np.zeros(len(firsts) + 1, np.int64)
    for run in range(len(firsts)):
        offsets[run + 1] = offsets[run] + max(ends[run] - firsts[run], 0)
    weights, least_variance = np.zeros(offsets[-1]), np.empty(fits)
    for fit in range(fits):
        left, right, size = _window(fit, n, stride, span, beyond)
        least_variance[fit] = (MARGIN * (size - 1)) ** 2
        reach = float(max(-left, right) + max(span - size, 0) // 2)
        for distance in range(left, right + 1):
            away, run = abs(distance), farthest + distance
            if away <= (1 - MARGIN) * reach:
                tricube = (1 - (away / reach) ** 3) ** 3 if away > MARGIN * reach else 1.0
                weights[offsets[run] + fit - firsts[run]] = tricube
    factors, sums = np.empty((2, fits)), np.empty((3, fits))
    return Smoother(stride, beyond, farthest, weights, offsets, firsts, least_variance, factors, sums)


@kernel
def _add_up(smoother: Smoother, values: Floats, squares: bool) -> None:
    """Per fit, sum the weighted `values`, the same times their distance, and perhaps times its square."""
    weights, offsets, sums = smoother.weights, smoother.offsets, smoother.sums
    sums[:] = 0.0
    for run, first in enumerate(smoother.first_fits):
        distance = run - smoother.farthest
        neighbour = np.uint64(first + (distance - smoother.beyond) * smoother.stride)
        at, fit = np.uint64(offsets[run]), np.uint64(first)
        for i in range(np.uint64(offsets[run + 1] - offsets[run])):
            term = weights[at + i] * values[neighbour + i]
            sums[0, fit + i] += term
            sums[1, fit + i] += term * distance
            if squares:
                sums[2, fit + i] += term * distance * distance


@kernel
def _set_trust(smoother: Smoother, trust: Floats) -> None:
    """Solve each local line as far as its values are not needed. With no trusted neighbour, that is NaN."""
    _add_up(smoother, trust, squares=True)
    sums, factors, least_variance = smoother.sums, smoother.factors, smoother.least_variance
    for fit in range(len(least_variance)):
        share = 1 / sums[0, fit]
        mean = sums[1, fit] * share
        variance = sums[2, fit] * share - mean * mean
        lever = mean / variance if variance > least_variance[fit] else 0.0
        factors[0, fit], factors[1, fit] = share * (1 + lever * mean), -share * lever


@kernel
def _smooth(smoother: Smoother, y: Floats, trust: Floats, out: Floats) -> None:
    sums, factors, stride = smoother.sums, smoother.factors, smoother.stride
    fits, extra = sums.shape[1], smoother.beyond * stride
    for row in range(len(trust)):
        out[row] = y[row] * trust[row]
    _add_up(smoother, out, squares=False)
    for fit in range(fits):
        out[fit] = factors[0, fit] * sums[0, fit] + factors[1, fit] * sums[1, fit]
    # Where no neighbour is trusted, a point stands for itself, and a step past an end repeats that end.
    inside = out[extra:]
    for row in range(len(trust)):
        inside[row] = y[row] if np.isnan(inside[row]) else inside[row]
    for fit in range(extra):
        for end, inner in ((fit, fit + stride), (fits - 1 - fit, fits - 1 - fit - stride)):
            if np.isnan(out[end]):
                out[end] = out[inner]


@kernel
def _moving_average(y: Floats, out: Floats, size: int, width: int) -> None:
    """The first `size` averages of `width` values. `out` may be `y`, which has one value to spare."""
    total, share, entering = y[:width].sum(), 1 / width, y[width:]
    for row in range(size):
        leaving, out[row] = y[row], total * share
        total += entering[row] - leaving


@kernel
def _reweigh(y: Floats, trend: Floats, season: Floats, trust: Floats) -> None:
    """Bisquare weights, which reach zero at six times the median residual."""
    size = worst = 0.0
    for row in range(len(y)):
        trust[row] = abs(y[row] - (trend[row] + season[row]))
        size, worst = size + abs(y[row]), max(worst, trust[row])
    # Weights drawn from rounding error would wreck a perfect fit, which exactly two cycles always give.
    reach = 6 * np.median(trust) if worst > size * (PERFECT_FIT / len(y)) else 0.0
    for row in range(len(y)):
        away = trust[row] / reach if reach > 0 else 0.0
        trust[row] = 0.0 if away > 1 - MARGIN else (1 - away * away) ** 2 if away > MARGIN else 1.0


@kernel
def _subtract(a: Floats, b: Floats, out: Floats) -> None:
    for row in range(len(out)):
        out[row] = a[row] - b[row]


@kernel
def fit_stl(values: Floats, starts: Ints, n: int, period: int, fitted: Floats) -> None:
    """Write trend plus season into `fitted`, for the series of `n` known values that begin at `starts`.

    `n` is at least two periods.
    """
    # Typed as variables, or numba compiles a copy of a kernel for each constant that it is given.
    none, single, triple, seasonal_span = np.array((0, 1, 3, SEASONAL_SPAN))
    for_cycles = _smoother(n, period, seasonal_span, single)
    for_level = _smoother(n, single, (period + 1) | 1, none)
    for_trend = _smoother(n, single, math.ceil(1.5 * period / (1 - 1.5 / SEASONAL_SPAN)) | 1, none)
    trend, season, trust, work, ones = np.empty(n), np.empty(n), np.empty(n), np.empty(n), np.ones(n)
    cycles, averages = np.zeros(n + 2 * period + 1), np.zeros(n + 2 * period + 1)
    _set_trust(for_level, ones)
    for start in starts:
        y, trend[:], trust[:] = values[start : start + n], 0.0, 1.0
        for reweighting in range(REWEIGHTINGS + 1):
            if reweighting:
                _reweigh(y, trend, season, trust)
            _set_trust(for_cycles, trust)
            _set_trust(for_trend, trust)
            for _ in range(INNER_PASSES):
                _subtract(y, trend, work)
                _smooth(for_cycles, work, trust, cycles)
                _moving_average(cycles, averages, n + period + 1, period)
                _moving_average(averages, averages, n + 2, period)
                _moving_average(averages, averages, n, triple)
                _smooth(for_level, averages, ones, work)
                _subtract(cycles[period:], work, season)
                _subtract(y, season, work)
                _smooth(for_trend, work, trust, trend)
        for row in range(n):
            fitted[start + row] = trend[row] + season[row]
