"""A peak or dip is real when the same occasion brought it at other times too."""

import numpy as np

from forecastai.core.jit import kernel, kernel_part
from forecastai.core.panel import Days, Flags, Floats, Ints
from forecastai.engine.auto.bounds import ROOM, Margins
from forecastai.engine.auto.expectation import Fit
from forecastai.engine.auto.feasts import ANY_PERIOD, Calendar, Occasions
from forecastai.engine.auto.smoothing import NEXT

# The nearest times, looked for on both sides so that the ends of a series have as many.
TURNS = (-1, 1, -2, 2, -3, 3, -4, 4)
WITNESSES = 4
# The share of them that must show it. There are many occasions, and so more matches by chance among them.
SEASON_SHARE, OCCASION_SHARE = 0.5, 0.75
# No season has gross peaks more than twice in 52 periods. Where they are that common, some meet by chance.
GROSS = 3.16  # in roots: 10 times the level
CROWDED = 0.04
OFTEN = 0.5  # where three other times show a peak, they need go only this share of the way to the bound
PEAK_ROOM = 1.25  # times the margin: a peak differs from year to year by more than an ordinary period does
NONE = NEXT - NEXT  # as a plain 0 it would have numba compile a second copy of each kernel that takes it

Echoes = tuple[float, float, float]  # what at least one, two and three other times came to


@kernel_part
def without_chance_matches(calendar: Calendar, roots: Floats, line: Floats) -> Calendar:
    """The calendar, with no slack if gross peaks are so common that slack would match any of them."""
    peaks = 0
    for t in range(1, len(roots)):
        peaks += roots[t] > GROSS * line[t] and roots[t - 1] <= GROSS * line[t - 1]
    slack = 0 if peaks > CROWDED * len(roots) else calendar.slack
    return Calendar(calendar.cycle, calendar.year, slack, calendar.first_days, calendar.last_days)


@kernel_part
def allow_recurrence(
    values: Floats,
    roots: Floats,
    closed: Flags,
    calm: Flags,
    fit: Fit,
    margins: Margins,
    calendar: Calendar,
    occasions: Occasions,
    width: float,
    lower: Floats,
    upper: Floats,
) -> Floats:
    """Widen the bounds of each suspect that other times vouch for, by going as far as its margin.

    Gives per slot the peak that recurs there, in roots; -1 where something else does; and otherwise 0.
    """
    n = len(values)
    repeats, suspects = np.zeros(n), 0
    for t in range(n):
        suspects += (roots[t] > upper[t]) | ((roots[t] < lower[t]) & (values[t] >= 0))
    if not suspects:
        return repeats
    exact = Calendar(calendar.cycle, calendar.year, NONE, calendar.first_days, calendar.last_days)
    ratios, plain, launched = np.empty(n), np.empty(n), False
    for t in range(n):
        launched |= values[t] > 0
        # Peaks are compared with a yearly season left in, so that one that came a week early still shows.
        plain[t] = fit.line[t] / fit.season[t] if calendar.cycle == int(calendar.year) else fit.line[t]
        ratios[t] = roots[t] / plain[t] if launched and values[t] >= 0 and not closed[t] else np.nan
    for t in range(n):
        if lower[t] <= roots[t] <= upper[t] or not values[t] >= 0:
            continue
        rise, fall, line = margins.rise[t], margins.fall[t], fit.line[t]
        first, last = calendar.first_days[t] + 0, calendar.last_days[t] + 0
        if plain[t] != line and _feast_has_left(first, last, occasions):  # so the season may be wrong
            lower[t] = min(lower[t], max(plain[t] - width * fall, 0.0))
            upper[t] = max(upper[t], plain[t] + width * rise)
        low = roots[t] < lower[t]
        if low:
            once, twice, thrice = recurring(ratios, t, calendar, occasions, -1.0)
            once = twice if calm[t] else once  # a dip that no peer has, and one other time, is another fault
            if max((line - once * plain[t]) / ROOM, (line - thrice * plain[t]) / OFTEN) > min(fall, line):
                lower[t], repeats[t] = max(min(lower[t], once * (plain[t] - width * fall)), 0.0), -1.0
                continue
        # A lost period is repaired to a peak only if that falls on this very period.
        once, twice, thrice = recurring(ratios, t, exact if low else calendar, occasions, 1.0)
        if max((twice * plain[t] - line) / ROOM, (thrice * plain[t] - line) / OFTEN) > rise:
            repeats[t], rise = twice * plain[t], PEAK_ROOM * rise
        elif once * plain[t] - line > ROOM * rise and not low:
            repeats[t] = -1.0  # what one other time shows may be another fault: it is not expected
        if repeats[t]:
            upper[t] = max(upper[t], once * (plain[t] + width * rise))
    return repeats


