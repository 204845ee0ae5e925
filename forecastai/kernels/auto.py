"""The `auto` model: each sale is judged against what the rest of its series expects."""

import numpy as np

from forecastai.kernels.jit import kernel
from forecastai.panel import Flags, Floats, Ints

K_UP = 4.0
K_DOWN = 4.0
K_SCREEN = 3.0
K_MID = 3.5
SMALL = 3.0
GAMMA = 0.3
HABIT = 0.06
SIDE = 0.5
Q_SEASON = 0.01
Q_TREND = 2.0
PRIOR_S = 0.1
Q_NOISE = 0.003
PRIOR_N = 20.0
FLOOR = 0.002
FLOOR_Q = 0.3
FLOOR_CAP = 0.03
FLOOR_SPARSE = 0.3
ZERO_RATE = 0.12
Q_CHANCE = 0.002
K_ZERO = 4.0
K_TRIM = 3.5
ROUNDS = 3.0
DIFF = 0.7
ECHO = 1.0
RAW = 0.0
ANCHOR = 1.0
PREFER = 0.02
DRIFTS = (0.002, 0.03, 0.3, 3.0)


@kernel
def smooth(
    x: Floats, w: Floats, stride: int, q: float, prior: float, pw: float, mean: Floats, info: Floats
) -> None:
    n = len(x)
    for first in range(min(stride, n)):
        p = 0.0
        s = 0.0
        t = first
        while t < n:
            mean[t] = s
            info[t] = p
            p += w[t]
            f = 1.0 / (1.0 + q * p)
            s = (s + w[t] * x[t]) * f
            p *= f
            t += stride
        p = 0.0
        s = 0.0
        t -= stride
        while t >= 0:
            info[t] += p + pw
            mean[t] = (mean[t] + s + pw * prior) / info[t]
            p += w[t]
            f = 1.0 / (1.0 + q * p)
            s = (s + w[t] * x[t]) * f
            p *= f
            t -= stride


@kernel
def mid(a: float, b: float, c: float) -> float:
    return max(min(a, b), min(max(a, b), c))


@kernel
def median7(a: float, b: float, c: float, d: float, e: float, f: float, g: float) -> float:
    a, f = min(a, f), max(a, f)
    a, d = min(a, d), max(a, d)
    b, g = min(b, g), max(b, g)
    c, e = min(c, e), max(c, e)
    b = max(a, b)
    d, f = min(d, f), max(d, f)
    c, g = min(c, g), max(c, g)
    d = max(c, d)
    d = min(d, g)
    e = min(e, f)
    return mid(b, d, e)


@kernel
def running(x: Floats, out: Floats) -> None:
    n = len(x)
    if n < 7:
        best = np.inf
        for i in range(n):
            c = 0
            for j in range(n):
                c += x[j] <= x[i]
            if 2 * c >= n:
                best = min(best, x[i])
        out[:] = best
        return
    for i in range(n - 6):
        out[i + 3] = median7(x[i], x[i + 1], x[i + 2], x[i + 3], x[i + 4], x[i + 5], x[i + 6])
    for j in range(1, 4):
        out[3 - j] = mid(x[3 - j], out[3], 2 * out[3] - out[min(3 + j, n - 4)])
        out[n - 4 + j] = mid(x[n - 4 + j], out[n - 4], 2 * out[n - 4] - out[max(n - 4 - j, 3)])


@kernel
def echo(ratio: Floats, t: int, cycle: float, slack: int, sign: float) -> float:
    n = len(ratio)
    first = second = -np.inf
    seen = 0
    for k in (-2, -1, 1, 2):
        at = t + round(k * cycle)
        best = -np.inf
        for j in range(max(at - slack, 0), min(at + slack + 1, n)):
            if sign * ratio[j] > best:
                best = sign * ratio[j]
        if best > -np.inf:
            seen += 1
            second = max(second, min(first, best))
            first = max(first, best)
    return sign * max(sign, first if seen == 1 else second)


