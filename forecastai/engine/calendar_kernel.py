"""Finding each series' calendar from its dates, and laying its rows on it."""

from typing import Any

import numpy as np

from forecastai.core.jit import kernel
from forecastai.core.panel import Codes, Days, Floats, Ints

# The values of outliers.grid.Frequency, and INFER where the user states none.
INFER, IRREGULAR, DAILY, BUSINESS_DAILY, WEEKLY, FORTNIGHTLY, FOUR_WEEKLY, MONTHLY, QUARTERLY = range(-1, 8)
# Why a series has no calendar.
REPEATED_DATE, OFF_CALENDAR = -2, -3
NO_ROW, SEVERAL_ROWS = -1, -2
# Tried in this order: coarse before fine, and four weeks before the month that they could pass for.
CANDIDATES = (QUARTERLY, FOUR_WEEKLY, MONTHLY, FORTNIGHTLY, WEEKLY, BUSINESS_DAILY, DAILY)
# The days in one step of each frequency. Months and quarters include retail's, of whole weeks.
SHORTEST_STEP = (0, 1, 1, 6, 13, 28, 27, 84)
LONGEST_STEP = (0, 1, 1, 8, 15, 28, 35, 98)

MOSTLY = 0.8  # of dates must carry the calendar's label, or of steps its length: a holiday moves some
STRAYS = 20  # one row in this many may share its period with another, as a year's last stub of a week does
EDGE_DAYS = 4  # a month's first or last working day is within four days of its edge
HALF_MONTH = 15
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
    """The number of the period with this label.

    `anchor` is the day that labels period 0 of weeks, the days by which a label is short of its month,
    or the month that starts a quarter.
    """
    if frequency == WEEKLY:
        return (day - anchor + 3) // 7  # the nearest usual label
    if frequency in (FORTNIGHTLY, FOUR_WEEKLY):
        days = 7 << (frequency - WEEKLY)
        return (day - anchor + days // 2) // days
    if frequency == BUSINESS_DAILY:
        week, weekday = divmod(day + 3, 7)  # 1970-01-01 was a Thursday
        return 5 * week + weekday
    if frequency == MONTHLY:
        return _month_of(day + anchor)
    if frequency == QUARTERLY:
        return (_month_of(day) - anchor) // 3
    return day


@kernel
def _span(period: int, frequency: int, anchor: int, weeks_end: bool) -> tuple[int, int]:
    """The first and last day of a period."""
    if WEEKLY <= frequency <= FOUR_WEEKLY:
        days = 7 << (frequency - WEEKLY)
        first = days * period + anchor - (days - 1 if weeks_end else 0)
        return first, first + days - 1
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
def _stride(dates: Days, frequency: int, anchor: int) -> tuple[int, int]:
    """The greatest number of periods that divides every step, and how many steps stay in one period."""
    stride = strays = 0
    before = _period(_wide(dates[0]), frequency, anchor)
    for at in range(1, len(dates)):
        period = _period(_wide(dates[at]), frequency, anchor)
        strays += period == before
        if stride != 1:
            stride = _gcd(period - before, stride)
        before = period
    return max(stride, 1), strays


@kernel
def _calendar(dates: Days, stated: int, absent_is_zero: bool, weeks_end: bool) -> tuple[int, int]:
    """The coarsest calendar that the dates fit, or the stated one, and its anchor."""
    count = len(dates)
    phases, steps = np.zeros(28, np.int64), np.zeros(LONGEST_STEP[QUARTERLY] + 2, np.int64)
    for at in range(count):
        phases[dates[at] % 28] += 1
        if at:
            steps[min(dates[at] - dates[at - 1], len(steps) - 1)] += 1
    for step in range(1, len(steps)):  # now the steps of up to so many days
        steps[step] += steps[step - 1]
    monthly, quarter = False, 0
    if stated == QUARTERLY or steps[20] <= (1 - MOSTLY) * count:
        monthly, quarter = _months(dates)
    for frequency in CANDIDATES:
        usual = steps[LONGEST_STEP[frequency]] - steps[SHORTEST_STEP[frequency] - 1]
        fits, anchor = usual >= MOSTLY * (count - 1), quarter if frequency == QUARTERLY else 0
        if frequency >= MONTHLY:
            fits |= monthly
        else:
            labels = np.zeros(7 << max(frequency - WEEKLY, 0), np.int64)
            for phase in range(28):
                labels[phase % len(labels)] += phases[phase]
            anchor = _commonest(labels)
            if frequency == WEEKLY:
                fits |= labels[anchor] >= MOSTLY * count
            elif frequency < WEEKLY:
                fits = absent_is_zero or usual >= DAILY_SHARE * (count - 1)
                if frequency == BUSINESS_DAILY and labels[2] + labels[3]:  # a Saturday or a Sunday
                    continue
        if not (frequency == stated or (stated == INFER and fits and count > 1)):
            continue
        step = SHORTEST_STEP[frequency] + (WEEKLY <= frequency <= FORTNIGHTLY)
        if frequency < MONTHLY and frequency != BUSINESS_DAILY and steps[step] - steps[step - 1] == count - 1:
            return frequency, anchor  # every step is exactly one period
        stride, strays = _stride(dates, frequency, anchor)
        if frequency == MONTHLY and strays:  # months of whole weeks start on either side of the 1st
            shift = -HALF_MONTH if weeks_end else HALF_MONTH
            shifted = _stride(dates, frequency, shift)
            if not shifted[1]:
                (stride, strays), anchor = shifted, shift
        if strays <= max(count // STRAYS, 1):
            if stride == 1 or stated != INFER:
                return frequency, anchor
            break  # half-years, every third week and the like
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
            kind, start = _calendar(own[:rows], stated, absent_is_zero, weeks_end)
        periods = rows
        if kind > IRREGULAR:
            last = _period(_wide(own[rows - 1]), kind, start)
            while rows and _span(last, kind, start, weeks_end)[1] >= as_of:
                rows -= 1
                last = _period(_wide(own[max(rows - 1, 0)]), kind, start)
            periods = last - _period(_wide(own[0]), kind, start) + 1 if rows else 0
            if periods > max(MAX_SLOTS, MAX_SLOTS_PER_ROW * rows):
                kind, periods = IRREGULAR, rows
        elif kind == IRREGULAR and rows > 1 and not weeks_end:
            # The last period is taken to be as long as the one before it.
            rows = periods = rows - (own[rows - 1] + min(own[rows - 1] - own[rows - 2], 366) > as_of)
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
    """Give each period a slot: its value, its row in the panel, and the days it covers.

    A period with no row has the value `absent`. One with several rows is unknown.
    """
    for at in range(len(starts)):
        kind, start = _wide(frequency[at]), _wide(anchor[at])
        slots, rows = slice(offsets[at], offsets[at + 1]), slice(starts[at], starts[at] + finished[at])
        firsts, lasts, laid, sources = (
            first_days[slots],
            last_days[slots],
            slot_values[slots],
            slot_rows[slots],
        )
        days, given = dates[rows], values[rows]
        origin = _period(_wide(days[0]), kind, start)
        first, last = _span(origin, kind, start, weeks_end)
        length = last + 1 - first
        if kind == DAILY or WEEKLY <= kind <= FOUR_WEEKLY:  # periods of one length, end to end
            for slot in range(len(laid)):
                firsts[slot], lasts[slot] = first + slot * length, last + slot * length
        else:
            for slot in range(len(laid)):
                period = _wide(days[slot]) if kind == IRREGULAR else origin + slot
                firsts[slot], lasts[slot] = _span(period, kind, start, weeks_end)
        laid[:], sources[:] = absent, NO_ROW
        slot = 0
        for row in range(len(days)):
            # Most rows lie in the period after the last one's, which spares working it out.
            if not (slot < len(laid) and days[row] == (lasts[slot] if weeks_end else firsts[slot])):
                slot = row if kind == IRREGULAR else _period(_wide(days[row]), kind, start) - origin
            alone = sources[slot] == NO_ROW
            laid[slot] = given[row] if alone and np.isfinite(given[row]) else np.nan
            sources[slot] = starts[at] + row if alone else SEVERAL_ROWS
            slot += 1