@kernel
def recurring(ratios: Floats, t: int, calendar: Calendar, occasions: Occasions, side: float) -> Echoes:
    """The highest (`side` 1) or lowest (-1) ratio that recurs at slot `t`, on any occasion."""
    n, slots = len(ratios), np.empty(len(TURNS), np.int64)
    echoes = (-np.inf, -np.inf, -np.inf)
    if calendar.year:
        # A week early in one year and a week late in the next are two apart.
        years = int((t + calendar.slack) / calendar.year) + int((n - 1 - t + calendar.slack) / calendar.year)
        for k, away in enumerate(TURNS):
            slots[k] = t + round(away * calendar.year)
        echoes = _witnessed(ratios, slots, calendar.slack * min(years, 2), side, SEASON_SHARE, echoes)
    if calendar.cycle < int(calendar.year):
        for k, away in enumerate(TURNS):
            slots[k] = t + away * calendar.cycle
        echoes = _witnessed(ratios, slots, NONE, side, SEASON_SHARE, echoes)

    first, last = calendar.first_days[t] + 0, calendar.last_days[t] + 0
    days = occasions.days
    for i in range(len(occasions.before) if calendar.year else 0):
        if last - first >= occasions.longest[i]:
            continue
        start, stop = occasions.offsets[i], occasions.offsets[i + 1]
        at = _last_until(days, start, stop, last)
        at += days[at] + occasions.after[i] < first  # that one is over, so it can only be the next
        if not start + 4 <= at < stop - 4 or days[at] - occasions.before[i] > last:
            continue
        shift = 0 if first <= days[at] <= last else (first + last) // 2 - days[at]
        for k, away in enumerate(TURNS):
            day = days[at + away] + shift
            inside = calendar.first_days[0] <= day <= calendar.last_days[n - 1]
            slots[k] = _last_until(calendar.first_days, NONE, n, day) if inside else -n
        echoes = _witnessed(ratios, slots, calendar.slack * occasions.lunar[i], side, OCCASION_SHARE, echoes)
    return side * echoes[0], side * echoes[1], side * echoes[2]


@kernel_part
def _feast_has_left(first: int, last: int, occasions: Occasions) -> bool:
    """Whether a feast that is not in this period was in it a year before, or will be a year later."""
    days = occasions.days
    for i in range(len(occasions.before)):
        start, stop = occasions.offsets[i], occasions.offsets[i + 1]
        if occasions.longest[i] == ANY_PERIOD and days[_last_until(days, start, stop, last)] < first:
            for year in (-365, 365):
                if days[_last_until(days, start, stop, last + year)] >= first + year:
                    return True
    return False


@kernel_part
def _last_until(days: Days, start: int, stop: int, day: int) -> int:
    """The position of the last of the sorted `days[start:stop]` that is not after `day`, or `start`."""
    at, size = start, stop - start
    while size > 1:
        half = size // 2
        at += half * (days[at + half] <= day)
        size -= half
    return at


@kernel_part
def _witnessed(ratios: Floats, slots: Ints, reach: int, side: float, share: float, echoes: Echoes) -> Echoes:
    """Raise `echoes` to the `side * ratio` that this share of the nearest `slots` have within `reach`."""
    first = second = third = -np.inf
    seen = 0
    for centre in slots:
        furthest = -np.inf
        for slot in range(max(centre - reach, 0), min(centre + reach + 1, len(ratios))):
            if side * ratios[slot] > furthest:  # never for NaN
                furthest = side * ratios[slot]
        if furthest > -np.inf and seen < WITNESSES:
            seen += 1
            third = max(third, min(second, furthest))
            first, second = max(first, furthest), max(second, min(first, furthest))
    # Slack makes chance matches common, so then one witness will do only if there is no other.
    needed = max(share * seen, min(seen, 2.0) if reach else 0.0)
    second = second if needed < 3 else third
    return max(echoes[0], first if needed <= 1 else second), max(echoes[1], second), max(echoes[2], third)
