"""A file of decisions on outliers."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import polars as pl

from forecastai.core.wording import counted
from forecastai.decisions.override import suggestion
from forecastai.files import planner
from forecastai.files.formats.cells import quoted
from forecastai.files.inference.dates import DateReader
from forecastai.files.inference.names import DATE_NAMES, Names, has_name
from forecastai.files.inference.numbers import NumberReader
from forecastai.files.inference.table import Table, joined
from forecastai.files.options import ReadOptions

_DECISION: Names = (["decision"],)
_NOTE: Names = (["note"], ["notes", "comment"])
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


def read_decisions(
    path: Path, options: ReadOptions, tell: planner.Tell = str, key: Sequence[str] = ()
) -> list[Decision]:
    """The rows of an `outliers list` file that have a decision. `tell` hears of notes without one.

    A row may name its series by the columns of `key`.
    """
    need = "a header row with unique_id, date and decision"
    table = planner.open_table(
        path, options, lambda row: has_name(row, _DECISION) and sum(map(bool, row)) > 2, need
    )
    every_row = table.rows()
    decision = planner.one_column(table, _DECISION, "the decision", "decision")
    date = table.given(options.date_columns, "--date-column") or planner.one_column(
        table, DATE_NAMES, "the date", "date"
    )
    # The rows without a decision, and our own columns of numbers, help to settle dates and decimals.
    dates = DateReader(table.sheet, options, lambda: [joined(every_row, date)])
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
    ids = _ids(table, rows, options, key)
    words = planner.keywords(table.texts(rows, decision))
    values, _ = numbers.read(joined(rows, decision))
    if len(wrong := (~words.is_in(_WORDS) & ~values.is_finite().fill_null(False)).arg_true()):
        number = f"a number with a decimal {numbers.decimal}" if numbers.decimal else "a number"
        problem = (
            f"the decision {quoted(words[wrong[0]])} is not {', '.join(_WORDS)} or {number}. Correct it."
        )
        raise table.sheet.error(problem, rows["row"][wrong[0]])
    qty = planner.figures(table, rows, numbers, "qty")
    words, accepted = words.set(values.is_not_null(), "set"), words == "accept"
    # Beside an override, corrected_qty is the override's and not the suggestion.
    if len(shown := (accepted & (_texts(table, rows, "override") == "")).arg_true()):
        figures_seen = (
            planner.figures(table, rows[shown], numbers, n) for n in ("qty", "correctedqty", "expected")
        )
        methods = _texts(table, rows[shown], "correctionmethod")
        suggested = map(suggestion, *figures_seen, methods, strict=True)
        values = values.scatter(shown, pl.Series(list(suggested), dtype=pl.Float64))
    days, notes = planner.days(dates, joined(rows, date), rows), table.texts(rows, note).replace("", None)
    dates.clock.require_zone()
    columns = (rows["row"], ids, days, words, values, qty, notes)
    decisions: dict[tuple[str, dt.date], Decision] = {}
    for this in (Decision(*fields) for fields in zip(*columns, strict=True)):
        if (earlier := decisions.setdefault((this.unique_id, this.date), this)) is not this:
            problem = f"row {earlier.row} already decides {quoted(this.unique_id)} on {this.date}. Keep one."
            raise table.sheet.error(problem, this.row)
    return list(decisions.values())


def _texts(table: Table, rows: pl.DataFrame, name: str) -> pl.Series:
    return table.texts(rows, table.usual([[name]])[:1])


def _ids(table: Table, rows: pl.DataFrame, options: ReadOptions, key: Sequence[str]) -> pl.Series:
    columns = range(len(table.names))
    parts = planner.named_columns(table, key, columns)
    ids = planner.id_columns(table, options, columns, has_parts=bool(parts))
    if not ids and (not key or len(parts) < len(key)):
        advice = f", or give every column of the key: {', '.join(key)}" if key else ""
        table.only([], "the series id", f"Call one column unique_id{advice}.")
    found = planner.series_ids(table, rows, ids, key, parts)
    planner.refuse(table, rows, found == "", "the series id is empty. Fill it in, or remove the decision.")
    return found
