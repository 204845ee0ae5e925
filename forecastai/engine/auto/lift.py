"""How much related series, drivers and events raise or lower each period, and how sure that is.

Each series' swings are regressed on all of them at once, so each counts only as far as it predicts.
"""

from typing import NamedTuple

import numpy as np

from forecastai.core.jit import kernel, kernel_part
from forecastai.core.panel import Flags, Floats, Ints
from forecastai.engine.auto.evidence import Evidence
from forecastai.engine.auto.medians import median3
from forecastai.engine.auto.regression import HALF_WEIGHT, VARIANCE, regress
from forecastai.engine.auto.smoothing import NEXT, SEASON_DRIFT, smooth
from forecastai.engine.auto.swings import LARGEST_LOG, SLOW_DRIFT

# Before any data, a series follows its peers half way and its liveliest group a little, so that a feast
# which its history holds only once is still expected. Each slope may well differ from that by RELATED_PRIOR.
FOLLOWS_PEERS, FOLLOWS_GROUP, RELATED_PRIOR = 0.5, 0.3, 0.28
OWN_PRIOR = 1.0  # a driver's whole range, or an event, may well multiply sales by e
DRIVER_REACH = 4.0  # deviations: a price beyond that is a typing error
MOST_KINDS = 6  # of event in one series; further kinds share the last one's lift
LIFT_DOUBT = 0.15  # a lift is right to within this share of itself
# Events of one kind differ by about this log, which counts as two of them beside those that were seen.
EVENT_DOUBT = 0.3
CLOSING = 0.2  # a kind of event with this share of stops is one that closes
# With no peers to go by, a holiday and the days around it may sell up to about four times the usual.
HOLIDAY_DOUBT = 0.75
DAYS_BEFORE, DAYS_AFTER = 2, 1


class Context(NamedTuple):
    """Per slot."""

    drivers: Floats  # a row for each
    event: Ints  # the kind whose lift is to be learned, or -1
    holiday: Flags
    public: int  # the kind of the holidays that no other event covers, or -1
    removed: Flags  # the lift is not wanted


@kernel
def fit_lifts(
    swings: Floats,
    offsets: Ints,
    cycles: Ints,
    daily: Flags,
    evidence: Evidence,
    context: Context,
    lifts: Floats,
    spreads: Floats,
    shuts: Flags,
) -> None:
    """Fill in each slot's lift, as a log; its spread; and whether an event or holiday makes a zero real."""
    related = len(evidence.others)
    priors = np.empty(related + len(context.drivers) + MOST_KINDS + 1)
    for j in range(len(priors)):
        priors[j] = RELATED_PRIOR if j < related else OWN_PRIOR
    for i in range(len(cycles)):
        part, n = slice(offsets[i], offsets[i + 1]), offsets[i + 1] - offsets[i]
        own, lift, spread, shut = swings[part], lifts[part], spreads[part], shuts[part]
        columns, values, sold = np.empty((len(priors), n)), np.empty(n), np.empty(n)
        for t in range(n):
            sold[t] = abs(own[t]) < np.inf
            values[t] = own[t] if sold[t] else 0.0
        for j in range(related):
            _copy(evidence.others[j][part], columns[j])
        count, is_driver = related, np.zeros(len(priors), np.bool_)
        for j in range(len(context.drivers)):
            is_driver[count] = _driver_column(context.drivers[j][part], sold, columns[count])
            count += is_driver[count]
        holiday = context.holiday[part]
        kind, kinds = _event_columns(context.event[part], holiday, context.public, sold, columns[count:])
        count += kinds
        # The series' own season competes with the rest, so that they are not credited with it. It is then
        # left to the fit of the season, which is proof against faults.
        season = smooth(values, sold, cycles[i], SEASON_DRIFT, 0.0) if 1 < cycles[i] < n else np.zeros(n)
        _copy(season, columns[count])
        presumed = _presumed(columns[:related], evidence.heard[part])
        for t in range(n):
            values[t] -= presumed[t]
        found = regress(values, sold, columns[: count + 1], priors, is_driver)

        variance = VARIANCE * found.usual**2
        for t in range(n):
            found.fit[t] += presumed[t]
            lift[t] = median3(-LARGEST_LOG, found.fit[t] - found.last[t], LARGEST_LOG)
            spread[t] = np.sqrt(1 + (found.unsure[t] + (LIFT_DOUBT * lift[t]) ** 2) / variance)
        for j in range(kinds):
            _doubt_events(own, found.fit, found.usual, kind, j, holiday, spread, shut)
        _doubt_holidays(
            holiday,
            kind,
            evidence.heard[part],
            daily[i] or not related,
            daily[i],
            variance,
            spread,
            shut,
        )
        _remove_lifts(context.removed[part], sold, lift)


@kernel_part
def _copy(values: Floats, into: Floats) -> None:
    for t in range(len(values)):
        into[t] = values[t]


