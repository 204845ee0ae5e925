"""Filling unknown slots from the known ones on either side."""

import numpy as np

from forecastai.core.jit import kernel
from forecastai.core.panel import Floats, Ints

LINEAR, NEAREST, PCHIP = range(3)
_CURVES = {"linear": LINEAR, "nearest": NEAREST, "pchip": PCHIP}


def interpolated(values: Floats, offsets: Ints, curve: str = "linear") -> Floats:
    """`values` with the unknown slots filled in, unless a series has nothing known."""
    filled = values.copy()
    knots = np.flatnonzero(~np.isnan(values))
    fill_gaps(filled, offsets, knots, np.searchsorted(knots, offsets), _CURVES[curve])
    return filled


@kernel
def _secant(values: Floats, knots: Ints, piece: int) -> tuple[float, float]:
    """The width and the slope of the line from one knot to the next."""
    width = float(knots[piece + 1] - knots[piece])
    return width, (values[knots[piece + 1]] - values[knots[piece]]) / width


@kernel
def _tangent(values: Floats, knots: Ints, knot: int) -> float:
    """The slope at one of three or more knots that keeps a cubic from overshooting (Fritsch and Butland)."""
    last = len(knots) - 1
    if 0 < knot < last:
        (h0, m0), (h1, m1) = _secant(values, knots, knot - 1), _secant(values, knots, knot)
        if min(m0, m1) <= 0 <= max(m0, m1):
            return 0.0
        return 3 * (h0 + h1) / ((2 * h1 + h0) / m0 + (h1 + 2 * h0) / m1)
    h0, m0 = _secant(values, knots, last - 1 if knot else 0)
    h1, m1 = _secant(values, knots, last - 2 if knot else 1)
    slope = m0 + (m0 - m1) * (h0 / (h0 + h1))
    return min(max(slope, min(0.0, 3 * m0)), max(0.0, 3 * m0))


@kernel
def fill_gaps(values: Floats, offsets: Ints, all_knots: Ints, knot_offsets: Ints, curve: int) -> None:
    """Fill each series in place between its knots, the known slots. The outermost extend to the ends."""
    for series in range(len(offsets) - 1):
        knots = all_knots[knot_offsets[series] : knot_offsets[series + 1]]
        if not len(knots):
            continue
        for slot in range(offsets[series], knots[0]):
            values[slot] = values[knots[0]]
        for slot in range(knots[-1] + 1, offsets[series + 1]):
            values[slot] = values[knots[-1]]
        for piece in range(len(knots) - 1):
            left, right = knots[piece], knots[piece + 1]
            if right - left == 1:
                continue
            width, slope = _secant(values, knots, piece)
            bend_left = bend_right = 0.0
            if curve == PCHIP and len(knots) > 2:
                bend_left = _tangent(values, knots, piece) - slope
                bend_right = slope - _tangent(values, knots, piece + 1)
            for slot in range(left + 1, right):
                part = (slot - left) / width
                if curve == NEAREST:
                    values[slot] = values[left if part <= 0.5 else right]
                else:
                    bend = (1 - part) * ((1 - part) * bend_left + part * bend_right)
                    values[slot] = values[left] + (slope + bend) * (slot - left)
