"""What every format offers."""

import csv
import zipfile
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl
from python_calamine import CalamineError

from forecastai.core.errors import InputError

HEAD_ROWS = 200  # the header must be among these, and the layout is judged from them
BLOCK_CELLS = 500_000
MAX_COLUMNS = 50_000  # three times what a spreadsheet holds, or a column a day for 130 years

_UNREADABLE = (OSError, EOFError, zlib.error, csv.Error, zipfile.BadZipFile, CalamineError)


class Sheet(ABC):
    """Blocks have a column "row", counted as a spreadsheet does, and "0", "1", ... in their stored types."""

    head: list[list[str]]  # the first rows, as text
    form: str  # for the line that says what was understood
    separator = ""
    first_row = 1
    typed_by_hand = True  # so its text may have stray blanks
    ends_in_mid_line = False  # known once all blocks are through

    def __init__(self, path: Path) -> None:
        self.path = path

    @abstractmethod
    def _blocks(self, skip: int, width: int) -> Iterator[pl.DataFrame]: ...

    def blocks(self, skip: int, width: int) -> Iterator[pl.DataFrame]:
        """The rows from `head[skip]` on."""
        row = self.first_row + skip
        with reading(self.path):
            for block in self._blocks(skip, width):
                yield block.with_row_index("row", row)
                row += block.height

    def error(self, problem: str, row: int | None = None) -> InputError:
        return InputError(f"{self.path}{'' if row is None else f', row {row}'}: {problem}")

    def limit_columns(self, count: int) -> None:
        if count > MAX_COLUMNS:
            raise self.error(
                f"{count:,} columns are over the limit of {MAX_COLUMNS:,}. Use fewer, and more rows."
            )


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise InputError(
            f"{path} cannot be decoded ({error}). Name its encoding with --encoding: "
            "Excel on Windows saves cp1252."
        ) from error
    except (*_UNREADABLE, pl.exceptions.PolarsError) as error:
        raise InputError(f"{path} cannot be read: {error}. Check the file, or export it again.") from error
