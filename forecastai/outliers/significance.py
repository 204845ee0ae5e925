"""The detectors that are tests of significance: `grubbs` and `esd`."""

from dataclasses import replace

import numpy as np
from scipy.special import stdtrit

from forecastai.kernels.esd import remove_extremes
from forecastai.outliers.fences import level_band
from forecastai.outliers.grid import Detection
from forecastai.outliers.scales import Scaled
from forecastai.panel import Floats, Ints
from forecastai.settings import Rules

FEWEST = 3  # points that can be tested: Student's t has two fewer degrees of freedom
# ESD's suspects are a minority, and leave this many points unless they are a quarter or fewer.
# On normal noise that holds false alarms under 8% at alpha 0.05; ten suspects in twelve points give 30%.
RELIABLE = 12


def critical_values(alpha: float, most: int) -> Floats:
    """The two-sided limit of Grubbs' statistic for 0 to `most` points. NaN where there are too few."""
    n = np.arange(FEWEST, most + 1.0)
    t = stdtrit(n - 2, alpha / (2 * n))
    return np.concatenate([np.full(FEWEST, np.nan), (n - 1) / np.sqrt(n * (1 + (n - 2) / t**2))])


def grubbs(scaled: Scaled, rules: Rules) -> Detection:
    suspects = np.maximum(scaled.ranked.known - FEWEST + 1, 0)
    return _test(scaled, rules.grubbs.alpha, suspects, stop_at_pass=True)


def esd(scaled: Scaled, rules: Rules) -> Detection:
    n = scaled.ranked.known
    cap = np.minimum(np.maximum(np.maximum(n // 4, n - RELIABLE), 1), (n - 1) // 2)
    suspects = np.minimum(cap, rules.esd.max_outliers)
    return _test(scaled, rules.esd.alpha, suspects, stop_at_pass=False)


def _test(scaled: Scaled, alpha: float, suspects: Ints, stop_at_pass: bool) -> Detection:
    values, ranked = scaled.values, scaled.ranked
    critical = critical_values(alpha, ranked.known.max())
    flagged = np.zeros(len(values), np.bool_)
    mean, reach = np.empty((2, len(suspects)))
    remove_extremes(
        values,
        ranked.values,
        ranked.offsets,
        ranked.known,
        scaled.noise,
        suspects,
        critical,
        stop_at_pass,
        np.empty((2, len(values))),
        flagged,
        mean,
        reach,
    )
    return replace(level_band(values, ranked.offsets, mean, mean - reach, mean + reach), flagged=flagged)
