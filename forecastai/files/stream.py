"""A demand file of any layout as batches of id, date and quantity."""

import datetime as dt
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from forecastai.core.errors import InputError
from forecastai.core.series import ID_JOINER, join_keys
from forecastai.core.wording import counted
from forecastai.files.formats.cells import as_rows, as_text, quoted, stacked
from forecastai.files.inference.context import ATTRIBUTE, OTHER, ContextColumns, Wanted
from forecastai.files.inference.dates import DateReader
from forecastai.files.inference.layout import find_layout
from forecastai.files.inference.numbers import NumberReader
from forecastai.files.inference.table import filled_cells, joined
from forecastai.files.inference.totals import TOTAL, Leaders, find_totals, suspects
from forecastai.files.options import DATE_ORDERS, ReadOptions
from forecastai.files.summing import Summing

_LENGTHS = {"week": {7}, "month": {28, 29, 30, 31}, "quarter": {90, 91, 92}}  # days


@dataclass
class Seen:
    """What the latest pass over a file has met."""

    ids: set[str] = field(default_factory=set)
    days: set[dt.date] = field(default_factory=set)  # as handed on
    totals: set[str] = field(default_factory=set)
    keys: dict[str, list[str]] = field(default_factory=dict)  # of the ids that another key could share
    leaders: Leaders = field(default_factory=Leaders)
    ids_filled: int = 0
    rows: int = 0
    last_row: int = 0
    empty: int = 0
    left_out: int = 0
    first_left_out: str = ""


