"""Excel workbooks. Calamine hands over each cell in its own type, so the text NA stays text."""

import re
import zipfile
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import polars as pl
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from forecastai.core.errors import InputError
from forecastai.files.formats.cells import as_rows, mixed, quoted
from forecastai.files.formats.sheet import BLOCK_CELLS, HEAD_ROWS, Sheet

MAX_WORKBOOK_BYTES = 1 << 30  # unpacked; a full sheet of 20 columns comes to about 0.8 GiB
MAX_SHEET_CELLS = 50_000_000  # a sheet is held whole, empty cells too, at 32 bytes each


def worksheets(path: Path, wanted: str | None) -> list[Sheet]:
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


class _Worksheet(Sheet):
    def __init__(self, path: Path, book: CalamineWorkbook, name: str) -> None:
        super().__init__(path)
        self.form = f"sheet {quoted(name)}"
        self.cells = book.get_sheet_by_name(name, load_merged_cells=False)
        self.head = [] if self.cells.start is None else as_rows(_frame(self.cells.iter_rows(), HEAD_ROWS))

    def _blocks(self, skip: int, width: int) -> Iterator[pl.DataFrame]:
        rows = islice(self.cells.iter_rows(), skip, None)
        while (block := _frame(rows, BLOCK_CELLS // width)).height:
            yield block


def _frame(rows: Iterator[Sequence], count: int) -> pl.DataFrame:
    columns = zip(*islice(rows, count), strict=True)
    return pl.DataFrame({str(place): _column(cells) for place, cells in enumerate(columns)})


def _column(cells: Sequence) -> pl.Series:
    if len(set(map(type, cells))) == 1:
        return pl.Series(cells)
    texts = [None if isinstance(cell, float) else str(cell) for cell in cells]
    numbers = [cell if isinstance(cell, float) else None for cell in cells]
    return mixed(pl.Series(texts, dtype=pl.String), pl.Series(numbers, dtype=pl.Float64))
