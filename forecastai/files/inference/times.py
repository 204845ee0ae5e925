"""The times of day beside a file's dates: which day they belong to, and how much of it they cover."""

import datetime as dt
import zoneinfo

import numpy as np
import polars as pl

from forecastai.core.errors import InputError
from forecastai.files.formats.cells import as_text
from forecastai.files.formats.sheet import Sheet

TIME = r"(?i)[T\s]+(\d{1,2}):(\d\d)(?::\d\d(?:[.,]\d+)?)?\s*([ap]m)?\s*(?:(Z|UTC)|([+-])(\d\d):?(\d\d)?)?\s*$"
_REAL_YEARS = (1901, 2199)
NOON = 720  # minutes
USUAL_DAYS = 0.95  # the share of days whose hours count as usual
ENOUGH_DAYS = 3  # to show the usual hours


def without_times(cells: pl.Series) -> pl.Series:
    """Order lines have millions of distinct times, but few distinct days."""
    if cells.dtype in (pl.Date, pl.Datetime):
        return cells if cells.dtype == pl.Date else cells.dt.date()
    cells = as_text(cells)
    return cells.str.replace(TIME, "") if cells.str.contains(":", literal=True).any() else cells


class Clock:
    """Follows the times of a whole file. With no `zone`, a day is taken as it is written."""

    def __init__(self, sheet: Sheet, zone: str | None) -> None:
        if zone and zone not in zoneinfo.available_timezones():
            raise InputError(f"--timezone {zone} is unknown. Give one such as Europe/Berlin or UTC.")
        self.sheet, self.zone = sheet, zone
        self.hours: dict[dt.date, tuple[int, int]] = {}  # each day's first and last minute
        self.may_be_midnights, self.says_utc = True, False  # local ones, stored in UTC

    def local_days(self, cells: pl.Series, dates: pl.Series, days: pl.Series) -> pl.Series:
        """`dates` are the cells without their times, and `days` what those say."""
        if (times := _times(cells, dates)) is None:
            return days
        times = times.with_columns(day=days)
        if self.zone:
            times = self._in_zone(times, self.zone)
        timed = times.drop_nulls(["day", "minute"])
        self.says_utc |= bool((timed["offset"] == 0).any())
        self.may_be_midnights &= not timed["offset"].fill_null(0).ne(0).any()
        self.may_be_midnights = self.may_be_midnights and timed["minute"].n_unique() <= 2
        spans = timed.group_by("day").agg(first=pl.min("minute"), last=pl.max("minute"))
        for day, first, last in spans.iter_rows():
            known = self.hours.get(day, (first, last))
            self.hours[day] = min(first, known[0]), max(last, known[1])
        return times["day"]

    def require_zone(self) -> None:
        """Call once all dates are read. A midnight east of Greenwich is written as the day before."""
        minutes = {minute for span in self.hours.values() for minute in span}
        # A single time that is noon, or that names no zone, is a habit of the export.
        is_habit = len(minutes) == 1 and (not self.says_utc or NOON in minutes)
        if self.zone or not self.may_be_midnights or is_habit or len(minutes) > 2 or not any(minutes):
            return
        stamps = [
            dt.datetime.combine(day, dt.time(*divmod(minute, 60)), dt.UTC)
            for day, span in self.hours.items()
            for minute in span
            if not is_placeholder(day)
        ]
        for zone in map(zoneinfo.ZoneInfo, zoneinfo.available_timezones()):
            if all(stamp.astimezone(zone).time() == dt.time() for stamp in stamps) and (
                early := [stamp for stamp in stamps if stamp.astimezone(zone).date() > stamp.date()]
            ):
                raise self.sheet.error(
                    f"times such as {min(early):%Y-%m-%d %H:%M} look like local midnights stored in UTC, "
                    "a day early. Name their time zone, as in --timezone Europe/Berlin, or keep the days "
                    "as they are written with --timezone UTC."
                )

    def partial_days(self) -> list[dt.date]:
        """The first day if it opens later, and the last if it closes sooner, than the other days explain."""
        days = sorted(day for day in self.hours if not is_placeholder(day))
        if len(days) <= ENOUGH_DAYS:
            return []
        opening = {day: -self.hours[day][0] for day in days}
        closing = {day: self.hours[day][1] for day in days}
        return [day for day, reach in ((days[0], opening), (days[-1], closing)) if _falls_short(day, reach)]

    def days_in_doubt(self) -> list[dt.date]:
        """Those, or every day that has times, if they are too few to show the usual hours."""
        timed = [day for day, (_, last) in self.hours.items() if last]
        return timed if len(self.hours) <= ENOUGH_DAYS else self.partial_days()

    def _in_zone(self, times: pl.DataFrame, zone: str) -> pl.DataFrame:
        utc = pl.col("day").cast(pl.Datetime) + pl.duration(
            minutes=pl.col("minute") - pl.col("offset").fill_null(0)
        )
        local = times.select(utc.dt.replace_time_zone("UTC").dt.convert_time_zone(zone)).to_series()
        minutes, has_offset = _minutes(local), times["offset"].is_not_null()
        # A time that names no zone is local already, unless all of them turn out to be midnights.
        self.may_be_midnights &= not minutes.filter(~has_offset).ne(0).any()
        moved = local.is_not_null() & (has_offset | self.may_be_midnights)
        moved &= times["day"].dt.year().is_between(*_REAL_YEARS).fill_null(False)
        return times.with_columns(
            day=local.dt.date().zip_with(moved, times["day"]), minute=minutes.zip_with(moved, times["minute"])
        )


