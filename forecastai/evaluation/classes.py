"""The class of a series' demand, which groups the report and picks the forecaster."""

from typing import Literal, get_args

import numpy as np
from scipy.ndimage import uniform_filter1d

from forecastai.core.panel import Floats
from forecastai.evaluation.histories import filled

DemandClass = Literal["smooth", "seasonal", "erratic", "intermittent"]
CLASSES: tuple[DemandClass, ...] = get_args(DemandClass)

# The usual cut-offs of Syntetos, Boylan and Croston.
INTERMITTENT_INTERVAL = 1.32  # periods per sale
ERRATIC_VARIATION = 0.7  # of the sizes of sales: their standard deviation over their mean
WEEKS = (5, 7)  # the seasons of daily series
CLOSED_SHARE = 0.1  # a weekday that sells less often than this, relative to the best, is a closing day
WEAKEST_SEASON = 0.25  # correlation from one season to the next
ONE_SIDED_5_PERCENT = 1.645


def classify(values: Floats, season: int) -> DemandClass:
    """`values` holds NaN where unknown, and at least one number."""
    sold = np.abs(values) > 0
    launch = int(sold.argmax())
    values, sold = values[launch:], sold[launch:]
    trading = ~np.isnan(values)
    if season in WEEKS:
        weekday = np.arange(len(values)) % season
        sales = np.bincount(weekday, sold)
        trading &= (sales >= CLOSED_SHARE * sales.max())[weekday]
    if trading.sum() >= INTERMITTENT_INTERVAL * (sold & trading).sum():
        return "intermittent"
    if _is_seasonal(filled(values), season):
        return "seasonal"
    sizes = np.abs(values[sold])
    return "erratic" if sizes.std() >= ERRATIC_VARIATION * sizes.mean() else "smooth"


def _is_seasonal(values: Floats, season: int) -> bool:
    if season < 2 or len(values) < 2 * season:
        return False
    # On ranks, so that outliers neither hide a season nor make one.
    ordered = np.sort(values)
    ranks = np.searchsorted(ordered, values) + np.searchsorted(ordered, values, side="right") + 0.0
    swings = ranks - uniform_filter1d(ranks, season)
    swings -= swings.mean()
    earlier, later = swings[:-season], swings[season:]
    # Below 1 / (number of seasons), seasonal indices would add more noise than they explain.
    needed = max(WEAKEST_SEASON, season / len(values), ONE_SIDED_5_PERCENT / np.sqrt(len(later)))
    return bool(earlier @ later > needed * np.sqrt((earlier @ earlier) * (later @ later)))
