"""From an expectation and its noise to the range in which a sale is believed."""

from typing import NamedTuple

import numpy as np

from forecastai.core.jit import kernel_part
from forecastai.core.panel import Flags, Floats
from forecastai.engine.auto.expectation import Fit
from forecastai.engine.auto.medians import median3
from forecastai.engine.auto.noise import DENSE, PIECE, Floor, Noise, least_deviation
from forecastai.engine.auto.unrest import Unrest, quiet_share, rise_among_peers
from forecastai.engine.auto.zeros import Selling

RISE = 3.6  # deviations to the upper bound
SPARSE_RISE = 4.2  # the orders of an intermittent series have a longer tail
SMALLEST_RISE = 0.06  # in roots: 12%, which joins the margin as another noise would
# Noise as large as the level is skewed even in roots. From this deviation on, the rise is wider by SKEW.
SKEW = 0.5
SKEWED = 0.5
# Roots stretch falls, and real dips are common (holidays, short months): one under a third is never flagged.
FALL = 5.3
SMALLEST_FALL = 0.18
EASED = 0.3  # noise in proportion to the level shrinks on the way down, unlike that of counts
NEAR_ZERO = 0.2  # in roots: under 4% of the level
# The more often sales stop, the less a low one means: one stop in this many periods doubles the margin.
STOP_HABIT = 10.0
# The running median has seen the point itself, so margins from it are smaller than from the expectation.
ROOM = 0.9
RUN = 0.65  # a part load often lasts: two periods running need fall only this share of the way to the bound
# Real rises last: this share of each neighbour's rise is added to the margin. Faults of a group last too, so
# among peers it counts only once those have been undone.
BESIDE, BESIDE_ALONE = 0.7, 0.2


class Margins(NamedTuple):
    """Per slot, in roots."""

    rise: Floats
    fall: Floats
    plain_fall: Floats  # without the caution of a short history, or the doubt of a lift


@kernel_part
def find_margins(
    roots: Floats,
    fit: Fit,
    noise: Noise,
    selling: Selling,
    floor: Floor,
    caution: float,
    lumpy: float,
    unrest: Unrest,
    record: float,
    grouped: bool,
) -> Margins:
    """How far from its expected size a sale may lie. `lumpy` widens an intermittent series' rise."""
    sizes, line, dense = fit.sizes, fit.line, selling.share > DENSE
    # A short series has seen even less of its tails than of its noise.
    skew = 1 + SKEW * caution**4 * min((noise.usual / SKEWED) ** 2, 1.0)
    rises = caution * (RISE * skew if dense else SPARSE_RISE * lumpy)
    falls, quiet = FALL * (1 + STOP_HABIT * selling.stop_rate), quiet_share(noise.usual)
    counts = np.sqrt(floor.piece / PIECE) / 2  # the deviation of a Poisson count, in roots
    rise, fall, plain_fall = np.empty(len(sizes)), np.empty(len(sizes)), np.empty(len(sizes))
    for t in range(len(sizes)):
        size, least = sizes[t], least_deviation(floor, sizes[t])
        deviation = max(noise.deviation[t], least)
        own, times = rises * deviation, unrest.times[t]
        before = roots[t - 1] / line[t - 1] if t else 0.0
        after = roots[t + 1] / line[t + 1] if t + 1 < len(sizes) else 0.0
        beside = median3(0.0, size * (before - 1), own) + median3(0.0, size * (after - 1), own)
        if unrest.heard[t]:
            room = rise_among_peers(own, quiet * times, size, record, unrest.reach[t])
            room += BESIDE * grouped * beside
        else:
            room = np.sqrt((times * own) ** 2 + (SMALLEST_RISE * size) ** 2) + BESIDE_ALONE * dense * beside
        rise[t] = min(room, max(times, 1.0) * lumpy * noise.leap * max(size, 1.0))
        plain_fall[t] = falls * max(min(noise.deviation[t], noise.usual), least)
        own = falls * caution * noise.deviation[t]
        eased = max(own * size / (size + EASED * own), min(own, falls * caution * counts))
        fall[t] = max(eased, falls * caution * least, SMALLEST_FALL * size)
    return Margins(rise, fall, plain_fall)


@kernel_part
def find_bounds(
    fit: Fit, margins: Margins, due: Flags, heard: Flags, promotion: float, width: float
) -> tuple[Floats, Floats]:
    """The bounds, in roots. With no peers, all up to `promotion` is believed. `width` scales every margin."""
    lower, upper = np.empty(len(due)), np.empty(len(due))
    for t in range(len(due)):
        size, line, rise, fall = fit.sizes[t], fit.line[t], width * margins.rise[t], width * margins.fall[t]
        step = np.sqrt(max(line / size, 1.0))  # just after a step up, the noise is that of the new level
        promoted = 0.0 if heard[t] else width * (promotion * fit.lift[t] - size)
        high = max(size + max(rise, promoted), line + ROOM * rise * step)
        low = min(size - fall, line - ROOM * fall)
        if size > width * margins.plain_fall[t]:  # next to nothing is no ordinary dip, and needs no caution
            low = max(low, NEAR_ZERO * min(size, line))
        lower[t], upper[t] = max(low, 0.0) * due[t], high
    return lower, upper


@kernel_part
def doubt_runs(roots: Floats, line: Floats, lower: Floats) -> None:
    """Raise the lower bound beside a low sale. Rises that last are mostly real, so they get no such rule."""
    low = np.zeros(len(roots) + 2, np.bool_)
    for t in range(len(roots)):
        low[t + 1] = 0 < roots[t] < line[t] - RUN * (line[t] - lower[t])
    for t in range(len(roots)):
        if (low[t] or low[t + 2]) and lower[t] > 0:
            lower[t] = line[t] - RUN * (line[t] - lower[t])
