"""A demand file of any layout as rows of id, date and quantity."""

from __future__ import annotations

import datetime as dt
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl

from forecastai.errors import InputError
from forecastai.files.dates import DateReader
from forecastai.files.layout import TOTAL, find_layout
from forecastai.files.numbers import NumberReader
from forecastai.files.options import DATE_ORDERS, PERIODS, ReadOptions
from forecastai.files.table import coded, joined
from forecastai.files.text import counted, quoted
from forecastai.panel import Days, Floats, Ints, row_keys, to_date

MAX_ROWS_IN_MEMORY = 100_000_000  # about 15 GB while they are cleaned; the database has no such limit
SUM_ROWS = 200_000  # handed on at a time
_KEY = ("unique_id", "date")


@dataclass(frozen=True)
class Demand:
    """All rows in the file's order, as `Panel.from_rows` takes them."""

    ids: list[str]
    series: Ints
    dates: Days
    values: Floats
    understood: str


def read_demand(path: Path, options: ReadOptions) -> Demand:
    file = DemandFile(path, options)
    batches, count = [], 0
    for batch in file.batches():
        batches.append(batch)
        if (count := count + batch.height) > MAX_ROWS_IN_MEMORY:
            raise InputError(
                f"{path} has over {MAX_ROWS_IN_MEMORY:,} rows. Use `db load` and `outliers run`."
            )
    rows = pl.concat(batches)
    ids, series = coded(rows["unique_id"])
    dates = rows["date"].to_physical().to_numpy(writable=True)
    keys = row_keys(series, dates)
    in_order = np.sort(keys)
    if len(repeated := in_order[1:][in_order[1:] == in_order[:-1]]):
        twins = np.flatnonzero(keys == repeated[0])
        raise file.duplicate_error(
            ids[int(series[twins[0]])], to_date(dates[twins[0]]), rows["row"][twins], len(np.unique(repeated))
        )
    return Demand(ids, series, dates, rows["qty"].to_numpy(writable=True), file.understood())


@dataclass
class Seen:
    """What the latest pass over a file has met."""

    ids: set[str] = field(default_factory=set)
    days: set[dt.date] = field(default_factory=set)
    rows: int = 0
    empty: int = 0
    sums: int = 0
    left_out: int = 0
    first_left_out: str = ""


