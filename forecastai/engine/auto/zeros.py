"""Whether a series sells in a period, apart from how much."""

from typing import NamedTuple

import numpy as np

from forecastai.core.jit import kernel
from forecastai.core.panel import Flags, Floats, Ints
from forecastai.engine.auto.medians import HOLD
from forecastai.engine.auto.smoothing import NEXT, SEASON_DRIFT, TIE, evidence, smooth

# Lost feeds are rare: 2, and 2 more a year of days, but at most 1 in 8 periods. More stops are a habit.
FEW_STOPS = 2
STOP_RATE = 0.006
MOST_STOPS = 0.125
# The chance of a sale follows the nearest few periods, so that it falls soon after an item is dropped.
CHANCE_DRIFT = 0.1
# That local chance counts for as much as three cycles of the same season.
LOCAL_WEIGHT = 3.0
# From this chance up a sale is taken for granted: the odd holiday must not lower every expectation.
CERTAIN = 0.75


class Selling(NamedTuple):
    chance: Floats  # of a sale, per slot
    due: Flags  # per slot: a full sale is due, so that neither season, stop nor habit explains a shortfall
    stop_rate: float  # short, unexplained runs of zeros per period
    share: float  # of the open periods that have a sale
    periods: float  # known ones from the first sale to the last


@kernel
def read_zeros(values: Floats, sales: Ints, cycle: int) -> Selling:
    """Sort the zeros into those that belong to the series and those that may be lost data."""
    n = len(values)
    sold, counted = np.zeros(n), np.zeros(n)
    periods = 0.0
    for t in range(sales[0], n):  # zeros before the first sale are not history
        sold[t], counted[t] = values[t] > 0, values[t] >= 0
        periods += counted[t] * (t <= sales[-1])
    mostly_sells = 2 * len(sales) > periods

    # A slot is closed when most of its season is zero, itself and one imagined sale included.
    total, weight = evidence(sold, counted, cycle, SEASON_DRIFT)
    closed, idle = np.zeros(n, np.bool_), np.zeros(n, np.bool_)
    open_periods = 0
    for t in range(n):
        closed[t] = mostly_sells and 2 * (total[t] + sold[t] + 1) + TIE < weight[t] + counted[t] + 1
        idle[t] = values[t] == 0 and not closed[t]
        open_periods += values[t] > 0 or (idle[t] and sales[0] < t < sales[-1])

    stray = np.zeros(n, np.bool_)
    stops = 0
    for t in range(sales[0] + 1, n):
        if mostly_sells and idle[t]:
            stray[t] = np.count_nonzero(idle[max(t - HOLD, 0) : t + HOLD + 1]) < HOLD
            stops += stray[t] and not stray[t - 1]
    rare = stops <= min(FEW_STOPS + STOP_RATE * periods, max(MOST_STOPS * periods, 1.0))
    for t in range(n):
        stray[t] &= rare
        counted[t] *= not stray[t]

    chance = smooth(sold, counted, NEXT, CHANCE_DRIFT, 1.0)
    total, weight = evidence(sold, counted, cycle, SEASON_DRIFT)
    due = np.empty(n, np.bool_)
    for t in range(n):
        blend = (total[t] + LOCAL_WEIGHT * chance[t]) / (weight[t] + LOCAL_WEIGHT)
        chance[t] = 0.0 if closed[t] else blend if blend + TIE < CERTAIN else 1.0
        due[t] = chance[t] == 1 and (values[t] != 0 or stray[t])
    due[sales[0]] &= values[max(sales[0] - 1, 0)] != 0  # a launch may fall late in its period
    return Selling(chance, due, stops / periods, len(sales) / open_periods, periods)
