"""Summing order lines into periods, in memory that follows the number of sums."""

import datetime as dt
from collections.abc import Iterable, Iterator

import polars as pl
import polars.selectors as cs

from forecastai.core.wording import counted
from forecastai.files.formats.sheet import Sheet
from forecastai.files.inference.context import ATTRIBUTE, CLOSED, DRIVER, FLAG
from forecastai.files.inference.edges import partial_periods
from forecastai.files.inference.times import Clock, is_placeholder
from forecastai.files.options import PERIODS

SUM_ROWS = 200_000  # handed on at a time
_KEY = ("unique_id", "date")
_COUNT, _DATE = "count of ", "date of "


class Summing:
    """`period` is a key of PERIODS. What it knows of the file is there once the sums are handed on."""

    def __init__(self, sheet: Sheet, clock: Clock, period: str, keep_partial: bool) -> None:
        self.sheet, self.clock, self.period, self.keep_partial = sheet, clock, period, keep_partial
        self.every = PERIODS[period]
        self.days: set[dt.date] = set()  # that have a line with a quantity
        self.left_out: list[dt.date] = []
        self.count = 0

    def sums(self, batches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        parts: list[pl.DataFrame] = []
        for batch in batches:
            self.days.update(batch["date"].filter(batch["qty"].is_not_null()).unique().to_list())
            parts.append(_as_sums(batch, self.every))
            if sum(part.height for part in parts[1:]) > parts[0].height:
                parts = [_sum(parts)]
        if not parts:
            return
        self.days = {day for day in self.days if not is_placeholder(day)} or self.days
        if not self.keep_partial:
            self.left_out = sorted(
                {*partial_periods(self.days, self.every), *self.starts(self.clock.partial_days())}
            )
        sums = _finished(_sum(parts)).filter(~pl.col("date").is_in(self.left_out))
        if sums.is_empty():
            raise self.sheet.error(
                f"{min(self.days)} to {max(self.days)} covers no whole {self.period}. "
                "Export whole periods, or pass --keep-partial if no line is missing."
            )
        self.count = sums.height
        yield from sums.iter_slices(SUM_ROWS)

    def starts(self, days: Iterable[dt.date]) -> list[dt.date]:
        """The first day of the period of each."""
        return pl.Series(list(days), dtype=pl.Date).dt.truncate(self.every).to_list()

    def periods_that_lack_days(self) -> list[list[dt.date]]:
        """In groups that may each be cut short: all such periods, and the first and last on their own."""
        if not self.days:
            return []
        starts = pl.Series(sorted(set(self.starts(self.days))), dtype=pl.Date)
        days = pl.date_ranges(starts, starts.dt.offset_by(self.every), closed="left", eager=True)
        lacking = {start: set(own) - self.days for start, own in zip(starts, days.to_list(), strict=True)}
        traded = {day.weekday() for day in self.days}
        edges = [start for start in (starts[0], starts[-1]) if traded & {d.weekday() for d in lacking[start]}]
        edges += self.starts(self.clock.days_in_doubt())
        return list(
            filter(None, [[start for start in starts if lacking[start]], *([edge] for edge in edges)])
        )

    def frequency(self) -> str | None:
        """As the settings call it. Summing repeats by day leaves months what they are."""
        if self.period != "day":
            return f"{self.period}ly"
        if not any(day + dt.timedelta(1) in self.days for day in self.days - {dt.date.max}):
            return None
        return "daily" if any(day.weekday() > 4 for day in self.days) else "business_daily"

    def __str__(self) -> str:
        said = f"summed by {self.period} into {counted(self.count, 'row')}"
        if self.left_out:
            periods = " and ".join(f"the {self.period} of {start}" for start in self.left_out)
            said += f"; left out {periods}, which the file covers only in part (see --keep-partial)"
        return said


def _as_sums(lines: pl.DataFrame, every: str) -> pl.DataFrame:
    """Each line as a sum of itself, with what is needed to merge sums."""
    counts = cs.starts_with(DRIVER).is_not_null().cast(pl.UInt32).name.prefix(_COUNT)
    dates = (
        pl.when(pl.col(name).is_not_null()).then("date").alias(_DATE + name)
        for name in lines.select(cs.starts_with(ATTRIBUTE)).columns
    )
    return lines.with_columns(pl.col("date").dt.truncate(every), counts, *dates)


def _sum(parts: list[pl.DataFrame]) -> pl.DataFrame:
    """An event on any line is the period's, as in a file of events. But one closed day closes no week."""
    qty, closed = pl.col("qty"), cs.by_name(FLAG + CLOSED, require_all=False)
    latest = (
        pl.col(name).sort_by(_DATE + name, name).last()
        for name in parts[0].select(cs.starts_with(ATTRIBUTE)).columns
    )
    sums = (
        pl.concat(parts)
        .group_by(_KEY, maintain_order=True)
        .agg(
            pl.col("row").first(),
            pl.when(qty.count() > 0).then(qty.sum()),
            cs.starts_with(DRIVER, _COUNT).sum(),
            (cs.starts_with(FLAG) - closed).any(),
            closed.all(),
            cs.starts_with(_DATE).max(),
            *latest,
        )
    )
    return sums.select(parts[0].columns)


def _finished(sums: pl.DataFrame) -> pl.DataFrame:
    """A driver is the plain mean of its lines: weighted by quantity, it would follow the outlier."""
    drivers = sums.select(cs.starts_with(DRIVER)).columns
    means = ((pl.col(name) / pl.col(_COUNT + name)).fill_nan(None) for name in drivers)
    return sums.with_columns(means).drop(cs.starts_with(_COUNT, _DATE))
