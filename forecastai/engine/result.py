"""What the engine says about each row of a panel."""

from dataclasses import dataclass
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from forecastai.core.panel import Codes, Flags, Floats, Panel
from forecastai.core.settings import CorrectionMethod, DetectionMethod
from forecastai.engine.counts import Counts

METHODS: tuple[str, ...] = (*get_args(DetectionMethod), "event")
CORRECTIONS: tuple[str, ...] = get_args(CorrectionMethod)


@dataclass(frozen=True)
class Result:
    """Arrays in the panel's row order. A row that was not judged has NaN figures and codes of -1."""

    corrected: Floats
    is_outlier: Flags
    expected: Floats
    lower: Floats
    upper: Floats
    z_score: Floats
    method: Codes  # positions in METHODS
    correction: Codes  # positions in CORRECTIONS, for outliers
    reason: NDArray[np.int32]  # positions in `reasons`, for outliers
    reasons: list[str]  # may repeat
    event: NDArray[np.int32]  # positions in `event_kinds`: the event that governs the row's period, or -1
    event_kinds: list[str]
    counts: Counts

    @classmethod
    def blank(cls, panel: Panel) -> Result:
        """Its figures are unset until each row is judged or `clear_unjudged` is called."""
        rows = len(panel.values)
        expected, lower, upper, z_score = np.empty((4, rows))
        method, correction = np.full((2, rows), -1, np.int8)
        flags, (reason, event) = np.zeros(rows, np.bool_), np.full((2, rows), -1, np.int32)
        figures = (expected, lower, upper, z_score)
        return cls(panel.values.copy(), flags, *figures, method, correction, reason, [], event, [], Counts())

    def kinds_by_row(self) -> list[str | None]:
        """Per row, the kind of the event that governs its period."""
        return np.array([*self.event_kinds, None], object)[self.event].tolist()

    def clear_unjudged(self) -> None:
        rows = np.flatnonzero(self.method < 0)
        for figure in (self.expected, self.lower, self.upper, self.z_score):
            figure[rows] = np.nan
