"""`grubbs`: the most extreme value is tested and removed, until one passes."""

import numpy as np

from forecastai.core.settings import Rules
from forecastai.engine.detectors.esd import FEWEST, judge_extremes
from forecastai.engine.detectors.scales import Scaled
from forecastai.engine.grid import Detection


def detect(scaled: Scaled, rules: Rules) -> Detection:
    suspects = np.maximum(scaled.ranked.known - FEWEST + 1, 0)
    return judge_extremes(scaled, rules.grubbs.alpha, suspects, stop_at_pass=True)
