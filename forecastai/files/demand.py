"""A demand file of any layout as rows of id, date and quantity."""

from __future__ import annotations

import datetime as dt
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
import polars.selectors as cs

from forecastai.core.errors import InputError
from forecastai.core.panel import Days, Floats, Ints, Panel, row_keys, to_date
from forecastai.core.series import ID_JOINER, id_parts, join_keys, latest_values
from forecastai.core.settings import Context, Settings
from forecastai.core.wording import counted
from forecastai.files.formats.cells import as_rows, as_text, quoted, stacked
from forecastai.files.inference.context import ATTRIBUTE, CLOSED, DRIVER, FLAG, OTHER, ContextColumns
from forecastai.files.inference.dates import DateReader
from forecastai.files.inference.edges import partial_periods
from forecastai.files.inference.layout import find_layout
from forecastai.files.inference.numbers import NumberReader
from forecastai.files.inference.table import coded, filled_cells, joined
from forecastai.files.inference.totals import TOTAL, find_totals, suspects
from forecastai.files.options import DATE_ORDERS, PERIODS, ReadOptions

MAX_ROWS_IN_MEMORY = 100_000_000  # about 15 GB while they are cleaned; the database has no such limit
SUM_ROWS = 200_000  # handed on at a time
_KEY = ("unique_id", "date")
_COUNT, _DATE = "count of ", "date of "


@dataclass(frozen=True)
class Demand:
    """All rows in the file's order, as `Panel.from_rows` takes them."""

    ids: list[str]
    series: Ints
    dates: Days
    values: Floats
    understood: str
    beside: pl.DataFrame  # attributes, drivers, flags and other columns, each under its prefix
    given_back: list[tuple[str, str]]  # the header of each other column, and its name in `beside`
    key: tuple[str, ...]
    frequency: str | None  # of the periods that were summed

    def to_panel(self) -> tuple[Panel, Ints]:
        """Also returns, for each row of the panel, its position among these rows."""
        panel, order = Panel.from_rows(self.ids, self.series, self.dates, self.values)
        drivers = {name: cells.to_numpy()[order] for name, cells in self.columns(DRIVER).items()}
        flags = {kind: cells.to_numpy()[order] for kind, cells in self.columns(FLAG).items()}
        attributes = {}
        for name, cells in self.columns(ATTRIBUTE).items():
            texts, codes = coded(cells)
            attributes[name] = latest_values(panel, codes[order], texts)
        return replace(panel, drivers=drivers, flags=flags, attributes=attributes, key=self.key), order

    def attribute_names(self, context: Context) -> list[str]:
        return [*self.columns(ATTRIBUTE), *id_parts(context)]

    def columns(self, prefix: str) -> dict[str, pl.Series]:
        return {c.name.removeprefix(prefix): c for c in self.beside if c.name.startswith(prefix)}

    def applied_to(self, settings: Settings) -> Settings:
        """What was summed into months is monthly, however few of them a series has."""
        if not self.frequency:
            return settings
        known = {"week_label": "start"}
        if settings.frequency == "auto":
            known["frequency"] = self.frequency
        return Settings.model_validate(settings.model_dump(exclude_unset=True) | known)


def read_demand(path: Path, options: ReadOptions, context: Context | None = None) -> Demand:
    file = DemandFile(path, options, context, keep_others=True)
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
    values, beside = rows["qty"].to_numpy(writable=True), rows.drop("row", *_KEY, "qty")
    given_back = [(file.table.names[c] or f"#{c + 1}", name) for c, name in file.given_back.items()]
    return Demand(
        ids, series, dates, values, file.understood(), beside, given_back, tuple(file.key), file.frequency()
    )


@dataclass
class Seen:
    """What the latest pass over a file has met."""

    ids: set[str] = field(default_factory=set)
    days: set[dt.date] = field(default_factory=set)  # as handed on
    days_read: set[dt.date] = field(default_factory=set)  # before any summing
    totals: set[str] = field(default_factory=set)
    keys: dict[str, tuple] = field(default_factory=dict)  # of the ids that another key could share
    partial: list[dt.date] = field(default_factory=list)  # periods left out
    ids_filled: int = 0
    rows: int = 0
    empty: int = 0
    sums: int = 0
    left_out: int = 0
    first_left_out: str = ""


