"""Why a point was flagged, in a planner's words."""

from functools import lru_cache

import numpy as np

from forecastai.core.frequency import FACTS
from forecastai.core.panel import Codes, Days, Flags, Floats, Ints

# Spelled out, because the standard library's names follow the locale.
WEEKDAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"
MONTHS = "January February March April May June July August September October November December"
USUAL = ["level", *WEEKDAYS.split(), *MONTHS.split(), "Q1", "Q2", "Q3", "Q4", "level for the time of year"]
FIRST_WEEKDAY, FIRST_MONTH, FIRST_QUARTER, TIME_OF_YEAR = 1, 8, 20, 24

ZERO, RETURN, FAR_ABOVE, TIMES, ABOVE, BELOW = range(6)
PHRASES = ("no sales against", "a net return against", "far above", "{}x", "{}% above", "{}% below")
MAX_TIMES = 1e6  # past this, the ratio says more about a tiny expectation than about the sale


def explain(
    values: Floats, expected: Floats, dates: Days, frequency: Codes, seasonal: Flags
) -> tuple[list[str], Ints]:
    """Phrases such as "6.2x the usual March": the distinct ones, and each point's position among them."""
    with np.errstate(all="ignore"):
        ratio = values / expected
        comparable = (expected > 0) & (ratio < MAX_TIMES)
        phrase = np.select(
            [values == 0, values < 0, ~comparable, ratio >= 2, ratio >= 1], range(BELOW), default=BELOW
        )
        figure = np.select([phrase == TIMES, phrase > TIMES], [ratio, 100 * np.abs(ratio - 1)], default=0)
    tenths = np.where(figure < 10, np.rint(10 * figure), 10 * np.rint(figure)).astype(np.int64)
    usual = np.where(seasonal, _season_names(dates, frequency), 0) if seasonal.any() else 0
    distinct, codes = np.unique((tenths * len(PHRASES) + phrase) * len(USUAL) + usual, return_inverse=True)
    return list(map(_words, distinct.tolist())), codes


@lru_cache(maxsize=20_000)
def _words(key: int) -> str:
    key, usual = divmod(key, len(USUAL))
    tenths, phrase = divmod(key, len(PHRASES))
    return f"{PHRASES[phrase].format(f'{tenths / 10:,.7g}')} the usual {USUAL[usual]}"


def _season_names(dates: Days, frequency: Codes) -> Ints:
    month = dates.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64) % 12
    names: dict[str, np.ndarray] = {
        "weekday": FIRST_WEEKDAY + (dates + 3) % 7,
        "month": FIRST_MONTH + month,
        "quarter": FIRST_QUARTER + month // 3,
    }
    named = [np.take([facts.named_by == name for facts in FACTS], frequency) for name in names]
    return np.select(named, list(names.values()), default=TIME_OF_YEAR)
