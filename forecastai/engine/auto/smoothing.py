"""The one smoother of the model: what the other points say about each point."""

from typing import cast

import numpy as np

from forecastai.core.jit import kernel_part
from forecastai.core.panel import Floats

# A seasonal pattern changes slowly: it is remembered for 1 / sqrt(drift), about 20 cycles.
SEASON_DRIFT = 0.002
# Quantities this close are equal: far above rounding, which must never decide a tie.
TIE = 1e-9
# The stride between neighbours. As a plain 1 it would have numba compile a second copy of each smoother.
NEXT = cast(int, np.int64(1))


@kernel_part
def evidence(values: Floats, weights: Floats, stride: int, drift: float) -> tuple[Floats, Floats]:
    """For each slot, the weighted sum and the weight of the other slots a multiple of `stride` away.

    This is a Kalman filter for a random walk seen through noise, run from both ends. `drift` is the variance
    of a step over that of the noise. A slot of weight 0 is a gap, and evidence fades across it.
    """
    n = len(values)
    total, weight = np.zeros(n), np.zeros(n)
    for phase in range(min(stride, n)):
        left_total = left_weight = right_total = right_weight = 0.0
        # Both directions share a loop so that their chains of divisions overlap in the processor.
        for left in range(phase, n, stride):
            right = n - 1 - left
            total[left] += left_total
            weight[left] += left_weight
            total[right] += right_total
            weight[right] += right_weight
            left_total, left_weight = _step(left_total, left_weight, values[left], weights[left], drift)
            right_total, right_weight = _step(right_total, right_weight, values[right], weights[right], drift)
    return total, weight


@kernel_part
def _step(total: float, weight: float, value: float, its_weight: float, drift: float) -> tuple[float, float]:
    weight += its_weight
    fade = 1 / (1 + drift * weight)
    return (total + its_weight * value) * fade, weight * fade


@kernel_part
def smooth(values: Floats, weights: Floats, stride: int, drift: float, default: float) -> Floats:
    """For each slot, the local mean of the others; `default` where there are none."""
    mean, weight = evidence(values, weights, stride, drift)
    for t in range(len(mean)):
        mean[t] = mean[t] / weight[t] if weight[t] > 0 else default
    return mean