class DemandFile:
    """Streams a file in flat memory. Looking for duplicates is left to whoever keeps the rows."""

    def __init__(self, path: Path, options: ReadOptions, wanted: Wanted) -> None:
        self.wanted = wanted
        self.layout = layout = find_layout(path, options, wanted)
        self.key = layout.key
        self.context = replace(layout.context, groups=self.key | layout.context.groups)
        # Which column of a batch stands for each of the file's. One line's cell says nothing of a sum.
        if options.aggregate:
            given_back = self.context.names
        else:
            given_back = {c: f"{OTHER}{c}" for c in layout.others} | ContextColumns(self.context.groups).names
        self.given_back = {
            c: given_back[c] for c in layout.others if c in given_back and not wanted.for_loading
        }
        self.table, self.sheet, self.options = layout.table, layout.table.sheet, options
        self.dates = DateReader(self.sheet, options, self._date_cells, layout.unit)
        self.numbers = NumberReader(self.sheet, options.decimal, self._number_cells)
        self.seen, self.summing = Seen(), None
        if options.aggregate:
            self.summing = Summing(self.sheet, self.dates.clock, options.aggregate, options.keep_partial)
        self.may_have_totals = bool(layout.ids) or (len(set(layout.names)) > 1 and not options.qty_columns)

    @property
    def is_named_by_path(self) -> bool:
        return not self.layout.ids and len(set(self.layout.names)) == 1 and not self.options.series_name

    @property
    def period(self) -> str | None:
        """The key of PERIODS that each row is known to cover, by being summed or written as in 2024-03."""
        if self.summing and self.summing.period != "day":
            return self.summing.period
        return (
            next((name for name, days in _LENGTHS.items() if self.dates.spans <= days), None)
            if self.dates.spans
            else None
        )

    def batches(self) -> Iterator[pl.DataFrame]:
        """Frames of row (its number in the file), unique_id, date and qty (null when missing).

        Attributes, drivers, flags and other columns follow, each under its prefix.
        """
        self.seen = Seen()
        batches = (batch for batch in map(self._without_totals, self._rows(self.seen)) if batch.height)
        for batch in self.summing.sums(batches) if self.summing else batches:
            self.seen.days.update(batch["date"].unique().to_list())
            if self.may_have_totals:
                self.seen.leaders.add(batch)
            yield batch
        if not self.seen.rows:
            raise self.sheet.error(f"found no row with a date and a quantity ({self.layout}).")

    def understood(self) -> str:
        """One line on how the file was read, once all batches are through."""
        seen, parts = self.seen, [self.sheet.form, str(self.layout)]
        if self.dates.order:
            parts.append(f"dates {DATE_ORDERS[self.dates.order]}")
        if self.options.timezone:
            parts.append(f"days in {self.options.timezone}")
        if self.numbers.decimal:
            parts.append(f"decimal {self.numbers.decimal}")
        parts.append(f"{len(seen.ids):,} series, {counted(seen.rows, 'row')}")
        days = (self.summing and self.summing.days) or seen.days
        parts[-1] += f" from {min(days)} to {max(days)}"
        if seen.empty:
            parts[-1] += f", {counted(seen.empty, 'empty cell')}"
        if self.summing:
            parts.append(str(self.summing))
        if seen.ids_filled:
            parts.append(f"took {counted(seen.ids_filled, 'empty id cell')} from the row above")
        if seen.totals:
            parts.append(f"left out {_some(seen.totals)} as the sum of other rows")
        if self.may_have_totals and (kept := suspects(pl.Series(list(seen.ids), dtype=pl.String))):
            parts.append(f"kept {_some(kept)} as series, not being the sum of other rows")
        if len(seen.ids) > 2 and (total := seen.leaders.sum_of_others()):
            parts.append(
                f"kept {quoted(total)}, but it is the sum of all other series: remove it if it is a total"
            )
        if seen.left_out:
            parts.append(
                f"left out {counted(seen.left_out, 'row')} of notes or totals ({seen.first_left_out})"
            )
        return f"Read {self.sheet.path.name}: {'; '.join(parts)}."

    def duplicate_error(self, unique_id: str, date: object, rows: Iterable[int], pairs: int) -> InputError:
        """`pairs` counts the pairs of series and date that repeat; the other arguments describe one."""
        numbers = [str(row) for row in sorted(set(rows))[:5]]
        where = f"rows {', '.join(numbers)}" if len(numbers) > 1 else f"two columns of row {numbers[0]}"
        advice = "Remove the repeats, or sum them"
        if unused := self.layout.unused:
            advice = (
                f"If {self.table.label(*unused)} tells them apart, name every column of the id with "
                "--id-column, or of the date with --date-column. Otherwise remove the repeats, or sum them"
            )
        return self.sheet.error(
            f"{quoted(unique_id)} has more than one quantity for {date}, in {where} "
            f"({counted(pairs, 'such date')} in all). {advice} with --aggregate day, week, month or quarter."
        )

    def _rows(self, seen: Seen) -> Iterator[pl.DataFrame]:
        groups = self.layout.groups
        above: dict[int, str] = dict.fromkeys(groups, "")
        for block in self.table.blocks():
            # An outer cell repeats the one above if the row's id begins further in.
            is_open = self.table.ids(block, self.layout.ids) != "" if groups else pl.Series()
            for column in groups:
                written = as_text(block[str(column)])
                cells = written.str.strip_chars().replace("", None)
                is_open &= cells.is_null()
                filled = cells.forward_fill().fill_null(above[column])
                block = block.with_columns(filled.zip_with(is_open, written))
                above[column] = filled[-1] if len(filled) else above[column]
                seen.ids_filled += int(is_open.sum())
            seen.last_row = block["row"][-1] if block.height else seen.last_row
            yield self._read(block, seen)
        self.dates.clock.require_zone()

    @cached_property
    def _totals(self) -> set[str]:
        """Takes a pass of its own, which only a file with a suspect id pays for."""
        return find_totals(self._rows(Seen()))

    def _without_totals(self, rows: pl.DataFrame) -> pl.DataFrame:
        seen, ids = self.seen, rows["unique_id"].unique()
        if self.may_have_totals and (named := suspects(ids)) and (totals := self._totals.intersection(named)):
            seen.totals |= totals
            rows, ids = rows.filter(~pl.col("unique_id").is_in(totals)), ids.filter(~ids.is_in(totals))
        seen.ids.update(ids.to_list())
        seen.rows += rows.height
        return rows

    def _date_cells(self) -> Iterable[pl.Series]:
        if self.layout.dates:
            return (joined(block, self.layout.dates) for block in self.table.blocks())
        return [pl.Series([self.table.names[column] for column in self.layout.quantities])]

    def _number_cells(self) -> Iterator[pl.Series]:
        for block in self.table.blocks():
            yield stacked([block[str(c)] for c in self.layout.quantities + self.layout.context.measures])

    def _cells(self, block: pl.DataFrame) -> pl.Series:
        """The quantity cells, row by row."""
        columns = [str(column) for column in self.layout.quantities]
        if len(columns) == 1:
            return block[columns[0]]
        down = stacked(block.select(columns).get_columns())
        return down.gather(np.arange(len(down)).reshape(len(columns), -1).T.ravel())

    def _read(self, block: pl.DataFrame, seen: Seen) -> pl.DataFrame:
        layout, width = self.layout, len(self.layout.quantities)
        cells = self._cells(block)
        values, unreadable = self.numbers.read(cells)
        ids = self.table.ids(block, layout.ids)
        if layout.dates:
            dates = self.dates.read(joined(block, layout.dates))
            suspect = dates.is_null().to_numpy()
        else:
            dates = self._periods()
            suspect = np.asarray(values.is_null().to_numpy().reshape(-1, width).all(axis=1))
            if suspect.any():
                suspect[suspect] = filled_cells(block.filter(suspect)) < 2
        if suspect.any():
            self._leave_out(block.filter(suspect), seen)
        if layout.ids and (nameless := (ids == "").to_numpy() & ~suspect).any():
            problem = (
                f"the series id ({self.table.label(*layout.ids)}) is empty. Fill it in, or remove the row."
            )
            raise self.sheet.error(problem, block["row"][int(nameless.argmax())])
        wanted = pl.Series(np.repeat(~suspect, width))
        if len(bad := (unreadable & wanted).arg_true()):
            raise self.numbers.error(cells, bad[0], block["row"][bad[0] // width])

        down, across = np.divmod(np.arange(len(cells), dtype=np.uint32), np.uint32(width))
        rows = pl.DataFrame(
            {
                "row": block["row"].gather(down),
                "unique_id": ids.gather(down) if layout.ids else pl.Series(layout.names).gather(across),
                "date": dates.gather(down if layout.dates else across),
                "qty": values,
            }
        ).filter(wanted)
        if beside := list(self._beside(block.filter(~suspect) if suspect.any() else block)):
            rows = rows.hstack(
                pl.DataFrame(beside).gather(np.arange(rows.height) // width) if width > 1 else beside
            )
        if self.key:
            self._refuse_shared_ids(rows, seen)
        seen.empty += rows["qty"].null_count()
        if width > 1:  # a grid has a cell for every period, whether or not the series existed then
            rows = rows.drop_nulls("qty")
        return rows

    def _beside(self, block: pl.DataFrame) -> Iterator[pl.Series]:
        yield from self.context.read(self.table, block, self.numbers)
        for column, name in self.given_back.items():
            if name.startswith(OTHER):
                cells = block[str(column)]
                is_saved_text = cells.dtype == pl.String and self.sheet.typed_by_hand
                yield (self.table.texts(block, [column]).replace("", None) if is_saved_text else cells).alias(
                    name
                )

    def _refuse_shared_ids(self, rows: pl.DataFrame, seen: Seen) -> None:
        """Only an id with a joiner inside a part can belong to two keys."""
        joiners = pl.col("unique_id").str.count_matches(ID_JOINER, literal=True)
        parts = (pl.col(ATTRIBUTE + name).fill_null("") for name in self.key)
        for unique_id, *key in (
            rows.filter(joiners >= len(self.key)).select("unique_id", *parts).unique().rows()
        ):
            if (first := seen.keys.setdefault(unique_id, key)) != key:
                join_keys(
                    dict(zip(self.key, zip(first, key, strict=True), strict=True))
                )  # raises, naming both

    def _periods(self) -> pl.Series:
        [headers] = self._date_cells()
        dates = self.dates.read(headers)
        if dates.has_nulls():
            raise self.dates.error(headers.filter(dates.is_null())[0], self.table.header + 1)
        return dates

    def _leave_out(self, block: pl.DataFrame, seen: Seen) -> None:
        """Count notes and totals. Any other row without a date is an error, lest data be lost."""
        block = block.filter(filled_cells(block) > 0)
        dates = as_text(joined(block, self.layout.dates)) if self.layout.dates else [""] * block.height
        for row, cells, date in zip(block["row"], as_rows(block.drop("row")), dates, strict=True):
            filled = [cell for cell in cells if cell and cell.strip()]
            dated = re.search(r"\d", date or "") and (len(filled) > 1 or re.match(r"\s*\d", date))
            valued = any(re.search(r"\d", cells[column] or "") for column in self.layout.quantities)
            labels = [filled[0], *(cells[column] or "" for column in self.layout.ids + self.layout.dates)]
            is_total = any(re.search(TOTAL, label) for label in labels)
            if dated or (valued and not is_total):
                raise self.dates.error(date, row)
            seen.first_left_out = seen.first_left_out or f"from row {row}, {quoted(filled[0])}"
            seen.left_out += 1


def _some(ids: Iterable[str]) -> str:
    first, *others = sorted(ids)
    return quoted(first) + (f" and {len(others):,} more" if others else "")