@kernel_part
def _presumed(others: Floats, heard: np.ndarray) -> Floats:
    """The swings to expect before the series' own are seen. Without peers, a group stands in for them."""
    presumed = np.zeros(len(heard))
    for t in range(len(heard) if len(others) else 0):
        group = 0.0
        for j in range(1, len(others)):
            group = others[j, t] if abs(others[j, t]) > abs(group) else group
        presumed[t] = FOLLOWS_PEERS * (others[0, t] if heard[t] else group) + FOLLOWS_GROUP * group
    return presumed


@kernel_part
def _swings_of(column: Floats, sold: Floats) -> None:
    """Take out the slow level, as it was taken out of the sales."""
    level = smooth(column, sold, NEXT, SLOW_DRIFT, 0.0)
    for t in range(len(column)):
        column[t] -= level[t]


@kernel_part
def _driver_column(driver: Floats, sold: Floats, column: Floats) -> bool:
    """Put a driver on the scale of swings. False if it never changes."""
    n, known = len(driver), np.empty(len(driver))
    positive = True  # as a price is, which acts by its ratios
    for t in range(n):
        positive &= not (sold[t] and driver[t] <= 0)
    total = squares = count = 0.0
    for t in range(n):
        value = np.log(driver[t]) if positive else driver[t]
        column[t] = value if abs(value) < 1e100 else np.nan
        known[t] = sold[t] and abs(value) < 1e100
        total += value if known[t] else 0.0
        count += known[t]
    for t in range(n):
        column[t] -= total / count
        squares += column[t] ** 2 if known[t] else 0.0
    if not squares > 1e-18 * total**2 / count:  # no more than rounding
        return False
    reach, low, high = DRIVER_REACH * np.sqrt(squares / count), 0.0, 0.0
    unknown = np.empty(n, np.bool_)
    for t in range(n):
        unknown[t] = np.isnan(column[t])
        column[t] = 0.0 if unknown[t] else median3(-reach, column[t], reach)
        low, high = min(low, column[t]), max(high, column[t])
    _swings_of(column, known)
    for t in range(n):
        column[t] = 0.0 if unknown[t] else column[t] / (high - low)
    return True


@kernel_part
def _event_columns(
    event: Ints, holiday: Flags, public: int, sold: Floats, columns: Floats
) -> tuple[Ints, int]:
    """Fill a column for each kind of event. Gives each slot's column, or -1, and their number."""
    n, kinds, count = len(event), np.empty(MOST_KINDS, np.int64), 0
    kind = np.empty(n, np.int64)
    for t in range(n):
        kind[t] = -1
        if event[t] >= 0:
            j = 0
            while j < count and kinds[j] != event[t]:
                j += 1
            if j == count and count < MOST_KINDS:
                kinds[j] = event[t]
                count += 1
            kind[t] = min(j, MOST_KINDS - 1)
    for j in range(count):
        for t in range(n):
            columns[j, t] = kind[t] == j or (kinds[j] == public and holiday[t])  # within a promotion too
        _swings_of(columns[j], sold)
    return kind, count


@kernel_part
def _doubt_events(
    own: Floats, fit: Floats, usual: float, kind: Ints, j: int, holiday: Flags, spread: Floats, shut: Flags
) -> None:
    """Widen the spread of the events of kind `j` to their own. Believe zeros if the kind is no lift."""
    miss = max(usual, EVENT_DOUBT)
    sales = stops = swing = 0.0
    for _ in range(3):
        total = sales = stops = swing = 0.0
        for t in range(len(own)):
            if kind[t] == j and abs(own[t]) < np.inf:
                total += min(abs(own[t] - fit[t]) / spread[t], HALF_WEIGHT * miss)
                sales, swing = sales + 1, swing + own[t]
            stops += kind[t] == j and own[t] == -np.inf
        miss = (total + 2 * EVENT_DOUBT) / (sales + 2)
    public = True  # holidays may lower a week's sales, but seldom to nothing
    for t in range(len(own)):
        public &= holiday[t] or kind[t] != j
    closes = (swing <= 0 and not public) or stops - 1 > CLOSING * (sales + stops)
    for t in range(len(own)):
        if kind[t] == j:
            spread[t] *= max(miss / usual, 1.0)
            shut[t] |= own[t] == -np.inf and closes


@kernel_part
def _doubt_holidays(
    holiday: Flags,
    kind: Ints,
    heard: np.ndarray,
    closing: bool,
    daily: bool,
    variance: float,
    spread: Floats,
    shut: Flags,
) -> None:
    for day in range(len(holiday)):
        if holiday[day]:
            alone = not heard[day]
            shut[day] |= closing and kind[day] >= 0
            for t in range(
                max(day - DAYS_BEFORE * daily, 0), min(day + DAYS_AFTER * daily + 1, len(holiday))
            ):
                spread[t] = max(spread[t], alone * HOLIDAY_DOUBT / np.sqrt(variance))


@kernel_part
def _remove_lifts(removed: Flags, sold: Floats, lift: Floats) -> None:
    """Peers may have had the same promotion, so a period that is to lose it gets the lift of those around."""
    ordinary = lift
    for t in range(len(removed)):
        if removed[t]:
            ordinary = smooth(lift, sold, NEXT, SLOW_DRIFT, 0.0)
            break
    for t in range(len(removed)):
        lift[t] = ordinary[t] if removed[t] else lift[t]
