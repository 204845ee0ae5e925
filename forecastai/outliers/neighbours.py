"""Estimates of each slot from the slots around it, for detectors and corrections alike."""

import numpy as np

from forecastai.kernels import interpolation
from forecastai.kernels.hampel import moving_median
from forecastai.panel import Floats, Ints

_CURVES = {"linear": interpolation.LINEAR, "nearest": interpolation.NEAREST, "pchip": interpolation.PCHIP}


def interpolated(values: Floats, offsets: Ints, curve: str = "linear") -> Floats:
    """`values` with the unknown slots filled in, unless a series has nothing known."""
    filled = values.copy()
    knots = np.flatnonzero(~np.isnan(values))
    interpolation.fill_gaps(filled, offsets, knots, np.searchsorted(knots, offsets), _CURVES[curve])
    return filled


def window_medians(values: Floats, offsets: Ints, width: int) -> tuple[Floats, Floats]:
    """The median and the MAD of the `width` slots centred on each. An even window leans back in time."""
    medians, mads = np.full((2, len(values)), np.nan)
    moving_median(values, offsets, width // 2, (width - 1) // 2, np.full(width + 2, np.inf), medians, mads)
    return medians, mads
