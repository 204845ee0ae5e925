"""A robust ridge regression that predicts each point from the others."""

from typing import NamedTuple

import numpy as np

from forecastai.core.jit import kernel_part
from forecastai.core.panel import Flags, Floats

REFITS = 2
HALF_WEIGHT = 3.0  # a residual of this many mean residuals counts half, and no more toward that mean
LEAST_RESIDUAL = 0.01
CHANCE = 2.0  # a squared slope under this many times its variance is luck,
USELESS = 0.15  # and its column is left this prior
VARIANCE = 1.57  # of normal noise whose mean size is 1


class Regression(NamedTuple):
    usual: float  # the mean size of a residual
    # Per point, from a fit without it:
    fit: Floats
    last: Floats  # the part of `fit` that is the last column's
    unsure: Floats  # the variance of `fit`


@kernel_part
def regress(values: Floats, known: Floats, columns: Floats, priors: Floats, doubted: Flags) -> Regression:
    """Fit the `values` whose `known` is 1. Before any data, each slope is 0 give or take its prior.

    A `doubted` column may be useless, and keeps its prior only as far as the first fit needs it.
    """
    p, n = columns.shape
    weights, work, fit = np.empty(n), np.empty(n), np.zeros(n)
    inverse, moments, slopes = np.empty((p, p)), np.empty(p), np.empty(p)
    variances = priors[:p] ** 2
    count, usual = max(_dot(known, known), 1.0), 1.0
    for turn in range(REFITS + 1):
        for t in range(n):
            work[t] = min(abs(values[t] - fit[t]), HALF_WEIGHT * usual)
        usual = max(_dot(work, known) / count, LEAST_RESIDUAL)
        if turn == REFITS:
            break
        for t in range(n):
            weights[t] = known[t] / VARIANCE / (usual**2 + ((values[t] - fit[t]) / HALF_WEIGHT) ** 2)
            fit[t] = 0.0
        for j in range(p):
            column = columns[j]
            for t in range(n):
                work[t] = weights[t] * column[t]
            for k in range(j + 1):
                inverse[j, k] = inverse[k, j] = _dot(work, columns[k])
            inverse[j, j] += 1 / variances[j]
            moments[j] = _dot(work, values)
        _invert(inverse)
        for j in range(p):
            slopes[j] = _dot(inverse[j], moments)
            _add(fit, slopes[j], columns[j])
            if doubted[j]:
                variances[j] = min(max(slopes[j] ** 2 - CHANCE * inverse[j, j], USELESS**2), variances[j])

    # Leaving a point out moves the slopes by a closed formula (Sherman and Morrison).
    unsure = np.zeros(n)
    for j in range(p):
        for t in range(n):
            work[t] = 0.0
        for k in range(p):
            _add(work, inverse[j, k], columns[k])
        column = columns[j]
        for t in range(n):
            unsure[t] += work[t] * column[t]
    for t in range(n):
        rest = 1 / (1 - weights[t] * unsure[t])
        pull = weights[t] * (values[t] - fit[t]) * rest
        fit[t] -= unsure[t] * pull
        work[t] = (slopes[p - 1] - work[t] * pull) * columns[p - 1, t]
        unsure[t] *= rest
    return Regression(usual, fit, work, unsure)


@kernel_part
def _add(total: Floats, times: float, values: Floats) -> None:
    for t in range(len(total)):
        total[t] += times * values[t]


@kernel_part
def _dot(a: Floats, b: Floats) -> float:
    """As four sums side by side, which the processor overlaps."""
    n = len(a)
    first = second = third = fourth = 0.0
    for quarter in range(n // 4):
        t = 4 * quarter
        first += a[t] * b[t]
        second += a[t + 1] * b[t + 1]
        third += a[t + 2] * b[t + 2]
        fourth += a[t + 3] * b[t + 3]
    for t in range(n - n % 4, n):
        first += a[t] * b[t]
    return first + second + third + fourth


@kernel_part
def _invert(matrix: Floats) -> None:
    """In place, by Gauss and Jordan. The matrix is positive definite, so it needs no pivoting."""
    p = len(matrix)
    for j in range(p):
        pivot, matrix[j, j] = matrix[j, j], 1.0
        for k in range(p):
            matrix[j, k] /= pivot
        for row in range(p):
            if row != j:
                times, matrix[row, j] = matrix[row, j], 0.0
                _add(matrix[row], -times, matrix[j])
