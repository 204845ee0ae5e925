"""Turning a panel into the grids that detectors judge, and counting what is left out."""

import datetime as dt
from collections.abc import Iterator
from threading import Lock

import numpy as np

from forecastai.core.event_kinds import plain_kind
from forecastai.core.panel import Events, Flags, Ints, Panel, to_day
from forecastai.core.series import described
from forecastai.core.settings import Rules, Settings
from forecastai.engine import calendar
from forecastai.engine.calendar import Calendars, Placement, TableCalendar
from forecastai.engine.counts import Counts
from forecastai.engine.covering import EventIndex
from forecastai.engine.grid import Grid
from forecastai.engine.segments import assign_segments

CHUNK_SLOTS = 131_072  # a chunk's arrays stay in cache, and Python's share of the time stays small


class Placer:
    """Splits the series that can be judged into `chunks`, which any thread may then `place`."""

    def __init__(
        self,
        panel: Panel,
        events: Events | None,
        settings: Settings,
        as_of: dt.date,
        table: TableCalendar,
        segment: Ints | None = None,
        only: Flags | None = None,
    ) -> None:
        """With `only`, the other series are left out, and the counts are of no use."""
        self.panel = panel = described(panel, settings.context)
        self.events, self._lock = EventIndex(panel, events), Lock()
        self.counts = Counts(
            events_unmatched=self.events.unmatched, series_by_scope=self.events.series_by_scope
        )
        if segment is None:
            segment = assign_segments(panel.ids, settings, panel.attributes)
        sizes = np.bincount(segment, minlength=len(settings.rule_sets))
        self.counts.series_by_segment.update(dict(zip(settings.segment_names, sizes.tolist(), strict=False)))
        if len(self.events.kind) or panel.flags:  # so that a policy which meets no event is seen
            self.counts.points_by_event_kind.update({plain_kind(kind): 0 for kind in settings.events})
        if only is not None:
            segment = np.where(only, segment, -1)
        self.chunks = [
            (chunk, rules)
            for at, rules in enumerate(settings.rule_sets)
            if sizes[at]
            for chunk in self._plan(np.flatnonzero(segment == at), rules, to_day(as_of), table)
        ]

    def grids(self) -> Iterator[tuple[Grid, Rules]]:
        """Each chunk as its detector would see it."""
        for calendars, rules in self.chunks:
            if placement := self.place(calendars, rules):
                yield placement.grid, rules

    def place(self, calendars: Calendars, rules: Rules) -> Placement | None:
        """A chunk on its calendars, without the series that have too few periods outside events."""
        placement = self.events.cover(calendar.lay(self.panel, calendars, rules), rules)
        known = np.add.reduceat(~np.isnan(placement.grid.values), placement.grid.offsets[:-1], dtype=np.int64)
        enough = known >= rules.min_observations
        if enough.all():
            return placement
        self._skip("too_short", (~enough).sum())
        return self.place(calendars[enough], rules) if enough.any() else None

    def _plan(self, series: Ints, rules: Rules, as_of: int, table: TableCalendar) -> Iterator[Calendars]:
        """Those of `series` that can be judged, in chunks of similar lengths."""
        if not rules.enabled:
            self._skip("disabled", len(series))
            return
        found, counts = calendar.survey(self.panel, series, rules, as_of, table), self.counts
        counts.rows_unfinished += int((found.stops - found.finished).sum())
        counts.series_with_repeated_dates += [self.panel.ids[at] for at in series[found.repeats > 0]]
        if strays := found.stray_dates(self.panel):
            counts.series_with_stray_dates += strays
            counts.stray_by_day.update(np.concatenate(list(strays.values())).tolist())
        self._skip("repeated_dates", found.repeated.sum())
        self._skip("off_calendar", found.off_calendar.sum())
        found = found[found.frequency >= 0]
        self._skip("too_short", (found.slots < rules.min_observations).sum())
        found = found[found.slots >= rules.min_observations]
        order = np.argsort(found.slots, kind="stable")
        cuts = np.flatnonzero(np.diff(np.cumsum(found.slots[order]) // CHUNK_SLOTS)) + 1
        yield from (found[part] for part in np.split(order, cuts) if len(part))

    def _skip(self, reason: str, count: int | np.integer) -> None:
        if count:
            with self._lock:
                self.counts.series_skipped[reason] += int(count)
