"""Finding each series' calendar from its dates, and laying its rows on it."""

import numpy as np

from forecastai.core.frequency import WEEKS
from forecastai.core.jit import kernel
from forecastai.core.panel import Codes, Days, Floats, Ints
from forecastai.engine.calendar_fitting import INFER, follows_table, own_calendar
from forecastai.engine.periods import DAILY, IRREGULAR, period_of, span, wide

REPEATED_DATES = -2  # in place of a frequency, where most dates have several rows
NO_ROW, SEVERAL_DATES, REPEATED_DATE = -1, -2, -3  # in place of a period's row

# Stray dates, such as a placeholder in 1900, are few, and lie ten years and twenty steps from the rest.
STRAY_DAYS, STRAY_STEPS, MAX_STRAYS = 3650, 20, 8
# Dates that are far apart without being stray must not blow a short series up into a huge grid.
MAX_SLOTS, MAX_SLOTS_PER_ROW = 36_600, 4


@kernel
def _distinct(dates: Days) -> Days:
    count = min(len(dates), 1)
    for row in range(1, len(dates)):
        count += dates[row] != dates[row - 1]
    if count == len(dates):
        return dates
    distinct, at = np.empty(count, np.int32), -1
    for row in range(len(dates)):
        at += row == 0 or dates[row] != dates[row - 1]
        distinct[at] = dates[row]
    return distinct


@kernel
def _before(dates: Days, day: int) -> int:
    """How many of the sorted dates are before this day."""
    low, high = 0, len(dates)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if dates[middle] < day else (low, middle)
    return low


@kernel
def _without_strays(days: Days, as_of: int) -> Days:
    """The distinct dates of a series, less those far before its history or far in the future."""
    past, first = _before(days, as_of), 0
    for at in range(1, min(past // 2, MAX_STRAYS) + 1):
        step = (days[past - 1] - days[at]) / max(past - 1 - at, 1)
        if days[at] - days[at - 1] > max(STRAY_DAYS, STRAY_STEPS * step):
            first = at
    for at in range(max(past, 1), len(days)):
        if days[at] - max(days[at - 1], as_of) > STRAY_DAYS:
            return days[first:at]
    return days[first:]


@kernel
def survey(
    offsets: Ints,
    dates: Days,
    series: Ints,
    as_of: int,
    stated: int,
    absent_is_zero: bool,
    weeks_end: bool,
    table_frequency: int,
    table_anchor: int,
    frequency: Codes,
    anchor: Codes,
    starts: Ints,
    finished: Ints,
    stops: Ints,
    slots: Ints,
    repeats: Ints,
) -> None:
    """Fill in the fields of `Calendars` for each of `series`."""
    for at in range(len(series)):
        origin = offsets[series[at]]
        own = dates[origin : offsets[series[at] + 1]]
        days = _without_strays(_distinct(own), as_of)
        start = _before(own, wide(days[0])) if len(days) else 0
        stop = _before(own, wide(days[-1]) + 1) if len(days) else 0
        repeated = 0
        if stop - start > len(days):
            for row in range(start + 1, stop):
                repeated += own[row] == own[row - 1] and (row == 1 or own[row] != own[row - 2])
        kind, label, over = IRREGULAR, 0, _before(days, as_of)  # `over` dates are in finished periods
        if 2 * repeated > len(days):
            kind = REPEATED_DATES
        elif over:
            kind, label = own_calendar(days[:over], stated, absent_is_zero, weeks_end)
            differs = table_frequency != IRREGULAR and (kind != table_frequency or label != table_anchor)
            if (
                stated == INFER
                and differs
                and follows_table(days[:over], kind, table_frequency, table_anchor)
            ):
                kind, label = table_frequency, table_anchor
        periods = over
        if kind > IRREGULAR:
            last = period_of(wide(days[over - 1]), kind, label)
            while over and span(last, kind, label, weeks_end)[1] >= as_of:
                over -= 1
                last = period_of(wide(days[max(over - 1, 0)]), kind, label)
            periods = last - period_of(wide(days[0]), kind, label) + 1 if over else 0
            if periods > max(MAX_SLOTS, MAX_SLOTS_PER_ROW * over):
                kind, periods = IRREGULAR, over
        elif kind == IRREGULAR and over > 1 and not weeks_end:
            # The last period is taken to be as long as the one before it.
            over = periods = over - (days[over - 1] + min(days[over - 1] - days[over - 2], 366) > as_of)
        frequency[at], anchor[at], slots[at], repeats[at] = kind, label, periods, repeated
        starts[at], stops[at] = origin + start, origin + stop
        finished[at] = origin + (_before(own, wide(days[over])) if over < len(days) else stop)


@kernel
def lay(
    starts: Ints,
    finished: Ints,
    dates: Days,
    values: Floats,
    frequency: Codes,
    anchor: Codes,
    absent: float,
    weeks_end: bool,
    offsets: Ints,
    slot_values: Floats,
    slot_rows: Ints,
    first_days: Days,
    last_days: Days,
) -> None:
    """Give each period a slot: its value, its row in the panel, and the days it covers.

    A period with no row has the value `absent`. One with several rows is unknown.
    """
    for at in range(len(starts)):
        kind, label = wide(frequency[at]), wide(anchor[at])
        slots, rows = slice(offsets[at], offsets[at + 1]), slice(starts[at], finished[at])
        firsts, lasts, laid, sources = (
            first_days[slots],
            last_days[slots],
            slot_values[slots],
            slot_rows[slots],
        )
        days, given = dates[rows], values[rows]
        origin = period_of(wide(days[0]), kind, label)
        first, last = span(origin, kind, label, weeks_end)
        length = last + 1 - first
        if kind == DAILY or WEEKS[kind]:  # periods of one length, end to end
            for slot in range(len(laid)):
                firsts[slot], lasts[slot] = first + slot * length, last + slot * length
        else:
            distinct = _distinct(days) if kind == IRREGULAR else days
            for slot in range(len(laid)):
                period = wide(distinct[slot]) if kind == IRREGULAR else origin + slot
                firsts[slot], lasts[slot] = span(period, kind, label, weeks_end)
        laid[:], sources[:] = absent, NO_ROW
        slot = 0
        for row in range(len(days)):
            if row and days[row] == days[row - 1]:
                laid[slot - 1], sources[slot - 1] = np.nan, REPEATED_DATE
                continue
            # Most rows lie in the period after the last one's, which spares working it out.
            if not (slot < len(laid) and days[row] == (lasts[slot] if weeks_end else firsts[slot])):
                slot = period_of(wide(days[row]), kind, label) - origin
            alone = sources[slot] == NO_ROW
            laid[slot] = given[row] if alone and np.isfinite(given[row]) else np.nan
            sources[slot] = starts[at] + row if alone else SEVERAL_DATES
            slot += 1
