"""The rounds of fitting and doubting that judge a series."""

import numpy as np

from forecastai.core.jit import kernel
from forecastai.core.panel import Flags, Floats, Ints
from forecastai.engine.auto.bounds import find_bounds
from forecastai.engine.auto.expectation import Fit, fit_sales
from forecastai.engine.auto.medians import median_line, select
from forecastai.engine.auto.noise import DENSE, ERRATIC, find_floor, measure_noise
from forecastai.engine.auto.promotions import largest_promotion
from forecastai.engine.auto.recurrence import Calendar, without_chance_matches
from forecastai.engine.auto.zeros import read_zeros

# A screen by the running median, a fit without its suspects, and a fit without that one's.
ROUNDS = 3
# The early rounds set aside only clear cases: a point that is left out is easily condemned.
EARLY_WIDTH = 1.2
# Upper quartiles of the residuals to a clear gap. Fewer in the screen, where season still blurs it.
GAP = 7.0
FIRST_GAP = 3.0
# Noise measured on few points may be too low by chance, as in Student's t. These widen every margin.
FEW_PERIODS = 8.5
FEW_SALES = 1.0
# The season is named in a reason when at least half of its pattern was believed.
SEASONAL = 0.5
# Ratios to the typical sale are held within this, so that their squares and quotients stay finite.
LARGEST_RATIO = 1e60


@kernel
def judge(
    values: Floats,
    offsets: Ints,
    cycles: Ints,
    years: Floats,
    slacks: Ints,
    width: float,
    expected: Floats,
    lower: Floats,
    upper: Floats,
    seasonal: Flags,
) -> None:
    """Fill in the last four arrays. Each series has its own Calendar, and `width` scales all margins."""
    for i in range(len(cycles)):
        part = slice(offsets[i], offsets[i + 1])
        calendar = Calendar(cycles[i], years[i], slacks[i])
        seasonal[i] = _judge_series(values[part], calendar, width, expected[part], lower[part], upper[part])


@kernel
def _judge_series(
    values: Floats, calendar: Calendar, width: float, expected: Floats, lower: Floats, upper: Floats
) -> bool:
    n = len(values)
    roots, sales, typical = _take_roots(values)
    if not len(sales):
        for t in range(n):
            expected[t] = 0.0
            lower[t] = upper[t] = np.nan if values[t] < 0 else 0.0
        return False
    selling = read_zeros(values, sales, calendar.cycle)
    floor = find_floor(roots, sales, selling)
    caution = 1 + FEW_PERIODS / selling.periods + FEW_SALES / len(sales)

    trust, repeats, flat, belief = np.zeros(n), np.zeros(n, np.bool_), np.ones(n), 0.0
    line = median_line(roots, flat, sales)
    fit = Fit(line, line, flat)
    calendar = without_chance_matches(calendar, roots, line)
    for turn in range(ROUNDS):
        if turn:
            fit, belief = fit_sales(roots, trust, repeats, sales, calendar.cycle)
        noise = measure_noise(roots, fit.sizes, trust, sales, selling, caution, GAP if turn else FIRST_GAP)
        last = turn == ROUNDS - 1
        erratic = selling.share > DENSE and noise.usual >= ERRATIC
        promotion = largest_promotion(roots, fit.season, sales) if last and erratic else 0.0
        room = width if last else EARLY_WIDTH
        low, high, repeats = find_bounds(
            values, roots, fit, noise, selling, calendar, floor, promotion, caution, room
        )
        for t in sales:
            trust[t] = low[t] <= roots[t] <= high[t]

    for t in range(n):
        expected[t] = selling.chance[t] * fit.sizes[t] ** 2 * typical
        scale = np.nan if values[t] < 0 else typical  # a return is not judged
        lower[t], upper[t] = low[t] ** 2 * scale, high[t] ** 2 * scale
    return belief > SEASONAL


@kernel
def _take_roots(values: Floats) -> tuple[Floats, Ints, float]:
    """The roots, which are 0 where nothing was sold; the slots of the sales; and their lower median."""
    n = len(values)
    roots, sales, sizes = np.zeros(n), np.empty(n, np.int64), np.empty(n)
    count = 0
    for t in range(n):
        sales[count], sizes[count] = t, values[t]
        count += values[t] > 0
    typical = select(sizes[:count], (count - 1) // 2) if count else 0.0
    for t in sales[:count]:
        roots[t] = np.sqrt(min(max(values[t] / typical, 1 / LARGEST_RATIO), LARGEST_RATIO))
    return roots, sales[:count], typical
