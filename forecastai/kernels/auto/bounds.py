"""From an expectation and its noise to the range in which a sale is believed."""

from typing import NamedTuple

import numpy as np

from forecastai.kernels.auto.noise import DENSE, Noise
from forecastai.kernels.auto.recurrence import recurring
from forecastai.kernels.auto.zeros import Selling
from forecastai.kernels.jit import kernel
from forecastai.panel import Floats

# Deviations to the upper bound, for 100 periods. Longer histories show more of their tail, up to two years
# of days.
RISE = 3.5
TAIL_GROWTH = 0.125
LONG_HISTORY = 730
# Noise as large as the level is skewed even in roots. At this deviation the rise is wider by SKEW.
SKEW = 0.3
SKEWED = 0.5
MOST_SKEW = 2.0  # times SKEW, or large faults could buy themselves room
# Roots stretch falls, and real dips are common (holidays, short months): one under a third is never flagged.
FALL = 7.0
SMALLEST_FALL = 0.2
# Deviations to a zero, where zeros are unheard of. One stop in ZERO_HABIT periods doubles it.
ZERO = 4.6
ZERO_HABIT = 13.0
NEAR_ZERO = 0.2  # in roots: under 4% of the level
# The least deviation: a quarter of one piece in roots, but only 4% if the series never sells nothing, since
# then it is no small count; and never under 1% of the quantity, which is rounding.
PIECE = 0.23
STANDING_ORDER = 0.04
ROUNDING = 0.005
# The running median has seen the point itself, so it needs less room than the expectation.
MEDIAN_ROOM = 0.9
# Other cycles vouch for a point when they went half way to its bound. It may then pass them by this much.
ECHO = 0.5
ECHO_ROOM = 0.65
# Promotions that nobody declared reach hundreds of times the base, so only unit errors can be told from them.
PROMOTION = 20.0  # in roots: 400 times


class Calendar(NamedTuple):
    cycle: int  # periods in the season that is fitted; 1 for none
    year: float  # periods in a year; 0 for none
    slack: int  # periods by which a yearly peak may move


@kernel
def set_bounds(
    values: Floats,
    roots: Floats,
    fit: Floats,
    line: Floats,
    noise: Noise,
    selling: Selling,
    calendar: Calendar,
    piece: float,
    promoted: bool,
    caution: float,
    width: float,
    lower: Floats,
    upper: Floats,
) -> None:
    """Fill in the bounds, in roots. `line` is the running median, and `width` scales every margin."""
    ratios = np.empty(len(values))
    launched = False
    for t in range(len(values)):
        launched |= values[t] > 0
        ratios[t] = roots[t] / line[t] if launched and values[t] >= 0 else np.nan

    rises = RISE * caution * (min(selling.periods, LONG_HISTORY) / 100) ** TAIL_GROWTH
    if selling.share > DENSE:
        rises *= 1 + SKEW * min((noise.usual / SKEWED) ** 2, MOST_SKEW)
    to_zero = ZERO * width * (1 + ZERO_HABIT * selling.stop_rate)
    up, down = np.sqrt(1 + noise.lean), np.sqrt(1 - noise.lean)
    coarsest = STANDING_ORDER + 1 - selling.share

    for t in range(len(values)):
        size, deviation = fit[t], noise.deviation[t]
        least = max(ROUNDING * size, min(PIECE * piece / size, coarsest * size))
        rise = max(rises * max(up * deviation, least), promoted * (PROMOTION - 1) * size)
        fall = max(FALL * caution * max(down * deviation, least), SMALLEST_FALL * size)
        high = max(size + width * rise, line[t] + MEDIAN_ROOM * width * rise)
        low = min(size - width * fall, line[t] - MEDIAN_ROOM * width * fall)
        if size > to_zero * max(deviation, least):
            low = max(low, NEAR_ZERO * min(size, line[t]))
        if selling.chance[t] < 1 or (values[t] == 0 and not selling.stray[t]):
            low = 0.0

        if roots[t] > high:
            echo = _echo(ratios, t, calendar, 1.0)
            if echo * line[t] > ECHO * rise:
                high = max(high, (1 + echo) * (line[t] + ECHO_ROOM * width * rise))
        elif roots[t] < low and values[t] >= 0:
            echo = _echo(ratios, t, calendar, -1.0)
            if echo * line[t] > ECHO * min(fall, line[t]):
                low = min(low, (1 - echo) * (line[t] - ECHO_ROOM * width * fall))
        lower[t], upper[t] = max(low, 0.0), high


@kernel
def _echo(ratios: Floats, t: int, calendar: Calendar, side: float) -> float:
    """What recurs from year to year, or in daily data from week to week."""
    if not calendar.year:
        return 0.0
    echo = recurring(ratios, t, calendar.year, calendar.slack, side)
    if calendar.cycle < int(calendar.year):
        echo = max(echo, recurring(ratios, t, float(calendar.cycle), np.int64(0), side))
    return echo
