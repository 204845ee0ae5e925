"""Order statistics, and the running median that tells a new level from a burst."""

import numpy as np

from forecastai.core.jit import kernel_part
from forecastai.core.panel import Floats, Ints

# A level that holds this long is news. It is the majority of the 7 points in a running median.
HOLD = 4
SIDE = HOLD - 1
# Seven sales spread over more periods than this are separate orders, and make no level.
LONGEST_WINDOW = 60


@kernel_part
def select(values: Floats, rank: int) -> float:
    """The value of this rank, from 0, by quickselect with no branch in its loops. It reorders `values`."""
    n = len(values)
    while True:
        pivot, below, above = median3(values[0], values[n // 2], values[n - 1]), 0, 0
        for i in range(n):
            below += values[i] < pivot
            above += values[i] > pivot
        if below <= rank < n - above:
            return pivot
        side, count = 1.0 if rank < below else -1.0, np.uint64(0)
        for i in range(n):  # bring the side that has the rank to the front
            value = values[i]
            values[i], values[count] = values[count], value
            count += np.uint64(side * value < side * pivot)
        n, rank = (below, rank) if rank < below else (above, rank - (n - above))


@kernel_part
def median3(a: float, b: float, c: float) -> float:
    return max(min(a, b), min(max(a, b), c))


@kernel_part
def _median7(a: float, b: float, c: float, d: float, e: float, f: float, g: float) -> float:
    """A selection network: it has no branches, so a loop over it runs in vector lanes."""
    a, f = min(a, f), max(a, f)
    a, d = min(a, d), max(a, d)
    b, g = min(b, g), max(b, g)
    c, e = min(c, e), max(c, e)
    d, f = min(d, f), max(d, f)
    c, g = min(c, g), max(c, g)
    return median3(max(a, b), min(max(c, d), g), min(e, f))


@kernel_part
def _running_median(x: Floats) -> Floats:
    n = len(x)
    medians = np.ones(n)  # fewer than 7 sales get the typical one
    if n <= 2 * SIDE:
        return medians
    for i in range(n - 2 * SIDE):
        medians[i + SIDE] = _median7(x[i], x[i + 1], x[i + 2], x[i + 3], x[i + 4], x[i + 5], x[i + 6])
    # After Tukey's end-point rule: an end value stands if it lies between the last median and its trend.
    first, last = SIDE, n - 1 - SIDE
    for j in range(1, HOLD):
        head, tail = medians[first], medians[last]
        medians[first - j] = median3(x[first - j], head, 2 * head - medians[min(first + j, last)])
        medians[last + j] = median3(x[last + j], tail, 2 * tail - medians[max(last - j, first)])
    return medians


@kernel_part
def median_line(roots: Floats, season: Floats, sales: Ints) -> Floats:
    """The season times the median of the 7 nearest sales. A slot with no sale takes that of the next sale."""
    count = len(sales)
    adjusted = np.empty(count)
    for i in range(count):
        adjusted[i] = roots[sales[i]] / season[sales[i]]
    medians = _running_median(adjusted)
    for i in range(count):
        if sales[min(i + SIDE, count - 1)] - sales[max(i - SIDE, 0)] > LONGEST_WINDOW:
            medians[i] = min(medians[i], 1.0)
    line = np.empty(len(roots))
    i = 0
    for t in range(len(roots)):
        line[t] = medians[min(i, count - 1)] * season[t]
        i += roots[t] > 0
    return line
