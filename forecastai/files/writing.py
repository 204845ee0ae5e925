"""Tables to CSV, xlsx or Parquet: whole or not at all, and safe to open in a spreadsheet."""

import datetime as dt
import gzip
import io
import math
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TextIO

import polars as pl
lazy import xlsxwriter

from forecastai.core.ending import settling
from forecastai.core.errors import ForecastaiError, InputError
from forecastai.files.formats.cells import as_text, protect

MAX_SHEET_ROWS = 1_048_575  # Excel's limit, less the header
MAX_SHEET_COLUMNS, MAX_CELL_CHARS = 16_384, 32_767
FIRST_EXCEL_DAY = dt.date(1900, 3, 1)  # it has none before 1900, and counts a 29 February in that year
CSV_ROWS = 200_000  # formatted at a time
GZIP_LEVEL = 3  # four times as fast as the default of 9, for files about a fifth larger

Batches = Iterable[pl.DataFrame]


def write_table(
    columns: Mapping[str, Any], target: Path | TextIO, inputs: Iterable[Path | None] = ()
) -> None:
    """Write lists or numpy arrays. None and NaN become empty cells. A stream gets CSV."""
    write_batches([pl.DataFrame(dict(columns), strict=False)], target, inputs)


def write_batches(batches: Batches, target: Path | TextIO, inputs: Iterable[Path | None] = ()) -> None:
    """Write one or more frames with the same columns, holding one at a time."""
    batches = (batch.fill_nan(None) for batch in batches)
    if not isinstance(target, Path):
        target.writelines(part.write_csv(include_header=first) for first, part in _csv_parts(batches))
        return
    check_target(target, inputs)
    final = target.resolve()
    try:
        with TemporaryDirectory(prefix=".forecastai-", dir=final.parent) as folder:
            draft = Path(folder, final.name)
            _writer(target)(batches, draft)
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            if final.exists():
                shutil.copymode(final, draft)
            with settling(0):
                draft.replace(final)
    except (OSError, pl.exceptions.PolarsError) as error:
        raise ForecastaiError(
            f"Cannot write {target}: {getattr(error, 'strerror', None) or error}."
        ) from error


def check_target(target: Path, inputs: Iterable[Path | None] = ()) -> None:
    """Refuse an output that cannot or must not be written. Call it before any long work."""
    _writer(target)
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {target}: there is no folder {target.parent}. Create it first.")
    if target.exists() and not target.is_file():
        raise InputError(f"Cannot write {target}: it is not a file. Choose another name.")
    if target.exists() and any(path and path.exists() and target.samefile(path) for path in inputs):
        raise InputError(f"{target} is an input, and is never overwritten. Choose another name.")


def _writer(target: Path) -> Callable[[Batches, Path], None]:
    writers = {".csv": _write_csv, ".csv.gz": _write_gzip, ".xlsx": _write_xlsx, ".parquet": _write_parquet}
    for ending, writer in writers.items():
        if target.name.lower().endswith(ending):
            return writer
    raise InputError(f"Cannot tell the format of {target}. End its name in one of {', '.join(writers)}.")


def _csv_parts(batches: Batches) -> Iterator[tuple[bool, pl.DataFrame]]:
    """Slices that are ready to be written, and whether each is the first."""
    parts = (batch.slice(at, CSV_ROWS) for batch in batches for at in range(0, batch.height or 1, CSV_ROWS))
    return ((not number, _protected(part, formulas=True)) for number, part in enumerate(parts))


def _protected(batch: pl.DataFrame, *, formulas: bool) -> pl.DataFrame:
    is_flat = (pl.Boolean, pl.Date, pl.Datetime, pl.Null)
    batch = batch.with_columns(
        protect(as_text(cells), formulas=formulas)
        for cells in batch
        if not cells.dtype.is_numeric() and cells.dtype not in is_flat
    )
    return batch.rename(
        dict(zip(batch.columns, protect(pl.Series(batch.columns), formulas=formulas), strict=True))
    )


def _write_csv(batches: Batches, path: Path) -> None:
    with path.open("wb", buffering=0) as stream:
        for first, part in _csv_parts(batches):
            part.write_csv(stream, include_header=first)


def _write_gzip(batches: Batches, path: Path) -> None:
    with gzip.open(path, "wb", GZIP_LEVEL) as stream:
        for first, part in _csv_parts(batches):
            stream.write(part.write_csv(include_header=first).encode())


def _write_parquet(batches: Batches, path: Path) -> None:
    # Polars cannot append to a Parquet file, but it joins files in flat memory.
    parts = []
    for number, batch in enumerate(batches):
        parts.append(path.with_name(f"part-{number}"))
        batch.write_parquet(parts[-1], compression="lz4")
    pl.scan_parquet(parts, glob=False).sink_parquet(path)


class _Exact(float):
    """XlsxWriter formats numbers to 16 digits, and a float needs up to 17 to read back the same."""

    def __format__(self, _: str) -> str:
        return repr(float(self))


def _write_xlsx(batches: Batches, path: Path) -> None:
    held, count = [], 0
    for batch in batches:
        held.append(_protected(batch, formulas=False))
        if (count := count + batch.height) > MAX_SHEET_ROWS:
            raise InputError(
                f"A sheet holds {MAX_SHEET_ROWS:,} rows, and there are more. Write .csv or .parquet."
            )
    table = pl.concat(held)
    longest = table.select(pl.max_horizontal(0, pl.col(pl.String).str.len_chars().max())).item()
    if table.width > MAX_SHEET_COLUMNS or longest > MAX_CELL_CHARS:
        raise InputError(
            f"A sheet holds {MAX_SHEET_COLUMNS:,} columns, and a cell {MAX_CELL_CHARS:,} characters. "
            "Write .csv or .parquet."
        )
    # Zipped in memory, since a zip file that meets a full disk complains again when it is collected.
    zipped = io.BytesIO()
    book = xlsxwriter.Workbook(
        zipped, {"constant_memory": True, "tmpdir": path.parent, "remove_timezone": True}
    )
    _fill_sheet(book, table)
    try:
        book.close()
    except xlsxwriter.exceptions.XlsxFileError as error:
        raise OSError(str(error)) from error
    path.write_bytes(zipped.getbuffer())


def _fill_sheet(book: Any, table: pl.DataFrame) -> None:
    """What Excel cannot hold as a number or date, such as a 17-digit code or the year 1850, goes as text."""
    sheet = book.add_worksheet()
    day, moment = (book.add_format({"num_format": form}) for form in ("yyyy-mm-dd", "yyyy-mm-dd hh:mm"))
    bold = book.add_format({"bold": True})
    sheet.set_column(0, table.width - 1, 16)  # a date shows as #### in the default width
    sheet.freeze_panes(1, 0)
    for column, name in enumerate(table.columns):
        sheet.write_string(0, column, name, bold)
    for row, cells in enumerate(table.iter_rows(), 1):
        for column, cell in enumerate(cells):
            if isinstance(cell, float | Decimal) and math.isfinite(cell):
                sheet.write_number(row, column, _Exact(cell))
            elif isinstance(cell, dt.date) and cell.toordinal() >= FIRST_EXCEL_DAY.toordinal():
                sheet.write_datetime(row, column, cell, moment if isinstance(cell, dt.datetime) else day)
            elif isinstance(cell, int) and abs(cell) < 2**53:
                sheet.write(row, column, cell)
            elif cell is not None:
                sheet.write_string(row, column, str(cell))
