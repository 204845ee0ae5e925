"""Whether order lines cover the first and the last of the periods that they are summed into."""

import datetime as dt
from collections.abc import Collection

import numpy as np
import polars as pl

USUAL_PAUSES = 0.95  # the share of a file's pauses that count as usual; a yearly shutdown does not
HOLIDAY_AMONG = 15  # trading days: a period of this many may begin or end with a holiday
SHORTEST_MONTH = 28


def partial_periods(dates: Collection[dt.date], every: str) -> list[dt.date]:
    """The edge periods in which the file starts later, or stops sooner, than its own rhythm explains."""
    if not dates:
        return []
    days = np.array(sorted(dates), "datetime64[D]")
    starts = pl.Series([min(dates), max(dates)]).dt.truncate(every)
    begins, ends = starts.to_numpy(), starts.dt.offset_by(every).to_numpy()
    is_monthly = len(days) > 1 and np.diff(days).astype(int).min() >= SHORTEST_MONTH
    if is_monthly:
        ticks = days.astype("datetime64[M]").astype(int)
        begins, ends = (edge.astype("datetime64[M]").astype(int) for edge in (begins, ends))
    else:
        new_years = [dt.date(start.year, 1, 1) for start in starts]
        calendar = np.busdaycalendar(_trading_week(days), [day for day in new_years if day not in dates])
        ticks, begins, ends = (
            np.busday_count(begins[0], at, busdaycal=calendar) for at in (days, begins, ends)
        )
    pause = np.quantile(np.diff(ticks) - 1, USUAL_PAUSES, method="higher") if len(days) > 1 else 0
    missed = np.array([ticks[0] - begins[0], ends[1] - ticks[-1] - 1])
    return sorted(set(starts.filter(missed > np.maximum(pause, ends - begins >= HOLIDAY_AMONG))))


def _trading_week(days: np.ndarray) -> list[bool]:
    """Monday to Sunday. A file of under a week shows no closed day, so at least Monday to Friday count."""
    weekdays = {day.weekday() for day in days.tolist()}
    if (days[-1] - days[0]).astype(int) < 6:
        weekdays |= set(range(7 if max(weekdays) > 4 else 5))
    return [weekday in weekdays for weekday in range(7)]
