"""Which event, flag or public holiday governs each period."""

import zlib
from collections import Counter
from dataclasses import replace

import numpy as np

from forecastai.core import public_holidays
from forecastai.core.event_kinds import PUBLIC_HOLIDAY
from forecastai.core.frequency import FACTS, WEEKS
from forecastai.core.jit import kernel
from forecastai.core.panel import (
    Days,
    Events,
    Flags,
    Ints,
    Panel,
    Scope,
    offsets_of,
    row_keys,
    to_date,
    to_day,
)
from forecastai.core.series import members
from forecastai.core.settings import Rules
from forecastai.engine.calendar import Placement
from forecastai.engine.events import measurable, policies
from forecastai.engine.grid import Grid
from forecastai.engine.ranks import per_slot

_NONE, _NO_DAYS = np.zeros(0, np.int64), np.zeros(0, np.int32)
NO_EVENTS = Events([], _NONE, _NO_DAYS, _NO_DAYS, [], _NONE)


class EventIndex:
    """A panel's events, grouped by their audience: one series, the series of a scope, or all of them."""

    def __init__(self, panel: Panel, events: Events | None) -> None:
        events = events or NO_EVENTS
        audiences = {whom: at for at, whom in enumerate(dict.fromkeys(events.ids))}
        audience = np.array([audiences[whom] for whom in events.ids], np.int64)[events.series]
        order = np.argsort(row_keys(audience, events.starts), kind="stable")
        nobody = len(audiences)  # the audience of no event
        sizes = np.bincount(audience, minlength=nobody + 1)
        self.offsets, self.starts, self.ends = offsets_of(sizes), events.starts[order], events.ends[order]
        # In order of name, so that the kind that wins a tie does not depend on the order of rows.
        self.kinds = sorted({*events.kinds, *panel.flags, PUBLIC_HOLIDAY})
        places = {kind: at for at, kind in enumerate(self.kinds)}
        self.kind = np.array([places[kind] for kind in events.kinds], np.int64)[events.kind[order]]
        self.flags = {places[kind]: column for kind, column in panel.flags.items()}
        self._ranks: dict[bytes, Ints] = {}

        # A series is in at most one audience of each layer: by id, or by one set of attributes.
        self.layers: dict[tuple[str, ...] | None, Ints] = {}
        named = [at for whom, at in audiences.items() if isinstance(whom, str)]
        if named:
            self.layers[None] = np.array([audiences.get(name, nobody) for name in panel.ids], np.int64)
        self.unmatched = int(sizes[np.setdiff1d(named, self.layers[None])].sum()) if named else 0
        self.series_by_scope = Counter[Scope]()
        if None in audiences:
            self.layers[()] = np.full(len(panel.ids), audiences[None])
        for scope, series in members(panel, (whom for whom in audiences if isinstance(whom, tuple))).items():
            if (names := tuple(name for name, _ in scope)) not in self.layers:
                self.layers[names] = np.full(len(panel.ids), nobody)
            self.layers[names][series], self.series_by_scope[scope] = audiences[scope], len(series)

    def cover(self, placement: Placement, rules: Rules) -> Placement:
        """The placement with its events and holidays marked, and their quantities unknown in `values`."""
        if not (len(self.kind) or self.flags or rules.holidays):
            return placement
        grid, count = placement.grid, len(self.kinds)
        # A week whose label is in doubt was laid from its date on, and may really lie so many days earlier.
        earlier = np.maximum(7 * np.take(WEEKS, grid.frequency) - 1, 0) * (rules.week_label == "auto")
        rank = policies(self.kinds, rules) * count + np.arange(count)
        strongest, doubt = self._strongest(placement, rank, earlier, False), None
        if len(self.kind) and earlier.any():
            other = self._strongest(placement, rank, earlier, True)
            strongest, doubt = np.maximum(strongest, other), np.sign(other - strongest).astype(np.int8)
        event, holiday = np.append(np.arange(rank.max() + 1) % count, -1)[strongest], None
        if rules.holidays:
            holiday = _holidays(grid, rules.holidays, earlier)
            event[(event < 0) & (holiday >= 0)] = self.kinds.index(PUBLIC_HOLIDAY)
        hidden = event >= 0
        if rules.detection_method == "auto":
            hidden &= ~measurable(event, grid, self.kinds, rules)
        values = np.where(hidden, np.nan, grid.actual)
        grid = replace(grid, values=values, event=event, event_kinds=self.kinds, holiday=holiday)
        return Placement(grid, placement.rows, doubt)

    def covers(self, series: Ints, first_days: Days, last_days: Days) -> Flags:
        """Whether a declared event overlaps each of these periods, which need not have a row."""
        found, none = np.full(len(series), -1), np.zeros(len(series), np.int64)
        for layer in self.layers.values():
            audience = self.offsets[layer[series]], self.offsets[layer[series] + 1]
            periods = np.arange(len(series) + 1), first_days, last_days
            cover(*periods, none, False, *audience, self.starts, self.ends, self.kind, found)
        return found >= 0

    def _strongest(self, placement: Placement, rank: Ints, earlier: Ints, by_end: bool) -> Ints:
        """Per slot, the highest rank of the kinds that cover it, or -1."""
        grid, rows, strongest = placement.grid, placement.rows, np.full(len(placement.rows), -1)
        if rank.tobytes() not in self._ranks:
            self._ranks[rank.tobytes()] = rank[self.kind]
        events = (self.starts, self.ends, self._ranks[rank.tobytes()])
        for layer in self.layers.values():
            begins, stops = self.offsets[layer[grid.series]], self.offsets[layer[grid.series] + 1]
            cover(
                grid.offsets, grid.dates, grid.last_days, earlier, by_end, begins, stops, *events, strongest
            )
        for kind, flags in self.flags.items():
            np.maximum(
                strongest, rank[kind], out=strongest, where=flags.take(rows, mode="clip") & (rows >= 0)
            )
        return strongest