class DemandFile:
    """Streams a file in flat memory. Looking for duplicates is left to whoever keeps the rows."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.layout = layout = find_layout(path, options)
        self.table, self.sheet, self.aggregate = layout.table, layout.table.sheet, options.aggregate
        self.dates = DateReader(self.sheet, options.date_order, self._date_cells, layout.unit)
        self.numbers = NumberReader(
            self.sheet, options.decimal, lambda: map(self._cells, self.table.blocks())
        )
        self.seen = Seen()

    def batches(self) -> Iterator[pl.DataFrame]:
        """Frames of row (its number in the file), unique_id, date and qty (null when missing)."""
        self.seen = Seen()
        batches = (batch for batch in map(self._read, self.table.blocks()) if batch.height)
        for batch in self._summed(batches, PERIODS[self.aggregate]) if self.aggregate else batches:
            self.seen.ids.update(batch["unique_id"].unique().to_list())
            self.seen.days.update(batch["date"].unique().to_list())
            yield batch
        if not self.seen.rows:
            raise self.sheet.error(f"found no row with a date and a quantity ({self.layout}).")

    def understood(self) -> str:
        """One line on how the file was read, once all batches are through."""
        seen, parts = self.seen, [self.sheet.form, str(self.layout)]
        if self.dates.order:
            parts.append(f"dates {DATE_ORDERS[self.dates.order]}")
        if self.numbers.decimal:
            parts.append(f"decimal {self.numbers.decimal}")
        parts.append(f"{len(seen.ids):,} series, {counted(seen.rows, 'row')}")
        parts[-1] += f" from {min(seen.days)} to {max(seen.days)}"
        if seen.empty:
            parts[-1] += f", {counted(seen.empty, 'empty cell')}"
        if self.aggregate:
            parts.append(f"summed by {self.aggregate} into {counted(seen.sums, 'row')}")
        if seen.left_out:
            parts.append(
                f"left out {counted(seen.left_out, 'row')} of notes or totals ({seen.first_left_out})"
            )
        return f"Read {self.sheet.path.name}: {'; '.join(parts)}."

    def duplicate_error(self, unique_id: str, date: object, rows: Iterable[int], pairs: int) -> InputError:
        """`pairs` counts the pairs of series and date that repeat; the other arguments describe one."""
        numbers = [str(row) for row in sorted(set(rows))[:5]]
        where = f"rows {', '.join(numbers)}" if len(numbers) > 1 else f"two columns of row {numbers[0]}"
        return self.sheet.error(
            f"{quoted(unique_id)} has more than one quantity for {date}, in {where} "
            f"({counted(pairs, 'such date')} in all). Remove the repeats, name every column of the id with "
            "--id-column, or sum them with --aggregate day, week, month or quarter."
        )

    def _date_cells(self) -> Iterable[pl.Series]:
        if self.layout.dates:
            return (joined(block, self.layout.dates) for block in self.table.blocks())
        return [pl.Series([self.table.names[column] for column in self.layout.quantities])]

    def _cells(self, block: pl.DataFrame) -> pl.Series:
        """The quantity cells, row by row."""
        columns = [str(column) for column in self.layout.quantities]
        if len(columns) == 1:
            return block[columns[0]]
        down = pl.concat(block.select(columns).get_columns(), rechunk=True)
        return down.gather(np.arange(len(down)).reshape(len(columns), -1).T.ravel())

    def _read(self, block: pl.DataFrame) -> pl.DataFrame:
        layout, width = self.layout, len(self.layout.quantities)
        cells = self._cells(block)
        values, unreadable = self.numbers.read(cells)
        ids = self.table.texts(block, layout.ids)
        if layout.dates:
            dates = self.dates.read(joined(block, layout.dates))
            suspect = dates.is_null().to_numpy()
        else:
            dates = self._periods()
            has_value = values.is_not_null().to_numpy().reshape(-1, width).any(axis=1)
            is_note = ~has_value & (block.select(_filled_cells()).to_series() < 2).to_numpy()
            suspect = is_note | ids.str.contains(TOTAL).to_numpy()
        if suspect.any():
            self._leave_out(block.filter(suspect))
        if layout.ids and (nameless := (ids == "").to_numpy() & ~suspect).any():
            problem = (
                f"the series id ({self.table.label(*layout.ids)}) is empty. Fill it in, or remove the row."
            )
            raise self.sheet.error(problem, block["row"][int(nameless.argmax())])
        wanted = pl.Series(np.repeat(~suspect, width))
        if len(bad := (unreadable & wanted).arg_true()):
            raise self.numbers.error(cells[bad[0]], block["row"][bad[0] // width])

        down, across = np.divmod(np.arange(len(cells), dtype=np.uint32), np.uint32(width))
        rows = pl.DataFrame(
            {
                "row": block["row"].gather(down),
                "unique_id": ids.gather(down) if layout.ids else pl.Series(layout.names).gather(across),
                "date": dates.gather(down if layout.dates else across),
                "qty": values,
            }
        ).filter(wanted)
        self.seen.empty += rows["qty"].null_count()
        if width > 1:  # a grid has a cell for every period, whether or not the series existed then
            rows = rows.drop_nulls("qty")
        self.seen.rows += rows.height
        return rows

    def _periods(self) -> pl.Series:
        [headers] = self._date_cells()
        dates = self.dates.read(headers)
        if dates.has_nulls():
            raise self.dates.error(headers.filter(dates.is_null())[0], self.table.header + 1)
        return dates

    def _leave_out(self, block: pl.DataFrame) -> None:
        """Count notes and totals. Any other row without a date is an error, lest data be lost."""
        block = block.filter(_filled_cells() > 0)
        dates = joined(block, self.layout.dates) if self.layout.dates else [""] * block.height
        for (row, *cells), date in zip(block.iter_rows(), dates, strict=True):
            filled = [cell for cell in cells if cell and cell.strip()]
            dated = re.search(r"\d", date or "") and (len(filled) > 1 or re.match(r"\s*\d", date))
            valued = any(re.search(r"\d", cells[column] or "") for column in self.layout.quantities)
            is_total = any(re.match(TOTAL, cell) or cell.endswith(" Total") for cell in filled)
            if dated or (valued and not is_total):
                raise self.dates.error(date, row)
            self.seen.first_left_out = self.seen.first_left_out or f"from row {row}, {quoted(filled[0])}"
            self.seen.left_out += 1

    def _summed(self, batches: Iterable[pl.DataFrame], every: str) -> Iterator[pl.DataFrame]:
        """Memory follows the number of sums, not of order lines."""
        parts: list[pl.DataFrame] = []
        for batch in batches:
            parts.append(batch.with_columns(pl.col("date").dt.truncate(every)))
            if sum(part.height for part in parts[1:]) > parts[0].height:
                parts = [_sum(parts)]
        if parts:
            sums = _sum(parts)
            self.seen.sums = sums.height
            yield from sums.iter_slices(SUM_ROWS)


def _filled_cells() -> pl.Expr:
    return pl.sum_horizontal(pl.col(pl.String).str.strip_chars() != "")


def _sum(parts: list[pl.DataFrame]) -> pl.DataFrame:
    qty = pl.col("qty")
    groups = pl.concat(parts).group_by(_KEY, maintain_order=True)
    return groups.agg(pl.col("row").first(), pl.when(qty.count() > 0).then(qty.sum())).select(
        "row", *_KEY, "qty"
    )
