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

# A weighted sum, its weight, and a denominator of both. Waiting for a division at each step would take half
# as long again, and with weights held to this, nothing overflows in between.
DIVIDE_EVERY, HEAVIEST = 8, 1e20
State = tuple[float, float, float]


@kernel_part
def evidence(values: Floats, weights: Floats, stride: int, drift: float) -> tuple[Floats, Floats]:
    """For each slot, the weighted sum and the weight of the other slots a multiple of `stride` away.

    This is a Kalman filter for a random walk seen through noise, run from both ends. `drift` is the variance
    of a step over that of the noise. A slot of weight 0 is a gap, and evidence fades across it.
    """
    n = len(values)
    total, weight = np.zeros(n), np.zeros(n)
    for phase in range(min(stride, n)):
        ahead = behind = (0.0, 0.0, 1.0)
        # Both directions share a loop so that they overlap in the processor.
        for steps, slot in enumerate(range(phase, n, stride)):
            left, right = np.uint64(slot), np.uint64(n - 1 - slot)
            before, after = _divided(ahead), _divided(behind)
            total[left] += before[0]
            weight[left] += before[1]
            total[right] += after[0]
            weight[right] += after[1]
            if steps % DIVIDE_EVERY == 0:
                ahead, behind = before, after
            ahead = _step(ahead, values[left], weights[left], drift)
            behind = _step(behind, values[right], weights[right], drift)
    return total, weight


@kernel_part
def _divided(state: State) -> State:
    share = 1 / state[2]
    return state[0] * share, state[1] * share, 1.0


@kernel_part
def _step(state: State, value: float, its_weight: float, drift: float) -> State:
    added = min(its_weight, HEAVIEST) * state[2]
    weight = state[1] + added
    return state[0] + added * value, weight, state[2] + drift * weight


@kernel_part
def smooth(values: Floats, weights: Floats, stride: int, drift: float, default: float) -> Floats:
    """For each slot, the local mean of the others; `default` where there are none."""
    mean, weight = evidence(values, weights, stride, drift)
    for t in range(len(mean)):
        mean[t] = mean[t] / weight[t] if weight[t] > 0 else default
    return mean