@kernel
def series(
    y: Floats,
    period: int,
    year: float,
    slack: int,
    strict: float,
    expected: Floats,
    lower: Floats,
    upper: Floats,
) -> bool:
    n = len(y)
    work = np.zeros((17, n))
    z, w, s, fit, info, x, v, a, b = (
        work[0],
        work[1],
        work[2],
        work[3],
        work[4],
        work[5],
        work[6],
        work[7],
        work[8],
    )
    base, ratio, r, unit, noise, chance, lo, hi = (
        work[9],
        work[10],
        work[11],
        work[12],
        work[13],
        work[14],
        work[15],
        work[16],
    )
    at = np.empty(n, np.int64)
    m = 0
    top = 0.0
    for t in range(n):
        if y[t] > 0:
            at[m] = t
            m += 1
            top = max(top, y[t])
    if m == 0:
        expected[:] = 0.0
        lower[:] = np.nan
        upper[:] = np.nan
        return False
    step = 1.0
    for i in range(m):
        t = at[i]
        z[t] = np.sqrt(y[t] / top)
        w[t] = 1.0
        gap = abs(y[t] - y[at[max(i - 1, 0)]]) / top
        step = min(step, y[t] / top, gap if gap > 1e-9 else 1.0)
    # chance of a sale
    known = 0.0
    for t in range(n):
        v[t] = 1.0 if y[t] >= 0 and t >= at[0] else 0.0
    t = 0
    while t < n:
        e = t
        c = 0
        while e < n and not y[e] > 0:
            c += y[e] == 0
            e += 1
        for j in range(t, e):
            lo[j] = c >= 4 or t == 0
        t = e + 1
    for t in range(n):
        known += v[t]
    share = m / known
    smooth(w, v, 1, Q_CHANCE, share, 1.0, chance, b)
    smooth(w, v, period, Q_CHANCE, share, 0.01, a, b)
    zeros = 0.0
    opened = 0.0
    for t in range(n):
        closed = period > 1 and a[t] < 0.4 * share and share > 0.6
        hi[t] = closed
        if closed:
            chance[t] = a[t]
        if closed or (lo[t] > 0 and share > 2):
            v[t] = 0.0
        if lo[t] == 0:
            opened += v[t]
            zeros += v[t] * (1 - w[t])
    zrate = max(zeros - 2, 0) / opened
    smooth(w, v, 1, Q_CHANCE, share, 0.01, a, b)
    for t in range(n):
        if hi[t] == 0:
            chance[t] = a[t] if zrate > ZERO_RATE or share < 0.5 else 1.0
            if lo[t] > 0 and zrate <= ZERO_RATE and share >= 0.5:
                chance[t] = 0.0
        lo[t] = lo[t] + hi[t] + (zrate > ZERO_RATE)
    s[:] = 1.0
    info[:] = 1e9
    beta = 0.0
    q = 0.0
    rounds = int(ROUNDS)
    for rnd in range(rounds):
        last = rnd == rounds - 1
        if rnd > 0:
            centre = 0.0
            c = 0
            for t in range(n):
                centre += w[t] * z[t]
                c += w[t] > 0
            centre = centre / c if c else 1.0
            if period > 1 and n > period:
                smooth(z, w, 1, Q_TREND / period**2, centre, 1e-9, a, b)
                for t in range(n):
                    x[t] = z[t] / a[t]
                smooth(x, w, period, Q_SEASON, 1.0, PRIOR_S, s, b)
                sxy = 0.0
                sxx = 1e-12
                px = ps = 0.0
                for t in range(n):
                    if w[t] > 0:
                        ds = s[t] - 1 - DIFF * ps
                        sxy += ds * (x[t] - 1 - DIFF * px)
                        sxx += ds * ds
                        px, ps = x[t] - 1, s[t] - 1
                beta = mid(0.0, sxy / sxx, 1.0 + PRIOR_S / 2)
                for t in range(n):
                    s[t] = max(1 + beta * (s[t] - 1), 0.01)
            for t in range(n):
                x[t] = z[t] / s[t]
                v[t] = w[t] * s[t] * s[t]
            best = np.inf
            for drift in DRIFTS:
                smooth(x, v, 1, drift, centre, 1e-9, a, b)
                loss = 0.0
                for t in range(n):
                    loss += w[t] * abs(z[t] - a[t] * s[t])
                if loss < best * (1 - PREFER):
                    best = loss
                    q = drift
                    for t in range(n):
                        fit[t] = a[t] * s[t]
                        info[t] = b[t]
        for i in range(m):
            a[i] = z[at[i]] / s[at[i]]
        running(a[:m], b[:m])
        i = 0
        for t in range(n):
            if i < m - 1 and at[i] < t:
                i += 1
            base[t] = b[i] * s[t]
            ratio[t] = z[t] / base[t] if y[t] >= 0 and t >= at[0] else np.nan
            if rnd == 0:
                fit[t] = base[t]
        centre = 0.0
        for i in range(m):
            centre += fit[at[i]] / m
        for t in range(n):
            unit[t] = np.sqrt(1 + min(s[t] * s[t] / info[t], 100.0)) * (1 - GAMMA + GAMMA * fit[t] / centre)
            r[t] = (z[t] - fit[t]) / unit[t] if z[t] > 0 else 0.0
            r[t] *= 1 + RAW * (z[t] - fit[t]) / (2 * fit[t])
        # scale
        for i in range(m):
            a[i] = abs(r[at[i]])
        keep = max(m - 1 - max(int(HABIT * m), min(3, m // 4)), 0)
        cut = select(a[:m], keep) * (1 + 1e-9)
        var = up = down = 0.0
        for _ in range(20):
            su = sd = nu = nd = 0.0
            for i in range(m):
                e2 = r[at[i]]
                if abs(e2) <= cut:
                    su += max(e2, 0.0) ** 2
                    sd += min(e2, 0.0) ** 2
                    nu += 1
            var = (su + sd) / nu
            up = np.sqrt(1 + SIDE * (su - sd) / (su + sd + 1e-300))
            down = np.sqrt(1 - SIDE * (su - sd) / (su + sd + 1e-300))
            wider = (K_TRIM if rnd else K_SCREEN) * np.sqrt(var) * up * (1 + SMALL / m)
            if wider <= cut:
                break
            cut = wider
        for t in range(n):
            x[t] = r[t] * r[t]
            v[t] = z[t] > 0 and abs(r[t]) <= cut
        smooth(x, v, 1, Q_NOISE, var, PRIOR_N, noise, b)
        k = (1 + SMALL / m) * (strict if last else 1.0)
        ku = k * (K_UP if last else K_MID if rnd else K_SCREEN)
        kd = k * (K_DOWN if last else K_MID if rnd else K_SCREEN)
        for t in range(n):
            f = fit[t]
            floor = max(
                FLOOR * f,
                min(FLOOR_Q * step / (2 * f), max(FLOOR_CAP, FLOOR_SPARSE * np.sqrt(1 - share)) * f),
            )
            sg = np.sqrt(noise[t]) * unit[t]
            wu = ku * max(sg * up, floor)
            wd = kd * max(sg * down, floor)
            wu = 2 * wu / (1 + np.sqrt(1 + 2 * RAW * wu / f))
            anchor = f + ANCHOR * (base[t] - f)
            u = max(f, anchor) + wu
            l = min(f, anchor) - wd
            if z[t] == 0 and (lo[t] > 0 or f * f - K_ZERO * k * 2 * f * max(sg, floor) < 0):
                l = 0.0
            elif z[t] == 0:
                l = max(l, 0.01 * f) if base[t] > 0 else l
            if z[t] > u or (z[t] < l and y[t] >= 0):
                sign = 1.0 if z[t] > u else -1.0
                e1 = 1.0
                if year > 0:
                    e1 = echo(ratio, t, year, slack, sign)
                if period != round(year) and period > 1:
                    e1 = sign * max(sign * e1, sign * echo(ratio, t, float(period), 0, sign))
                if sign > 0:
                    u = max(u, base[t] * e1 + wu * ECHO)
                else:
                    l = min(l, base[t] * e1 - wd * ECHO)
            l = max(l, 0.0)
            w[t] = z[t] > 0 and l <= z[t] <= u
            if last:
                expected[t] = f * f * top * chance[t]
                lower[t] = np.nan if y[t] < 0 else l * l * top
                upper[t] = np.nan if y[t] < 0 else u * u * top
    return beta > 0.5


@kernel
def select(a: Floats, k: int) -> float:
    lo, hi = 0, len(a) - 1
    while lo < hi:
        pivot = a[k]
        i, j = lo, hi
        while i <= j:
            while a[i] < pivot:
                i += 1
            while a[j] > pivot:
                j -= 1
            if i <= j:
                a[i], a[j] = a[j], a[i]
                i += 1
                j -= 1
        if j < k:
            lo = i
        if k < i:
            hi = j
    return a[k]


@kernel
def judge(
    values: Floats,
    offsets: Ints,
    periods: Ints,
    years: Floats,
    slacks: Ints,
    strict: float,
    expected: Floats,
    lower: Floats,
    upper: Floats,
    seasonal: Flags,
) -> None:
    for i in range(len(periods)):
        a, b = offsets[i], offsets[i + 1]
        seasonal[i] = series(
            values[a:b], periods[i], years[i], slacks[i], strict, expected[a:b], lower[a:b], upper[a:b]
        )
