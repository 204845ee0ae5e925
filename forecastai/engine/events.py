"""Periods that planners have explained: kept out of the baseline, then kept or replaced."""

from dataclasses import dataclass, replace

import numpy as np

from forecastai.core.event_kinds import STOCKOUT, plain_kind
from forecastai.core.jit import kernel
from forecastai.core.panel import Days, Events, Floats, Ints, Panel, offsets_of, row_keys
from forecastai.core.settings import Rules
from forecastai.engine.calendar import Placement
from forecastai.engine.corrections import correct
from forecastai.engine.grid import Detection, Grid

# Where events overlap, the higher policy wins, so a kept period is never changed.
RAISE, REPLACE, KEEP = range(3)
ABSURD = 4.0  # times the series' usual event peak: beyond any promotion, short of a slipped decimal
# With fewer event periods than this, their upper quartile would be the suspect itself.
MIN_EVENT_PERIODS = 5
ASSUMED_LIFT = 2.0  # for a series with fewer: a promotion often doubles the highest ordinary sale
EVERY_SERIES, NO_SERIES = -1, -2


def policies(kinds: list[str], rules: Rules) -> Ints:
    stated = {STOCKOUT: "replace"} | {plain_kind(kind): policy for kind, policy in rules.events.items()}
    plain = map(plain_kind, kinds)
    chosen = [KEEP if stated.get(k, "keep") == "keep" else RAISE if k == STOCKOUT else REPLACE for k in plain]
    return np.array(chosen, np.int64)


class EventIndex:
    """Events in the order of a panel's series."""

    def __init__(self, events: Events, panel: Panel) -> None:
        positions: dict[object, int] = {name: at for at, name in enumerate(panel.ids)}
        positions[None] = EVERY_SERIES
        series = np.array([positions.get(name, NO_SERIES) for name in events.ids], np.int64)[events.series]
        order = np.argsort(row_keys(series, events.starts), kind="stable")
        self.offsets = offsets_of(np.bincount(series - NO_SERIES, minlength=len(panel.ids) - NO_SERIES))
        self.starts, self.ends = events.starts[order], events.ends[order]
        # In order of name, so that the kind that wins a tie does not depend on the order of rows.
        self.kinds = sorted(set(events.kinds))
        places = {kind: at for at, kind in enumerate(self.kinds)}
        self.kind = np.array([places[kind] for kind in events.kinds], np.int64)[events.kind[order]]
        self.unmatched = int(self.offsets[1])
        self._ranks: dict[bytes, Ints] = {}

    def cover(self, placement: Placement, rules: Rules) -> Ints:
        """Per slot, the position in `kinds` of the event that governs it, or -1."""
        policy, count = policies(self.kinds, rules), len(self.kinds)
        if policy.tobytes() not in self._ranks:
            self._ranks[policy.tobytes()] = policy[self.kind] * count + self.kind
        grid, strongest = placement.grid, np.full(len(placement.rows), -1)
        events = (self.starts, self.ends, self._ranks[policy.tobytes()])
        for series in (placement.series, np.full(len(placement.series), EVERY_SERIES)):
            begins, stops = self.offsets[series - NO_SERIES], self.offsets[series - NO_SERIES + 1]
            cover(grid.offsets, grid.dates, placement.last_days, begins, stops, *events, strongest)
        return np.append(np.tile(np.arange(count), KEEP + 1), -1)[strongest]


@dataclass(frozen=True)
class JudgedEvents:
    replaced: Ints  # slots given their expected value
    absurd: Ints  # slots left as they are, but flagged for review


def judge_events(
    grid: Grid, slots: Ints, policy: Ints, found: Detection, corrected: Floats, rules: Rules
) -> JudgedEvents:
    """Write the flags, bounds and corrections of the event periods `slots`, which have these policies.

    `grid` holds their real values; `found` and `corrected` were made without them.
    """
    values, ordinary_peak = grid.values[slots], found.upper[slots]
    offsets = np.searchsorted(slots, grid.offsets)
    usual = np.empty(len(offsets) - 1)
    judged = (values >= 0) & (ordinary_peak > 0)
    with np.errstate(all="ignore"):
        usual_lifts(np.where(judged, values / ordinary_peak, np.nan), offsets, usual)
        upper = np.where(judged, ABSURD * np.repeat(usual, np.diff(offsets)) * ordinary_peak, np.nan)
    lower, corrected[slots] = np.where(judged, 0.0, np.nan), values

    due = (policy != KEEP) & (values >= 0) & np.isfinite(found.expected[slots])
    if due.any():
        wanted = np.zeros(len(grid.values), np.bool_)
        wanted[slots[due]] = True
        target = correct(grid, replace(found, flagged=wanted), rules.correcting_by("expected"))[slots]
        lower = np.where(due, target, lower)
        upper = np.where(due, np.where(policy == REPLACE, target, np.fmax(upper, target)), upper)
        due &= (values < target) | ((policy == REPLACE) & (values > target))
        if rules.corrector != "none":
            corrected[slots[due]] = target[due]
    absurd = (values > upper) & ~due
    found.lower[slots], found.upper[slots], found.flagged[slots] = lower, upper, due | absurd
    return JudgedEvents(slots[due], slots[absurd])


@kernel
def cover(
    offsets: Ints,
    first_days: Days,
    last_days: Days,
    begins: Ints,
    stops: Ints,
    starts: Days,
    ends: Days,
    ranks: Ints,
    strongest: Ints,
) -> None:
    """Raise `strongest`, per slot, to the rank of each event that overlaps it.

    The events of series `i` are `begins[i]:stops[i]`, in order of their starts.
    """
    for series in range(len(begins)):
        first, end = offsets[series], offsets[series + 1]
        for event in range(begins[series], stops[series]):
            while first < end and last_days[first] < starts[event]:
                first += 1
            slot = first
            while slot < end and first_days[slot] <= ends[event]:
                strongest[slot] = max(strongest[slot], ranks[event])
                slot += 1


@kernel
def usual_lifts(lifts: Floats, offsets: Ints, usual: Floats) -> None:
    """Per series, the upper quartile of its lifts that are not NaN, and at least 1."""
    for series in range(len(usual)):
        own = lifts[offsets[series] : offsets[series + 1]]
        raised, known, count = np.empty(len(own)), 0, 0
        for lift in own:
            known += not np.isnan(lift)
            if lift > 1:
                raised[count] = lift
                count += 1
        # Lifts of 1 or less all count as 1, so only the others need to be ordered.
        from_top = max(known // 4, 1)
        if known < MIN_EVENT_PERIODS:
            usual[series] = ASSUMED_LIFT
        elif count <= from_top:
            usual[series] = 1.0
        else:
            usual[series] = np.sort(raised[:count])[count - 1 - from_top]
