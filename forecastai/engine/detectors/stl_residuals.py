"""`stl_residuals`: what a robust fit of trend and season leaves over."""

import numpy as np

from forecastai.core.frequency import SEASON
from forecastai.core.panel import Flags, Floats, Ints
from forecastai.core.settings import Rules
from forecastai.engine.detectors import iqr
from forecastai.engine.detectors.scales import Scaled
from forecastai.engine.detectors.stl_kernel import fit_stl
from forecastai.engine.grid import Detection
from forecastai.engine.interpolation import interpolated
from forecastai.engine.ranks import Ranked, per_slot, real_spread

# The specification's bounds for STL: percentiles of the values, which play no part in flagging.
STL_BOUNDS = (0.01, 0.99)


def detect(scaled: Scaled, rules: Rules) -> Detection:
    offsets, ranked = scaled.grid.offsets, scaled.ranked
    period = rules.stl_residuals.seasonal_period
    periods = (
        np.array(SEASON)[scaled.grid.frequency] if period == "auto" else np.full(len(ranked.known), period)
    )
    seasonal = (periods > 1) & (ranked.known >= 2 * periods)

    filled = interpolated(scaled.values, offsets)
    expected = _trend_and_season(filled, offsets, periods, seasonal)
    residuals = filled - expected
    spread = Ranked(residuals, offsets)
    sigma = real_spread(spread.sigma(), scaled.noise)
    scores = np.abs(residuals - per_slot(spread.median(), offsets)) / per_slot(sigma, offsets)
    flagged = (scores > rules.stl_residuals.residual_threshold) & ~np.isnan(scaled.values)
    lower, upper = (
        per_slot(np.where(np.isnan(sigma), np.nan, ranked.quantile(share)), offsets) for share in STL_BOUNDS
    )

    if not seasonal.all():
        fallback, short = iqr.detect(scaled, rules), per_slot(~seasonal, offsets)
        flagged[short], expected[short] = fallback.flagged[short], fallback.expected[short]
        lower[short], upper[short] = fallback.lower[short], fallback.upper[short]
    return Detection(flagged, expected, lower, upper, seasonal, ~seasonal)


def _trend_and_season(values: Floats, offsets: Ints, periods: Ints, chosen: Flags) -> Floats:
    """STL's fit of the chosen series, and NaN for the rest. Series of one shape share their smoothers."""
    fitted = np.full(len(values), np.nan)
    lengths = np.diff(offsets)
    for n, period in set(zip(lengths[chosen].tolist(), periods[chosen].tolist(), strict=True)):
        starts = offsets[:-1][chosen & (lengths == n) & (periods == period)]
        fit_stl(values, starts, n, period, fitted)
    return fitted
