"""Whether a series sells in a period, apart from how much."""

from typing import NamedTuple

import numpy as np

from forecastai.core.jit import kernel_part
from forecastai.core.panel import Days, Flags, Floats, Ints
from forecastai.engine.auto.feasts import Calendar
from forecastai.engine.auto.medians import HOLD
from forecastai.engine.auto.smoothing import NEXT, SEASON_DRIFT, TIE, evidence, smooth

# Lost feeds are rare: 2, and 1 more in 100 periods, but at most 1 in 8 periods. More stops are a habit.
FEW_STOPS = 2.0
STOP_RATE = 0.01
MOST_STOPS = 0.125
# Days without a sale that are lost demand, if sales then go on. Longer, the item was withdrawn for a time.
LONGEST_GAP = 14
# The chance of a sale follows the nearest few periods, so that it falls soon after an item is dropped.
CHANCE_DRIFT = 0.1
# That local chance counts for as much as three cycles of the same season.
LOCAL_WEIGHT = 3.0
# From this chance up a sale is taken for granted: the odd holiday must not lower every expectation.
CERTAIN = 0.75


class Selling(NamedTuple):
    chance: Floats  # of a sale, per slot
    due: Flags  # per slot: a full sale is due, so that neither season, stop nor habit explains a shortfall
    closed: Flags  # per slot: no sale is expected at this point of the season, or on this holiday
    stop_rate: float  # short, unexplained runs of zeros per period
    share: float  # of the open periods that have a sale
    periods: float  # known ones from the first sale to the last


@kernel_part
def read_zeros(values: Floats, sales: Ints, calendar: Calendar, shut: Flags, common: Flags) -> Selling:
    """Sort the zeros into those that belong to the series and those that may be lost data."""
    n, cycle = len(values), calendar.cycle
    sold, counted = np.zeros(n), np.zeros(n)
    chance, due, closed = np.ones(n), np.empty(n, np.bool_), np.empty(n, np.bool_)
    partial, periods, zeros = shut.copy(), 0.0, 0.0
    for t in range(n):
        closed[t], due[t] = shut[t] and not values[t] > 0, not shut[t] and values[t] != 0
        if t >= sales[0]:  # zeros before the first sale are not history
            sold[t], counted[t] = values[t] > 0, values[t] >= 0
            periods += counted[t] * (t <= sales[-1])
            zeros += (values[t] == 0) | closed[t]
    due[sales[0]] &= values[max(sales[0] - 1, 0)] != 0  # a launch may fall late in its period
    if not zeros:
        return Selling(chance, due, closed, 0.0, 1.0, periods)
    mostly_sells = 2 * len(sales) > periods

    # A slot is closed when most of its season is zero, itself and one imagined sale included.
    total, weight = evidence(sold, counted, cycle, SEASON_DRIFT)
    idle, open_periods = np.zeros(n, np.bool_), 0
    for t in range(n):
        closed[t] |= mostly_sells and 2 * (total[t] + sold[t] + 1) + TIE < weight[t] + counted[t] + 1
        idle[t] = values[t] == 0 and not closed[t]
        open_periods += values[t] > 0 or (idle[t] and sales[0] < t < sales[-1])

    stray = np.zeros(n, np.bool_)
    stops = _sort_stops(idle, common, sales, calendar.first_days, stray, partial) if mostly_sells else 0
    rare = stops <= min(FEW_STOPS + STOP_RATE * periods, max(MOST_STOPS * periods, 1.0))
    for t in range(n):
        stray[t] &= rare
        counted[t] *= not (stray[t] or shut[t])

    local = smooth(sold, counted, NEXT, CHANCE_DRIFT, 1.0)
    total, weight = evidence(sold, counted, cycle, SEASON_DRIFT)
    for t in range(n):
        blend = (total[t] + LOCAL_WEIGHT * local[t]) / (weight[t] + LOCAL_WEIGHT)
        chance[t] = 0.0 if closed[t] else blend if blend + TIE < CERTAIN else 1.0
        due[t] = chance[t] == 1 and (due[t] or stray[t]) and not partial[t]
    return Selling(chance, due, closed, stops / periods, len(sales) / open_periods, periods)


@kernel_part
def _sort_stops(
    idle: Flags, common: Flags, sales: Ints, first_days: Days, stray: Flags, partial: Flags
) -> int:
    """Mark the short, lone stops as `stray`, and count those that are the series' own.

    A long stop may have begun and ended within a period, so the sales beside it are marked as `partial`.
    """
    n, stops = len(idle), 0
    for i in range(len(sales)):
        start, stop = sales[i] + 1, sales[i + 1] if i + 1 < len(sales) else n
        zeros = own = near = 0
        for t in range(start, stop):
            zeros += idle[t]
            own += idle[t] and not common[t]
        if not zeros:
            continue
        for t in range(max(start - HOLD, 0), min(stop + HOLD, n)):
            near += idle[t]
        gap = near == zeros and stop < n and first_days[stop] - first_days[start] <= LONGEST_GAP
        if near < HOLD or gap:
            stops += own > 0
            for t in range(start, stop):
                stray[t] = idle[t]
        elif zeros >= HOLD:
            partial[start - 1] = partial[min(stop, n - 1)] = True
    return stops
