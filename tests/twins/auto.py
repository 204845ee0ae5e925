"""docs/auto.md the slow way: dense linear algebra for the smoother, and a sort for every median."""

import numpy as np

# Periods in the fitted season and in a year, and how far a yearly peak may move.
CALENDARS = {
    "irregular": (1, 0, 0),
    "daily": (7, 365.25, 1),
    "business_daily": (5, 260.89, 1),
    "weekly": (52, 52.18, 1),
    "fortnightly": (26, 26.09, 1),
    "four_weekly": (13, 13.04, 0),
    "monthly": (12, 12, 0),
    "quarterly": (4, 4, 0),
    "semi_monthly": (24, 24, 0),
}


def others(values, weights, drift, stride=1, default=1.0):
    """Posterior mean and precision of a random walk at each slot, given all slots but that one."""
    mean, precision = np.full(len(values), default), np.zeros(len(values))
    for t in range(len(values)):
        slots = np.arange(t % stride, len(values), stride)
        w, here = np.where(slots == t, 0, weights[slots]), t // stride
        if w.any():
            steps = np.diff(np.eye(len(slots)), axis=0)
            row = np.linalg.solve(steps.T @ steps / drift + np.diag(w), slots == t)
            mean[t], precision[t] = row @ (w * values[slots]), 1 / row[here]
    return mean, precision


def read_zeros(y, sales, cycle):
    slots = np.arange(len(y))
    sold, counted = 1.0 * (y > 0), 1.0 * ((y >= 0) & (slots >= sales[0]))
    inside = (slots >= sales[0]) & (slots <= sales[-1])
    periods = counted[inside].sum()
    mostly = len(sales) > periods / 2
    rate, weight = others(sold, counted, 0.002, cycle)
    closed = mostly & ((rate * weight + sold + 1) / (weight + counted + 1) < 0.5 - 1e-11)
    idle = (y == 0) & ~closed
    near = np.array([idle[abs(slots - t) <= 4].sum() for t in slots])
    stray = mostly & idle & (near < 4) & (slots > sales[0])
    stops = (np.diff(1 * stray) == 1).sum()
    stray &= stops <= min(2 + 0.006 * periods, max(periods / 8, 1))
    local, _ = others(sold, counted * ~stray, 0.1)
    rate, weight = others(sold, counted * ~stray, 0.002, cycle)
    chance = (rate * weight + 3 * local) / (weight + 3)
    chance = np.select([closed, chance >= 0.75 - 1e-9], [0, 1], chance)
    due = (chance == 1) & ((y != 0) | stray)
    if sales[0] and y[sales[0] - 1] == 0:
        due[sales[0]] = False
    return chance, due, stops / periods, len(sales) / (len(sales) + idle[inside].sum()), periods


def median_line(z, season, sales):
    x, last = (z / season)[sales], len(sales) - 1
    medians = np.ones(len(x))
    if len(x) >= 7:
        medians[3:-3] = [np.median(x[i : i + 7]) for i in range(len(x) - 6)]
        for m, v in (medians, x), (medians[::-1], x[::-1]):
            for j in 1, 2, 3:
                m[3 - j] = np.median([v[3 - j], m[3], 2 * m[3] - m[min(3 + j, last - 3)]])
    for i in range(len(x)):
        if np.ptp(sales[max(i - 3, 0) : i + 4]) > 60:
            medians[i] = min(medians[i], 1)
    return season * medians[np.minimum(np.searchsorted(sales, np.arange(len(z))), last)]


def fit_season(z, trust, cycle):
    if not 1 < cycle < len(z):
        return np.ones(len(z))
    ratios = z / others(z, trust, 4 / cycle**2)[0]
    pattern, _ = others(ratios, trust, 0.002, cycle)
    told, real = (np.diff(line[trust > 0], prepend=1) for line in (pattern, ratios))
    belief = np.clip(told @ real / (told @ told), 0, 1) if told @ told > 1e-12 else 0
    return np.maximum(1 + belief * (pattern - 1), 0.01)


def fit_level(z, trust, season):
    fits = [season * others(z / season, trust * season**2, drift)[0] for drift in (0.002, 0.02, 0.2, 2)]
    best = fits[0]
    for fit in fits[1:]:
        if trust @ (z - fit) ** 2 * (1 + 5 / (z > 0).sum()) < trust @ (z - best) ** 2:
            best = fit
    return best


