"""The default detector. docs/auto.md describes its model."""

import numpy as np

from forecastai.kernels.auto import judge
from forecastai.outliers.grid import SEASON, Detection, Grid
from forecastai.settings import Rules

# By Frequency: periods in a year, and by how many of them a yearly peak may move.
YEAR = (0.0, 365.25, 260.89, 52.18, 12.0, 4.0)
SLACK = (0, 1, 1, 1, 0, 0)


def detect(grid: Grid, rules: Rules) -> Detection:
    """Judge every slot against what the rest of its series expects there."""
    expected, lower, upper = (np.empty_like(grid.values) for _ in range(3))
    seasonal = np.zeros(len(grid.frequency), dtype=np.bool_)
    periods, years, slacks = (np.take(table, grid.frequency) for table in (SEASON, YEAR, SLACK))
    strictness = 1 / rules.auto.sensitivity
    judge(grid.values, grid.offsets, periods, years, slacks, strictness, expected, lower, upper, seasonal)
    flagged = (grid.values < lower) | (grid.values > upper)
    return Detection(flagged, expected, lower, upper, seasonal, np.zeros_like(seasonal))
