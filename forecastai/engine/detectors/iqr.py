"""`iqr`: Tukey's fences around the quartiles of the whole series."""

import numpy as np

from forecastai.core.settings import Rules
from forecastai.engine.detectors.scales import Scaled
from forecastai.engine.grid import Detection, level_band
from forecastai.engine.ranks import Ranked, per_slot


def detect(scaled: Scaled, rules: Rules) -> Detection:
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
