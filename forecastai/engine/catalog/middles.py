"""Medians and quantiles down the columns of a matrix, in which NaN is unknown."""

import numpy as np
from numpy.typing import NDArray


def quantile(matrix: NDArray, share: float) -> NDArray:
    ranked, count = _ranked(matrix)
    return _at(ranked, share * (count - 1))


def middles(matrix: NDArray, fewest: int) -> NDArray:
    """Two rows: the median without the highest value, and without the lowest. 0 under `fewest` values."""
    ranked, count = _ranked(matrix)
    return np.where(count >= fewest, [_at(ranked, count / 2 - 1), _at(ranked, count / 2)], 0)


def surges(matrix: NDArray) -> NDArray:
    """How far the highest tenth lies above the median. It is at least three values, to outvote a fault."""
    ranked, count = _ranked(matrix)
    top = _at(ranked, np.minimum(0.9 * count - 1, count - 3))
    return np.fmax(top - _at(ranked, (count - 1) / 2), 0, dtype=float)


def middle_of_others(low: NDArray, high: NDArray, own: NDArray) -> NDArray:
    """From the two `middles`, the median without `own`, so that no value vouches for itself."""
    return np.minimum(np.maximum(low + high - own, low), high)


def _ranked(matrix: NDArray) -> tuple[NDArray, NDArray]:
    return np.sort(matrix, axis=0), np.count_nonzero(~np.isnan(matrix), axis=0)


def _at(ranked: NDArray, rank: NDArray) -> NDArray:
    places = np.clip([np.floor(rank), np.ceil(rank)], 0, len(ranked) - 1).astype(np.int64)
    return np.take_along_axis(ranked, places, 0).mean(0)
