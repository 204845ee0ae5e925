"""From an expectation and its noise to the range in which a sale is believed."""

import numpy as np

from forecastai.core.jit import kernel
from forecastai.core.panel import Flags, Floats
from forecastai.engine.auto.expectation import Fit
from forecastai.engine.auto.news import allow_news
from forecastai.engine.auto.noise import DENSE, Floor, Noise, least_deviation
from forecastai.engine.auto.recurrence import Calendar, recurring
from forecastai.engine.auto.zeros import Selling

# Deviations to the upper bound, for 100 periods. Longer histories show more of their tail, up to two years
# of days.
RISE = 3.6
TAIL_GROWTH = 0.125
LONG_HISTORY = 730
# Noise as large as the level is skewed even in roots. From this deviation on, the rise is wider by SKEW.
SKEW = 0.4
SKEWED = 0.5
# Roots stretch falls, and real dips are common (holidays, short months): one under 40% is never flagged.
FALL = 4.5
SMALLEST_FALL = 0.25
NEAR_ZERO = 0.2  # in roots: under 4% of the level
# The more often sales stop, the less a low one means: one stop in this many periods doubles the margin.
STOP_HABIT = 13.0
# The running median has seen the point itself, so margins from it are smaller than from the expectation.
ROOM = 0.9


@kernel
def find_bounds(
    values: Floats,
    roots: Floats,
    fit: Fit,
    noise: Noise,
    selling: Selling,
    calendar: Calendar,
    floor: Floor,
    promotion: float,
    caution: float,
    width: float,
) -> tuple[Floats, Floats, Flags]:
    """The lower and upper bounds, in roots, and the slots whose bounds recurrence widened.

    Anything up to `promotion` is believed. `width` scales every margin.
    """
    sizes, line, season = fit
    lower, upper = np.empty(len(values)), np.empty(len(values))
    ratios, plain = np.empty(len(values)), np.empty(len(values))
    repeats = np.zeros(len(values), np.bool_)
    launched = False
    for t in range(len(values)):
        launched |= values[t] > 0
        # Peaks are compared with a yearly season left in, so that one that came a week early still shows.
        plain[t] = line[t] / season[t] if calendar.cycle == int(calendar.year) else line[t]
        ratios[t] = roots[t] / plain[t] if launched and values[t] >= 0 else np.nan

    tail_caution = caution**2  # a short series has seen even less of its tails than of its noise
    rises = RISE * caution * (min(selling.periods, LONG_HISTORY) / 100) ** TAIL_GROWTH
    if selling.share > DENSE:
        rises *= 1 + SKEW * tail_caution * min((noise.usual / SKEWED) ** 2, 1.0)
    falls = FALL * (1 + STOP_HABIT * selling.stop_rate)

    for t in range(len(values)):
        size = sizes[t]
        deviation = max(noise.deviation[t], least_deviation(floor, size))
        rise = min(rises * deviation, noise.leap * max(size, 1.0))
        fall = max(falls * tail_caution * deviation, SMALLEST_FALL * size)
        high = max(size + width * max(rise, promotion - size), line[t] + ROOM * width * rise)
        low = min(size - width * fall, line[t] - ROOM * width * fall)
        if not selling.due[t]:
            low = 0.0
        elif size > falls * width * deviation:  # next to nothing is no ordinary dip, and needs no caution
            low = max(low, NEAR_ZERO * min(size, line[t]))

        # Other cycles vouch for a point by going as far as its margin. The margin then starts from them.
        if roots[t] > high:
            echo = recurring(ratios, t, calendar, 1.0)
            if echo * plain[t] - line[t] > ROOM * rise:
                high, repeats[t] = max(high, echo * (plain[t] + width * rise)), True
        elif roots[t] < low and values[t] >= 0:
            echo = recurring(ratios, t, calendar, -1.0)
            if line[t] - echo * plain[t] > ROOM * min(fall, line[t]):
                low, repeats[t] = min(low, echo * (plain[t] - width * fall)), True
        lower[t], upper[t] = max(low, 0.0), high
    allow_news(values, roots, line, width, lower, upper)
    return lower, upper, repeats
