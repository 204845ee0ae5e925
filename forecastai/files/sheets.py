"""CSV, workbooks and Parquet as one thing: numbered rows of text cells, read block by block."""

from __future__ import annotations

import codecs
import csv
import gzip
import io
import json
import re
import zipfile
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

import polars as pl
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from forecastai.core.errors import InputError
from forecastai.files.options import ReadOptions
from forecastai.files.text import STORED_NUMBER, quoted

HEAD_ROWS = 200  # the header must be among these, and the layout is judged from them
BLOCK_CHARS = 4 << 20  # about 150,000 rows: Polars is at full speed and memory stays small
BLOCK_CELLS = 500_000
MAX_LINE_CHARS = 4 << 20  # room for 100,000 columns
MAX_WORKBOOK_BYTES = 1 << 30  # unpacked; a full sheet of 20 columns comes to about 0.8 GiB
MAX_SHEET_CELLS = 50_000_000  # a sheet is held whole, empty cells too, at 32 bytes each
SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}


class Sheet(ABC):
    """Blocks have a column "row", counted as a spreadsheet does, and text columns "0", "1", ..."""

    head: list[list[str]]  # the first rows
    form: str  # for the line that says what was understood
    separator = ""
    first_row = 1
    typed_by_hand = True  # so its text may have stray blanks

    def __init__(self, path: Path) -> None:
        self.path = path

    @abstractmethod
    def _blocks(self, skip: int, width: int) -> Iterator[pl.DataFrame]: ...

    def blocks(self, header: int) -> Iterator[pl.DataFrame]:
        """The rows below `head[header]`."""
        row = self.first_row + header + 1
        with _reading(self.path):
            for block in self._blocks(header + 1, len(self.head[header])):
                yield block.with_row_index("row", row)
                row += block.height

    def error(self, problem: str, row: int | None = None) -> InputError:
        return InputError(f"{self.path}{'' if row is None else f', row {row}'}: {problem}")


def open_sheets(path: Path, options: ReadOptions) -> Sequence[Sheet]:
    """Where the table may be: each sheet of a workbook, or a text file split at each likely separator."""
    if not path.is_file():
        raise InputError(f"{path} is not a file. Check the path.")
    if not path.stat().st_size:
        raise InputError(f"{path} is empty. Export it again.")
    suffix = path.suffix.lower()
    if suffix in (".xls", ".xlsb", ".ods", ".zip"):
        raise InputError(f"{path}: {suffix} files are not read. Save the table as .xlsx or .csv.")
    with _reading(path):
        if suffix in (".xlsx", ".xlsm"):
            return _worksheets(path, options.sheet)
        if suffix in (".parquet", ".pq"):
            return [_Parquet(path)]
        with _open_text(path, options.encoding) as stream:
            start = "".join(islice(_lines(stream), HEAD_ROWS))
        likely = sorted((s for s in SEPARATORS if s in start), key=start.count, reverse=True)
        return [_Delimited(path, options.encoding, separator, start) for separator in likely or ","]


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise InputError(
            f"{path} cannot be decoded ({error}). Name its encoding with --encoding: "
            "Excel on Windows saves cp1252."
        ) from error
    except (
        OSError,
        EOFError,
        zlib.error,
        csv.Error,
        zipfile.BadZipFile,
        CalamineError,
        pl.exceptions.PolarsError,
    ) as error:
        raise InputError(f"{path} cannot be read: {error}. Check the file, or export it again.") from error


def _open_text(path: Path, encoding: str) -> TextIO:
    opener: Callable[..., Any] = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        if codecs.lookup(encoding).name == "utf-8":
            with opener(path, "rb") as stream:
                encoding = json.detect_encoding(stream.read(4))  # the standard library's reader of BOMs
        return opener(path, "rt", encoding=encoding)
    except LookupError:
        raise InputError(f"--encoding {encoding} is unknown. Try utf-8, cp1252 or utf-16.") from None


def _lines(stream: TextIO) -> Iterator[str]:
    while line := stream.readline(MAX_LINE_CHARS):
        if len(line) == MAX_LINE_CHARS:
            raise csv.Error(f"a line is over the limit of {MAX_LINE_CHARS:,} characters")
        yield line


def _schema(width: int) -> pl.Schema:
    return pl.Schema({str(column): pl.String for column in range(width)})


