"""The default detector. docs/auto.md describes its model."""

import numpy as np

from forecastai.core.frequency import SEASON, SLACK, YEAR
from forecastai.core.settings import Rules
from forecastai.engine.auto.judging import judge
from forecastai.engine.grid import Detection, Grid


def detect(grid: Grid, rules: Rules) -> Detection:
    """Judge every slot against what the rest of its series expects there."""
    expected, lower, upper = (np.empty_like(grid.values) for _ in range(3))
    seasonal = np.zeros(len(grid.frequency), dtype=np.bool_)
    cycles, years, slacks = (np.take(table, grid.frequency) for table in (SEASON, YEAR, SLACK))
    # By the root, so that the setting's range of 0.1 to 10 spans about 12 deviations down to 1.
    width = rules.auto.sensitivity**-0.5
    judge(grid.values, grid.offsets, cycles, years, slacks, width, expected, lower, upper, seasonal)
    flagged = (grid.values < lower) | (grid.values > upper)
    return Detection(flagged, expected, lower, upper, seasonal, np.zeros_like(seasonal))
