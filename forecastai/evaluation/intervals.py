"""The figures of a group of series, with intervals from resampling those series."""

from collections.abc import Mapping, Sequence
from typing import TypedDict

import numpy as np
from scipy.special import ndtr, stdtrit

from forecastai.core.panel import Flags, Floats
from forecastai.evaluation.candidates import CURRENT, NONE
from forecastai.evaluation.measures import Ratio

# Eight candidates challenge each baseline. At 99%, the chance that luck crowns any of them is about 4%.
CONFIDENCE = 0.99
RESAMPLES = 4000  # twenty beyond each end of an interval
FEWEST_SERIES = 10  # resampling fewer says little about the rest
DIGITS = 6  # more would show the rounding of sums


class Figure(TypedDict):
    value: float | None  # None where it is not defined, as the precision of changing nothing
    low: float | None
    high: float | None


Figures = dict[str, dict[str, Figure]]  # by candidate, then by measure


def estimate(measures: Mapping[str, Ratio], group: Flags, names: Sequence[str], seed: int) -> Figures:
    """All candidates share each resample, so their differences are paired."""
    count = int(group.sum())
    weights = np.ones((1, count))  # the first row is the sample itself
    if count >= FEWEST_SERIES:
        draws = np.random.default_rng(seed).multinomial(count, np.full(count, 1 / count), RESAMPLES)
        weights = np.vstack([weights, draws])
    with np.errstate(all="ignore"):
        ratios = {
            key: (weights @ top[group]) / (weights @ under[group]) for key, (top, under) in measures.items()
        }
        error = np.sqrt(ratios.pop("squared_error"))
        versus = {f"error_vs_{base}": error / error[:, [names.index(base)]] - 1 for base in (NONE, CURRENT)}
    ratios = {"error": error, **versus, **ratios}
    return {
        name: {key: _figure(values[:, at], count) for key, values in ratios.items()}
        for at, name in enumerate(names)
    }


def _figure(values: Floats, count: int) -> Figure:
    if not np.isfinite(values[0]):
        return Figure(value=None, low=None, high=None)
    value, resampled = _rounded(values[0]), values[1:][np.isfinite(values[1:])]
    if not len(resampled):
        return Figure(value=value, low=None, high=None)
    # Plain percentiles are too narrow for few series, so they are widened as Student's t would be.
    tail = ndtr(np.sqrt(count / (count - 1)) * stdtrit(count - 1, (1 - CONFIDENCE) / 2))
    low, high = np.quantile(resampled, [tail, 1 - tail])
    return Figure(value=value, low=_rounded(low), high=_rounded(high))


def _rounded(value: float) -> float:
    return round(float(value), DIGITS) + 0.0
