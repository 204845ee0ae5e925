"""The files in which planners say what they know: events, and decisions on outliers."""

from __future__ import annotations

import datetime as dt
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import polars as pl

from forecastai.core.panel import Events
from forecastai.core.wording import counted
from forecastai.decisions.suggestion import suggestion
from forecastai.files.dates import YEARS, DateReader, is_date
from forecastai.files.names import DATE_NAMES, Names, has_name
from forecastai.files.numbers import NumberReader
from forecastai.files.options import ReadOptions
from forecastai.files.sheets import Sheet, open_sheets
from forecastai.files.table import Table, coded, find_table, joined
from forecastai.files.text import quoted

_START: Names = (["date", "ds", "start", "startdate", "from", "datefrom", "begin", "firstday"], *DATE_NAMES)
_END: Names = (["end", "enddate", "dateend", "to", "dateto", "until", "through", "lastday"],)
_KIND: Names = (["kind"], ["type", "eventtype", "eventkind"], ["event"])
_DECISION: Names = (["decision"],)
_NOTE: Names = (["note"], ["notes", "comment"])
_LENGTH_WORDS = r"\b(days|weeks|months|periods|duration|length)\b"
_NO_END = r"^(\w{1,3}\W+){0,2}[2-9]999"  # how an ERP says "until further notice"
_WORDS = ("keep", "accept", "clear")


@dataclass(frozen=True)
class Decision:
    row: int  # in the file, for messages
    unique_id: str
    date: dt.date
    action: Literal["keep", "accept", "clear", "set"]
    value: float | None  # for "set"; for "accept", the suggestion that the planner saw, if the file shows it
    qty: float | None  # what the planner saw; a spreadsheet may have rounded it
    note: str | None


def read_events(source: Path | Sheet, options: ReadOptions, tell: Callable[[str], object] = str) -> Events:
    """An event dated by a week, month or quarter covers all of it. `tell` hears of unused columns."""
    sheets = [source] if isinstance(source, Sheet) else open_sheets(source, options)
    table, rows = _read(
        sheets, options, _KIND, "a header row with unique_id, date, kind and optionally end_date"
    )
    starts = table.given(options.date_columns, "--date-column") or _column(table, _START, "the date", "date")
    kinds = _column(table, _KIND, "the kind of event", "kind")
    ends = _column(table, _END, "the last day", "end_date") if table.usual(_END) else []
    others = [c for c, name in enumerate(table.names) if name and c not in starts + ends + kinds]
    # A column that is overlooked would silently widen events to every series, or cut them to one day.
    ids = _id_columns(table, options) if others or options.id_columns else []
    unused = [column for column in others if column not in ids]
    if not ends and (dated := [c for c in unused if any(is_date(row[c]) for row in table.sample)]):
        raise table.sheet.error(f"{table.label(*dated)} holds dates. Call it end_date, or remove it.")
    if not ends and (lengths := table.worded(_LENGTH_WORDS, unused)):
        raise table.sheet.error(
            f"{table.label(*lengths)} is not read. Give each event's last day as end_date."
        )
    if unused:
        tell(f"{table.sheet.path.name}: not using {table.label(*unused)}.")

    first = joined(rows, starts)
    last = table.texts(rows, ends)
    last = last.set(last.str.contains(_NO_END), f"{YEARS[-1]}-12-31").zip_with(last != "", first)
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


