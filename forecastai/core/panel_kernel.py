"""Loops that count, group and find rows, each in one pass where numpy would take several."""

import numpy as np

from forecastai.core.jit import kernel
from forecastai.core.panel import Days, Ints


@kernel
def count_each(numbers: np.ndarray, first: int, size: int) -> Ints:
    """How often each of `size` numbers occurs, from `first` on. No other may."""
    counts = np.zeros(size, np.int64)
    for number in numbers:
        counts[number - first] += 1
    return counts


@kernel
def order_by_group(groups: np.ndarray, offsets: Ints) -> Ints:
    """A stable argsort of numbers from 0 up, given where each one's rows will begin."""
    order, free = np.empty(len(groups), np.int64), offsets.copy()
    for row, group in enumerate(groups):
        order[free[group]] = row
        free[group] += 1
    return order


@kernel
def find_days(offsets: Ints, dates: Days, series: Ints, days: Days) -> tuple[Ints, Ints]:
    """For each series and day: the first row that has them, and how many do. The series -1 has none."""
    firsts, copies = np.zeros(len(days), np.int64), np.zeros(len(days), np.int64)
    for at, day in enumerate(days):
        if series[at] < 0:
            continue
        first = offsets[series[at]]
        past = end = offsets[series[at] + 1]
        while first < past:
            middle = (first + past) // 2
            first, past = (middle + 1, past) if dates[middle] < day else (first, middle)
        while past < end and dates[past] == day:
            past += 1
        firsts[at], copies[at] = first, past - first
    return firsts, copies
