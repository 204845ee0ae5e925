"""The one engine behind every entrance: a panel and settings in, a verdict on each row out."""

import datetime as dt
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from threading import Lock

import numpy as np

from forecastai.core.cores import available_cores
from forecastai.core.panel import Events, Floats, Ints, Panel, by_day
from forecastai.core.settings import Rules, Settings
from forecastai.engine.calendar import Calendars
from forecastai.engine.catalog.batches import OnePanel
from forecastai.engine.catalog.catalog import Catalog
from forecastai.engine.catalog.consulting import judge
from forecastai.engine.catalog.learning import learn
from forecastai.engine.chunk import JudgedChunk
from forecastai.engine.corrections import correct
from forecastai.engine.counts import Counts
from forecastai.engine.detectors import methods
from forecastai.engine.placing import Placer
from forecastai.engine.result import CORRECTIONS, Result


def clean_panel(
    panel: Panel,
    settings: Settings,
    as_of: dt.date,
    events: Events | None = None,
    workers: int | None = None,
    segment: Ints | None = None,
    catalog: Catalog | None = None,
    revise: Callable[[Result], None] | None = None,
) -> Result:
    """Judge and correct every series, leaving out periods that have not ended before `as_of`.

    A caller that already has `assign_segments` of the panel may pass it as `segment`. The `catalog` is what
    was learned from the table that the panel is part of; without one, the panel is the whole table.
    `revise` may change verdicts before they are counted.
    """
    workers = workers or available_cores()
    catalog = catalog or learn(OnePanel(panel, events, workers), settings, as_of)
    job = _Job(Placer(panel, events, settings, as_of, catalog.calendar, segment), catalog)
    chunks = job.placer.chunks
    workers = min(workers, len(chunks))
    if workers > 1:
        with ThreadPoolExecutor(workers) as pool:
            list(pool.map(lambda task: job.clean(*task), chunks))
    else:
        for task in chunks:
            job.clean(*task)
    job.result.clear_unjudged()
    if revise:
        revise(job.result)
    return job.finish()


class _Job:
    """Chunks fill in their own rows of one result, and share its counts and reasons under a lock."""

    def __init__(self, placer: Placer, catalog: Catalog) -> None:
        self.placer, self.catalog, self.panel = placer, catalog, placer.panel
        self.result, self.lock = Result.blank(self.panel), Lock()
        self.counts = self.result.counts
        self.result.event_kinds.extend(placer.events.kinds)

    def clean(self, calendars: Calendars, rules: Rules) -> None:
        if placement := self.placer.place(calendars, rules):
            grid = placement.grid
            auto = rules.detection_method == "auto"
            found = judge(grid, self.panel, rules, self.catalog) if auto else methods.detect(grid, rules)
            chunk = JudgedChunk(placement, found, correct(grid, found, rules), rules)
            self._store(chunk, methods.report_z(grid, grid.actual))

    def finish(self) -> Result:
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
            volume=float(volume),
            units_moved=float(units),
            judged_by_day=by_day(self.panel.dates if judged.all() else self.panel.dates[judged]),
            flagged_by_day=by_day(self.panel.dates[flagged]),
        )
        self.counts.add(self.placer.counts)
        self.counts.add(totals)
        return self.result

    def _store(self, chunk: JudgedChunk, z_score: Floats) -> None:
        result, found, rows = self.result, chunk.found, chunk.placement.rows
        judged = ~(np.isnan(found.upper) | np.isnan(chunk.placement.grid.actual)) & (rows >= 0)
        slots: Ints | slice = slice(None) if judged.all() else np.flatnonzero(judged)
        at = rows[slots]
        result.expected[at], result.z_score[at] = found.expected[slots], z_score[slots]
        result.lower[at], result.upper[at] = found.lower[slots], found.upper[slots]
        result.method[at] = chunk.method[slots]
        if (event := chunk.placement.grid.event) is not None:
            covered = np.flatnonzero((event >= 0) & (rows >= 0))
            result.event[rows[covered]] = event[covered]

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
