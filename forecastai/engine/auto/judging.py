"""The rounds of fitting and doubting that judge a series."""

from typing import NamedTuple

import numpy as np

from forecastai.core.jit import kernel, kernel_part
from forecastai.core.panel import Codes, Days, Flags, Floats, Ints
from forecastai.engine.auto.bounds import doubt_runs, find_bounds, find_margins
from forecastai.engine.auto.expectation import Fit, fit_sales
from forecastai.engine.auto.feasts import Occasions
from forecastai.engine.auto.medians import median_line
from forecastai.engine.auto.moved import pair_backlogs, pair_reversals
from forecastai.engine.auto.news import allow_news
from forecastai.engine.auto.noise import DENSE, ERRATIC, find_floor, measure_noise
from forecastai.engine.auto.promotions import largest_promotion
from forecastai.engine.auto.recurrence import Calendar, allow_recurrence, without_chance_matches
from forecastai.engine.auto.unrest import Unrest, find_record
from forecastai.engine.auto.zeros import read_zeros

# A screen by the running median, a fit without its suspects, and a fit without that one's.
ROUNDS = 3
# The early rounds set aside only clear cases: a point that is left out is easily condemned.
EARLY_WIDTH = 1.2
# Upper quartiles of the residuals to a clear gap. Fewer in the screen, where season still blurs it.
GAP, FIRST_GAP = 7.0, 3.0
# Noise measured on few points may be too low by chance, as in Student's t. This widens every margin.
FEW_PERIODS = 4.5
# The season is named in a reason when at least half of its pattern was believed.
SEASONAL = 0.5
# Ratios to the typical sale are held within this, so that their squares and quotients stay finite.
LARGEST_RATIO = 1e60


class Series(NamedTuple):
    """Those of a grid. After the days, each array has an entry for each series."""

    values: Floats
    offsets: Ints
    first_days: Days
    last_days: Days
    typical: Floats
    cycles: Ints
    years: Floats
    slacks: Ints
    rises: Floats


class Clues(NamedTuple):
    """Per slot, what is known from outside the series' own sales."""

    lift: Floats  # in roots
    spread: Floats
    shut: Flags  # a zero is real
    common: Flags  # a zero is no habit of this series
    calm: Flags  # most peers were normal
    unrest: Floats  # this and the next two are an Unrest
    heard: Flags
    reach: Floats
    grouped: bool  # faults of groups have been undone


class Verdicts(NamedTuple):
    expected: Floats
    lower: Floats
    upper: Floats
    shape: Floats
    moved: Codes  # positions in moved.NOTES


@kernel
def judge(
    series: Series, clues: Clues, occasions: Occasions, width: float, said: Verdicts, seasonal: Flags
) -> None:
    """Fill in `said` and `seasonal`. `width` scales all margins."""
    for i in range(len(seasonal)):
        part = slice(series.offsets[i], series.offsets[i + 1])
        values, typical, n = series.values[part], series.typical[i], part.stop - part.start
        expected, lower, upper, shape = (
            said.expected[part],
            said.lower[part],
            said.upper[part],
            said.shape[part],
        )
        roots, sales = _take_roots(values, typical)
        if not len(sales):
            for t in range(n):
                expected[t], shape[t] = 0.0, np.nan
                lower[t] = upper[t] = np.nan if values[t] < 0 else 0.0
            continue
        calendar = Calendar(
            series.cycles[i],
            series.years[i],
            series.slacks[i],
            series.first_days[part],
            series.last_days[part],
        )
        selling = read_zeros(values, sales, calendar, clues.shut[part], clues.common[part])
        floor = find_floor(roots, sales, selling)
        caution = 1 + FEW_PERIODS / selling.periods

        trust, repeats, lift = np.zeros(n), np.zeros(n), clues.lift[part]
        line = median_line(roots, lift, sales)
        fit = Fit(line, line, np.ones(n), lift, 0.0)
        calendar = without_chance_matches(calendar, roots, line)
        unrest = Unrest(clues.unrest[part], clues.heard[part], clues.reach[part])
        changed, record = True, find_record(roots, sales)
        for turn in range(ROUNDS):
            if changed:  # else the last round's fit stands
                if turn:
                    fit = fit_sales(roots, trust, repeats, sales, calendar.cycle, lift)
                noise = measure_noise(
                    roots,
                    fit.sizes,
                    lift,
                    clues.spread[part],
                    trust,
                    sales,
                    selling,
                    caution,
                    GAP if turn else FIRST_GAP,
                )
                margins = find_margins(
                    roots, fit, noise, selling, floor, caution, series.rises[i], unrest, record, clues.grouped
                )
            last, erratic = turn == ROUNDS - 1, selling.share > DENSE and noise.usual >= ERRATIC
            promotion = (
                largest_promotion(roots, lift, fit.season, sales, calendar.year) if last and erratic else 0.0
            )
            room = width if last else EARLY_WIDTH
            low, high = find_bounds(fit, margins, selling.due, unrest.heard, promotion, room)
            doubt_runs(roots, fit.line, low)
            before = repeats
            repeats = allow_recurrence(
                values,
                roots,
                selling.closed,
                clues.calm[part],
                fit,
                margins,
                calendar,
                occasions,
                room,
                low,
                high,
            )
            allow_news(values, roots, fit.line, room, low, high)
            changed = not turn
            for t in sales:
                trusted = low[t] <= roots[t] <= high[t]
                changed |= (trust[t] != trusted) | ((before[t] == 0) != (repeats[t] == 0))
                trust[t] = trusted

        for t in range(n):
            expected[t] = selling.chance[t] * (repeats[t] if repeats[t] > 0 else fit.sizes[t]) ** 2 * typical
            scale = np.nan if values[t] < 0 else typical  # a return is not judged
            lower[t], upper[t] = low[t] ** 2 * scale, high[t] ** 2 * scale
            # An intermittent series starts with a sale by definition, so that one is no evidence.
            silent = repeats[t] or selling.closed[t] or t < sales[0] + (selling.share <= DENSE)
            shape[t] = np.nan if silent else (fit.season[t] * lift[t]) ** 2
        pair_reversals(values, calendar.first_days, expected, lower, upper, said.moved[part])
        pair_backlogs(values, fit.sizes, typical, selling, expected, lower, upper, said.moved[part])
        seasonal[i] = fit.belief > SEASONAL


@kernel_part
def _take_roots(values: Floats, typical: float) -> tuple[Floats, Ints]:
    """The roots, which are 0 where nothing was sold, and the slots of the sales."""
    n = len(values)
    roots, sales = np.empty(n), np.empty(n, np.int64)
    for t in range(n):
        ratio = min(max(values[t] / typical, 1 / LARGEST_RATIO), LARGEST_RATIO)
        roots[t] = np.sqrt(ratio) if values[t] > 0 else 0.0
    count = 0
    for t in range(n):
        sales[count] = t
        count += values[t] > 0
    return roots, sales[:count]
