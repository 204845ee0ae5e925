"""`hampel`: distance from the median of a moving window, in that window's median absolute deviations."""

import math

import numpy as np
from numba import uintp

from forecastai.core.jit import kernel
from forecastai.core.panel import Floats, Ints
from forecastai.core.settings import Rules
from forecastai.engine.detectors.scales import Scaled
from forecastai.engine.grid import Detection, band
from forecastai.engine.interpolation import interpolated
from forecastai.engine.ranks import MAD_TO_SIGMA, per_slot, real_spread


def detect(scaled: Scaled, rules: Rules) -> Detection:
    offsets = scaled.grid.offsets
    centre, mad = window_medians(scaled.values, offsets, 2 * rules.hampel.window + 1)
    unknown = np.isnan(scaled.values)
    if unknown.any():
        # A window inside a long gap or event holds little or nothing, so those at its ends speak for it.
        centre, mad = (interpolated(np.where(unknown, np.nan, line), offsets) for line in (centre, mad))
    reach = rules.hampel.threshold * real_spread(MAD_TO_SIGMA * mad, per_slot(scaled.noise, offsets))
    return band(scaled.values, offsets, centre, centre - reach, centre + reach)


def window_medians(values: Floats, offsets: Ints, width: int) -> tuple[Floats, Floats]:
    """The median and the MAD of the `width` slots centred on each. An even window leans back in time."""
    medians, mads = np.full((2, len(values)), np.nan)
    moving_median(values, offsets, width // 2, (width - 1) // 2, np.full(width + 2, np.inf), medians, mads)
    return medians, mads


@kernel
def _slide(window: Floats, size: int, leaving: float, entering: float) -> None:
    """Swap one value of an ascending window for another. Infinity pads it, and stands for no value.

    A pass with no branch beats a search, whose turns the processor cannot predict.
    """
    previous = -math.inf
    for place in range(size + 1):
        here, following = window[uintp(place)], window[uintp(place + 1)]  # unsigned: no check for negatives
        staying = here if here < leaving else following
        lesser = staying if staying < entering else entering
        window[uintp(place)] = previous if previous > lesser else lesser
        previous = staying


@kernel
def _distance(window: Floats, size: int, centre: float, rank: int) -> float:
    """The distance from `centre` that has `rank` smaller ones: the nearest values are neighbours."""
    least = math.inf
    for low in range(size - rank):
        least = min(least, max(centre - window[uintp(low)], window[uintp(low + rank)] - centre))
    return least


@kernel
def moving_median(
    values: Floats, offsets: Ints, before: int, after: int, window: Floats, medians: Floats, mads: Floats
) -> None:
    """Describe the known values from `before` slots back to `after` slots on, within each series.

    `window` holds two more infinities than that. Slots with nothing known around them are not written.
    """
    for series in range(len(offsets) - 1):
        start, end = offsets[series], offsets[series + 1]
        size, ahead = 0, min(after, end - start)
        for slot in range(start - ahead, end):
            leaving = values[slot - before - 1] if slot - before > start else math.nan
            entering = values[slot + ahead] if slot + ahead < end else math.nan
            leaves, enters = not math.isnan(leaving), not math.isnan(entering)
            _slide(window, size, leaving if leaves else math.inf, entering if enters else math.inf)
            size += enters - leaves
            if slot >= start and size:
                centre = window[(size - 1) // 2] / 2 + window[size // 2] / 2
                mad = _distance(window, size, centre, size // 2)
                if size % 2 == 0:
                    mad = mad / 2 + _distance(window, size, centre, size // 2 - 1) / 2
                medians[slot], mads[slot] = centre, mad
        for place in range(size):
            window[place] = math.inf
