"""Telling totals from series. A label raises the suspicion, and arithmetic settles it."""

from collections.abc import Iterable
from itertools import chain

import numpy as np
import polars as pl

# Broad, since arithmetic has the last word. An id ending in "/" lacks its last part, as a subtotal's does.
TOTAL = (
    r"(?i)tota+l|gesamt|ergebnis|summe\b|\b(sum|suma|soma|somm[ae]|result|overall)\b|^all$"
    r"|[合总総小][計计]|итог|/$"
)
ROUNDING = 0.01  # of a total's volume: the rows above it may each have been rounded for show
ENOUGH_DATES = 3


def suspects(ids: pl.Series) -> list[str]:
    return ids.filter(ids.str.contains(TOTAL)).to_list()


class Leaders:
    """Each date's sum and its largest row, which give away a total that has an ordinary label."""

    def __init__(self) -> None:
        self.dates = pl.DataFrame(
            schema={"date": pl.Date, "unique_id": pl.String, "qty": pl.Float64, "sum": pl.Float64}
        )

    def add(self, rows: pl.DataFrame) -> None:
        rows = pl.concat([self.dates, rows.select("date", "unique_id", "qty", sum="qty")]).drop_nulls("qty")
        dates = rows.with_row_index().group_by("date").agg(pl.col("index").max_by("qty"), pl.sum("sum"))
        self.dates = rows[dates["index"]].with_columns(dates["sum"])

    def sum_of_others(self) -> str | None:
        """The series that is half of every date's sum, if enough dates rule out chance."""
        dates = self.dates.filter(pl.col("qty") > 0)
        gap = (dates["sum"] - 2 * dates["qty"]).abs()
        if dates.height < ENOUGH_DATES or not (gap <= ROUNDING * dates["qty"]).all():
            return None
        name, count = dates["unique_id"].value_counts(sort=True).row(0)
        return name if 2 * count > dates.height else None  # it ties where only one other series sold


def find_totals(batches: Iterable[pl.DataFrame]) -> set[str]:
    """The suspects that are, on their dates, the sum of a run of rows just above or just below them."""
    rows, whole = _running_sums(batches)
    passed = np.zeros(len(whole))  # the suspects so far that turned out to be series
    starts = [np.zeros(len(whole))]  # the running sum at the top, and at each total: a run begins at one
    totals, series = set(), set()
    for place, (name, *columns) in enumerate(rows):
        days, qty, above = map(np.array, columns)
        ends = [whole[days]]
        if place + 1 < len(rows) and rows[place + 1][1] == columns[0]:
            ends.append(np.array(rows[place + 1][3]))
        here, peak, slack = above + passed[days], np.abs(qty).argmax(), ROUNDING * np.abs(qty).sum()
        near = (s for s in reversed(starts) if abs(here[peak] - s[days[peak]] - qty[peak]) < slack)
        runs = chain((end - above for end in ends), (here - start[days] for start in near))
        if any(np.abs(run - qty).sum() < slack for run in runs):
            totals.add(name)
            starts.append(starts[-1].copy())
            starts[-1][days] = here
        else:
            series.add(name)
            passed[days] += qty
    return totals - series


def _running_sums(batches: Iterable[pl.DataFrame]) -> tuple[list[tuple], np.ndarray]:
    """Each suspect's id, dates, quantities and the sums of ordinary rows above; and each date's whole sum.

    A date is given by its position among the latter.
    """
    sums, found = pl.DataFrame(schema={"date": pl.Date, "sum": pl.Float64}), []
    for batch in batches:
        is_suspect = pl.col("unique_id").is_in(suspects(batch["unique_id"].unique()))
        rows = batch.filter(pl.col("qty").is_finite())
        rows = rows.with_columns(sum=pl.when(is_suspect).then(0.0).otherwise("qty"))
        rows = pl.concat([sums, rows], how="diagonal")
        found.append(rows.with_columns(pl.col("sum").cum_sum().over("date")).filter(is_suspect))
        sums = rows.group_by("date").agg(pl.col("sum").sum()).sort("date")
    rows = pl.concat(found)
    rows = rows.with_columns(
        day=sums["date"].search_sorted(rows["date"]),
        repeat=pl.int_range(pl.len()).over("unique_id", "date"),  # every group may have a "Subtotal"
    )
    groups = rows.group_by("unique_id", "repeat", maintain_order=True).agg("day", "qty", "sum")
    return groups.drop("repeat").rows(), sums["sum"].to_numpy()
