"""Peaks and dips that come back a cycle later are season, whatever the fit made of them."""

from typing import NamedTuple

import numpy as np

from forecastai.core.jit import kernel
from forecastai.core.panel import Floats

# The nearest cycles, looked for on both sides so that the ends of a series have as many.
CYCLES = (-1, 1, -2, 2, -3, 3, -4, 4)
WITNESSES = 4
# No season has gross peaks more than twice in 52 periods. Where they are that common, some meet by chance.
GROSS = 3.16  # in roots: 10 times the level
CROWDED = 0.04


class Calendar(NamedTuple):
    cycle: int  # periods in the season that is fitted; 1 for none
    year: float  # periods in a year; 0 for none
    slack: int  # periods by which a yearly peak may move


@kernel
def without_chance_matches(calendar: Calendar, roots: Floats, line: Floats) -> Calendar:
    """The calendar, with no slack if gross peaks are so common that slack would match any of them."""
    peaks = 0
    for t in range(1, len(roots)):
        peaks += roots[t] > GROSS * line[t] and roots[t - 1] <= GROSS * line[t - 1]
    crowded = peaks > CROWDED * len(roots)
    return Calendar(calendar.cycle, calendar.year, 0 if crowded else calendar.slack)


@kernel
def recurring(ratios: Floats, t: int, calendar: Calendar, side: float) -> float:
    """The highest (`side` 1) or lowest (-1) ratio that recurs at slot `t`, by year or by week."""
    furthest = -np.inf
    if calendar.year:
        furthest = _witnessed(ratios, t, calendar.year, calendar.slack, side)
    if calendar.cycle < int(calendar.year):
        furthest = max(furthest, _witnessed(ratios, t, float(calendar.cycle), 0, side))
    return side * furthest


@kernel
def _witnessed(ratios: Floats, t: int, cycle: float, slack: int, side: float) -> float:
    """The largest `side * ratio` that two of the four nearest cycles reach, or one if that is a majority."""
    n = len(ratios)
    others = int((t + slack) / cycle) + int((n - 1 - t + slack) / cycle)
    reach = slack * min(others, 2)  # a week early in one year and a week late in the next are two apart
    first = second = -np.inf
    seen = 0
    for away in CYCLES:
        centre = t + round(away * cycle)
        furthest = -np.inf
        for slot in range(max(centre - reach, 0), min(centre + reach + 1, n)):
            if side * ratios[slot] > furthest:  # never for NaN
                furthest = side * ratios[slot]
        if furthest > -np.inf and seen < WITNESSES:
            seen += 1
            first, second = max(first, furthest), max(second, min(first, furthest))
    # Slack makes chance matches common, so then one witness will do only if there is no other.
    return first if seen <= (1 if slack else 2) else second
