"""Telling a restatement, which is ordinary, from a load that would destroy stored quantities by accident."""

import calendar
import datetime as dt
from collections import Counter
from collections.abc import Collection
from itertools import pairwise
from statistics import median_low

from forecastai.core.wording import counted
from forecastai.db.load.demand import Load, Overwritten
from forecastai.files.formats.cells import quoted
from forecastai.files.options import PERIODS
from forecastai.files.stream import DemandFile

SERIES_EXAMINED = 200  # for their calendars; a change of calendar moves quantities more than restatements do
ON_CALENDAR = 0.9  # the share of a series' dates that show its calendar
SCALED = 1.5  # a quarter has three months, and every other step between periods is larger


def refuse_accidents(file: DemandFile, load: Load) -> None:
    """Each of these is something that a user could mean, and then says with --force."""
    for check in (_erased, _cut_off, _another_series, _other_periods, _part_of_a_period):
        if problem := check(file, load):
            raise file.sheet.error(f"{problem} Nothing was loaded. If you mean it, pass --force.")


def _erased(file: DemandFile, load: Load) -> str | None:
    if not file.seen.empty or not (found := load.first_erased()):
        return None
    return (
        f"row {found.row} has no quantity, and would erase {_stored(found)} "
        f"({counted(found.rows, 'such row')} in all). Fill it in, or remove the row."
    )


def _cut_off(file: DemandFile, load: Load) -> str | None:
    found = file.sheet.ends_in_mid_line and not file.summing and load.last_lowered(file.seen.last_row)
    if not found or not f"{found.old:.15g}".startswith(f"{found.new:.15g}"):
        return None
    return f"the last line stops at {found.new:.15g}, the first digits of {_stored(found)}. Export it again."


def _another_series(file: DemandFile, load: Load) -> str | None:
    """north/sales.csv and south/sales.csv would both be the series `sales`."""
    if not file.is_named_by_path:
        return None
    compared, changed, _ = map(sum, zip((0, 0, 0), *load.changes_by_date().values(), strict=True))
    if 2 * changed <= compared:
        return None
    return (
        f"the series {quoted(file.layout.names[0])} is named after the file, and {changed:,} of the "
        f"{compared:,} quantities that are already stored under that name differ. Say which series this is "
        "with --series-name."
    )


def _other_periods(file: DemandFile, load: Load) -> str | None:
    lengths = list(PERIODS)
    for name, before, after, stored_dates, loaded_dates in load.most_changed(SERIES_EXAMINED):
        stored, loaded = _period(stored_dates), file.period or _period(loaded_dates)
        if not stored or not loaded or stored == loaded:
            continue
        # A few dates may look like months by chance, so the quantities must then look like it too.
        if lengths.index(loaded) > lengths.index(stored):
            is_sure, advice = file.period or after > SCALED * before, f"Export it by {stored}."
        else:
            is_sure, advice = stored != "quarter" or before > SCALED * after, f"Pass --aggregate {stored}."
        if is_sure:
            return (
                f"{quoted(name)} is stored by {stored}, but the file has it by {loaded}, so one {loaded} "
                f"would replace one {stored}. {advice}"
            )
    return None


def _part_of_a_period(file: DemandFile, load: Load) -> str | None:
    """Monday to Friday may be all of a week. If it is, few stored sums fall."""
    if not file.summing or not (groups := file.summing.periods_that_lack_days()):
        return None
    counts = load.changes_by_date()
    for dates in groups:
        compared, _, lowered = map(
            sum, zip((0, 0, 0), *(counts[d] for d in dates if d in counts), strict=True)
        )
        # Among many sparse series, not every one sells on the days that are missing.
        share = 0.5 if lowered < 10 else 0.2
        if lowered > share * compared and (found := load.first_lowered(dates)):
            period = file.summing.period
            return (
                f"it has lines for only part of the {period} of {found.date}, and {found.new:.15g} would "
                f"replace {_stored(found)} ({counted(found.rows, 'lower sum')} in all). "
                f"Export whole {period}s."
            )
    return None


def _stored(found: Overwritten) -> str:
    return f"the {found.old:.15g} that is stored for {quoted(found.name)} on {found.date}"


def _period(dates: Collection[dt.date]) -> str | None:
    """The key of PERIODS that these dates of one series stand for, if they show it."""
    if len(dates) < 2:
        return None
    gaps = [(later - earlier).days for earlier, later in pairwise(sorted(dates))]
    month_ends = sum(date.day == calendar.monthrange(date.year, date.month)[1] for date in dates)
    if max(month_ends, *Counter(date.day for date in dates).values()) >= ON_CALENDAR * len(dates):
        if len({date.month % 3 for date in dates}) > 1:
            return "month"
        return "quarter" if len(dates) > 2 and max(gaps) <= 92 else None
    if max(Counter(date.weekday() for date in dates).values()) >= ON_CALENDAR * len(dates):
        return "week" if median_low(gaps) == 7 else None
    return "day" if len(dates) > 2 or gaps[0] < 7 else None
