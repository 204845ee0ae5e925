"""The engine for pandas frames."""

from __future__ import annotations

import datetime as dt
import warnings
from typing import Any

import numpy as np
import pandas as pd

from forecastai.core.config_file import SettingsSource, load_settings
from forecastai.core.errors import InputError
from forecastai.engine.cleaning import clean_panel
from forecastai.engine.result import METHODS
from forecastai.engine.summary import summarise
from forecastai.transfer.frames import EventsSource, read_events, read_frame

AsOf = dt.date | str | None


class OutlierDetector:
    """Finds and corrects outliers in one series or many.

    `settings` is the `outlier_detection` mapping or the path of a YAML file. After each call, `summary`
    holds the counts that `forecastai outliers run --json` would print.
    """

    def __init__(self, settings: SettingsSource = None) -> None:
        self.settings = load_settings(settings)
        self.summary: dict[str, Any] = {}

    def clean(
        self, demand: pd.DataFrame | pd.Series, *, events: EventsSource = None, as_of: AsOf = None
    ) -> pd.DataFrame:
        """See `forecastai.clean`."""
        rows = read_frame(demand)
        result = clean_panel(rows.panel, self.settings, _date(as_of), read_events(events))
        self.summary = summarise(result.counts)
        for warning in self.summary["warnings"]:
            warnings.warn(warning, stacklevel=2)

        def texts(names: list[str], codes: np.ndarray) -> Any:
            return pd.Index(names, dtype="str").array.take(rows.in_frame_order(codes, -1), allow_fill=True)

        figures = {"expected": result.expected, "lower_bound": result.lower, "upper_bound": result.upper}
        columns = {
            **rows.columns,
            "corrected_qty": rows.in_frame_order(result.corrected, rows.values),
            "is_outlier": rows.in_frame_order(result.is_outlier, False),
            **{name: rows.in_frame_order(figure, np.nan) for name, figure in figures.items()},
            "z_score": rows.in_frame_order(result.z_score, np.nan),
            "detection_method": texts(list(METHODS), result.method),
            "reason": texts(result.reasons, result.reason),
        }
        cleaned = pd.DataFrame(columns, copy=False)
        cleaned.index = demand.index
        return cleaned


def clean(
    frame: pd.DataFrame | pd.Series,
    settings: SettingsSource = None,
    *,
    events: EventsSource = None,
    as_of: AsOf = None,
) -> pd.DataFrame:
    """Clean demand, and return one row for each of `frame`'s, in its order and with its index.

    `frame` has the columns `unique_id` (optional for one series), `date` or `ds`, and `qty` or `y`; or it
    is a Series indexed by date. `events` is a frame or a file of `unique_id`, `date`, optionally
    `end_date`, and `kind`. Periods that have not ended before `as_of` (default today) are not judged.
    """
    return OutlierDetector(settings).clean(frame, events=events, as_of=as_of)


def _date(as_of: AsOf) -> dt.date:
    if as_of is None:
        return dt.date.today()
    try:
        return dt.date.fromisoformat(str(as_of)[:10])
    except ValueError:
        raise InputError(f"as_of should be a date such as 2025-03-31, not {as_of!r}.") from None
