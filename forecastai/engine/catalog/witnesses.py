"""The two passes over a table, in which chosen series testify to what they sold.

A series is chosen by its mark, a hash of its id, so the outcome does not depend on how the table is batched.
"""

import datetime as dt
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray

from forecastai.core.frequency import Frequency
from forecastai.core.jit import kernel
from forecastai.core.panel import Events, Flags, Floats, Ints, Panel
from forecastai.core.series import described, group_names
from forecastai.core.settings import Rules, Settings
from forecastai.engine.auto.detector import fit
from forecastai.engine.auto.evidence import Evidence
from forecastai.engine.auto.smoothing import NEXT, smooth
from forecastai.engine.auto.swings import Swings, swings_of
from forecastai.engine.calendar import TableCalendar
from forecastai.engine.catalog.peers import UNKNOWN, Sample, consult, packed
from forecastai.engine.catalog.spans import Overlap, Span
from forecastai.engine.grid import Grid
from forecastai.engine.placing import Placer

MARKS = 2.0**63
TABLE_WITNESSES = 96  # series that speak for the whole table
USUAL_DRIFT = 0.01  # a witness's usual size remembers about 10 periods each way
LEAST_NOISE = 0.02
LARGEST_MISS = 7.0  # times the mean squared miss, so that one period of a fault does not hide the next

Testimony = dict[str, NDArray]  # by name, an array with a row for each series


def marks_of(ids: Iterable[str]) -> Ints:
    """For each id a number under MARKS, evenly spread, and the same in every process."""
    digests = b"".join([blake2b(name.encode(errors="replace"), digest_size=8).digest() for name in ids])
    return (np.frombuffer(digests, "<u8") >> 1).astype(np.int64)


def related(rules: Rules) -> bool:
    return rules.enabled and rules.detection_method == "auto" and rules.auto.related


@dataclass
class Rows:
    """Testimony by span and topic. Of more than `most` series, those with the lowest marks stay."""

    most: int | None = None
    pieces: dict[tuple[Span, str], list[Testimony]] = field(default_factory=dict)

    def add(self, other: Rows) -> None:
        for key, pieces in other.pieces.items():
            for piece in pieces:
                self.put(*key, piece)

    def put(self, span: Span, topic: str, piece: Testimony) -> None:
        pieces = self.pieces.setdefault((span, topic), [])
        pieces.append(piece)
        if self.most and sum(len(each["marks"]) for each in pieces) > 2 * self.most:
            self.pieces[span, topic] = [self.take(span, topic)]

    def take(self, span: Span, topic: str) -> Testimony:
        """Remove and join the pieces, in the order of the marks. Empty if there are none."""
        pieces = self.pieces.pop((span, topic), [])
        if not pieces:
            return {}
        order = np.argsort(np.concatenate([piece["marks"] for piece in pieces]))[: self.most]
        return {
            name: np.concatenate([piece.pop(name) for piece in pieces])[order] for name in list(pieces[0])
        }


@dataclass
class Survey:
    sample: Rows
    table: Rows = field(default_factory=lambda: Rows(TABLE_WITNESSES))
    series: int = 0
    members: dict[str, Counter[str]] = field(default_factory=dict)  # by attribute and value
    sales: dict[str, Counter[str]] = field(default_factory=dict)  # their rows above zero

    def add(self, other: Survey) -> None:
        self.sample.add(other.sample)
        self.table.add(other.table)
        self.series += other.series
        for name in other.members:
            self.members.setdefault(name, Counter()).update(other.members[name])
            self.sales.setdefault(name, Counter()).update(other.sales[name])


