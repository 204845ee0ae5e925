"""How far each sale lies from its series' slow level: the form in which series are compared."""

from typing import NamedTuple

import numpy as np

from forecastai.core.frequency import SEASON, YEAR
from forecastai.core.jit import kernel
from forecastai.core.panel import Floats, Ints
from forecastai.engine.auto.medians import select
from forecastai.engine.auto.smoothing import NEXT, smooth
from forecastai.engine.grid import Grid
from forecastai.engine.ranks import per_slot

# The slow level remembers about 10 periods each way, so that a peak of a few periods is a swing.
SLOW_DRIFT = 0.01
# A sale counts as at most 150 times the typical one, so that a typing error does not bend the slow level.
LARGEST_LOG = 5.0
# A sale of ten times the level stays out of it, or series that shared that fault would dip alike around it.
GROSS_SWING = 2.3
# A zero is a stop where this share of like periods sell. In thinner demand it says nothing.
MOSTLY = 0.75


class Swings(NamedTuple):
    logs: Floats  # per slot: the log of sale over level; -inf for a stop; NaN where nothing is known
    typical: Floats  # per series: its lower median sale, or 0


def swings_of(grid: Grid) -> Swings:
    typical = np.empty(len(grid.frequency))
    _typical_sales(grid.values, grid.offsets, typical)
    with np.errstate(all="ignore"):
        logs = grid.values / per_slot(typical, grid.offsets)
        np.log(np.clip(logs, np.exp(-LARGEST_LOG), np.exp(LARGEST_LOG), out=logs), out=logs)
    # Weekdays are each series' own. The time of year stays in, since a young series has to borrow it.
    weeks = np.where(np.less(SEASON, np.floor(YEAR)), SEASON, 1)[grid.frequency]
    _swings(grid.values, grid.offsets, weeks, logs)
    return Swings(logs, typical)


@kernel
def _typical_sales(values: Floats, offsets: Ints, typical: Floats) -> None:
    for i in range(len(typical)):
        sizes, count = np.empty(offsets[i + 1] - offsets[i]), 0
        for value in values[offsets[i] : offsets[i + 1]]:
            sizes[count] = value
            count += value > 0
        typical[i] = select(sizes[:count], (count - 1) // 2) if count else 0.0


@kernel
def _swings(all_values: Floats, offsets: Ints, weeks: Ints, all_logs: Floats) -> None:
    for i, week in enumerate(weeks):
        values, logs = all_values[offsets[i] : offsets[i + 1]], all_logs[offsets[i] : offsets[i + 1]]
        n, sold = len(values), np.empty(len(values))
        first, last = n, 0
        for t in range(n):
            sold[t] = values[t] > 0
            if sold[t]:
                first, last = min(first, t), t
        stops = np.empty(week)
        for day in range(week):
            total = count = known = 0.0
            for t in range(day, n, week):
                total += logs[t] if sold[t] else 0.0
                count += sold[t]
                known += values[t] >= 0 and first <= t <= last
            stops[day] = -np.inf if count > MOSTLY * known else np.nan
            for t in range(day, n, week):
                logs[t] = logs[t] - total / count if sold[t] else 0.0
        level = smooth(logs, sold, NEXT, SLOW_DRIFT, 0.0)
        weights, gross = np.empty(n), False
        for t in range(n):
            weights[t] = sold[t] * (logs[t] - level[t] < GROSS_SWING)
            gross |= weights[t] != sold[t]
        if gross:
            level = smooth(logs, weights, NEXT, SLOW_DRIFT, 0.0)
        for t in range(n):
            logs[t] -= level[t]
            if not sold[t]:
                # Zeros long after the last sale are an item that was dropped.
                logs[t] = stops[t % week] if values[t] == 0 and first < t < last + 4 else np.nan
