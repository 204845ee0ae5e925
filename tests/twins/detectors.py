"""The named detectors on one series, where NaN is unknown. Each gives (flagged, expected, lower, upper)."""

import numpy as np
import pandas as pd
from scipy import stats
from statsmodels.tsa.seasonal import STL


def noise(y):
    ranked = np.sort(y[~np.isnan(y)])
    tail = (len(ranked) + 1) // 4
    sides = [side for side in (y[y > 0], -y[y < 0]) if len(side)]
    middle_sale = max((np.quantile(side, 0.5, method="lower") for side in sides), default=0)
    return 1e-12 * (max(abs(ranked[tail]), abs(ranked[-1 - tail])) or middle_sale)


def sigma(y):
    return 1.4826 * np.nanmedian(np.abs(y - np.nanmedian(y)))


def band(y, centre, lower, upper):
    return (y < lower) | (y > upper), *(np.full(len(y), line) for line in (centre, lower, upper))


def z_scores(y):
    return (y - np.nanmedian(y)) / (sigma(y) if sigma(y) > noise(y) else np.nan)


def iqr(y, multiplier=1.5, min_observations=6):
    q1, q3 = np.nanpercentile(y, [25, 75])
    if q1 != 0 or q3 != 0:
        return band(y, np.nanmedian(y), q1 - multiplier * (q3 - q1), q3 + multiplier * (q3 - q1))
    sales = np.where(y == 0, np.nan, y)
    if np.isfinite(sales).sum() < min_observations:
        return band(y, 0.0, np.nan, np.nan)
    q1, q3 = np.nanpercentile(sales, [25, 75])
    return band(sales, np.nanmedian(sales), np.nanmin(y), q3 + multiplier * (q3 - q1))


def zscore(y, threshold=3.0, use_mad=True):
    centre, spread = (np.nanmedian(y), sigma(y)) if use_mad else (np.nanmean(y), pd.Series(y).std())
    reach = threshold * spread if spread > noise(y) else np.nan
    return band(y, centre, centre - reach, centre + reach)


def stl_residuals(y, seasonal_period=12, residual_threshold=3.0):
    if np.isfinite(y).sum() < 2 * seasonal_period:
        return iqr(y)
    filled = pd.Series(y).interpolate(limit_direction="both").to_numpy()
    model = STL(filled, period=seasonal_period, robust=True)
    fit = model.fit(outer_iter=0)
    if np.abs(fit.resid).max() > 1e-12 * np.abs(filled).mean():  # else the weights would come from rounding
        fit = model.fit()
    expected = fit.trend + fit.seasonal
    if sigma(fit.resid) <= noise(y):
        return band(y, expected, np.nan, np.nan)
    scores = np.abs(fit.resid - np.median(fit.resid)) / sigma(fit.resid)
    flagged = (scores > residual_threshold) & np.isfinite(y)
    return flagged, *band(y, expected, *np.nanpercentile(y, [1, 99]))[1:]


def hampel(y, window=5, threshold=3.0):
    windows = [y[max(i - window, 0) : i + window + 1] for i in range(len(y))]
    described = [
        (np.nanmedian(w), sigma(w)) if np.isfinite(y[i]) else (np.nan, np.nan) for i, w in enumerate(windows)
    ]
    centre, spread = pd.DataFrame(described).interpolate(limit_direction="both").to_numpy().T
    reach = threshold * np.where(spread > noise(y), spread, np.nan)
    return band(y, centre, centre - reach, centre + reach)


def critical(n, alpha):
    t = stats.t.isf(alpha / (2 * n), n - 2)
    return (n - 1) / np.sqrt(n) * np.sqrt(t**2 / (n - 2 + t**2))


def removals(y, alpha):
    """Each farthest point in turn, and whether it is significant. The higher of two as far goes first."""
    left = pd.Series(y).dropna()
    while len(left) >= 3 and left.std() > noise(y):
        farthest = left.idxmax() if left.max() - left.mean() >= left.mean() - left.min() else left.idxmin()
        yield farthest, abs(left[farthest] - left.mean()) / left.std() > critical(len(left), alpha)
        left = left.drop(farthest)


def without(y, outliers, alpha):
    kept = pd.Series(y).drop(outliers).dropna()
    judged = outliers or (len(kept) >= 3 and kept.std() > noise(y))
    reach = critical(max(len(kept), 3), alpha) * kept.std() if judged else np.nan
    lines = band(y, kept.mean(), kept.mean() - reach, kept.mean() + reach)[1:]
    return np.isin(np.arange(len(y)), outliers), *lines


def grubbs(y, alpha=0.05):
    outliers = []
    for position, significant in removals(y, alpha):
        if not significant:
            break
        outliers.append(position)
    return without(y, outliers, alpha)


def esd(y, alpha=0.05, max_outliers=10):
    n = np.isfinite(y).sum()
    suspects = min(max_outliers, (n - 1) // 2, max(n // 4, n - 12, 1))
    steps = [step for _, step in zip(range(suspects), removals(y, alpha), strict=False)]
    found = max((i + 1 for i, (_, significant) in enumerate(steps) if significant), default=0)
    return without(y, [position for position, _ in steps[:found]], alpha)


def drift(y):
    """The line that `detrend` takes out."""
    t = np.flatnonzero(np.isfinite(y))
    if len(t) < 2 or not np.nanpercentile(y, [25, 75]).any():
        return np.zeros(len(y))
    slope = np.median([(y[b] - y[a]) / (b - a) for a, b in zip(t, t[(len(t) + 1) // 2 :], strict=False)])
    return slope * (np.arange(len(y)) - (len(y) - 1) / 2)