class DemandFile:
    """Streams a file in flat memory. Looking for duplicates is left to whoever keeps the rows."""

    def __init__(
        self, path: Path, options: ReadOptions, context: Context | None = None, *, keep_others: bool = False
    ) -> None:
        self.layout = layout = find_layout(path, options, context or Context())
        self.key = layout.key
        self.context = replace(layout.context, groups=self.key | layout.context.groups)
        # Which column of a batch stands for each of the file's. One line's cell says nothing of a sum.
        if options.aggregate:
            given_back = self.context.names
        else:
            given_back = {c: f"{OTHER}{c}" for c in layout.others} | ContextColumns(self.context.groups).names
        self.given_back = {c: given_back[c] for c in layout.others if keep_others and c in given_back}
        self.table, self.sheet, self.aggregate = layout.table, layout.table.sheet, options.aggregate
        self.dates = DateReader(self.sheet, options.date_order, self._date_cells, layout.unit)
        self.numbers = NumberReader(self.sheet, options.decimal, self._number_cells)
        self.keep_partial, self.seen = options.keep_partial, Seen()
        self.may_have_totals = bool(layout.ids) or (len(set(layout.names)) > 1 and not options.qty_columns)

    def batches(self) -> Iterator[pl.DataFrame]:
        """Frames of row (its number in the file), unique_id, date and qty (null when missing)."""
        self.seen = Seen()
        batches = (batch for batch in map(self._without_totals, self._rows(self.seen)) if batch.height)
        for batch in self._summed(batches, PERIODS[self.aggregate]) if self.aggregate else batches:
            self.seen.days.update(batch["date"].unique().to_list())
            yield batch
        if not self.seen.rows:
            raise self.sheet.error(f"found no row with a date and a quantity ({self.layout}).")

    def frequency(self) -> str | None:
        """That of the sums, as the settings call it. Summing repeats by day leaves months what they are."""
        if self.aggregate != "day":
            return self.aggregate and f"{self.aggregate}ly"
        days = self.seen.days
        if not any(day + dt.timedelta(1) in days for day in days):
            return None
        return "daily" if any(day.weekday() > 4 for day in days) else "business_daily"

    def understood(self) -> str:
        """One line on how the file was read, once all batches are through."""
        seen, parts = self.seen, [self.sheet.form, str(self.layout)]
        if self.dates.order:
            parts.append(f"dates {DATE_ORDERS[self.dates.order]}")
        if self.numbers.decimal:
            parts.append(f"decimal {self.numbers.decimal}")
        parts.append(f"{len(seen.ids):,} series, {counted(seen.rows, 'row')}")
        days = seen.days_read or seen.days
        parts[-1] += f" from {min(days)} to {max(days)}"
        if seen.empty:
            parts[-1] += f", {counted(seen.empty, 'empty cell')}"
        if self.aggregate:
            parts.append(f"summed by {self.aggregate} into {counted(seen.sums, 'row')}")
        if seen.partial:
            periods = " and ".join(f"the {self.aggregate} of {start}" for start in seen.partial)
            parts.append(f"left out {periods}, which the file covers only in part (see --keep-partial)")
        if seen.ids_filled:
            parts.append(f"took {counted(seen.ids_filled, 'empty id cell')} from the row above")
        if seen.totals:
            parts.append(f"left out {_some(seen.totals)} as the sum of other rows")
        if self.may_have_totals and (kept := suspects(pl.Series(list(seen.ids), dtype=pl.String))):
            parts.append(f"kept {_some(kept)} as series, not being the sum of other rows")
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
        groups = [str(column) for column in self.layout.groups]
        above: dict[str, str | None] = dict.fromkeys(groups)
        for block in self.table.blocks():
            # An outer cell repeats the one above if the row's id begins further in.
            if groups:
                self.table.ids(block, self.layout.groups)
            is_open = self.table.texts(block, self.layout.ids) != "" if groups else pl.Series()
            for column in groups:
                cells = as_text(block[column]).fill_null("").str.strip_chars().replace("", None)
                is_open &= cells.is_null()
                filled = cells.forward_fill().fill_null(above[column] or "")
                block = block.with_columns(filled.zip_with(is_open, as_text(block[column])))
                above[column] = filled[-1] if len(filled) else above[column]
                seen.ids_filled += int(is_open.sum())
            yield self._read(block, seen)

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
                yield self.table.texts(block, [column]).replace("", None).alias(name)

    def _refuse_shared_ids(self, rows: pl.DataFrame, seen: Seen) -> None:
        joiners = pl.col("unique_id").str.count_matches(ID_JOINER, literal=True)
        keys = rows.filter(joiners >= len(self.key)).select("unique_id", *(ATTRIBUTE + n for n in self.key))
        for unique_id, *parts in keys.unique(maintain_order=True).iter_rows():
            if (first := seen.keys.setdefault(unique_id, tuple(parts))) != tuple(parts):
                join_keys(
                    {name: [a or "", b or ""] for name, a, b in zip(self.key, first, parts, strict=True)}
                )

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

    def _summed(self, batches: Iterable[pl.DataFrame], every: str) -> Iterator[pl.DataFrame]:
        """Memory follows the number of sums, not of order lines."""
        parts: list[pl.DataFrame] = []
        for batch in batches:
            self.seen.days_read.update(batch.drop_nulls("qty")["date"].unique().to_list())
            parts.append(_as_sums(batch, every))
            if sum(part.height for part in parts[1:]) > parts[0].height:
                parts = [_sum(parts)]
        if parts:
            sums = _finished(_sum(parts))
            if not self.keep_partial:
                self.seen.partial = partial_periods(self.seen.days_read, every)
                sums = sums.filter(~pl.col("date").is_in(self.seen.partial))
            if sums.is_empty():
                days = self.seen.days_read
                raise self.sheet.error(
                    f"{min(days)} to {max(days)} covers no whole {self.aggregate}. "
                    "Export whole periods, or pass --keep-partial if no line is missing."
                )
            self.seen.sums = sums.height
            yield from sums.iter_slices(SUM_ROWS)


def _some(ids: Iterable[str]) -> str:
    first, *others = sorted(ids)
    return quoted(first) + (f" and {len(others):,} more" if others else "")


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
