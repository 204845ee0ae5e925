"""Trying the current config on a table: which faults it would catch, and what real demand it would cut."""

import datetime as dt
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TypedDict

import numpy as np

from forecastai.core.panel import Events, Flags, Floats, Panel, Scope, by_day, to_date
from forecastai.core.series import described, group_names
from forecastai.core.settings import Settings
from forecastai.engine.cleaning import clean_panel
from forecastai.engine.incidents.finding import FEWEST_MEMBERS, FEWEST_SERIES
from forecastai.engine.incidents.watching import clean_table
from forecastai.evaluation.faults import PERIODS_PER_FAULT

FACTORS = (0, 0.1, 0.25, 0.5, 1.5, 2, 3, 5, 10)  # on one sale
FEWEST_TRIES, ENOUGH_TRIES = 10, 100  # of each factor
MOST_COPIES = 30  # a small table is copied, so that its faults stay rare
FEED_FACTORS, FEED_TRIES = (0, 2, 12), 4  # on all the sales of a group in one period
PERIODS_PER_FEED_FAULT = 10
UNNAMED_FEED = 0.1  # of the series, where no groups are known
MOST_DATES = 3


class Single(TypedDict):
    factor: float
    planted: int
    caught: float  # the share that was flagged


class Feed(TypedDict):
    factor: float
    planted: int
    reported: int
    repaired: float  # the share of the error that was removed


class Cut(TypedDict):
    date: str
    series: float  # the share of those with a row that were lowered
    volume: float  # the share of that date's demand that was removed


class Trials(TypedDict):
    series: int
    single_faults: list[Single]
    feed: str | None  # the group that was struck
    feed_faults: list[Feed]
    volume_cut: float
    dates_most_cut: list[Cut]


@np.errstate(all="ignore")
def run_trials(panel: Panel, events: Events | None, settings: Settings, as_of: dt.date, seed: int) -> Trials:
    table = _Table(described(panel, settings.context), events, settings, as_of, np.random.default_rng(seed))
    feed, feeds = table.feeds()
    volume_cut, dates = table.cuts()
    return Trials(
        series=len(panel.ids),
        single_faults=table.single_faults(),
        feed=feed,
        feed_faults=table.feed_faults(feeds),
        volume_cut=volume_cut,
        dates_most_cut=dates,
    )


@dataclass
class _Table:
    panel: Panel
    events: Events | None
    settings: Settings
    as_of: dt.date
    rng: np.random.Generator

    def __post_init__(self) -> None:
        self.result = clean_panel(self.panel, self.settings, self.as_of, self.events)
        # Faults go on ordinary sales, whose true value is beyond doubt, and which cannot overflow a sum.
        self.counted = (self.result.method >= 0) & (self.panel.values > 0) & (self.panel.values < 1e100)
        self.ordinary = self.counted & ~self.result.is_outlier & (self.result.event < 0)

    def single_faults(self) -> list[Single]:
        rows = np.flatnonzero(self.ordinary)
        caught: dict[float, list[bool]] = defaultdict(list)
        count = -(-len(rows) // PERIODS_PER_FAULT)
        for _ in range(min(-(-len(FACTORS) * ENOUGH_TRIES // count), MOST_COPIES) if count else 0):
            struck, factors = self.rng.choice(rows, count, replace=False), self.rng.choice(FACTORS, count)
            values = self.panel.values.copy()
            values[struck] *= factors
            result = clean_panel(replace(self.panel, values=values), self.settings, self.as_of, self.events)
            for factor in FACTORS:
                caught[factor] += result.is_outlier[struck[factors == factor]].tolist()
        return [
            Single(factor=factor, planted=len(found), caught=round(float(np.mean(found)), 3))
            for factor, found in caught.items()
            if len(found) >= FEWEST_TRIES
        ]

    def feeds(self) -> tuple[str | None, list[tuple[Scope, Flags]]]:
        """The first attribute that has groups, with the series of some. Else some series, with no name."""
        count, tries = len(self.panel.ids), len(FEED_FACTORS) * FEED_TRIES
        for name in group_names(self.settings.context, self.panel.key):
            own = np.array([value or "" for value in self.panel.attributes[name]], object)
            values, sizes = np.unique(own, return_counts=True)
            values = values[(sizes >= FEWEST_MEMBERS) & (sizes < count) & (values != "")]
            if len(values):
                return name, [(((name, value),), own == value) for value in self.rng.choice(values, tries)]
        size = max(UNNAMED_FEED * count, FEWEST_SERIES)
        return None, [((), self.rng.permutation(count) < size) for _ in range(tries) if count > 2 * size]

    def feed_faults(self, feeds: list[tuple[Scope, Flags]]) -> list[Feed]:
        tries = defaultdict(list)
        for factor, *outcome in self._strike(feeds):
            tries[factor].append(outcome)
        sums = {factor: np.sum(outcomes, axis=0).tolist() for factor, outcomes in sorted(tries.items())}
        return [
            Feed(
                factor=factor,
                planted=len(tries[factor]),
                reported=int(reported),
                repaired=round(max(1 - left / error, 0), 3),
            )
            for factor, (reported, error, left) in sums.items()
        ]

    def _strike(self, feeds: list[tuple[Scope, Flags]]) -> Iterator[tuple[float, bool, float, float]]:
        """For each feed: its factor, whether it was reported, its error, and what was left of that."""
        panel, true = self.panel, self.panel.values
        sales = by_day(panel.dates[self.ordinary])
        busiest = max(sales.values(), default=0)
        days = sorted(day for day in sales if 2 * sales[day] >= busiest)[1:]  # a first zero is a launch
        at_once = min(len(days) // PERIODS_PER_FEED_FAULT, len(feeds))
        for start in range(0, len(feeds) if at_once else 0, max(at_once, 1)):
            values, planted = true.copy(), []
            stretches = np.array_split(days, at_once)
            for at, (scope, members) in enumerate(feeds[start : start + at_once]):
                day, factor = self.rng.choice(stretches[at]), FEED_FACTORS[(start + at) % len(FEED_FACTORS)]
                rows = np.flatnonzero(np.repeat(members, panel.lengths) & (panel.dates == day) & self.counted)
                if len(rows):
                    values[rows] *= factor
                    planted.append((factor, scope, to_date(day), rows))
            result, incidents = clean_table(
                replace(panel, values=values), self.settings, self.as_of, self.events
            )
            for factor, scope, date, rows in planted:
                reported = any(
                    (one.kind, one.scope) == ("scaled" if factor else "zero", scope)
                    and one.first_date <= date <= one.last_date
                    for one in incidents
                )
                error, left = (np.abs(each[rows] - true[rows]).sum() for each in (values, result.corrected))
                yield factor, reported, error, left

    def cuts(self) -> tuple[float, list[Cut]]:
        """The share of the volume that is removed, and the dates that lose most in several series."""
        qty = self.panel.values[self.counted]
        removed: Floats = np.maximum(qty - self.result.corrected[self.counted], 0)
        days, day = np.unique(self.panel.dates[self.counted], return_inverse=True)
        lowered, units, volume = (np.bincount(day, each, len(days)) for each in (removed > 0, removed, qty))
        rows = by_day(self.panel.dates)
        worst = [at for at in np.argsort(-units, kind="stable") if lowered[at] >= FEWEST_MEMBERS][:MOST_DATES]
        dates = [
            Cut(
                date=to_date(days[at]).isoformat(),
                series=round(lowered[at] / rows[days[at]], 3),
                volume=round(units[at] / volume[at], 3),
            )
            for at in worst
        ]
        return round(float(removed.sum() / (qty.sum() or 1)), 5), dates
