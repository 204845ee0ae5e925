"""Removing a series' farthest point again and again, as Grubbs' test and Rosner's generalized ESD do."""

import math

from forecastai.kernels.jit import kernel
from forecastai.panel import Flags, Floats, Ints


@kernel
def _accumulate(ranked: Floats, pivot: int, stop: int, step: int, sums: Floats, norms: Floats) -> None:
    """Running sums and root sums of squares of the distances from `pivot`, outward to `stop`.

    Outward, so that a removed point leaves no rounding behind; as roots, so that none overflows.
    """
    sums[pivot] = norms[pivot] = 0.0
    for place in range(pivot + step, stop + step, step):
        distance = ranked[place] - ranked[pivot]
        sums[place] = sums[place - step] + distance
        norms[place] = math.hypot(norms[place - step], distance)


@kernel
def _flag(values: Floats, cut: float, side: int, count: int, flagged: Flags) -> None:
    """Flag the `count` values at or beyond `cut` on one side. Of values that tie, the earliest go."""
    for slot in range(len(values)):
        if side * values[slot] > side * cut:
            flagged[slot] = True
            count -= 1
    for slot in range(len(values)):
        if count and values[slot] == cut and not flagged[slot]:
            flagged[slot] = True
            count -= 1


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
    sums, norms = work[0], work[1]
    for series in range(len(known)):
        start, end = offsets[series], offsets[series + 1]
        low = kept_low = start
        high = kept_high = last = start + known[series] - 1
        pivot = -1
        significant = True  # so that the whole series gives the first band
        for removed in range(suspects[series] + 1):
            if not low <= pivot <= high:
                pivot = (low + high) // 2
                for stop, step in ((low, -1), (high, 1)):
                    _accumulate(ranked, pivot, stop, step, sums, norms)
            n = high - low + 1
            total, norm = sums[low] + sums[high], math.hypot(norms[low], norms[high])
            mean = ranked[pivot] + total / n
            deviation = norm * math.sqrt((1 - (total / norm) ** 2 / n) / (n - 1)) if norm else 0.0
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
