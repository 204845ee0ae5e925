"""The newest periods, where nothing yet shows whether a move is a fault or a new level."""

import numpy as np

from forecastai.core.jit import kernel_part
from forecastai.core.panel import Floats
from forecastai.engine.auto.medians import SIDE

# Undoing a real move here misleads a forecast as much as leaving a fault, and moderate moves are mostly real.
# Each period for which one has held earns it this factor.
NEWS = 1.225  # in roots: 1.5 times


@kernel_part
def allow_news(
    values: Floats, roots: Floats, line: Floats, width: float, lower: Floats, upper: Floats
) -> None:
    """Move the bounds of the newest known periods as far as the others since the move have gone."""
    newest, count = np.empty(SIDE, np.int64), 0
    for t in range(len(values) - 1, -1, -1):
        if values[t] >= 0 and count < SIDE:
            newest[count] = t
            count += 1
    for t in newest[:count]:
        low, high = lower[t], upper[t]
        least, most, room = np.inf, 0.0, 1.0
        for start in newest[:count]:
            room *= NEWS**width
            if start != t:
                ratio = roots[start] / line[start]
                least, most = min(least, ratio), max(most, ratio)
            if start <= t:
                upper[t] = max(upper[t], min(high * least, line[t] * room))
                lower[t] = min(lower[t], max(low * most, line[t] / room))
