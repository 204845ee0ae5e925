"""The corrections on one series, given a detector's (flagged, expected, lower, upper)."""

import numpy as np
import pandas as pd


def correct(y, found, method, interpolation_method="linear", median_window=5):
    flagged, expected, lower, upper = found
    if method == "interpolate":
        sound = pd.Series(y).mask(flagged)
        if sound.count() > 1:
            sound = sound.interpolate(interpolation_method, limit_area="inside")
        new = sound.bfill().ffill().fillna(pd.Series(y))
    elif method == "median":
        new = pd.Series(y).rolling(median_window, center=True, min_periods=1).median()
    elif method == "clip":
        new = np.clip(y, lower, upper)
    else:
        new = {"series_median": np.nanmedian(y), "expected": expected, "none": y}[method]
    return np.where(flagged, new if np.nanmin(y) < 0 else np.maximum(new, 0), y)
