"""Robust STL (Cleveland, Cleveland, McRae and Terpenning, 1990), with statsmodels' default settings.

Work arrays have one row a period and one lane a series.
"""

import math

import numpy as np

from forecastai.core.jit import kernel
from forecastai.core.panel import Floats, Ints
from forecastai.engine.detectors.vectors import LANES, absolute, every, if_above, load, store

SEASONAL_SPAN = 7  # cycles
INNER_PASSES = 2
REWEIGHTINGS = 15
# STL rounds a weight to one within this share of its reach, and to zero within it of the far end.
# It also fits no slope through points that spread over less than this share of the series.
MARGIN = 0.001
PERFECT_FIT = 1e-12  # no residual above this share of the mean magnitude


@kernel
def _loess(y: Floats, trust: Floats, out: Floats, taps: Floats, stride: int, span: int, beyond: int) -> None:
    """Smooth the `stride` interleaved subseries of `y` by local lines, `beyond` steps past their ends."""
    zero, one = every(0.0), every(1.0)
    longer = len(y) % stride  # this many subseries have one more point than the rest
    for group in range(2):
        phases = range(longer, stride) if group else range(longer)
        size = len(y) // stride + 1 - group
        width = min(span, size)
        least_variance = every((MARGIN * (size - 1)) ** 2)
        tapped = -2  # the place in its window of the point that `taps` was made for
        for x in range(-beyond, size + beyond if len(phases) else -beyond):
            left = max(min(x - span // 2, size - width), 0)
            if x - left != tapped:
                tapped = x - left
                reach = float(max(tapped, width - 1 - tapped) + (span - width) // 2)
                for j in range(width):
                    away = abs(float(j - tapped))
                    tricube = (1 - (away / reach) ** 3) ** 3 if away > MARGIN * reach else 1.0
                    taps[j] = tricube if away <= (1 - MARGIN) * reach else 0.0
            for phase in phases:
                total = sum_d = sum_dd = sum_y = sum_dy = zero
                d = every(-tapped)
                row = left * stride + phase
                for j in range(width):
                    weight = every(taps[j]) * load(trust, row)
                    moment = weight * d
                    total += weight
                    sum_d += moment
                    sum_dd += moment * d
                    sum_y += weight * load(y, row)
                    sum_dy += moment * load(y, row)
                    d += one
                    row += stride
                share = one / total
                mean_d, mean_y = sum_d * share, sum_y * share
                variance = sum_dd * share - mean_d * mean_d
                line = mean_y - mean_d / variance * (sum_dy * share - mean_d * mean_y)
                fit = if_above(variance, least_variance, line, mean_y)
                store(out, (x + beyond) * stride + phase, if_above(total, zero, fit, every(np.nan)))
                if 0 <= x < size:  # where no neighbour is trusted, a point stands for itself
                    own = load(y, x * stride + phase)
                    store(out, (x + beyond) * stride + phase, if_above(total, zero, fit, own))
    # ...and a step past an end repeats that end.
    for row in range(beyond * stride):
        for end, inner in ((row, row + stride), (len(out) - 1 - row, len(out) - 1 - row - stride)):
            store(out, end, if_above(load(out, end), every(-np.inf), load(out, end), load(out, inner)))


@kernel
def _moving_average(y: Floats, out: Floats, size: int, width: int) -> None:
    """The first `size` averages of `width` rows. `out` may be `y`."""
    total, share = every(0.0), every(1 / width)
    for row in range(width):
        total += load(y, row)
    for row in range(size):
        leaving = load(y, row)
        store(out, row, total * share)
        if row + 1 < size:
            total += load(y, row + width) - leaving


@kernel
def _sort(rows: Floats) -> None:
    """Batcher's odd-even merge sort: its comparisons do not depend on the data, so lanes can share them."""
    run = 1
    while run < len(rows):
        gap = run
        while gap:
            for start in range(gap % run, len(rows) - gap, 2 * gap):
                for low in range(start, min(start + gap, len(rows) - gap)):
                    if low ^ (low + gap) < 2 * run:
                        a, b = load(rows, low), load(rows, low + gap)
                        store(rows, low, if_above(a, b, b, a))
                        store(rows, low + gap, if_above(a, b, a, b))
            gap //= 2
        run *= 2


@kernel
def _reweigh(y: Floats, trend: Floats, season: Floats, trust: Floats, work: Floats) -> None:
    """Bisquare weights, which reach zero at six times the median residual."""
    n, zero, one = len(y), every(0.0), every(1.0)
    size = zero
    for row in range(n):
        size += absolute(load(y, row))
        miss = absolute(load(y, row) - (load(trend, row) + load(season, row)))
        store(trust, row, miss)
        store(work, row, miss)
    _sort(work)
    reach = every(3.0) * (load(work, (n - 1) // 2) + load(work, n // 2))
    # Weights drawn from rounding error would wreck a perfect fit, which exactly two cycles always give.
    reach = if_above(load(work, n - 1), size * every(PERFECT_FIT / n), reach, zero)
    for row in range(n):
        away = load(trust, row) / reach
        weight = (one - away * away) * (one - away * away)
        weight = if_above(away, every(1 - MARGIN), zero, if_above(away, every(MARGIN), weight, one))
        store(trust, row, if_above(reach, zero, weight, one))


@kernel
def _subtract(a: Floats, b: Floats, out: Floats) -> None:
    for row in range(len(out)):
        store(out, row, load(a, row) - load(b, row))


@kernel
def fit_stl(values: Floats, starts: Ints, n: int, period: int, space: Floats, fitted: Floats) -> None:
    """Write trend plus season into `fitted`, for the series of `n` known values that begin at `starts`.

    `n` is at least two periods, and `space` comes from `work_space`.
    """
    trend_span = math.ceil(1.5 * period / (1 - 1.5 / SEASONAL_SPAN)) | 1
    low_pass_span = (period + 1) | 1
    y, trend, season, trust = space[0, :n], space[1, :n], space[2, :n], space[3, :n]
    ones, work, cycles, averages = space[4, :n], space[5, :n], space[6], space[7]
    taps = space[8].reshape(-1)
    # Typed as variables, or numba compiles a copy of a kernel for each constant that it is given.
    none, single, triple, seasonal_span = np.array((0, 1, 3, SEASONAL_SPAN))
    for first in range(0, len(starts), LANES):
        for lane in range(LANES):
            start = starts[min(first + lane, len(starts) - 1)]
            for row in range(n):
                y[row, lane] = values[start + row]
                trend[row, lane] = 0.0
                trust[row, lane] = ones[row, lane] = 1.0
        for reweighting in range(REWEIGHTINGS + 1):
            if reweighting:
                _reweigh(y, trend, season, trust, work)
            for _ in range(INNER_PASSES):
                _subtract(y, trend, work)
                _loess(work, trust, cycles, taps, period, seasonal_span, single)
                _moving_average(cycles, averages, n + period + 1, period)
                _moving_average(averages, averages, n + 2, period)
                _moving_average(averages, averages, n, triple)
                _loess(averages[:n], ones, work, taps, single, low_pass_span, none)
                _subtract(cycles[period:], work, season)
                _subtract(y, season, work)
                _loess(work, trust, trend, taps, single, trend_span, none)
        for lane in range(min(LANES, len(starts) - first)):
            start = starts[first + lane]
            for row in range(n):
                fitted[start + row] = trend[row, lane] + season[row, lane]


def work_space(n: int, period: int) -> Floats:
    """The nine matrices that `fit_stl` works in, with each row on one line of the processor's cache."""
    size = 9 * (n + 2 * period) * LANES
    memory = np.empty(size + LANES)
    skip = -(memory.ctypes.data // memory.itemsize) % LANES
    return memory[skip : skip + size].reshape(9, -1, LANES)
