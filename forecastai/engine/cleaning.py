"""The one engine behind every entrance: a panel and settings in, a verdict on each row out."""

import datetime as dt
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import Lock

import numpy as np

from forecastai.core.cores import available_cores
from forecastai.core.event_kinds import plain_kind
from forecastai.core.panel import Events, Floats, Ints, Panel, to_day
from forecastai.core.series import described
from forecastai.core.settings import Rules, Settings
from forecastai.engine import calendar
from forecastai.engine.calendar import Calendars
from forecastai.engine.catalog.learning import Catalog, OnePanel, learn
from forecastai.engine.chunk import JudgedChunk
from forecastai.engine.corrections import correct
from forecastai.engine.counts import Counts, by_day
from forecastai.engine.detectors import methods
from forecastai.engine.events import EventIndex
from forecastai.engine.result import CORRECTIONS, Result
from forecastai.engine.segments import assign_segments

CHUNK_SLOTS = 131_072  # a chunk's arrays stay in cache, and Python's share of the time stays small


def clean_panel(
    panel: Panel,
    settings: Settings,
    as_of: dt.date,
    events: Events | None = None,
    workers: int | None = None,
    segment: Ints | None = None,
    catalog: Catalog | None = None,
) -> Result:
    """Judge and correct every series, leaving out periods that have not ended before `as_of`.

    A caller that already has `assign_segments` of the panel may pass it as `segment`. The `catalog` is what
    was learned from the table that the panel is part of; without one, the panel is the whole table.
    """
    panel = described(panel, settings.context)
    job = _Job(panel, events, catalog or learn(OnePanel(panel, events), settings, as_of))
    if segment is None:
        segment = assign_segments(panel.ids, settings, panel.attributes)
    sizes = np.bincount(segment, minlength=len(settings.rule_sets))
    job.counts.series_by_segment.update(dict(zip(settings.segment_names, sizes.tolist(), strict=False)))
    if job.events:  # so that a policy which meets no event is seen
        job.counts.points_by_event_kind.update({plain_kind(kind): 0 for kind in settings.events})
    chunks = [
        (chunk, rules)
        for at, rules in enumerate(settings.rule_sets)
        if sizes[at]
        for chunk in job.plan(np.flatnonzero(segment == at), rules, to_day(as_of))
    ]
    workers = min(workers or available_cores(), len(chunks))
    if workers > 1:
        with ThreadPoolExecutor(workers) as pool:
            list(pool.map(lambda task: job.clean(*task), chunks))
    else:
        for task in chunks:
            job.clean(*task)
    return job.finish()


class _Job:
    """Chunks fill in their own rows of one result, and share its counts and reasons under a lock."""

    def __init__(self, panel: Panel, events: Events | None, catalog: Catalog) -> None:
        self.panel, self.result, self.lock = panel, Result.blank(panel), Lock()
        self.counts, self.catalog = self.result.counts, catalog
        self.events = EventIndex(events, panel) if events is not None and len(events.series) else None
        self.result.event_kinds.extend(self.events.kinds if self.events else [])

    def plan(self, series: Ints, rules: Rules, as_of: int) -> Iterator[Calendars]:
        """Those of `series` that can be judged, in chunks of similar lengths."""
        if not rules.enabled:
            self._skip("disabled", len(series))
            return
        found = calendar.survey(self.panel, series, rules, as_of)
        self.counts.rows_unfinished += int((np.diff(self.panel.offsets)[series] - found.finished).sum())
        self.counts.series_with_repeated_dates += [self.panel.ids[at] for at in series[found.repeated]]
        self._skip("repeated_dates", found.repeated.sum())
        self._skip("off_calendar", found.off_calendar.sum())
        found = found[found.frequency >= 0]
        self._skip("too_short", (found.slots < rules.min_observations).sum())
        found = found[found.slots >= rules.min_observations]
        order = np.argsort(found.slots, kind="stable")
        cuts = np.flatnonzero(np.diff(np.cumsum(found.slots[order]) // CHUNK_SLOTS)) + 1
        yield from (found[part] for part in np.split(order, cuts) if len(part))

    def clean(self, calendars: Calendars, rules: Rules) -> None:
        placement = calendar.lay(self.panel, calendars, rules)
        kind = self.events.cover(placement, rules) if self.events else None
        if kind is not None:
            covered = np.flatnonzero((kind >= 0) & (placement.rows >= 0))
            self.result.event[placement.rows[covered]] = kind[covered]
        baseline = (
            placement.grid.values if kind is None else np.where(kind < 0, placement.grid.values, np.nan)
        )
        known = np.add.reduceat(~np.isnan(baseline), placement.grid.offsets[:-1], dtype=np.int64)
        enough = known >= rules.min_observations
        if not enough.all():
            self._skip("too_short", (~enough).sum())
            if enough.any():
                self.clean(calendars[enough], rules)
            return
        grid = replace(placement.grid, values=baseline)
        found = methods.detect(grid, rules)
        corrected = correct(grid, found, rules)
        chunk = JudgedChunk(placement, found, corrected, rules)
        if self.events and kind is not None:
            chunk.apply_events(kind, self.events.kinds)
        self._store(chunk, methods.report_z(grid, placement.grid.values))

    def finish(self) -> Result:
        self.result.clear_unjudged()
        values, flagged = self.panel.values, np.flatnonzero(self.result.is_outlier)
        moved = np.abs(self.result.corrected[flagged] - values[flagged])
        clipped = self.result.correction[flagged] == CORRECTIONS.index("clip")
        judged = self.result.method >= 0
        with np.errstate(over="ignore"):
            volume, units = np.abs(values).sum(), moved.sum()
            if not np.isfinite(volume):
                volume = np.abs(values[np.isfinite(values)]).sum()
        totals = Counts(
            series=len(self.panel.ids),
            rows=len(values),
            points_judged=int(np.count_nonzero(judged)),
            points_flagged=len(flagged),
            points_changed=int(np.count_nonzero(moved)),
            points_clipped_in_place=int((clipped & (moved == 0)).sum()),
            events_unmatched=self.events.unmatched if self.events else 0,
            volume=float(volume),
            units_moved=float(units),
            judged_by_day=by_day(self.panel.dates if judged.all() else self.panel.dates[judged]),
            flagged_by_day=by_day(self.panel.dates[flagged]),
        )
        self.counts.add(totals)
        return self.result

    def _store(self, chunk: JudgedChunk, z_score: Floats) -> None:
        result, found, rows = self.result, chunk.found, chunk.placement.rows
        judged = ~(np.isnan(found.upper) | np.isnan(chunk.placement.grid.values)) & (rows >= 0)
        slots: Ints | slice = slice(None) if judged.all() else np.flatnonzero(judged)
        at = rows[slots]
        result.expected[at], result.z_score[at] = found.expected[slots], z_score[slots]
        result.lower[at], result.upper[at] = found.lower[slots], found.upper[slots]
        result.method[at] = chunk.method[slots]

        flagged = np.flatnonzero(found.flagged & judged)
        at = rows[flagged]
        result.is_outlier[at], result.corrected[at] = True, chunk.corrected[flagged]
        result.expected[at] = chunk.suggestions()[flagged]
        result.correction[at] = chunk.correction[flagged]
        reasons, codes = chunk.reasons(flagged)
        counts = chunk.count(judged)
        with self.lock:
            result.reason[at] = codes + len(result.reasons)
            result.reasons.extend(reasons)
            self.counts.add(counts)

    def _skip(self, reason: str, count: int | np.integer) -> None:
        if count:
            with self.lock:
                self.counts.series_skipped[reason] += int(count)
