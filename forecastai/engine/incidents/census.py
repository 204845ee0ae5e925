"""What is amiss in each series: gaps, repeats and outliers. Batches are counted apart and added up."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from forecastai.core.event_kinds import plain_kind
from forecastai.core.jit import kernel
from forecastai.core.panel import Days, Events, Flags, Floats, Ints, Panel
from forecastai.core.series import described, group_names
from forecastai.core.settings import Context
from forecastai.engine.covering import EventIndex
from forecastai.engine.incidents.periods import Periods
from forecastai.engine.result import METHODS, Result
lazy from forecastai.engine.settling import Settling

# A row is absent, NULL, one of several, or zero where sales were due; an outlier is zero, low or high;
# or a flag was taken back.
ABSENT, NULL, REPEATED, SILENT, ZERO, LOW, HIGH, WITHDRAWN, SOUND = range(9)
# `series` is a position in the census. An outlier's `ratio` is its qty over its expected value.
MARK = np.dtype(
    [
        ("series", "i4"),
        ("kind", "i4"),
        ("first", "i4"),
        ("last", "i4"),
        ("ratio", "f4"),
        ("moved", "?"),
        ("settled", "?"),
        ("seen", "?"),
    ]
)
Marks = NDArray[np.void]
# The dates of a series' first and last quantity, and whether it has one in most periods between.
LIFE = np.dtype([("first", "i4"), ("last", "i4"), ("regular", "?")])

REGULAR = 0.7  # of periods: a shop that is open five days of seven passes
FEWEST_PERIODS = 4  # before a gap, for a series to have a habit
DUE_WEEKS = 4  # a day is due if all but one of so many earlier weeks have its weekday
LONG_WEEKEND = 4  # days for which a shop may stay shut after an event


class News(NamedTuple):
    """How the outliers of a batch stand to those of the last run."""

    settled: Ints  # rows that an earlier run had settled
    seen: Ints  # outliers that the last run saw as they are, and with a later period
    withdrawn: Ints  # recent outliers that are none now, though nothing of theirs has changed


NO_NEWS = News(*np.empty((3, 0), np.int64))


@dataclass
class Census:
    lives: list[NDArray[np.void]] = field(default_factory=list)
    marks: list[Marks] = field(default_factory=list)
    groups: dict[str, list[str | None]] = field(default_factory=dict)  # by attribute, for each series

    @property
    def series(self) -> int:
        return sum(map(len, self.lives))

    def add(self, other: Census) -> None:
        before = self.series
        for marks in other.marks:
            self.marks.append(marks.copy())
            self.marks[-1]["series"] += before
        self.lives += other.lives
        for name, values in other.groups.items():
            self.groups.setdefault(name, []).extend(values)


def take_census(
    panel: Panel,
    events: Events | None,
    result: Result,
    context: Context,
    periods: Periods | None,
    settling: Settling | None = None,
) -> Census:
    """With `settling`, which has revised the result, what the last run already saw is marked as settled."""
    if periods is None:
        return Census()
    panel, lives = described(panel, context), np.zeros(len(panel.ids), LIFE)
    groups = {name: list(panel.attributes[name]) for name in group_names(context, panel.key)}
    closed = periods.holiday & (periods.week > 1)
    survey = partial(
        _survey, panel.offsets, panel.dates, periods.columns_of(panel.dates), periods.week, closed
    )
    found, first, last, regular = survey(panel.values)
    if groups and (zero := panel.values == 0).any():  # gaps in the sales that are no gaps in the rows
        silent = survey(np.where(zero, np.nan, np.nan_to_num(panel.values)))[0]
        silent = silent[silent[:, 1] == NULL]
        silent[:, 1] = SILENT
        found = np.concatenate([found, silent])
    lives["first"], lives["last"], lives["regular"] = periods.dates[first], periods.dates[last], regular
    lives[first < 0] = (0, -1, False)
    if events is not None and len(found):
        found = _unexplained(found, panel, events, periods)
    gaps = np.zeros(len(found), MARK)
    gaps["series"], gaps["kind"] = found[:, 0], found[:, 1]
    gaps["first"], gaps["last"] = periods.dates[found[:, 2]], periods.dates[found[:, 3]]
    news = settling.news if settling else NO_NEWS
    if settling:
        settling.settle_gaps(gaps)

    rows = np.flatnonzero(result.is_outlier)
    rows = rows[result.method[rows] != METHODS.index("event")]
    qty, expected = panel.values[rows], result.expected[rows]
    outliers = _marks(panel, rows, np.select([qty == 0, qty < expected], [ZERO, LOW], HIGH))
    with np.errstate(all="ignore"):
        outliers["ratio"], outliers["moved"] = qty / expected, result.corrected[rows] != qty
    outliers["settled"], outliers["seen"] = np.isin(rows, news.settled), np.isin(rows, news.seen)
    return Census([lives], [gaps, outliers, _marks(panel, news.withdrawn, WITHDRAWN)], groups)


def _unexplained(found: Ints, panel: Panel, events: Events, periods: Periods) -> Ints:
    """A gap that begins in a declared event, other than a promotion, counts from where it outlasts it."""
    shuts = np.array(["promo" not in plain_kind(kind) for kind in events.kinds], np.bool_)[events.kind]
    columns = {name: getattr(events, name)[shuts] for name in ("series", "starts", "ends", "kind")}
    index, found = EventIndex(panel, replace(events, **columns)), found.copy()
    begun, covered = found[:, 2].copy(), np.flatnonzero(found[:, 1] != REPEATED)
    while len(covered):
        series, _, column, _ = found[covered].T
        covered = covered[index.covers(series, periods.first_days[column], periods.last_days[column])]
        found[covered, 2] += 1
        covered = covered[found[covered, 2] <= found[covered, 3]]
    rest = np.where((found[:, 2] > begun) & (periods.week > 1), LONG_WEEKEND, 0)
    return found[found[:, 3] - found[:, 2] >= rest]


def _marks(panel: Panel, rows: Ints, kind: Ints | int) -> Marks:
    marks = np.zeros(len(rows), MARK)
    marks["series"], marks["kind"] = panel.series_of(rows), kind
    marks["first"] = marks["last"] = panel.dates[rows]
    return marks


@kernel
def _survey(
    offsets: Ints, dates: Days, columns: Ints, week: int, closed: Flags, values: Floats
) -> tuple[Ints, Ints, Ints, Flags]:
    """Rows of (series, kind, first column, last column) for gaps and repeats; and each series' life."""
    count, periods = len(offsets) - 1, len(closed)
    first, last, regular = np.full(count, -1), np.full(count, -1), np.zeros(count, np.bool_)
    found, state = [(0, 0, 0, 0)], np.empty(periods, np.int64)
    for series in range(count):
        state[:], known = ABSENT, 0
        for row in range(offsets[series], offsets[series + 1]):
            at = columns[row]
            if at < 0:
                continue
            if row > offsets[series] and dates[row] == dates[row - 1]:
                state[at] = REPEATED
            elif state[at] <= NULL:
                state[at] = SOUND if np.isfinite(values[row]) else NULL
            if state[at] > NULL and at > last[series]:
                first[series] = at if not known else first[series]
                last[series], known = at, known + 1
        regular[series] = known >= max(REGULAR * (last[series] + 1 - first[series]), FEWEST_PERIODS)
        at = first[series] if known else periods
        while at < periods:
            kind, stop = state[at], at + 1
            if kind == REPEATED or (kind <= NULL and regular[series] and _is_due(state, at, week, closed)):
                while stop < periods and (state[stop] == kind or max(state[stop], kind) <= NULL):
                    stop += 1
                found.append((series, kind, at, stop - 1))
            at = stop
    rows = np.empty((len(found) - 1, 4), np.int64)
    for at in range(len(rows)):
        rows[at, 0], rows[at, 1], rows[at, 2], rows[at, 3] = found[at + 1]
    return rows, first, last, regular


@kernel
def _is_due(state: Ints, at: int, week: int, closed: Flags) -> bool:
    """Whether the series' own habit calls for a quantity in this period."""
    if closed[at] or at < DUE_WEEKS * week:
        return False
    if week == 1:
        return bool(state[at - 1] > NULL)
    lacking = 0
    for before in range(at - DUE_WEEKS * week, at, week):
        lacking += state[before] <= NULL and not closed[before]
    return lacking <= 1
