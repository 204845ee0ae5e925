"""What the small files that planners write have in common: events, decisions and attributes."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import polars as pl

from forecastai.core.series import join_keys
from forecastai.files.formats.cells import as_text
from forecastai.files.formats.opening import open_sheets
from forecastai.files.formats.sheet import Sheet
from forecastai.files.inference.dates import DateReader
from forecastai.files.inference.names import ID_NAMES, Names
from forecastai.files.inference.numbers import NumberReader
from forecastai.files.inference.table import Table, find_table
from forecastai.files.options import ReadOptions

Tell = Callable[[str], object]


def open_table(
    source: Path | Sheet, options: ReadOptions, is_header: Callable[[list[str]], object], need: str
) -> Table:
    sheets = [source] if isinstance(source, Sheet) else open_sheets(source, options)

    def find(sheet: Sheet) -> Table | None:
        return next((Table(sheet, r) for r, row in enumerate(sheet.head) if is_header(row)), None)

    return find_table(sheets, find, need)


def one_column(table: Table, names: Names, role: str, name: str) -> list[int]:
    return table.only(table.usual(names), role, f"Call one column {name}.")


def named_columns(table: Table, names: Iterable[str], among: Sequence[int]) -> dict[str, int]:
    """The column of each of these attributes that has one."""
    found = {name: [column for column in table.called(name) if column in among] for name in names}
    return {n: table.only(columns, n, "Rename all but one.")[0] for n, columns in found.items() if columns}


def id_columns(table: Table, options: ReadOptions, among: Sequence[int], has_parts: bool) -> list[int]:
    """The columns that hold a whole id. Where ids are known to have parts, a `store` is only one of them."""
    found = table.usual(ID_NAMES[:1], among) if has_parts else table.usual_ids(among)
    given = table.given(options.id_columns, "--id-column")
    return given or (found and table.only(found, "the series id", "Call one column unique_id."))


def series_ids(
    table: Table, rows: pl.DataFrame, ids: list[int], key: Sequence[str], parts: Mapping[str, int]
) -> pl.Series:
    """Each row's id as it is written, else as its whole key gives it, else ""."""
    written = table.ids(rows, ids)
    if not key or not set(key) <= set(parts):
        return written
    keys = pl.DataFrame({name: table.ids(rows, [parts[name]]) for name in key})
    is_keyed = (written == "") & keys.select(pl.all_horizontal(pl.all() != "")).to_series()
    joined = join_keys(keys.filter(is_keyed).to_dict(as_series=False))
    return written.scatter(is_keyed.arg_true(), pl.Series(joined, dtype=pl.String))


def keywords(texts: pl.Series) -> pl.Series:
    return texts.str.normalize("NFKC").str.to_lowercase().str.strip_chars().str.strip_chars_end(".")


def days(dates: DateReader, cells: pl.Series, rows: pl.DataFrame, *, last_day: bool = False) -> pl.Series:
    read = dates.read(cells, last_day=last_day)
    if len(wrong := read.is_null().arg_true()):
        raise dates.error(as_text(cells)[wrong[0]], rows["row"][wrong[0]])
    return read


def figures(table: Table, rows: pl.DataFrame, numbers: NumberReader, name: str) -> pl.Series:
    """The numbers under this header, all null if there is none."""
    column = table.usual([[name]])
    cells = rows[str(column[0])] if column else table.texts(rows, [])
    read, unreadable = numbers.read(cells)
    if len(wrong := unreadable.arg_true()):
        raise numbers.error(cells, wrong[0], rows["row"][wrong[0]])
    return read


def refuse(table: Table, rows: pl.DataFrame, is_wrong: pl.Series, problem: str) -> None:
    if len(wrong := is_wrong.arg_true()):
        raise table.sheet.error(problem, rows["row"][wrong[0]])
