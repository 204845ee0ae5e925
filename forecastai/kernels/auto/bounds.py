"""From an expectation and its noise to the range in which a sale is believed."""

import numpy as np

from forecastai.kernels.auto.expectation import Fit
from forecastai.kernels.auto.noise import DENSE, Floor, Noise, least_deviation
from forecastai.kernels.auto.recurrence import Calendar, recurring
from forecastai.kernels.auto.zeros import Selling
from forecastai.kernels.jit import kernel
from forecastai.panel import Floats

# Deviations to the upper bound, for 100 periods. Longer histories show more of their tail, up to two years
# of days.
RISE = 3.6
TAIL_GROWTH = 0.125
LONG_HISTORY = 730
# Noise as large as the level is skewed even in roots. From this deviation on, the rise is wider by SKEW.
SKEW = 0.3
SKEWED = 0.45
# A short series has seen little of that tail, so SKEW grows by the cube of the caution, as far as for a year.
MOST_SKEW = 6.0
# Roots stretch falls, and real dips are common (holidays, short months): one under a third is never flagged.
FALL = 7.5
SMALLEST_FALL = 0.2
# Deviations to a zero, where zeros are unheard of. One stop in ZERO_HABIT periods doubles it.
ZERO = 4.6
ZERO_HABIT = 13.0
NEAR_ZERO = 0.2  # in roots: under 4% of the level
# The running median has seen the point itself, so it needs less room than the expectation.
MEDIAN_ROOM = 0.9
# Other cycles vouch for a point by going most of the way to its bound. It may then pass them by this much.
ECHO = 0.9
ECHO_ROOM = 0.8
# Promotions that nobody declared reach hundreds of times the base, so only unit errors can be told from them.
PROMOTION = 25.0  # in roots: 625 times


@kernel
def find_bounds(
    values: Floats,
    roots: Floats,
    fit: Fit,
    noise: Noise,
    selling: Selling,
    calendar: Calendar,
    floor: Floor,
    promoted: bool,
    caution: float,
    width: float,
) -> tuple[Floats, Floats]:
    """The lower and upper bounds, in roots. `width` scales every margin."""
    sizes, line, season = fit
    lower, upper = np.empty(len(values)), np.empty(len(values))
    ratios, plain = np.empty(len(values)), np.empty(len(values))
    launched = False
    for t in range(len(values)):
        launched |= values[t] > 0
        # Peaks are compared with a yearly season left in, so that one that came a week early still shows.
        plain[t] = line[t] / season[t] if calendar.cycle == int(calendar.year) else line[t]
        ratios[t] = roots[t] / plain[t] if launched and values[t] >= 0 else np.nan

    rises = RISE * caution * (min(selling.periods, LONG_HISTORY) / 100) ** TAIL_GROWTH
    if selling.share > DENSE:
        rises *= 1 + SKEW * min(caution**3, MOST_SKEW) * min((noise.usual / SKEWED) ** 2, 1.0)
    to_zero = ZERO * width * (1 + ZERO_HABIT * selling.stop_rate)
    up, down = np.sqrt(1 + noise.lean), np.sqrt(1 - noise.lean)

    for t in range(len(values)):
        size, deviation = sizes[t], noise.deviation[t]
        least = least_deviation(floor, size)
        rise = min(rises * max(up * deviation, least), noise.leap * max(size, 1.0))
        if promoted:
            rise = max(rise, (PROMOTION - 1) * size)
        fall = max(FALL * caution * max(down * deviation, least), SMALLEST_FALL * size)
        high = max(size + width * rise, line[t] + MEDIAN_ROOM * width * rise)
        low = min(size - width * fall, line[t] - MEDIAN_ROOM * width * fall)
        if size > to_zero * max(deviation, least):
            low = max(low, NEAR_ZERO * min(size, line[t]))
        if selling.chance[t] < 1 or (values[t] == 0 and not selling.stray[t]):
            low = 0.0

        if roots[t] > high:
            echo = recurring(ratios, t, calendar, 1.0)
            if echo * plain[t] - line[t] > ECHO * rise:
                high = max(high, echo * (plain[t] + ECHO_ROOM * width * rise))
        elif roots[t] < low and values[t] >= 0:
            echo = recurring(ratios, t, calendar, -1.0)
            if line[t] - echo * plain[t] > ECHO * min(fall, line[t]):
                low = min(low, echo * (plain[t] - ECHO_ROOM * width * fall))
        lower[t], upper[t] = max(low, 0.0), high
    return lower, upper
