"""Synthetic demand for the demo: a small chain of stores, with faults planted in it. None of it is real."""

import datetime as dt
from dataclasses import dataclass

import numpy as np

from forecastai.core import public_holidays
from forecastai.core.panel import Events, Flags, Panel, Scope, to_day
from forecastai.core.settings import Context, Settings

SEED, WEEKS, FAULT_SHARE = 7, 156, 0.008
STORES = [f"{number:02}" for number in range(1, 13)]
# Each item's weekly sales in an average store, its summer swing, its yearly growth, and its lift at Easter.
ITEMS = {
    "bread": (900, 0.0, 0.0, 0.3),
    "butter": (400, -0.1, 0.0, 0.6),
    "chocolate": (300, -0.3, 0.05, 2.5),
    "coffee": (350, -0.1, 0.1, 0.2),
    "eggs": (600, 0.0, 0.0, 1.5),
    "ice-cream": (200, 0.6, 0.0, 0.2),
    "oat-milk": (150, 0.0, 0.4, 0.0),
    "soup": (180, -0.5, -0.1, 0.0),
    "tea": (120, -0.3, 0.0, 0.0),
    "saffron": (0.5, 0.0, 0.0, 0.0),
}
PROMOTED, DOUBLED_STORE, LOST_STORE = "coffee", "07", "03"
SETTINGS = Settings(holidays="DE", week_label="start", context=Context(id_format="{store}/{item}"))


@dataclass(frozen=True)
class Sample:
    panel: Panel
    planted: Flags  # per row
    easter: Flags  # per row: the week before Easter Sunday, whose peak is real
    events: Events


def synthetic_demand(today: dt.date) -> Sample:
    """Three years of weeks up to the last that is over, in which one store's feed was loaded twice."""
    rng = np.random.default_rng(SEED)
    weeks = (to_day(today) - today.weekday() - 7 * np.arange(WEEKS, 0, -1)).astype(np.int32)
    years = (public_holidays.in_year("DE", year) for year in range(today.year - 3, today.year + 1))
    good_fridays = [to_day(date) for year in years for date, name in year.items() if name == "Good Friday"]
    easter, promoted = np.isin(weeks + 4, good_fridays), rng.random(WEEKS) < 0.08

    level, swing, growth, lift = np.array(list(ITEMS.values())).T[:, :, None]
    summer, age = -np.cos(2 * np.pi * (weeks - 15) / 365.25), np.arange(WEEKS) / 52
    mean = level * (1 + swing * summer) * (1 + growth) ** age * (1 + lift * easter)
    mean[list(ITEMS).index(PROMOTED), promoted] *= 2.5
    mean = mean * rng.uniform(0.5, 1.8, (len(STORES), 1, 1))
    sales = rng.poisson(mean * rng.lognormal(0, 0.07, mean.shape)).astype(np.float64)

    # Rows loaded twice, bulk orders, slipped decimals and lost rows; then two faults of a whole feed.
    single = (rng.random(sales.shape) < FAULT_SHARE) & (level > 1) & ~promoted & ~easter
    factor = np.where(single, rng.choice([2, 4, 10, 0], sales.shape, p=[0.3, 0.35, 0.1, 0.25]), 1)
    factor[STORES.index(DOUBLED_STORE), :, -1] = 2
    factor[STORES.index(LOST_STORE), :, -20] = 0

    ids = [f"{store}/{item}" for store in STORES for item in ITEMS]
    panel = Panel(ids, np.arange(len(ids) + 1) * WEEKS, np.tile(weeks, len(ids)), (sales * factor).ravel())
    scope: Scope = (("item", PROMOTED),)
    first = np.zeros(promoted.sum(), np.int64)
    events = Events([scope], first, weeks[promoted], weeks[promoted] + 6, ["promotion"], first)
    return Sample(panel, (sales * factor != sales).ravel(), np.tile(easter, len(ids)), events)