@dataclass(frozen=True)
class Passes:
    """The work that `gather` does on each batch."""

    settings: Settings
    as_of: dt.date
    calendar: TableCalendar
    days: tuple[int, int]  # the first and the last that several series have
    breadth: int  # the most rows that one date has, which is about the number of series
    sampled: int  # series to keep as peers

    def survey(self, panel: Panel, events: Events | None) -> Survey:
        """The first pass: a sample of the series, witnesses for the whole table, and the sizes of groups."""
        panel = described(panel, self.settings.context)
        found, marks = Survey(Rows(self.sampled), series=len(panel.ids)), marks_of(panel.ids)
        for name in group_names(self.settings.context, panel.key):
            found.members[name], found.sales[name] = Counter(), Counter()
            sales = np.diff(np.searchsorted(np.flatnonzero(panel.values > 0), panel.offsets))
            for value, count in zip(panel.attributes[name], sales.tolist(), strict=True):
                if value is not None:
                    found.members[name][value] += 1
                    found.sales[name][value] += count
        for grid, _, swings, span, overlap in self._laid(panel, events, marks < self._under(self.sampled)):
            found.sample.put(span, "", self._swings(panel, marks, grid, swings, overlap))
        for grid, rules, swings, span, overlap in self._laid(
            panel, events, marks < self._under(TABLE_WITNESSES)
        ):
            piece = _testimony(grid, rules, swings, Evidence.blank(len(grid.values)), overlap)
            piece["days"] = overlap.matrix(grid.dates.astype(np.float32), np.nan)
            found.table.put(span, "", piece | {"marks": marks[grid.series[overlap.series]]})
        return found

    def hear_groups(
        self,
        shares: Mapping[str, Mapping[str, float]],
        samples: Mapping[Span, tuple[Sample, Testimony]],
        panel: Panel,
        events: Events | None,
    ) -> Rows:
        """The second pass: by attribute, this share of each group's members, judged by peers outside it."""
        panel = described(panel, self.settings.context)
        found, marks = Rows(), marks_of(panel.ids)
        for name, share in shares.items():
            codes = {value: code for code, value in enumerate(share)}
            own = np.array([codes.get(value, -1) for value in panel.attributes[name]], np.int64)  # type: ignore[arg-type]
            chosen = marks < MARKS * np.array([*share.values(), 0])[own]
            for grid, rules, swings, span, overlap in self._laid(panel, events, chosen):
                if span in samples:
                    sample, labels = samples[span]
                    theirs = np.array([codes.get(value, -1) for value in labels[f"of {name}"]], np.int64)
                    evidence, group = Evidence.blank(len(grid.values), 1), own[grid.series[overlap.series]]
                    consult(sample, swings.logs, overlap, group, theirs, evidence)
                    piece = _testimony(grid, rules, swings, evidence, overlap) | {"group": group}
                    found.put(span, name, piece | self._swings(panel, marks, grid, swings, overlap))
        return found

    def _under(self, series: int) -> float:
        """The mark that about so many series are under."""
        return MARKS * series / self.breadth

    def _laid(
        self, panel: Panel, events: Events | None, chosen: Flags
    ) -> Iterator[tuple[Grid, Rules, Swings, Span, Overlap]]:
        if not chosen.any():
            return
        placer = Placer(panel, events, self.settings, self.as_of, self.calendar, only=chosen)
        for grid, rules in placer.grids():
            if related(rules):
                swings = swings_of(grid)
                for frequency in set(grid.frequency.tolist()) - {Frequency.IRREGULAR}:
                    span = Span.between(*self.days, frequency)
                    if len((overlap := span.overlap(grid)).series):
                        yield grid, rules, swings, span, overlap

    def _swings(self, panel: Panel, marks: Ints, grid: Grid, swings: Swings, overlap: Overlap) -> Testimony:
        series = grid.series[overlap.series]
        return {
            "marks": marks[series],
            "swings": overlap.matrix(packed(swings.logs), UNKNOWN),
            **{
                f"of {name}": np.array([panel.attributes[name][at] for at in series.tolist()], object)
                for name in group_names(self.settings.context, panel.key)
            },
        }


@np.errstate(all="ignore")
def _testimony(grid: Grid, rules: Rules, swings: Swings, evidence: Evidence, overlap: Overlap) -> Testimony:
    """Per period: the `ratio` of sales to their usual size, its `noise`, and that size as a log `level`."""
    fitted = fit(grid, swings, evidence, rules)
    ratio, noise = np.where(grid.values >= 0, grid.values / fitted.shape, np.nan), fitted.spread
    level = np.empty(len(ratio))
    _against_usual(grid.offsets, fitted.found.flagged, ratio, noise, level)
    figures = {"ratio": np.minimum(ratio, 1e4), "noise": np.minimum(noise, 1e4), "level": np.log(level)}
    return {name: overlap.matrix(each.astype(np.float16), np.nan) for name, each in figures.items()}


@kernel
def _against_usual(offsets: Ints, flagged: Flags, ratio: Floats, noise: Floats, level: Floats) -> None:
    """Divide the sales in `ratio` by their slow mean, zeros and all, and scale the spread in `noise`."""
    for i in range(len(offsets) - 1):
        start, n = offsets[i], offsets[i + 1] - offsets[i]
        sales, weight = np.zeros(n), np.zeros(n)
        total = count = squares = 0.0
        for t in range(n):
            if 0 <= ratio[start + t] < np.inf and not flagged[start + t]:
                sales[t], weight[t] = ratio[start + t], 1 / noise[start + t] ** 2
                total += sales[t]
                count += 1
        usual, mean = smooth(sales, weight, NEXT, USUAL_DRIFT, np.nan), total / count
        misses = np.zeros(n)
        for t in range(n):
            usual[t] = max(usual[t] / mean, 0.01)
            if weight[t]:
                misses[t] = weight[t] * min((sales[t] / mean - usual[t]) ** 2 / usual[t], 25.0)
                squares += misses[t]
        most, squares = LARGEST_MISS * squares / count, 0.0
        for t in range(n):
            misses[t] = min(misses[t], most)
            squares += misses[t]
        for t in range(n):
            # Without the period itself, or in a short history a fault would hide in the noise that it made.
            variance = max(squares - misses[t], 0.0) / max(count - (weight[t] > 0), 1.0)
            ratio[start + t] /= mean * usual[t]
            noise[start + t] *= max(np.sqrt(variance / usual[t]), LEAST_NOISE)  # as that of counts
            level[start + t] = usual[t]
