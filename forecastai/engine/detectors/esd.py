"""`esd`: Rosner's generalized test of the most extreme values, which `grubbs` shares."""

from dataclasses import replace

import numpy as np
from scipy.special import stdtrit

from forecastai.core.panel import Floats, Ints
from forecastai.core.settings import Rules
from forecastai.engine.detectors.esd_kernel import remove_extremes
from forecastai.engine.detectors.scales import Scaled
from forecastai.engine.grid import Detection, level_band

FEWEST = 3  # points that can be tested: Student's t has two fewer degrees of freedom
# ESD's suspects are a minority, and leave this many points unless they are a quarter or fewer.
# On normal noise that holds false alarms under 8% at alpha 0.05; ten suspects in twelve points give 30%.
RELIABLE = 12


def critical_values(alpha: float, most: int) -> Floats:
    """The two-sided limit of Grubbs' statistic for 0 to `most` points. NaN where there are too few."""
    n = np.arange(FEWEST, most + 1.0)
    t = stdtrit(n - 2, alpha / (2 * n))
    return np.concatenate([np.full(FEWEST, np.nan), (n - 1) / np.sqrt(n * (1 + (n - 2) / t**2))])


def detect(scaled: Scaled, rules: Rules) -> Detection:
    n = scaled.ranked.known
    cap = np.minimum(np.maximum(np.maximum(n // 4, n - RELIABLE), 1), (n - 1) // 2)
    suspects = np.minimum(cap, rules.esd.max_outliers)
    return judge_extremes(scaled, rules.esd.alpha, suspects, stop_at_pass=False)


def judge_extremes(scaled: Scaled, alpha: float, suspects: Ints, stop_at_pass: bool) -> Detection:
    values, ranked = scaled.values, scaled.ranked
    critical = critical_values(alpha, int(ranked.known.max()))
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
