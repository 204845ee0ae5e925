"""One chunk's findings, slot by slot: which method said what, and why."""

from collections import Counter
from dataclasses import replace

import numpy as np

from forecastai.core.event_kinds import plain_kind
from forecastai.core.frequency import SEASON, YEAR, Frequency
from forecastai.core.panel import Flags, Floats, Ints
from forecastai.core.settings import Rules
from forecastai.engine.calendar import Placement
from forecastai.engine.corrections import correct
from forecastai.engine.counts import Counts
from forecastai.engine.events import judge_events
from forecastai.engine.grid import Detection
from forecastai.engine.reasons import explain
from forecastai.engine.result import CORRECTIONS, METHODS


class JudgedChunk:
    def __init__(self, placement: Placement, found: Detection, corrected: Floats, rules: Rules) -> None:
        self.placement, self.found, self.corrected, self.rules = placement, found, corrected, rules
        used = np.where(found.fell_back, METHODS.index("iqr"), METHODS.index(rules.detection_method))
        self.method = np.repeat(used.astype(np.int8), np.diff(placement.grid.offsets))
        self.correction = np.full(len(corrected), CORRECTIONS.index(rules.corrector), np.int8)
        self.counts = Counts()
        if placement.grid.event is not None:
            self._apply_events(placement.grid.event)

    def _apply_events(self, kind: Ints) -> None:
        """Judge the slots inside events, which the detector did not see."""
        placement, kinds = self.placement, self.placement.grid.event_kinds
        slots = np.flatnonzero((kind >= 0) & (placement.rows >= 0))
        unseen = slots[np.isnan(placement.grid.values[slots])]
        events = judge_events(placement, unseen, kind[unseen], self.found, self.corrected, self.rules)
        if placement.doubt is not None:
            self.counts.points_in_doubt = int(np.count_nonzero(placement.doubt[slots]))
        self.method[events.replaced] = METHODS.index("event")
        if self.rules.corrector != "none":
            self.correction[events.replaced] = CORRECTIONS.index("expected")
        self.correction[events.absurd] = CORRECTIONS.index("none")
        for at, size in enumerate(np.bincount(kind[slots]).tolist()):
            self.counts.points_by_event_kind[plain_kind(kinds[at])] += size
        self.counts.points_by_event_kind = +self.counts.points_by_event_kind
        self.counts.points_replaced_in_events = len(events.replaced)

    def suggestions(self) -> Floats:
        """The expected values of flagged slots as a planner would accept them: whole, under `auto`."""
        if self.rules.detection_method != "auto":
            return self.found.expected
        grid = replace(self.placement.grid, values=self.placement.grid.actual)
        return correct(grid, self.found, self.rules.correcting_by("expected"))

    def reasons(self, slots: Ints) -> tuple[list[str], Ints]:
        """The distinct reasons for these flagged slots, and each slot's position among them."""
        grid, found = self.placement.grid, self.found
        series = np.searchsorted(grid.offsets, slots, side="right") - 1
        # A period is named for its middle, so a fiscal quarter takes the name it mostly shares.
        middles = (grid.dates[slots] + grid.last_days[slots]) // 2
        about = (middles, grid.frequency[series], found.seasonal[series])
        reasons, codes = explain(grid.actual[slots], found.expected[slots], *about)
        if grid.event is not None:
            for at in np.flatnonzero(grid.event[slots] >= 0):
                kind, plain = grid.event_kinds[grid.event[slots[at]]], reasons[codes[at]]
                replaced = METHODS[self.method[slots[at]]] == "event"
                side = "high" if grid.actual[slots[at]] > found.expected[slots[at]] else "low"
                reasons.append(f"{kind}: {plain}" if replaced else f"{plain}, too {side} even for {kind}")
                codes[at] = len(reasons) - 1
        noted: dict[tuple[int, str], int] = {}
        with_note = np.flatnonzero(np.isin(slots, list(found.notes)))
        codes[with_note] = [
            noted.setdefault((code, found.notes[slot]), len(reasons) + len(noted))
            for slot, code in zip(slots[with_note].tolist(), codes[with_note].tolist(), strict=True)
        ]
        reasons += [f"{reasons[code]}; {note}" for code, note in noted]
        return reasons, codes

    def count(self, judged: Flags) -> Counts:
        grid, counts = self.placement.grid, self.counts
        series = np.logical_or.reduceat(judged, grid.offsets[:-1])
        frequency, fell_back = grid.frequency[series], self.found.fell_back[series]
        counts.series_judged, counts.series_fell_back = len(frequency), int(fell_back.sum())
        counts.series_skipped = +Counter(too_few_sales=len(series) - len(frequency))
        counts.periods_with_several_rows = self.placement.periods_with_several_dates
        sizes = np.bincount(frequency, minlength=len(Frequency)).tolist()
        counts.series_by_frequency = +Counter({kind.name.lower(): sizes[kind] for kind in Frequency})
        period = self.rules.stl_residuals.seasonal_period
        if self.rules.detection_method == "stl_residuals" and period != "auto":
            fits = np.array(
                [s > 1 and (period % s == 0 or period == round(y)) for s, y in zip(SEASON, YEAR, strict=True)]
            )
            counts.series_off_season = int((~fits[frequency] & ~fell_back).sum())
        return counts
