"""What a flagged value is replaced with."""

from collections.abc import Callable

import numpy as np

from forecastai.core.panel import Floats, Ints
from forecastai.core.settings import Rules
from forecastai.engine.detectors.hampel import window_medians
from forecastai.engine.grid import Detection, Grid
from forecastai.engine.interpolation import interpolated
from forecastai.engine.ranks import Ranked, count


def correct(grid: Grid, detection: Detection, rules: Rules) -> Floats:
    """The grid's values, with the correction that `rules` names at each flagged slot."""
    corrected = grid.values.copy()
    slots = np.flatnonzero(detection.flagged)
    if rules.corrector == "none" or not len(slots):
        return corrected
    series = np.searchsorted(grid.offsets, slots, side="right") - 1
    replacements = _CORRECTORS[rules.corrector](grid, detection, rules, slots, series)
    # With nothing to draw on, as when every point is flagged, a value stands.
    replacements = np.where(np.isnan(replacements), grid.values[slots], replacements)
    if rules.detection_method == "auto":
        replacements, floor = as_sold(grid, slots, replacements), np.zeros(len(grid.frequency))
    else:
        floor = np.where(count(grid.values < 0, grid.offsets) > 0, -np.inf, 0.0)
    # Adding zero turns -0.0, which would be printed with its sign, into 0.0.
    corrected[slots] = np.maximum(replacements, floor[series]) + 0.0
    return corrected


def as_sold(grid: Grid, slots: Ints, quantities: Floats) -> Floats:
    """Quantities for these slots, rounded in the series that sell whole units."""
    whole = count(np.floor(grid.values) < grid.values, grid.offsets) == 0
    series = np.searchsorted(grid.offsets, slots, side="right") - 1
    return np.where(whole[series], np.rint(quantities), quantities)


def _clip(grid: Grid, detection: Detection, rules: Rules, slots: Ints, series: Ints) -> Floats:
    return np.fmin(np.fmax(grid.values[slots], detection.lower[slots]), detection.upper[slots])


def _interpolate(grid: Grid, detection: Detection, rules: Rules, slots: Ints, series: Ints) -> Floats:
    sound = np.where(detection.flagged, np.nan, grid.values)
    return interpolated(sound, grid.offsets, rules.correction.interpolation_method)[slots]


def _median(grid: Grid, detection: Detection, rules: Rules, slots: Ints, series: Ints) -> Floats:
    return window_medians(grid.values, grid.offsets, rules.correction.median_window)[0][slots]


def _series_median(grid: Grid, detection: Detection, rules: Rules, slots: Ints, series: Ints) -> Floats:
    return Ranked(grid.values, grid.offsets).median()[series]


def _expected(grid: Grid, detection: Detection, rules: Rules, slots: Ints, series: Ints) -> Floats:
    return detection.expected[slots]


_CORRECTORS: dict[str, Callable[[Grid, Detection, Rules, Ints, Ints], Floats]] = {
    "clip": _clip,
    "interpolate": _interpolate,
    "median": _median,
    "series_median": _series_median,
    "expected": _expected,
}
