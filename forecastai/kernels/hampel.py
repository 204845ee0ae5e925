"""The median and the median absolute deviation of a moving window."""

from forecastai.kernels.jit import kernel
from forecastai.panel import Floats, Ints


@kernel
def _rank(window: Floats, size: int, value: float) -> int:
    """How many of the window's first `size` values, which ascend, are below `value`."""
    low = 0
    while size > 1:
        half = size // 2
        low += half * (window[low + half - 1] < value)
        size -= half
    return low + (size > 0 and window[low] < value)


@kernel
def _distance(window: Floats, size: int, centre: float, rank: int) -> float:
    """The distance from `centre` that has `rank` smaller ones.

    The nearest values are neighbours in the sorted window, so bisection finds where they begin.
    """
    low, high = 0, size - 1 - rank
    while low < high:
        middle = (low + high) // 2
        move_up = centre - window[middle] > window[middle + rank + 1] - centre
        low = middle + 1 if move_up else low
        high = high if move_up else middle
    return max(centre - window[low], window[low + rank] - centre)


@kernel
def moving_median(
    values: Floats, offsets: Ints, before: int, after: int, window: Floats, medians: Floats, mads: Floats
) -> None:
    """Describe the known values from `before` slots back to `after` slots on, within each series.

    `window` is work space of that width. Slots whose window holds nothing known are not written.
    """
    for series in range(len(offsets) - 1):
        start, end = offsets[series], offsets[series + 1]
        size = 0
        for slot in range(max(start - after, 2 * start - end), end):
            entering = slot + min(after, end - start)
            leaving = slot - before - 1
            if leaving >= start and values[leaving] == values[leaving]:
                size -= 1
                for place in range(_rank(window, size, values[leaving]), size):
                    window[place] = window[place + 1]
            if entering < end and values[entering] == values[entering]:
                rank = _rank(window, size, values[entering])
                for place in range(size, rank, -1):
                    window[place] = window[place - 1]
                window[rank] = values[entering]
                size += 1
            if slot >= start and size:
                centre = window[(size - 1) // 2] / 2 + window[size // 2] / 2
                mad = _distance(window, size, centre, size // 2)
                if size % 2 == 0:
                    mad = mad / 2 + _distance(window, size, centre, size // 2 - 1) / 2
                medians[slot], mads[slot] = centre, mad