class _Delimited(Sheet):
    def __init__(self, path: Path, encoding: str, separator: str, start: str) -> None:
        super().__init__(path)
        self.encoding, self.separator = encoding, separator
        self.form = f"text with {SEPARATORS[separator]}"
        self.head = list(self._rows(io.StringIO(start)))

    def _rows(self, lines: Iterator[str], strict: bool = False) -> Iterator[list[str]]:
        return csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=strict)

    def _blocks(self, skip: int, width: int) -> Iterator[pl.DataFrame]:
        gap = f"\\x{ord(self.separator):02x}"
        well_quoted = rf'\A(?:(?:"(?:[^"]|"")*"|[^"\n{gap}]*)(?:[\n{gap}]|\z))*\z'
        with _open_text(self.path, self.encoding) as stream:
            lines = _lines(stream)
            done = len(list(islice(self._rows(lines), skip)))
            while text := stream.read(BLOCK_CHARS):
                text = (text + next(lines, "")).replace("\0", "")  # fixed-width exports pad with NUL
                block = None
                if '"' not in text or pl.Series([text]).str.contains(well_quoted).item():
                    with suppress(pl.exceptions.ComputeError, pl.exceptions.SchemaError):
                        block = pl.read_csv(
                            text.encode(),
                            has_header=False,
                            separator=self.separator,
                            schema=_schema(width),
                            missing_columns="insert",
                        )
                if block is None:
                    block = self._irregular_block(text, lines, width, done)
                done += block.height
                yield block

    def _irregular_block(self, text: str, more: Iterator[str], width: int, done: int) -> pl.DataFrame:
        """Polars takes neither 12" pipe nor a spare separator, and names no row. The csv module does."""
        block = io.StringIO(text)
        rows: list[list[str]] = []
        try:
            for cells in self._rows(chain(block, more), strict=True):
                if any(cell.strip() for cell in cells[width:]):
                    raise self.error(
                        f"{len(cells)} cells, but the header has {width}. "
                        f"Put quotes around a value that contains {self.separator!r}.",
                        done + len(rows) + 1,
                    )
                rows.append(cells[:width] + [""] * (width - len(cells)))
                if block.tell() == len(text):
                    break
        except csv.Error as error:
            problem = f"{error}. Look for a quotation mark that is left open or closed too early."
            raise self.error(problem, done + len(rows) + 1) from error
        return pl.DataFrame(rows, _schema(width), orient="row")


def _worksheets(path: Path, wanted: str | None) -> list[Sheet]:
    _refuse_huge_workbook(path)
    with CalamineWorkbook.from_path(path) as book:
        sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        if wanted is None:
            names = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
        else:
            names = [sheet.name for sheet in sheets if sheet.name.casefold() == wanted.casefold()]
        if not names:
            listed = ", ".join(quoted(sheet.name) for sheet in sheets)
            raise InputError(f"{path} has no sheet {quoted(wanted)}. Give --sheet one of {listed}.")
        return [_Worksheet(path, book, name) for name in names]


def _refuse_huge_workbook(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_WORKBOOK_BYTES:
            raise InputError(f"{path} unpacks to over {MAX_WORKBOOK_BYTES >> 30} GiB. Save the table as CSV.")
        for name in archive.namelist():
            with archive.open(name) as part:
                corner = re.search(rb'dimension ref="\w+:([A-Z]+)(\d+)"', part.read(4096))
            if corner:
                width = sum((letter - 64) * 26**place for place, letter in enumerate(corner[1][::-1]))
                if width * int(corner[2]) > MAX_SHEET_CELLS:
                    raise InputError(
                        f"{path} has a sheet that reaches cell {(corner[1] + corner[2]).decode()}, over the "
                        f"limit of {MAX_SHEET_CELLS:,} cells. Delete unused rows and columns, or save as CSV."
                    )


def _cell_text(cell: object) -> str:
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() else f"{cell!r}{STORED_NUMBER}"
    return str(cell)


class _Worksheet(Sheet):
    def __init__(self, path: Path, book: CalamineWorkbook, name: str) -> None:
        super().__init__(path)
        self.form = f"sheet {quoted(name)}"
        self.cells = book.get_sheet_by_name(name, load_merged_cells=False)
        self.head = list(islice(self._rows(), HEAD_ROWS))

    def _rows(self) -> Iterator[list[str]]:
        if self.cells.start is not None:
            for row in self.cells.iter_rows():
                yield [_cell_text(cell) for cell in row]

    def _blocks(self, skip: int, width: int) -> Iterator[pl.DataFrame]:
        rows = islice(self._rows(), skip, None)
        while block := list(islice(rows, BLOCK_CELLS // width)):
            yield pl.DataFrame(block, _schema(width), orient="row")


class Cells(Sheet):
    """A table that a program hands over. `name` stands for the path in messages, and rows count from 0."""

    form = "a frame"
    typed_by_hand = False
    first_row = -1

    def __init__(self, name: str, headers: list[str], columns: list[list[str]]) -> None:
        super().__init__(Path(name))
        self.cells = pl.DataFrame(columns, _schema(len(columns)), orient="col")
        self.head = [headers, *map(list, self.cells.head(HEAD_ROWS).rows())]

    def _blocks(self, skip: int, width: int) -> Iterator[pl.DataFrame]:
        yield self.cells.slice(skip - 1)


class _Parquet(Sheet):
    form = "Parquet"
    typed_by_hand = False
    first_row = 0  # the column names are no row of the file

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        table = pl.scan_parquet(path.absolute(), glob=False)
        types = table.collect_schema()
        self.cells = table.select(
            self._text(i, dtype).alias(str(i)) for i, dtype in enumerate(types.values())
        )
        self.head = [types.names(), *map(list, self.cells.head(HEAD_ROWS).collect().fill_null("").rows())]

    @staticmethod
    def _text(column: int, dtype: pl.DataType) -> pl.Expr:
        if dtype.is_nested() or dtype == pl.Duration:
            return pl.repeat("", pl.len())
        text = pl.nth(column).cast(pl.String)
        if dtype.is_float() or dtype.is_decimal():
            return text.str.strip_suffix(".0") + STORED_NUMBER
        return text

    def _blocks(self, skip: int, width: int) -> Iterator[pl.DataFrame]:
        yield from self.cells.slice(skip - 1).collect_batches(chunk_size=max(1, BLOCK_CELLS // width))
