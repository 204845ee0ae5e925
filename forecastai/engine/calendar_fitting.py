"""Which calendar the distinct, sorted dates of one series fit."""

import numpy as np

from forecastai.core.frequency import STEPS, WEEKS, YEAR
from forecastai.core.jit import kernel
from forecastai.core.panel import Days, Ints
from forecastai.engine.periods import (
    BUSINESS_DAILY,
    DAILY,
    FORTNIGHTLY,
    FOUR_WEEKLY,
    IRREGULAR,
    MONTHLY,
    QUARTERLY,
    SEMI_MONTHLY,
    WEEKLY,
    month_of,
    month_start,
    period_of,
    wide,
)

INFER = -1  # in place of a frequency, where the user states none
OFF_CALENDAR = -3  # in place of a frequency, where the dates contradict the stated one
# Tried in this order: coarse before fine, and four weeks before the month that they could pass for.
CANDIDATES = (QUARTERLY, FOUR_WEEKLY, MONTHLY, SEMI_MONTHLY, FORTNIGHTLY, WEEKLY, BUSINESS_DAILY, DAILY)

MOSTLY = 0.8  # of dates must carry the calendar's label, or of steps its length: a holiday moves some
SHARING = 20  # one row in this many may share its period with another, as a year's last stub of a week does
EDGE_DAYS = 4  # a month's first or last working day is within four days of its edge
HALF_MONTH = 15
DAILY_SHARE = 0.25  # of steps must be one day, or a daily grid would be mostly holes
BY_CHANCE = 0.001  # dates that would fit a coarser calendar more often than this prove nothing
MAX_HOLES = 32  # periods for each row of a sparse series: past this they cost time and tell nothing


@kernel
def _commonest(counts: Ints) -> int:
    best = 0
    for at in range(len(counts)):
        if counts[at] > counts[best]:
            best = at
    return best


@kernel
def _month_labels(dates: Days, frequency: int) -> tuple[bool, int]:
    """Whether the dates are the labels of months, quarters or half-months, and the anchor if so."""
    same_day, phases = np.zeros(31, np.int64), np.zeros(3, np.int64)
    early = late = halves_start = halves_end = 0
    for day in dates:
        month = month_of(wide(day))
        since, left = day - month_start(month), month_start(month + 1) - 1 - day
        same_day[since] += 1
        phases[month % 3] += 1
        early += since < EDGE_DAYS
        late += left < EDGE_DAYS
        # The 1st and the 15th or 16th, or the 15th and the last day. A weekend moves each by up to two days.
        halves_start += since <= 2 or -1 <= since - HALF_MONTH <= 2
        halves_end += left <= 2 or -3 <= since - HALF_MONTH <= -1
    enough, phase = MOSTLY * len(dates), _commonest(phases)
    if frequency == SEMI_MONTHLY:
        from_15th = halves_start > halves_end and same_day[HALF_MONTH - 1] > 0
        return max(halves_start, halves_end) >= enough, HALF_MONTH - from_15th
    monthly = max(early, late, same_day[_commonest(same_day)]) >= enough
    if frequency == MONTHLY or phases[phase] < enough:
        return monthly and frequency == MONTHLY, 0
    return monthly, (phase + 1) % 3 if late >= enough else phase


@kernel
def _stride(dates: Days, frequency: int, anchor: int) -> tuple[int, int]:
    """The greatest number of periods that divides every step, and how many steps stay in one period."""
    stride = shared = 0
    before = period_of(wide(dates[0]), frequency, anchor)
    for at in range(1, len(dates)):
        period = period_of(wide(dates[at]), frequency, anchor)
        shared += period == before
        step = period - before
        while step and stride != 1:  # Euclid's algorithm
            stride, step = step, stride % step
        before = period
    return max(stride, 1), shared


