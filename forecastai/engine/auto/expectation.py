"""The size that the other sales lead one to expect: a level times a season times the lift."""

from typing import NamedTuple

import numpy as np

from forecastai.core.jit import kernel_part
from forecastai.core.panel import Floats, Ints
from forecastai.engine.auto.medians import median3, median_line
from forecastai.engine.auto.smoothing import NEXT, SEASON_DRIFT, smooth

# Memories of the level, from about 20 periods down to the two neighbours.
LEVEL_DRIFTS = (0.002, 0.02, 0.2, 2.0)
# A shorter memory must lower the squared error by that of this many sales, or it only chases noise.
SHORTER_MEMORY_COST = 3.5
# Keeps the division by a seasonal index finite.
SMALLEST_INDEX = 0.01


class Fit(NamedTuple):
    sizes: Floats  # the expected root at each slot
    line: Floats  # the running median, with the season
    season: Floats  # the index, 1 for none
    lift: Floats
    belief: float  # the share of the seasonal pattern that was believed


@kernel_part
def fit_sales(roots: Floats, trust: Floats, repeats: Floats, sales: Ints, cycle: int, lift: Floats) -> Fit:
    """The fit to the trusted sales.

    Those that `repeats` marks are season, and stay out of the level even if the pattern misses them.
    """
    plain = np.empty(len(roots))
    for t in range(len(roots)):
        plain[t] = roots[t] / lift[t]
    season, belief = (
        _fit_season(plain, trust, cycle) if 1 < cycle < len(roots) else (np.ones(len(roots)), 0.0)
    )
    ordinary, shape = np.empty(len(roots)), np.empty(len(roots))
    for t in range(len(roots)):
        ordinary[t] = 0.0 if repeats[t] else trust[t]
        shape[t] = season[t] * lift[t]
    sizes = _fit_level(roots, ordinary, shape, len(sales))
    return Fit(sizes, median_line(roots, shape, sales), season, lift, belief)


@kernel_part
def _fit_season(roots: Floats, trust: Floats, cycle: int) -> tuple[Floats, float]:
    """Each slot's seasonal index, from the other cycles; and the belief in them."""
    # The trend remembers a cycle each way. A shorter memory would follow the season itself.
    ratios = smooth(roots, trust, NEXT, 1 / cycle**2, 1.0)
    for t in range(len(roots)):
        ratios[t] = roots[t] / ratios[t]
    season = smooth(ratios, trust, cycle, SEASON_DRIFT, 1.0)

    # Believe the pattern as far as its steps predict the real ones. Slow swings are left to the level.
    agreement = size = 0.0
    last_ratio = last_index = 1.0
    for t in range(len(roots)):
        if trust[t]:
            agreement += (season[t] - last_index) * (ratios[t] - last_ratio)
            size += (season[t] - last_index) ** 2
            last_ratio, last_index = ratios[t], season[t]
    belief = median3(0.0, agreement / size, 1.0) if size > 1e-12 else 0.0
    for t in range(len(roots)):
        season[t] = max(1 + belief * (season[t] - 1), SMALLEST_INDEX)
    return season, belief


@kernel_part
def _fit_level(roots: Floats, trust: Floats, season: Floats, count: int) -> Floats:
    """Level times season, from `count` sales. Each shorter memory counts as far as it predicts them."""
    n = len(roots)
    adjusted, weights = np.empty(n), np.empty(n)
    for t in range(n):
        # Dividing by a low index magnifies noise, so the low season says little about the level.
        adjusted[t], weights[t] = roots[t] / season[t], trust[t] * season[t] ** 2
    level = smooth(adjusted, weights, NEXT, LEVEL_DRIFTS[0], 1.0)
    for drift in LEVEL_DRIFTS[1:]:
        shorter = smooth(adjusted, weights, NEXT, drift, 1.0)
        agreement = size = error = 0.0
        for t in range(n):
            change, miss = shorter[t] - level[t], adjusted[t] - level[t]
            agreement += weights[t] * change * miss
            size += weights[t] * change**2
            error += weights[t] * miss**2
        if agreement > 0:
            left = max(error - agreement**2 / size, 0.0)
            share = median3(0.0, agreement / size - SHORTER_MEMORY_COST * left / count / agreement, 1.0)
            for t in range(n):
                level[t] += share * (shorter[t] - level[t])
    for t in range(n):
        level[t] *= season[t]
    return level
