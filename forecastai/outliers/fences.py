"""The detectors that draw one band around a whole series: `iqr` and `zscore`."""

import numpy as np

from forecastai.outliers.grid import Detection
from forecastai.outliers.ranks import Ranked, per_slot, real_spread
from forecastai.outliers.scales import Scaled
from forecastai.panel import Floats, Ints
from forecastai.settings import Rules


def band(values: Floats, offsets: Ints, centre: Floats, lower: Floats, upper: Floats) -> Detection:
    """Flag the values outside the bounds. The centre and the bounds are given per slot."""
    no = np.zeros(len(offsets) - 1, np.bool_)
    return Detection((values < lower) | (values > upper), centre, lower, upper, no, no)


def level_band(values: Floats, offsets: Ints, centre: Floats, lower: Floats, upper: Floats) -> Detection:
    """As `band`, with the centre and the bounds given per series."""
    return band(values, offsets, *(per_slot(line, offsets) for line in (centre, lower, upper)))


def iqr(scaled: Scaled, rules: Rules) -> Detection:
    values, offsets, ranked = scaled.values, scaled.grid.offsets, scaled.ranked
    sparse = ranked.mostly_zero()
    judged = ranked
    if sparse.any():
        # Fences at zero would erase every sale, so such a series is judged on its sales alone.
        values = np.where(per_slot(sparse, offsets) & (values == 0), np.nan, values)
        judged = Ranked(values, offsets)
    too_few = sparse & (judged.known < rules.min_observations)
    q1, q3 = judged.quantile(0.25), judged.quantile(0.75)
    reach = np.where(too_few, np.nan, rules.iqr.multiplier * (q3 - q1))
    lower = np.where(sparse & ~too_few, ranked.at(0), q1 - reach)
    return level_band(values, offsets, np.where(too_few, 0.0, judged.median()), lower, q3 + reach)


def zscore(scaled: Scaled, rules: Rules) -> Detection:
    ranked = scaled.ranked
    centre, spread = (ranked.median(), ranked.sigma()) if rules.zscore.use_mad else ranked.moments()
    reach = rules.zscore.threshold * real_spread(spread, scaled.noise)
    return level_band(scaled.values, ranked.offsets, centre, centre - reach, centre + reach)
