"""How far sales ordinarily land from their expectation."""

from typing import NamedTuple

import numpy as np

from forecastai.core.jit import kernel_part
from forecastai.core.panel import Floats, Ints
from forecastai.engine.auto.medians import select
from forecastai.engine.auto.smoothing import NEXT, TIE, smooth
from forecastai.engine.auto.zeros import Selling

# Roots even out the noise of counts. Noise in proportion to the level still grows, so peaks get more room.
GROWTH = 0.5
# Faults are rare: so many of the largest residuals start outside the estimate of the noise.
FEW_FAULTS = 3
FAULT_RATE = 0.02
# So does anything beyond a clear gap: some upper quartiles, plus a fifth of a typical sale.
GAP_ROOTS = 0.1
# A residual within this many deviations joins the estimate, so a long unbroken tail counts as noise.
JOIN = 3.0
MOST_JOINS = 20  # bounds the time; the estimate settles in a few
# A few rare sales say little about their noise, but one this far above all the rest is a bulk order.
LEAP = 2.2  # in roots: nearly 5 times
# A series is dense when this share of its open periods sell; erratic when also its noise is near half a sale.
DENSE = 0.95
ERRATIC = 0.22
# A steady series' noise is averaged with its movement from sale to sale, over about 5 periods each way.
MOVEMENT_DRIFT = 0.04
NOISE_PER_MOVE = 0.65  # 0.89 for normal noise; real series also move with their level and season
MOST_MOVEMENT = 1.5  # times the noise: a strong season is movement, but no surprise
# Counts vary by about 0.8 of the smallest sale or change, which is one piece or pack. A root moves by half.
PIECE = 0.4
# A series that hardly ever differs from one value is no small count: its floor is 8%, plus how often it does.
STANDING_ORDER = 0.04
# Differences under 1% are rounding. Rare sales that agree within half do so by chance.
ROUNDING = 0.005
SPARSE = 0.25


class Floor(NamedTuple):
    piece: float  # the deviation of a count, at the typical size
    most: float  # limits of the floor, as shares of the expected root
    least: float


class Noise(NamedTuple):
    deviation: Floats  # per slot, in roots
    usual: float  # mean deviation over the sales
    leap: float  # the widest rise that is believed, at the typical size


@kernel_part
def measure_noise(
    roots: Floats,
    fit: Floats,
    lift: Floats,
    spread: Floats,
    trust: Floats,
    sales: Ints,
    selling: Selling,
    caution: float,
    gap: float,
) -> Noise:
    """The root mean square of the ordinary residuals, without each slot's own."""
    deviation = np.empty(len(roots))
    for t in range(len(roots)):
        deviation[t] = (1 + GROWTH * max(fit[t] - 1, 0.0)) * spread[t]
    residuals = np.empty(len(sales))
    for i, t in enumerate(sales):
        residuals[i] = (roots[t] - fit[t]) / deviation[t]
    limit, squares, count, leap = _ordinary(residuals, selling, caution, gap)

    usual, i = 0.0, 0
    for t in range(len(roots)):
        sold = roots[t] > 0
        own = sold and abs(residuals[i]) <= limit
        others = squares - residuals[i] ** 2 if own else squares
        deviation[t] *= np.sqrt(max(others, 0.0) / max(count - own, 1))
        usual += sold * deviation[t] / len(sales)
        i += sold

    if selling.share > DENSE and usual < ERRATIC:
        moves = _movement(roots, fit, lift, trust, sales)
        for t in range(len(roots)):
            deviation[t] = (
                deviation[t]
                + min(NOISE_PER_MOVE * moves[t] * spread[t] * lift[t], MOST_MOVEMENT * deviation[t])
            ) / 2
    return Noise(deviation, usual, leap)


@kernel_part
def _ordinary(
    residuals: Floats, selling: Selling, caution: float, gap: float
) -> tuple[float, float, int, float]:
    """Grow a core of small residuals outward until the next is too far off, so that none masks another.

    Gives the limit reached; the core's sum of squares and count; and the leap.
    """
    last = len(residuals) - 1
    sizes = np.abs(residuals)
    limit = select(sizes, last - min(max(int(FAULT_RATE * selling.periods), FEW_FAULTS), last // 2))
    quartile, far_under = (3 * last + 2) // 4, 0
    for size in sizes:
        far_under += gap * caution * size + GAP_ROOTS < limit
    if far_under > quartile:
        limit = gap * caution * select(sizes, quartile) + GAP_ROOTS
    limit *= 1 + TIE  # rounding must not split equal residuals
    for joins in range(MOST_JOINS + 1):
        squares, count, largest = 0.0, 0, 0.0
        for residual in residuals:
            inside = abs(residual) <= limit
            ordinary = residual if inside else 0.0
            squares, count, largest = squares + ordinary * ordinary, count + inside, max(largest, ordinary)
        leap = LEAP * (1 + largest) - 1 if selling.share <= DENSE else np.inf
        reach = min(JOIN * caution * np.sqrt(squares / count), leap)
        if reach <= limit or joins == MOST_JOINS:
            break
        limit = reach
    return limit, squares, count, leap


@kernel_part
def _movement(roots: Floats, fit: Floats, lift: Floats, trust: Floats, sales: Ints) -> Floats:
    """The local mean step from sale to sale, with suspects put at their expectation."""
    steps, sold = np.zeros(len(roots)), np.zeros(len(roots))
    last = fit[sales[0]] / lift[sales[0]]
    for t in sales:
        value = (roots[t] if trust[t] else fit[t]) / lift[t]
        steps[t], sold[t], last = abs(value - last), 1.0, value
    return smooth(steps, sold, NEXT, MOVEMENT_DRIFT, 0.0)


@kernel_part
def find_floor(roots: Floats, sales: Ints, selling: Selling) -> Floor:
    piece, last, same = 1.0, 0.0, 0
    for t in sales:
        size = roots[t] ** 2
        change = abs(size - last)
        piece, last = min(piece, size, change if change > TIE else 1.0), size
        same += abs(size - 1) <= TIE
    varied = 1 - same / selling.periods
    return Floor(PIECE * piece, STANDING_ORDER + varied, ROUNDING + SPARSE * (1 - selling.share))


@kernel_part
def least_deviation(floor: Floor, size: float) -> float:
    """No noise is believed to be below this, in roots, where `size` is expected."""
    return max(floor.least * size, min(floor.piece / size, floor.most * size))