def is_placeholder(day: dt.date) -> bool:
    """What systems write for an unknown date, such as 1900-01-01, says nothing of a file's span."""
    return not _REAL_YEARS[0] <= day.year <= _REAL_YEARS[1] or day == dt.date(1970, 1, 1)


def _falls_short(day: dt.date, reach: dict[dt.date, int]) -> bool:
    """By more than an hour, and than the days vary. A Saturday is held against other Saturdays."""
    others = [other for other in reach if other != day]
    alike = [other for other in others if other.weekday() == day.weekday()]
    minutes = [reach[other] for other in (alike if len(alike) >= ENOUGH_DAYS else others)]
    least, low, usual = np.quantile(minutes, [1 - USUAL_DAYS, 0.25, 0.5], method="lower")
    return bool(reach[day] < least - max(60, 3 * (usual - low)))


def _minutes(moments: pl.Series) -> pl.Series:
    return moments.dt.hour().cast(pl.Int32) * 60 + moments.dt.minute()


def _times(cells: pl.Series, dates: pl.Series) -> pl.DataFrame | None:
    """Each cell's minute of the day, and the minutes by which it says that it is ahead of UTC."""
    if isinstance(cells.dtype, pl.Datetime):
        times = pl.select(minute=_minutes(cells), offset=pl.lit(None, pl.Int32))
        if not cells.dtype.time_zone:
            return times
        return times.with_columns(
            offset=(cells.dt.base_utc_offset() + cells.dt.dst_offset()).dt.total_minutes()
        )
    if cells.dtype == pl.Date or not (cells := as_text(cells)).str.contains(":", literal=True).any():
        return None
    texts = cells.str.slice(dates.str.len_chars()).to_frame("text")
    hour, minute, half, utc, sign, hours, minutes = (pl.col("text").str.extract(TIME, n) for n in range(1, 8))
    hour, is_pm = hour.cast(pl.Int32, strict=False), half.str.to_lowercase() == "pm"
    ahead = pl.concat_str(sign, pl.lit("1")).cast(pl.Int32) * (
        hours.cast(pl.Int32, strict=False) * 60 + minutes.cast(pl.Int32, strict=False).fill_null(0)
    )
    minute = (hour % 12 + 12 * is_pm).fill_null(hour) * 60 + minute.cast(pl.Int32, strict=False)
    distinct = texts.unique().with_columns(
        minute=minute.clip(0, 1439).cast(pl.Int32),
        offset=pl.when(utc.is_not_null()).then(0).otherwise(ahead),
    )
    return texts.join(distinct, "text", "left", maintain_order="left").drop("text")
