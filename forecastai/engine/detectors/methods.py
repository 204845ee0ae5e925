"""The detectors, chosen by name, and the z-score that is reported whichever of them ran."""

from importlib import import_module

import numpy as np

from forecastai.core.panel import Floats
from forecastai.core.settings import Rules
from forecastai.engine.detectors.scales import Scaled
from forecastai.engine.grid import Detection, Grid
from forecastai.engine.ranks import LARGEST, Ranked, per_slot, real_spread


@np.errstate(over="ignore", invalid="ignore")
def detect(grid: Grid, rules: Rules) -> Detection:
    """Judge every series of `grid` by the textbook method that `rules` names."""
    scaled = Scaled.of(grid, rules)
    named = import_module(f"{__package__}.{rules.detection_method}")  # a run loads only its own method
    return scaled.restore(named.detect(scaled, rules))


@np.errstate(over="ignore")
def report_z(grid: Grid, values: Floats) -> Floats:
    """The modified z-score of `values` against each series of `grid`. NaN where there is no spread."""
    ranked = Ranked(grid.values, grid.offsets)
    scores = values - per_slot(ranked.median(), grid.offsets)
    scores /= per_slot(real_spread(ranked.sigma(), ranked.noise()), grid.offsets)
    return np.clip(scores, -LARGEST, LARGEST, out=scores)
