"""Promotions that nobody declared: whether a series has them, and how high they may go."""

import numpy as np

from forecastai.core.jit import kernel_part
from forecastai.core.panel import Floats, Ints
from forecastai.engine.auto.medians import median3, select
from forecastai.engine.auto.noise import FAULT_RATE, FEW_FAULTS

# Promotions and price changes last, and faults strike at random: this correlation tells them apart.
PERSISTENT = 0.27
BEYOND_CHANCE = 2.7  # standard errors, for short series
# Values are cut off at half and double the typical sale, which is this far in (root - 1) / (root + 1).
SWING = 0.17
# A promotion may top the recurring peaks by 3 times. An item that hardly sells between promotions answers
# them more wildly: it gets the square of the depth of its recurring troughs, up to 20 times.
LEAST_RECORD = 1.73  # in roots
MOST_RECORD = 4.47


@kernel_part
def largest_promotion(lifted: Floats, lift: Floats, season: Floats, sales: Ints, year: float) -> float:
    """The highest root that may be a promotion beyond the lift; 0 if the swings of the series do not last."""
    if 0 < year <= 12:  # what lasts from month to month is a trend
        return 0.0
    roots = np.empty(len(lift))
    for t in range(len(lift)):
        roots[t] = lifted[t] / lift[t]
    if _persistence(roots, season, sales) <= max(PERSISTENT, BEYOND_CHANCE / np.sqrt(len(sales))):
        return 0.0
    # A height recurs when more sales reach it than are likely to be faults.
    reached = min(max(int(FAULT_RATE * len(sales)), FEW_FAULTS), len(sales))
    sold = np.empty(len(sales))
    for i, t in enumerate(sales):
        sold[i] = roots[t]
    peak, trough = select(sold, len(sold) - reached), select(sold, reached - 1)
    return peak * median3(LEAST_RECORD, 1 / trough**2, MOST_RECORD)


@kernel_part
def _persistence(roots: Floats, season: Floats, sales: Ints) -> float:
    """The correlation of each sale with the one before, season apart. No single spike can move it far."""
    total = squares = products = last = 0.0
    for t in sales:
        swing = median3(-SWING, (roots[t] - season[t]) / (roots[t] + season[t]), SWING)
        total += swing
        squares += swing * swing
        products += swing * last
        last = swing
    centre = total * total / len(sales)
    return (products - centre) / (squares - centre + 1e-12)