def read_decisions(path: Path, options: ReadOptions, tell: Callable[[str], object] = str) -> list[Decision]:
    """The rows of an `outliers list` file that have a decision. `tell` hears of notes without one."""
    need = "a header row with unique_id, date and decision"
    table, every_row = _read(open_sheets(path, options), options, _DECISION, need)
    decision = _column(table, _DECISION, "the decision", "decision")
    date = table.given(options.date_columns, "--date-column") or _column(
        table, DATE_NAMES, "the date", "date"
    )
    # The rows without a decision, and our own columns of numbers, help to settle dates and decimals.
    dates = DateReader(table.sheet, options.date_order, lambda: [joined(every_row, date)])
    figures = decision + table.usual(
        [["qty", "correctedqty", "expected", "lowerbound", "upperbound", "zscore"]]
    )
    numbers = NumberReader(table.sheet, options.decimal, lambda: (every_row[str(c)] for c in figures))

    is_decided, note = table.texts(every_row, decision) != "", table.usual(_NOTE)[:1]
    rows = every_row.filter(is_decided)
    if len(undecided := every_row["row"].filter(~is_decided & (table.texts(every_row, note) != ""))):
        tell(
            f"Ignored {counted(len(undecided), 'row')} with a note but no decision (from row {undecided[0]})."
        )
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
    qty = _figures(table, rows, numbers, "qty")
    words, accepted = words.set(values.is_not_null(), "set"), words == "accept"
    # Beside an override, corrected_qty is the override's and not the suggestion.
    if len(shown := (accepted & (_texts(table, rows, "override") == "")).arg_true()):
        figures_seen = (_figures(table, rows[shown], numbers, n) for n in ("qty", "correctedqty", "expected"))
        suggested = map(suggestion, *figures_seen, _texts(table, rows[shown], "correctionmethod"))
        values = values.scatter(shown, pl.Series(list(suggested), dtype=pl.Float64))
    days, notes = _days(dates, joined(rows, date), rows), table.texts(rows, note).replace("", None)
    columns = (rows["row"], ids, days, words, values, qty, notes)
    decisions: dict[tuple[str, dt.date], Decision] = {}
    for this in (Decision(*fields) for fields in zip(*columns, strict=True)):
        if (earlier := decisions.setdefault((this.unique_id, this.date), this)) is not this:
            problem = f"row {earlier.row} already decides {quoted(this.unique_id)} on {this.date}. Keep one."
            raise table.sheet.error(problem, this.row)
    return list(decisions.values())


def _texts(table: Table, rows: pl.DataFrame, name: str) -> pl.Series:
    return table.texts(rows, table.usual([[name]])[:1])


def _figures(table: Table, rows: pl.DataFrame, numbers: NumberReader, name: str) -> pl.Series:
    column = table.usual([[name]])[:1]
    cells = joined(rows, column) if column else table.texts(rows, [])
    figures, unreadable = numbers.read(cells)
    if len(wrong := unreadable.arg_true()):
        raise numbers.error(cells[wrong[0]], rows["row"][wrong[0]])
    return figures


def _read(
    sheets: Sequence[Sheet], options: ReadOptions, telling: Names, need: str
) -> tuple[Table, pl.DataFrame]:
    """The table whose header has a date and one of the `telling` names, and its rows that are not blank."""

    def find_header(sheet: Sheet) -> int | None:
        headers = (
            r
            for r, row in enumerate(sheet.head)
            if has_name(row, telling) and (options.date_columns or has_name(row, _START))
        )
        return next(headers, None)

    table = find_table(sheets, find_header, need)
    no_rows = pl.DataFrame(schema={str(c): pl.String for c in range(len(table.names))}).with_row_index("row")
    rows = pl.concat([no_rows, *table.blocks()])
    return table, rows.filter(pl.any_horizontal(pl.col(pl.String).str.strip_chars() != ""))


def _column(table: Table, names: Names, role: str, name: str) -> list[int]:
    return table.only(table.usual(names), role, f"Call one column {name}.")


def _id_columns(table: Table, options: ReadOptions) -> list[int]:
    given = table.given(options.id_columns, "--id-column")
    usual = table.usual_ids(range(len(table.names)))
    return given or table.only(usual, "the series id", "Call one column unique_id.")


def _keywords(texts: pl.Series) -> pl.Series:
    return texts.str.normalize("NFKC").str.to_lowercase().str.strip_chars().str.strip_chars_end(".")


def _days(dates: DateReader, cells: pl.Series, rows: pl.DataFrame, *, last_day: bool = False) -> pl.Series:
    days = dates.read(cells, last_day=last_day)
    if len(wrong := days.is_null().arg_true()):
        raise dates.error(cells[wrong[0]], rows["row"][wrong[0]])
    return days


def _require(table: Table, rows: pl.DataFrame, cells: pl.Series, problem: str) -> None:
    if len(empty := (cells == "").arg_true()):
        raise table.sheet.error(problem, rows["row"][empty[0]])
