"""The detectors, chosen by name, and the z-score that is reported whichever of them ran."""

from collections.abc import Callable

import numpy as np

from forecastai.outliers import fences
from forecastai.outliers.grid import Detection, Grid
from forecastai.outliers.ranks import LARGEST, Ranked, per_slot, real_spread
from forecastai.outliers.scales import Scaled
from forecastai.panel import Floats
from forecastai.settings import DetectionMethod, Rules


@np.errstate(over="ignore", invalid="ignore")
def detect(grid: Grid, rules: Rules) -> Detection:
    """Judge every series of `grid` by the method that `rules` names."""
    if rules.detection_method == "auto":
        from forecastai.outliers import auto

        return auto.detect(grid, rules)
    scaled = Scaled.of(grid, rules)
    return scaled.restore(_named(rules.detection_method)(scaled, rules))


def _named(method: DetectionMethod) -> Callable[[Scaled, Rules], Detection]:
    # Imported on demand: a run pays for numba and scipy only if its method needs them.
    if method in ("hampel", "stl_residuals"):
        from forecastai.outliers import local

        return local.hampel if method == "hampel" else local.stl_residuals
    if method in ("grubbs", "esd"):
        from forecastai.outliers import significance

        return significance.grubbs if method == "grubbs" else significance.esd
    return fences.iqr if method == "iqr" else fences.zscore


@np.errstate(over="ignore")
def report_z(grid: Grid, values: Floats) -> Floats:
    """The modified z-score of `values` against each series of `grid`. NaN where there is no spread."""
    ranked = Ranked(grid.values, grid.offsets)
    scores = values - per_slot(ranked.median(), grid.offsets)
    scores /= per_slot(real_spread(ranked.sigma(), ranked.noise()), grid.offsets)
    return np.clip(scores, -LARGEST, LARGEST, out=scores)
