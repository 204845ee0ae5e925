"""Finding each series' calendar from its dates, and laying its rows on it."""

from typing import Any

import numpy as np

from forecastai.kernels.jit import kernel
from forecastai.panel import Codes, Days, Floats, Ints

# The values of outliers.grid.Frequency, and INFER where the user states none.
INFER, IRREGULAR, DAILY, BUSINESS_DAILY, WEEKLY, MONTHLY, QUARTERLY = -1, 0, 1, 2, 3, 4, 5
# Why a series has no calendar.
REPEATED_DATE, OFF_CALENDAR = -2, -3

MOSTLY = 0.8  # of dates must carry the calendar's label: a holiday moves one now and then
EDGE_DAYS = 4  # a month's first or last working day is within four days of its edge
DAILY_SHARE = 0.25  # of steps must be one day, or a daily grid would be mostly holes
# A stray date, such as a placeholder in 1900, must not blow a short series up into a huge grid.
MAX_SLOTS, MAX_SLOTS_PER_ROW = 36_600, 4

_wide: Any = np.int64  # helpers are given one integer type, so each is compiled once


@kernel
def _month_of(day: int) -> int:
    """Months since January 1970, by the usual arithmetic on 400-year eras that start in March."""
    era, in_era = divmod(day + 719_468, 146_097)
    year = (in_era - in_era // 1460 + in_era // 36_524 - in_era // 146_096) // 365
    in_year = in_era - (365 * year + year // 4 - year // 100)
    return (era * 400 + year - 1970) * 12 + (5 * in_year + 2) // 153 + 2


@kernel
def _month_start(month: int) -> int:
    year, in_year = divmod(month - 2 + 1970 * 12, 12)
    return 365 * year + year // 4 - year // 100 + year // 400 + (153 * in_year + 2) // 5 - 719_468


@kernel
def _period(day: int, frequency: int, anchor: int) -> int:
    """The number of the period with this label. `anchor` is the weekday or month that starts one."""
    if frequency == WEEKLY:
        return (day - anchor + 3) // 7  # the nearest usual label
    if frequency == BUSINESS_DAILY:
        week, weekday = divmod(day + 3, 7)  # 1970-01-01 was a Thursday
        return 5 * week + weekday
    if frequency == MONTHLY:
        return _month_of(day)
    if frequency == QUARTERLY:
        return (_month_of(day) - anchor) // 3
    return day


@kernel
def _span(period: int, frequency: int, anchor: int, weeks_end: bool) -> tuple[int, int]:
    """The first and last day of a period."""
    if frequency == WEEKLY:
        first = 7 * period + anchor - (6 if weeks_end else 0)
        return first, first + 6
    if frequency == MONTHLY:
        return _month_start(period), _month_start(period + 1) - 1
    if frequency == QUARTERLY:
        return _month_start(3 * period + anchor), _month_start(3 * period + anchor + 3) - 1
    day = period // 5 * 7 + period % 5 - 3 if frequency == BUSINESS_DAILY else period
    return day, day


@kernel
def _gcd(a: int, b: int) -> int:
    while b:
        a, b = b, a % b
    return a


@kernel
def _commonest(counts: Ints) -> int:
    best = 0
    for at in range(len(counts)):
        if counts[at] > counts[best]:
            best = at
    return best


@kernel
def _months(dates: Days) -> tuple[bool, int]:
    """Whether the dates label months, and the month (0 to 2) that would start their quarters."""
    same_day, phases = np.zeros(31, np.int64), np.zeros(3, np.int64)
    early = late = 0
    for day in dates:
        month = _month_of(day)
        since, left = day - _month_start(month), _month_start(month + 1) - 1 - day
        same_day[since] += 1
        early += since < EDGE_DAYS
        late += left < EDGE_DAYS
        phases[month % 3] += 1
    enough, phase = MOSTLY * len(dates), _commonest(phases)
    anchor = 0 if phases[phase] < enough else (phase + 1) % 3 if late >= enough else phase
    return max(early, late, same_day[_commonest(same_day)]) >= enough, anchor


@kernel
def _stride(dates: Days, frequency: int, anchor: int) -> int:
    """The greatest number of periods that divides every step, or 0 if two dates share a period."""
    stride, before = 0, _period(_wide(dates[0]), frequency, anchor)
    for at in range(1, len(dates)):
        period = _period(_wide(dates[at]), frequency, anchor)
        if period == before:
            return 0
        if stride != 1:
            stride = _gcd(period - before, stride)
        before = period
    return stride if len(dates) > 1 else 1


@kernel
def _calendar(dates: Days, stated: int, absent_is_zero: bool) -> tuple[int, int]:
    """The coarsest calendar that the dates fit, or the stated one, and its anchor."""
    weekdays = np.zeros(7, np.int64)
    next_days = short_steps = 0
    for at in range(len(dates)):
        weekdays[dates[at] % 7] += 1
        if at:
            next_days += dates[at] - dates[at - 1] == 1
            short_steps += dates[at] - dates[at - 1] < 21
    weekday, weekend = _commonest(weekdays), weekdays[2] + weekdays[3]
    monthly, quarter = False, 0
    if stated == QUARTERLY or short_steps <= (1 - MOSTLY) * len(dates):
        monthly, quarter = _months(dates)
    for frequency in range(QUARTERLY, IRREGULAR, -1):
        anchor = weekday if frequency == WEEKLY else quarter
        if stated != INFER:
            fits = frequency == stated
        elif frequency >= MONTHLY:
            fits = monthly and len(dates) > 1
        elif frequency == WEEKLY:
            fits = weekdays[weekday] >= MOSTLY * len(dates) and len(dates) > 1
        else:
            fits = absent_is_zero or next_days >= DAILY_SHARE * (len(dates) - 1)
        if fits and not (frequency == BUSINESS_DAILY and weekend):
            stride = _stride(dates, frequency, anchor)
            if stride == 1 or (stride and stated != INFER):
                return frequency, anchor
            if stride:  # fortnights, half-years and the like
                break
    return (IRREGULAR if stated == INFER else OFF_CALENDAR), 0


@kernel
def survey(
    offsets: Ints,
    dates: Days,
    series: Ints,
    as_of: int,
    stated: int,
    absent_is_zero: bool,
    weeks_end: bool,
    frequency: Codes,
    anchor: Codes,
    finished: Ints,
    slots: Ints,
) -> None:
    """For each of `series`: its calendar, its rows in finished periods, and the periods they span."""
    for at in range(len(series)):
        own = dates[offsets[series[at]] : offsets[series[at] + 1]]
        rows = repeats = 0
        for row in range(len(own)):
            rows += own[row] < as_of
            repeats += row > 0 and own[row] == own[row - 1]
        kind, start = IRREGULAR, 0
        if repeats:
            kind, rows = REPEATED_DATE, len(own)
        elif rows:
            kind, start = _calendar(own[:rows], stated, absent_is_zero)
        periods = rows
        if kind > IRREGULAR:
            last = _period(_wide(own[rows - 1]), kind, start)
            while rows and _span(last, kind, start, weeks_end)[1] >= as_of:
                rows -= 1
                last = _period(_wide(own[max(rows - 1, 0)]), kind, start)
            periods = last - _period(_wide(own[0]), kind, start) + 1 if rows else 0
            if periods > max(MAX_SLOTS, MAX_SLOTS_PER_ROW * rows):
                kind, periods = IRREGULAR, rows
        frequency[at], anchor[at], finished[at], slots[at] = kind, start, rows, periods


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
    """Give each period a slot: its value, its row in the panel (-1 if absent) and the days it covers."""
    for at in range(len(starts)):
        kind, start, row = _wide(frequency[at]), _wide(anchor[at]), starts[at]
        dense = offsets[at + 1] - offsets[at] == finished[at]
        period = _period(_wide(dates[row]), kind, start)
        for slot in range(offsets[at], offsets[at + 1]):
            if kind == IRREGULAR:
                period = _wide(dates[row])
            first_days[slot], last_days[slot] = _span(period, kind, start, weeks_end)
            if dense or _period(_wide(dates[row]), kind, start) == period:
                slot_values[slot] = values[row] if np.isfinite(values[row]) else np.nan
                slot_rows[slot] = row
                row += 1
            else:
                slot_values[slot], slot_rows[slot] = absent, -1
            period += 1