def _holidays(grid: Grid, region: str, earlier: Ints) -> Ints:
    """Per slot, a number for the name of the first public holiday in its period, or -1."""
    applies = np.take([facts.holidays for facts in FACTS], grid.frequency)
    holiday, slots = np.full(len(grid.dates), -1), np.flatnonzero(per_slot(applies, grid.offsets))
    if not len(slots):
        return holiday
    firsts, lasts = (grid.dates - per_slot(earlier, grid.offsets))[slots], grid.last_days[slots]
    years = range(to_date(int(grid.dates[slots].min())).year - 1, to_date(int(lasts.max())).year + 1)
    known = (public_holidays.in_year(region, year) for year in years if year in public_holidays.YEARS)
    found = sorted((to_day(date), zlib.crc32(name.encode())) for year in known for date, name in year.items())
    days, names = np.array([*found, (lasts.max() + 1, -1)]).T
    upcoming = np.searchsorted(days[:-1], firsts)
    holiday[slots] = np.where(days[upcoming] <= lasts, names[upcoming], -1)
    return holiday


@kernel
def cover(
    offsets: Ints,
    first_days: Days,
    last_days: Days,
    earlier: Ints,
    by_end: bool,
    begins: Ints,
    stops: Ints,
    starts: Days,
    ends: Days,
    ranks: Ints,
    strongest: Ints,
) -> None:
    """Raise `strongest`, per slot, to the rank of each event that overlaps it.

    The events of series `i` are `begins[i]:stops[i]`, in order of their starts. With `by_end`, its periods
    lie `earlier[i]` days before their slots say. An event of whole periods shows where they lie.
    """
    for series in range(len(begins)):
        first, end = offsets[series], offsets[series + 1]
        for event in range(begins[series], stops[series]):
            while first < end and last_days[first] < starts[event]:
                first += 1
            slot, shift = first, earlier[series] * by_end
            if earlier[series] and (ends[event] + 1 - starts[event]) % (earlier[series] + 1) == 0:
                lead = (first_days[offsets[series]] - starts[event]) % (earlier[series] + 1)
                shift = lead if lead == 0 or lead == earlier[series] else shift
            while slot < end and first_days[slot] - shift <= ends[event]:
                if last_days[slot] - shift >= starts[event]:
                    strongest[slot] = max(strongest[slot], ranks[event])
                slot += 1
