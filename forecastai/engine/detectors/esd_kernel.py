"""Removing a series' farthest point again and again, as Grubbs' test and Rosner's generalized ESD do."""

import math

from forecastai.core.jit import kernel
from forecastai.core.panel import Flags, Floats, Ints

# Squares are summed in units of the series' range. Below this, what is left of them nears underflow.
LEAST_SQUARES = 1e-200


@kernel
def _accumulate(ranked: Floats, pivot: int, stop: int, unit: float, sums: Floats, squares: Floats) -> None:
    """Running sums of the distances from `pivot`, and of their squares, as far as `stop`.

    They run outward so that a removed point, however large, leaves no rounding error behind.
    """
    step = 1 if stop > pivot else -1
    total = square = sums[pivot] = squares[pivot] = 0.0
    for place in range(pivot + step, stop + step, step):
        distance = (ranked[place] - ranked[pivot]) / unit
        total += distance
        square += distance * distance
        sums[place], squares[place] = total, square


@kernel
def _flag(values: Floats, cut: float, side: int, count: int, flagged: Flags) -> None:
    """Flag the `count` values at or beyond `cut` on one side. Of values that tie, the earliest go."""
    for slot in range(len(values)):
        beyond = side * values[slot] > side * cut
        flagged[slot] |= beyond
        count -= beyond
    for slot in range(len(values)):
        if values[slot] == cut and not flagged[slot]:
            flagged[slot] = True
            count -= 1
            if not count:
                return


@kernel
def remove_extremes(
    values: Floats,
    ranked: Floats,
    offsets: Ints,
    known: Ints,
    noise: Floats,
    suspects: Ints,
    critical: Floats,
    stop_at_pass: bool,
    work: Floats,
    flagged: Flags,
    means: Floats,
    reaches: Floats,
) -> None:
    """Test up to `suspects` points of each series, and flag all up to the last significant one.

    `ranked` is `values` sorted by series, `critical[n]` the limit for n points, and `work` two rows
    as long as `values`. The points that stay give `means` and `reaches`, the half-width of their band.
    """
    sums, squares = work[0], work[1]
    for series in range(len(known)):
        start, end = offsets[series], offsets[series + 1]
        low = kept_low = start
        high = kept_high = last = start + known[series] - 1
        pivot, unit = -1, 1.0
        significant = True  # so that the whole series gives the first band
        for removed in range(suspects[series] + 1):
            if not low <= pivot <= high or squares[low] + squares[high] < LEAST_SQUARES:
                pivot, unit = (low + high) // 2, (ranked[high] - ranked[low]) or 1.0
                _accumulate(ranked, pivot, low, unit, sums, squares)
                _accumulate(ranked, pivot, high, unit, sums, squares)
            n, total = high - low + 1, sums[low] + sums[high]
            mean = ranked[pivot] + total / n * unit
            deviation = math.sqrt((squares[low] + squares[high] - total * total / n) / max(n - 1, 1)) * unit
            if significant:
                kept_low, kept_high = low, high
                means[series] = mean
                reaches[series] = critical[max(n, 3) if removed else n] * deviation
            if not deviation > noise[series]:
                if not removed:
                    reaches[series] = math.nan
                break
            above, below = ranked[high] - mean, mean - ranked[low]
            significant = max(above, below) / deviation > critical[n]
            if stop_at_pass and not significant:
                break
            if above >= below:
                high -= 1
            else:
                low += 1
        for side, count, cut in ((-1, kept_low - start, kept_low - 1), (1, last - kept_high, kept_high + 1)):
            if count:
                _flag(values[start:end], ranked[cut], side, count, flagged[start:end])
