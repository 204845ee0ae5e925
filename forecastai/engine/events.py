"""Periods that planners have explained: kept out of the baseline, then kept or replaced."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from forecastai.core.event_kinds import CLOSED, PUBLIC_HOLIDAY, STOCKOUT, plain_kind
from forecastai.core.jit import kernel
from forecastai.core.panel import Codes, Flags, Floats, Ints
from forecastai.core.settings import Rules
from forecastai.engine.auto.medians import select
from forecastai.engine.calendar import Placement
from forecastai.engine.corrections import correct
from forecastai.engine.grid import Detection, Grid
from forecastai.engine.ranks import per_slot

# Where events overlap, the higher policy wins, so a kept or closed period is never filled.
RAISE, REPLACE, REPLACE_SALES, KEEP, KEEP_CLOSED = range(5)
ABSURD = 4.0  # times the series' usual event peak: beyond any promotion, short of a slipped decimal
# With fewer event periods than this, their upper quartile would be the suspect itself.
MIN_EVENT_PERIODS = 5
ASSUMED_LIFT = 2.0  # for a series with fewer: a promotion often doubles the highest ordinary sale


def policies(kinds: Sequence[str], rules: Rules) -> Ints:
    stated = {STOCKOUT: "replace"} | {plain_kind(kind): policy for kind, policy in rules.events.items()}
    kept, replaced = {CLOSED: KEEP_CLOSED}, {STOCKOUT: RAISE, CLOSED: REPLACE_SALES}
    chosen = [
        kept.get(kind, KEEP) if stated.get(kind, "keep") == "keep" else replaced.get(kind, REPLACE)
        for kind in map(plain_kind, kinds)
    ]
    return np.array(chosen, np.int64)


def measurable(event: Ints, grid: Grid, kinds: Sequence[str], rules: Rules) -> Flags:
    """The slots of kept events that a series has had often enough for `auto` to know their lift."""
    plain = np.array([plain_kind(kind) for kind in kinds])
    lifting = (policies(kinds, rules) == KEEP) & (plain != STOCKOUT)
    slots = np.flatnonzero(np.append(lifting, False)[event])
    series = np.searchsorted(grid.offsets, slots, side="right") - 1
    begins = (event[slots - 1] != event[slots]) | (slots == grid.offsets[series])
    _, pair = np.unique(series * len(kinds) + event[slots], return_inverse=True)
    known = np.zeros(len(event), np.bool_)
    known[slots] = np.bincount(pair, begins)[pair] >= MIN_EVENT_PERIODS
    return known


def lifts_to_remove(grid: Grid, rules: Rules) -> Flags:
    """The slots whose events are to be replaced with what an ordinary period would have sold."""
    if grid.event is None:
        return np.zeros(len(grid.values), np.bool_)
    return np.append(policies(grid.event_kinds, rules) == REPLACE, False)[grid.event]


@dataclass(frozen=True)
class JudgedEvents:
    replaced: Ints  # slots given their expected value
    absurd: Ints  # slots left as they are, but flagged for review


def judge_events(
    placement: Placement, slots: Ints, kind: Ints, found: Detection, corrected: Floats, rules: Rules
) -> JudgedEvents:
    """Write the flags, bounds and corrections of the event periods `slots`, which are of these kinds.

    `found` and `corrected` were made without their quantities.
    """
    grid = replace(placement.grid, values=placement.grid.actual)
    values, policy = grid.values[slots], policies(grid.event_kinds, rules)[kind]
    offsets = np.searchsorted(slots, grid.offsets)
    # Closed days and holidays say nothing of how high a promotion goes.
    telling = np.array([name != PUBLIC_HOLIDAY and plain_kind(name) != CLOSED for name in grid.event_kinds])
    upper = _absurd_above(values, found.upper[slots], telling[kind], offsets)
    lower, corrected[slots] = np.where(np.isnan(upper), np.nan, 0.0), values

    due = (policy < KEEP) & (values >= 0) & np.isfinite(found.expected[slots])
    due &= (policy != REPLACE_SALES) | (values > 0)
    if due.any():
        wanted = np.zeros(len(grid.values), np.bool_)
        wanted[slots[due]] = True
        target = correct(grid, replace(found, flagged=wanted), rules.correcting_by("expected"))[slots]
        if rules.detection_method == "auto":
            lift = _is_lift(np.where(values > 0, values - target, 0), kind, grid.event_kinds, offsets)
            target = np.where((policy == REPLACE) & lift, np.minimum(target, values), target)
        change = np.where(policy == RAISE, np.maximum(target - values, 0), np.abs(target - values))
        if placement.doubt is not None:
            due &= _likelier_weeks(placement.doubt[slots], np.where(due, change, 0), offsets)
        lower = np.where(due, target, lower)
        upper = np.where(due, np.where(policy == RAISE, np.fmax(upper, target), target), upper)
        due &= change > 0
        if rules.corrector != "none":
            corrected[slots[due]] = target[due]
    absurd = (values > upper) & ~due
    found.lower[slots], found.upper[slots], found.flagged[slots] = lower, upper, due | absurd
    return JudgedEvents(slots[due], slots[absurd])


@np.errstate(all="ignore")
def _absurd_above(values: Floats, ordinary_peak: Floats, telling: Flags, offsets: Ints) -> Floats:
    usual, judged = np.empty(len(offsets) - 1), (values >= 0) & (ordinary_peak > 0)
    usual_lifts(np.where(judged & telling, values / ordinary_peak, np.nan), offsets, usual)
    return np.where(judged, ABSURD * per_slot(usual, offsets) * ordinary_peak, np.nan)


def _is_lift(excess: Floats, kind: Ints, kinds: Sequence[str], offsets: Ints) -> Flags:
    """Per event period, whether its kind raises its series' sales. Removing it may then only lower them."""
    _, pair = np.unique(
        per_slot(np.arange(len(offsets) - 1), offsets) * len(kinds) + kind, return_inverse=True
    )
    promotion = np.array([plain_kind(name).startswith("promo") for name in kinds])
    return promotion[kind] | (np.bincount(pair, excess)[pair] > 0)


def _likelier_weeks(doubt: Codes, change: Floats, offsets: Ints) -> Flags:
    """Which event periods to replace. A series' weeks are dated so that its events show the most."""
    series = per_slot(np.arange(len(offsets) - 1), offsets)
    by_end = np.bincount(series, doubt * change)[series] > 0
    return doubt != np.where(by_end, -1, 1)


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
            usual[series] = select(raised[:count], count - 1 - from_top)
