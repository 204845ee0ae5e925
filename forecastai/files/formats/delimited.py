"""Text with commas, semicolons, tabs or bars between its cells."""

import codecs
import csv
import gzip
import io
import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

import polars as pl

from forecastai.core.errors import InputError
from forecastai.files.formats.sheet import HEAD_ROWS, Sheet

BLOCK_CHARS = 4 << 20  # about 150,000 rows: Polars is at full speed and memory stays small
MAX_LINE_CHARS = 4 << 20
MAX_BLOCK_CELLS = 50_000_000  # short lines are filled up to the header's width, at 16 bytes a cell
SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}


def split_at_likely_separators(path: Path, encoding: str) -> list[Sheet]:
    with _open_text(path, encoding) as stream:
        lines = io.StringIO(stream.read(MAX_LINE_CHARS) + next(_lines(stream), ""))
    start = "".join(islice(_lines(lines), HEAD_ROWS))
    likely = sorted((s for s in SEPARATORS if s in start), key=start.count, reverse=True)
    return [_Delimited(path, encoding, separator, start) for separator in likely or ","]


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
        self.limit_columns(max(map(len, self.head), default=0))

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
                self.ends_in_mid_line = not text.endswith("\n")
                if len(text) * width > MAX_BLOCK_CELLS and text.count("\n") * width > MAX_BLOCK_CELLS:
                    raise self.error(
                        f"the header has {width:,} columns, but most rows have few. Remove those."
                    )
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
