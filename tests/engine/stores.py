"""A synthetic table of stores and items, and what `auto` makes of it."""

import datetime as dt

import numpy as np

from forecastai.core.config_file import load_settings
from forecastai.core.panel import Panel, to_day
from forecastai.engine.catalog.batches import OnePanel
from forecastai.engine.catalog.learning import learn
from forecastai.engine.cleaning import clean_panel

TODAY, START = dt.date(2030, 1, 1), to_day(dt.date(2021, 1, 4))
GROUPS = {"context": {"groups": ["store", "item"]}}


def sales(stores=8, items=6, periods=70, noise=0.06, shared=0.15):
    """By store, item and period. Each item has swings of its own, which all stores share."""
    rng = np.random.default_rng(0)
    levels, swings = rng.uniform(100, 400, (stores, items, 1)), rng.lognormal(0, shared, (items, periods))
    return levels * swings * rng.lognormal(0, noise, (stores, items, periods))


def table(values, step=7):
    stores, items, periods = values.shape
    keys = [(str(store), str(item)) for store in range(stores) for item in range(items)]
    dates = np.tile(START + step * np.arange(periods, dtype=np.int32), len(keys))
    attributes = dict(zip(("store", "item"), zip(*keys, strict=True), strict=True))
    ids, offsets = list(map("/".join, keys)), periods * np.arange(len(keys) + 1)
    return Panel(ids, offsets, dates, values.ravel().copy(), attributes=attributes)


class Cleaned:
    def __init__(self, values, settings=None, step=7):
        panel, settings = table(values, step), load_settings(settings)
        self.catalog = learn(OnePanel(panel), settings, TODAY)
        self.result = clean_panel(panel, settings, TODAY, catalog=self.catalog)
        self.corrected = self.result.corrected.reshape(values.shape)
        self.flagged = self.result.is_outlier.reshape(values.shape)
        self.incidents = self.catalog.incidents

    def reason(self, *place):
        return self.result.reasons[self.result.reason.reshape(self.flagged.shape)[place]]
