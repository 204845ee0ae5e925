"""Peaks and dips that come back a cycle later are season, whatever the fit made of them."""

import numpy as np

from forecastai.kernels.jit import kernel
from forecastai.panel import Floats

# The nearest cycles, looked for on both sides so that the ends of a series have as many.
CYCLES = (-1, 1, -2, 2, -3, 3, -4, 4)
WITNESSES = 4


@kernel
def recurring(ratios: Floats, t: int, cycle: float, slack: int, side: float) -> float:
    """How far from 1, upward (`side` 1) or downward (-1), the ratios go at slot `t` of other cycles.

    Two of the four nearest cycles must go that far. One will do when it makes a majority with `t`, unless
    `slack` lets the peak move by some periods, which makes chance matches too common: then only if it is alone.
    """
    n = len(ratios)
    others = int((t + slack) / cycle) + int((n - 1 - t + slack) / cycle)
    reach = slack * min(others, 2)  # a week early in one year and a week late in the next are two apart
    first = second = -np.inf
    seen = 0
    for away in CYCLES:
        centre = t + round(away * cycle)
        furthest = -np.inf
        for slot in range(max(centre - reach, 0), min(centre + reach + 1, n)):
            if side * (ratios[slot] - 1) > furthest:  # never for NaN
                furthest = side * (ratios[slot] - 1)
        if furthest > -np.inf and seen < WITNESSES:
            seen += 1
            first, second = max(first, furthest), max(second, min(first, furthest))
    return max(first if seen <= (1 if slack else 2) else second, 0.0)