@kernel
def own_calendar(dates: Days, stated: int, absent_is_zero: bool, weeks_end: bool) -> tuple[int, int]:
    """The coarsest calendar that the dates fit, or the stated one, and its anchor."""
    count = len(dates)
    phases, steps = np.zeros(28, np.int64), np.zeros(STEPS[QUARTERLY][1] + 2, np.int64)
    for at in range(count):
        phases[dates[at] % 28] += 1
        if at:
            steps[min(dates[at] - dates[at - 1], len(steps) - 1)] += 1
    for step in range(1, len(steps)):  # now the steps of up to so many days
        steps[step] += steps[step - 1]
    for frequency in CANDIDATES:
        if stated != INFER and frequency != stated:
            continue
        shortest, longest = STEPS[frequency]
        usual, days = steps[longest] - steps[shortest - 1], max(7 * WEEKS[frequency], 1)
        fits, anchor = usual >= MOSTLY * (count - 1), 0
        if frequency in (MONTHLY, QUARTERLY, SEMI_MONTHLY):
            labelled = False
            far_apart = steps[min(2 * shortest // 3, 20)] <= (1 - MOSTLY) * count
            if (stated != INFER or far_apart) and not (fits and frequency == MONTHLY):
                labelled, anchor = _month_labels(dates, frequency)
            # Half-months and fortnights take the same steps, and a few fortnights can pass for the labels.
            fortnights = steps[14] - steps[13] == count - 1
            fits = labelled and not fortnights if frequency == SEMI_MONTHLY else fits or labelled
        else:
            labels = np.zeros(max(days, 7), np.int64)
            for phase in range(28):
                labels[phase % len(labels)] += phases[phase]
            if days > 1:
                anchor = _commonest(labels)
                fits |= frequency == WEEKLY and labels[anchor] >= MOSTLY * count
            else:
                fits = absent_is_zero or usual >= DAILY_SHARE * (count - 1)
                if frequency == BUSINESS_DAILY and labels[2] + labels[3]:  # a Saturday or a Sunday
                    continue
        if stated == INFER and not (fits and count > 1):
            continue
        if (days > 1 or frequency == DAILY) and steps[days] - steps[days - 1] == count - 1:
            return frequency, anchor  # every step is exactly one period
        stride, shared = _stride(dates, frequency, anchor)
        if frequency == MONTHLY and shared:  # months of whole weeks start on either side of the 1st
            shift = -HALF_MONTH if weeks_end else HALF_MONTH
            shifted = _stride(dates, frequency, shift)
            if not shifted[1]:
                (stride, shared), anchor = shifted, shift
        if shared <= max(count // SHARING, 1):
            if stride == 1 or stated != INFER:
                return frequency, anchor
            break  # half-years, every third week and the like
    return (IRREGULAR if stated == INFER else OFF_CALENDAR), 0


@kernel
def _keeps_a_pace(dates: Days) -> bool:
    """Whether two steps in three are about as long as the one before, as with years or tens of days."""
    alike, pairs = 0, len(dates) - 2
    for at in range(pairs):
        step = dates[at + 1] - dates[at]
        alike += abs(dates[at + 2] - dates[at + 1] - step) <= step // 8
    return pairs >= 3 and 3 * alike >= 2 * pairs


@kernel
def follows_table(dates: Days, own: int, frequency: int, anchor: int) -> bool:
    """Whether the dates are too few to show a calendar of their own, and lie on the table's."""
    count = len(dates)
    if own != IRREGULAR and (YEAR[own] / YEAR[frequency]) ** (count - 1.0) < BY_CHANCE:
        return False
    periods = period_of(wide(dates[-1]), frequency, anchor) - period_of(wide(dates[0]), frequency, anchor)
    if periods > MAX_HOLES * count or _keeps_a_pace(dates) or _stride(dates, frequency, anchor)[1]:
        return False
    if frequency in (MONTHLY, QUARTERLY, SEMI_MONTHLY):
        of_whole_weeks = frequency == MONTHLY and anchor != 0  # whose labels wander about the month
        return of_whole_weeks or _month_labels(dates, frequency)[0]
    days, on_label = max(7 * WEEKS[frequency], 1), 0
    for day in dates:
        if frequency == BUSINESS_DAILY and (day + 3) % 7 >= 5:
            return False
        on_label += (day - anchor) % days == 0
    return on_label >= MOSTLY * count