def measure_noise(z, fit, trust, share, periods, caution, gap):
    sold, growth = z > 0, 1 + 0.25 * np.maximum(fit - 1, 0)
    r = (z - fit) / growth
    ranked = np.sort(abs(r[sold]))
    last = len(ranked) - 1
    left_out = min(max(int(0.02 * periods), 3), last // 2)
    limit = min(ranked[last - left_out], gap * caution * ranked[int(0.75 * last + 0.5)] + 0.1) * (1 + 1e-9)
    for _ in range(21):
        core = sold & (abs(r) <= limit)
        leap = 2.2 * (1 + r[core].max(initial=0)) - 1 if share <= 0.95 else np.inf
        reach = 3 * caution * np.sqrt(np.mean(r[core] ** 2))
        limit = max(limit, min(reach, leap))
    squares = r[core] @ r[core]
    deviation = growth * np.sqrt(np.maximum(squares - core * r**2, 0) / np.maximum(core.sum() - core, 1))
    usual = deviation[sold].mean()
    if share > 0.95 and usual < 0.22:
        steps = np.zeros(len(z))
        steps[sold] = abs(np.diff(np.where(trust, z, fit)[sold], prepend=fit[sold][0]))
        moves, _ = others(steps, 1.0 * sold, 0.04, default=0.0)
        deviation = (deviation + np.minimum(0.8 * moves, 2 * deviation)) / 2
    return deviation, usual, leap


def recurring(signed, t, cycle, slack):
    reach = slack * min(int((t + slack) / cycle) + int((len(signed) - 1 - t + slack) / cycle), 2)
    found = []
    for away in -1, 1, -2, 2, -3, 3, -4, 4:
        near = (abs(np.arange(len(signed)) - t - round(away * cycle)) <= reach) & ~np.isnan(signed)
        found += [signed[near].max()] if near.any() else []
    found = sorted(found[:4], reverse=True) or [-np.inf]
    return found[0] if len(found) <= (1 if slack else 2) else found[1]


def with_news(y, z, line, width, low, high):
    lower, upper = low.copy(), high.copy()
    for held in 1, 2, 3:
        run = np.flatnonzero(y >= 0)[-held:]
        room = 1.225 ** (width * len(run))
        for t in run:
            rest = (z / line)[run[run != t]]
            upper[t] = max(upper[t], min(high[t] * rest.min(initial=np.inf), line[t] * room))
            lower[t] = min(lower[t], max(low[t] * rest.max(initial=0), line[t] / room))
    return lower, upper


def auto(y, frequency, sensitivity=1.0):
    """Rows of expected, lower and upper."""
    cycle, year, slack = CALENDARS[frequency]
    sales, judged = np.flatnonzero(y > 0), np.where(y < 0, np.nan, 1)
    if not len(sales):
        return np.array([np.zeros(len(y)), 0 * judged, 0 * judged])
    typical = np.sort(y[sales])[(len(sales) - 1) // 2]
    z, sizes = np.sqrt(np.where(y > 0, y, 0) / typical), y[sales] / typical
    chance, due, stop_rate, share, periods = read_zeros(y, sales, cycle)
    caution = 1 + 8.5 / periods + 1 / len(sales)
    piece = min(step for step in [*sizes, *abs(np.diff(sizes))] if step > 1e-9)
    varied = 1 - (sizes == 1).sum() / periods
    gross = z > 3.16 * median_line(z, np.ones(len(y)), sales)
    slack *= int((np.diff(1 * gross) == 1).sum() <= 0.04 * len(y))
    lags = [(year, slack)] * (year > 0) + [(cycle, 0)] * (cycle < int(year))

    trust, repeats, season = np.zeros(len(y)), np.zeros(len(y)), np.ones(len(y))
    for turn, width in enumerate([1.2, 1.2, sensitivity**-0.5]):
        season = fit_season(z, trust, cycle) if turn else season
        line = median_line(z, season, sales)
        fit = fit_level(z, trust * (1 - repeats), season) if turn else line
        deviation, usual, leap = measure_noise(z, fit, trust, share, periods, caution, 7 if turn else 3)
        floor = fit * np.maximum(0.005 + 0.25 * (1 - share), np.minimum(0.4 * piece / fit**2, 0.04 + varied))

        skew = 1 + 0.4 * caution**2 * min(usual / 0.5, 1) ** 2 * (share > 0.95)
        rise = 3.6 * caution * (min(periods, 730) / 100) ** 0.125 * skew
        rise *= np.maximum(deviation, floor)
        rise = np.minimum(rise, leap * np.maximum(fit, 1))
        swing = np.clip((z - season) / (z + season), -0.17, 0.17)[sales]
        centre = swing.sum() ** 2 / len(swing)
        correlation = (swing[1:] @ swing[:-1] - centre) / (swing @ swing - centre + 1e-12)
        lasting = correlation > max(0.27, 2.7 / np.sqrt(len(sales)))
        drop = 4.5 * (1 + 13 * stop_rate) * np.maximum(deviation, floor)
        fall = np.maximum(caution**2 * drop, 0.25 * fit)
        high = np.maximum(fit + width * rise, line + 0.9 * width * rise)
        if turn == 2 and share > 0.95 and usual >= 0.22 and lasting:
            ranked, reached = np.sort(z[sales]), max(len(sales) // 50, 3)
            record = ranked[-reached] * np.clip(ranked[reached - 1] ** -2, 1.73, 4.47)
            high = np.maximum(high, fit + width * (record - fit))
        low = np.minimum(fit - width * fall, line - 0.9 * width * fall)
        low = due * np.where(fit > width * drop, np.maximum(low, 0.2 * np.minimum(fit, line)), low)

        repeats = np.zeros(len(y))
        plain = line / season if cycle == int(year) else line
        ratios = np.where((y >= 0) & (np.arange(len(y)) >= sales[0]), z / plain, np.nan)
        for t in np.flatnonzero(z > high):
            peak = max([recurring(ratios, t, *lag) for lag in lags], default=-np.inf)
            if peak * plain[t] - line[t] > 0.9 * rise[t]:
                high[t], repeats[t] = max(high[t], peak * (plain[t] + width * rise[t])), 1
        for t in np.flatnonzero((z < low) & (y >= 0)):
            dip = -max([recurring(-ratios, t, *lag) for lag in lags], default=-np.inf)
            if line[t] - dip * plain[t] > 0.9 * min(fall[t], line[t]):
                low[t], repeats[t] = min(low[t], dip * (plain[t] - width * fall[t])), 1
        low, high = with_news(y, z, line, width, np.maximum(low, 0), high)
        trust = 1.0 * ((z > 0) & (low <= z) & (z <= high))
    return typical * np.array([chance * fit**2, judged * low**2, judged * high**2])
