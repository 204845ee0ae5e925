"""The scale on which a named detector judges: the data's own, or with skew or drift taken out."""

from dataclasses import dataclass, replace

import numpy as np

from forecastai.core.panel import Floats, offsets_of
from forecastai.core.settings import Rules
from forecastai.engine.grid import Detection, Grid
from forecastai.engine.ranks import LARGEST, Ranked, per_slot

# Each acts on a value's magnitude and keeps its sign, so zeros stay zero and returns stay negative.
_TRANSFORMS = {"sqrt": (np.sqrt, np.square), "log": (np.log1p, np.expm1)}


@dataclass(frozen=True)
class Scaled:
    """A Grid's values after `transform` and `detrend`."""

    grid: Grid
    values: Floats
    ranked: Ranked
    noise: Floats  # per series: the largest spread that is only rounding error
    transform: str
    drift: Floats | None  # per slot: what was subtracted

    @classmethod
    def of(cls, grid: Grid, rules: Rules) -> Scaled:
        values, drift = grid.values, None
        if rules.transform != "none":
            values = np.copysign(_TRANSFORMS[rules.transform][0](np.abs(values)), values)
        ranked = Ranked(values, grid.offsets)
        noise = ranked.noise()
        if rules.detrend:
            drift = _drift(values, ranked)
            values = values - drift
            # Points on a straight line differ by rounding alone, which fences of no width would flag.
            level = per_slot(Ranked(values, grid.offsets).median(), grid.offsets)
            values = np.where(np.abs(values - level) <= per_slot(noise, grid.offsets), level, values)
            ranked = Ranked(values, grid.offsets)
        return cls(grid, values, ranked, noise, rules.transform, drift)

    def restore(self, found: Detection) -> Detection:
        """`found` in the units of the data."""
        expected, lower, upper = (self._restore(line) for line in (found.expected, found.lower, found.upper))
        return replace(found, expected=expected, lower=lower, upper=upper)

    def _restore(self, line: Floats) -> Floats:
        if self.drift is not None:
            line = line + self.drift
        if self.transform != "none":
            line = np.copysign(_TRANSFORMS[self.transform][1](np.abs(line)), line)
        return np.clip(line, -LARGEST, LARGEST, out=line)


def _drift(values: Floats, ranked: Ranked) -> Floats:
    """A straight line through zero at each series' middle, whose slope outliers cannot drag.

    The slope is the median over pairs of points half the series apart (Theil, 1950).
    """
    offsets, known = ranked.offsets, offsets_of(ranked.known)
    slots = np.flatnonzero(~np.isnan(values))
    partners = np.arange(len(slots)) + per_slot((ranked.known + 1) // 2, known)
    paired = partners < per_slot(known[1:], known)
    early, late = slots[paired], slots[partners[paired]]
    slopes = np.full(len(slots), np.nan)
    slopes[paired] = (values[late] - values[early]) / (late - early)
    # Zeros must stay zero in a series that is judged on its sales alone.
    slope = np.where(ranked.mostly_zero() | (ranked.known < 2), 0.0, Ranked(slopes, known).median())
    middle = (offsets[:-1] + offsets[1:] - 1) / 2
    return per_slot(slope, offsets) * (np.arange(len(values)) - per_slot(middle, offsets))
