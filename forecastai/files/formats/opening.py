"""Choosing the format by a file's name."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from forecastai.core.errors import InputError
from forecastai.files.formats.delimited import split_at_likely_separators
from forecastai.files.formats.frames import Frame
from forecastai.files.formats.sheet import Sheet, reading
from forecastai.files.formats.workbook import worksheets
from forecastai.files.options import ReadOptions


def open_sheets(path: Path, options: ReadOptions) -> Sequence[Sheet]:
    """Where the table may be: each sheet of a workbook, or a text file split at each likely separator."""
    if not path.is_file():
        raise InputError(f"{path} is not a file. Check the path.")
    if not path.stat().st_size:
        raise InputError(f"{path} is empty. Export it again.")
    suffix = path.suffix.lower()
    if suffix in (".xls", ".xlsb", ".ods", ".zip"):
        raise InputError(f"{path}: {suffix} files are not read. Save the table as .xlsx or .csv.")
    with reading(path):
        if suffix in (".xlsx", ".xlsm"):
            return worksheets(path, options.sheet)
        if suffix in (".parquet", ".pq"):
            return [Frame(path, pl.scan_parquet(path.absolute(), glob=False))]
        return split_at_likely_separators(path, options.encoding)
