"""The files in which planners say what they know: events, and decisions on outliers."""

from __future__ import annotations

import datetime as dt
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import polars as pl

from forecastai.files.dates import DateReader, is_date
from forecastai.files.numbers import NumberReader
from forecastai.files.options import ReadOptions
from forecastai.files.sheets import Sheet
from forecastai.files.table import (
    DATE_NAMES,
    ID_NAMES,
    Names,
    Table,
    coded,
    find_table,
    has_name,
    joined,
)
from forecastai.files.text import quoted
from forecastai.panel import Events

_START: Names = (["date", "ds", "start", "startdate", "from", "datefrom", "begin", "firstday"], *DATE_NAMES)
_END: Names = (["end", "enddate", "dateend", "to", "dateto", "until", "through", "lastday"],)
_KIND: Names = (["kind"], ["type", "eventtype", "eventkind"], ["event"])
_DECISION: Names = (["decision"],)
_WORDS = ("keep", "accept", "clear")


@dataclass(frozen=True)
class Decision:
    row: int  # in the file, for messages
    unique_id: str
    date: dt.date
    action: Literal["keep", "accept", "clear", "set"]
    value: float | None  # for "set"
    qty: float | None  # what the planner saw; a spreadsheet may have rounded it
    note: str | None


def read_events(path: Path, options: ReadOptions) -> Events:
    """An event dated by a week, month or quarter covers all of it."""
    table, rows = _read(
        path, options, _KIND, "a header row with unique_id, date, kind and optionally end_date"
    )
    starts = table.given(options.date_columns, "--date-column") or _column(table, _START, "the date", "date")
    kinds = _column(table, _KIND, "the kind of event", "kind")
    ends = _column(table, _END, "the last day", "end_date") if table.usual(_END) else []
    others = [c for c, name in enumerate(table.names) if name and c not in starts + ends + kinds]
    # A column that is overlooked would silently widen events to every series, or cut them to one day.
    ids = _id_columns(table, options) if others or options.id_columns else []
    if not ends and (
        dated := [c for c in others if c not in ids and any(is_date(r[c]) for r in table.sample)]
    ):
        raise table.sheet.error(f"{table.label(*dated)} holds dates. Call it end_date, or remove it.")

    first = joined(rows, starts)
    last = table.texts(rows, ends)
    last = last.zip_with(last != "", first)
    dates = DateReader(table.sheet, options.date_order, lambda: [first, last])
    start_days, end_days = _days(dates, first, rows), _days(dates, last, rows, last_day=True)
    if len(wrong := (end_days < start_days).arg_true()):
        problem = f"the event ends on {end_days[wrong[0]]}, before it starts on {start_days[wrong[0]]}."
        raise table.sheet.error(f"{problem} Correct the dates.", rows["row"][wrong[0]])
    kind = _keywords(table.texts(rows, kinds))
    _require(table, rows, kind, "the kind is empty. Give one, such as promotion or stockout.")
    id_names, series = coded(table.texts(rows, ids))
    return Events(
        [name or None for name in id_names],
        series,
        start_days.to_physical().to_numpy(writable=True),
        end_days.to_physical().to_numpy(writable=True),
        *coded(kind),
    )


def read_decisions(path: Path, options: ReadOptions) -> list[Decision]:
    """The rows of an `outliers list` file in which the decision is filled in."""
    table, every_row = _read(path, options, _DECISION, "a header row with unique_id, date and decision")
    decision = _column(table, _DECISION, "the decision", "decision")
    date = table.given(options.date_columns, "--date-column") or _column(
        table, DATE_NAMES, "the date", "date"
    )
    seen = table.usual([["qty"]])[:1]
    # The rows without a decision, and our own columns of numbers, help to settle dates and decimals.
    dates = DateReader(table.sheet, options.date_order, lambda: [joined(every_row, date)])
    figures = decision + table.usual(
        [["qty", "correctedqty", "expected", "lowerbound", "upperbound", "zscore"]]
    )
    numbers = NumberReader(table.sheet, options.decimal, lambda: (every_row[str(c)] for c in figures))

    rows = every_row.filter(table.texts(every_row, decision) != "")
    ids = table.texts(rows, _id_columns(table, options))
    _require(table, rows, ids, "the series id is empty. Fill it in, or remove the decision.")
    words = _keywords(table.texts(rows, decision))
    values, _ = numbers.read(joined(rows, decision))
    if len(wrong := (~words.is_in(_WORDS) & ~values.is_finite().fill_null(False)).arg_true()):
        number = f"a number with a decimal {numbers.decimal}" if numbers.decimal else "a number"
        problem = (
            f"the decision {quoted(words[wrong[0]])} is not {', '.join(_WORDS)} or {number}. Correct it."
        )
        raise table.sheet.error(problem, rows["row"][wrong[0]])
    qty, unreadable = numbers.read(joined(rows, seen) if seen else table.texts(rows, []))
    if len(wrong := unreadable.arg_true()):
        raise numbers.error(joined(rows, seen)[wrong[0]], rows["row"][wrong[0]])
    columns = (
        rows["row"],
        ids,
        _days(dates, joined(rows, date), rows),
        words.set(values.is_not_null(), "set"),
        values,
        qty,
        table.texts(rows, table.usual([["note"], ["notes", "comment"]])[:1]).replace("", None),
    )
    decisions: dict[tuple[str, dt.date], Decision] = {}
    for this in (Decision(*fields) for fields in zip(*columns, strict=True)):
        if (earlier := decisions.setdefault((this.unique_id, this.date), this)) is not this:
            problem = f"row {earlier.row} already decides {quoted(this.unique_id)} on {this.date}. Keep one."
            raise table.sheet.error(problem, this.row)
    return list(decisions.values())


def _read(path: Path, options: ReadOptions, telling: Names, need: str) -> tuple[Table, pl.DataFrame]:
    """The table whose header has a date and one of the `telling` names, and its rows that are not blank."""

    def find_header(sheet: Sheet) -> int | None:
        headers = (
            r
            for r, row in enumerate(sheet.head)
            if has_name(row, telling) and (options.date_columns or has_name(row, _START))
        )
        return next(headers, None)

    table = find_table(path, options, find_header, need)
    no_rows = pl.DataFrame(schema={str(c): pl.String for c in range(len(table.names))}).with_row_index("row")
    rows = pl.concat([no_rows, *table.blocks()])
    return table, rows.filter(pl.any_horizontal(pl.col(pl.String).str.strip_chars() != ""))


def _column(table: Table, names: Names, role: str, name: str) -> list[int]:
    return table.only(table.usual(names), role, f"Call one column {name}.")


def _id_columns(table: Table, options: ReadOptions) -> list[int]:
    given = table.given(options.id_columns, "--id-column")
    return given or _column(table, ID_NAMES, "the series id", "unique_id")


def _keywords(texts: pl.Series) -> pl.Series:
    return texts.str.normalize("NFKC").str.to_lowercase().str.strip_chars_end(".")


def _days(dates: DateReader, cells: pl.Series, rows: pl.DataFrame, *, last_day: bool = False) -> pl.Series:
    days = dates.read(cells, last_day=last_day)
    if len(wrong := days.is_null().arg_true()):
        raise dates.error(cells[wrong[0]], rows["row"][wrong[0]])
    return days


def _require(table: Table, rows: pl.DataFrame, cells: pl.Series, problem: str) -> None:
    if len(empty := (cells == "").arg_true()):
        raise table.sheet.error(problem, rows["row"][empty[0]])
