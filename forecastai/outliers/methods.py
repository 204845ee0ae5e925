"""The detectors, chosen by name, and the z-score that is reported whichever of them ran."""

from importlib import import_module

import numpy as np

from forecastai.outliers.grid import Detection, Grid
from forecastai.outliers.ranks import Ranked, per_slot, real_spread
from forecastai.panel import Floats
from forecastai.settings import Rules

LARGEST = np.finfo(np.float64).max


@np.errstate(over="ignore", invalid="ignore")
def detect(grid: Grid, rules: Rules) -> Detection:
    """Judge every series of `grid` by the method that `rules` names."""
    if rules.detection_method == "auto":
        return import_module("forecastai.outliers.auto").detect(grid, rules)
    return _iqr(grid, rules)


@np.errstate(over="ignore")
def report_z(grid: Grid, values: Floats) -> Floats:
    """The modified z-score of `values` against each series of `grid`. NaN where there is no spread."""
    ranked = Ranked(grid.values, grid.offsets)
    scores = values - per_slot(ranked.median(), grid.offsets)
    scores /= per_slot(real_spread(ranked.sigma(), ranked.noise()), grid.offsets)
    return np.clip(scores, -LARGEST, LARGEST, out=scores)


def _iqr(grid: Grid, rules: Rules) -> Detection:
    values, offsets = grid.values, grid.offsets
    ranked = Ranked(values, offsets)
    q1, q3, centre = ranked.quantile(0.25), ranked.quantile(0.75), ranked.median()
    sparse = (q1 == 0) & (q3 == 0)
    if sparse.any():
        # Fences at zero would erase every sale, so such a series is judged on its sales alone.
        values = np.where(per_slot(sparse, offsets) & (values == 0), np.nan, values)
        sales = Ranked(values, offsets)
        enough = ~sparse | (sales.known >= rules.min_observations)
        q1, q3 = sales.quantile(0.25), np.where(enough, sales.quantile(0.75), np.nan)
        centre = np.where(enough, sales.median(), centre)
    reach = rules.iqr.multiplier * (q3 - q1)
    lower = per_slot(np.where(sparse & ~np.isnan(reach), ranked.at(0), q1 - reach), offsets)
    upper = per_slot(q3 + reach, offsets)
    no = np.zeros(len(centre), np.bool_)
    return Detection((values < lower) | (values > upper), per_slot(centre, offsets), lower, upper, no, no)
