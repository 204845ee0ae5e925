"""Finding the table in a file, and its columns by name."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import polars as pl

from forecastai.errors import InputError
from forecastai.files.options import ReadOptions
from forecastai.files.sheets import Sheet, open_sheets
from forecastai.files.text import STORED_NUMBER, quoted, restore
from forecastai.panel import Ints

ID_JOINER = "/"
# Usual headers, as `plain` spells them. An earlier group of names beats a later one.
Names = Sequence[Sequence[str]]
ID_NAMES: Names = (
    ["uniqueid"],
    [
        thing + suffix
        for thing in (
            *("sku", "item", "product", "article", "material", "part", "series", "stock", "artikel"),
            *("store", "location", "site", "plant", "warehouse"),
        )
        for suffix in ("", "id", "code", "no", "nr", "number")
        if thing + suffix != "stock"
    ],
    ["id", "code"],
)
DATE_NAMES: Names = (
    ["date", "ds"],
    ["datum", "data", "fecha", "timestamp", "datetime", "orderdate", "invoicedate", "salesdate"],
    ["period", "day", "week", "weekstart", "weekending", "month", "yearmonth", "quarter"],
    ["year"],
)
QTY_NAMES: Names = (
    ["qty", "y"],
    ["quantity", "units", "unitssold", "qtysold", "demand", "sales", "volume", "actuals", "menge"],
    ["value"],
)


def plain(header: str) -> str:
    """A header without case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", header).casefold())


def has_name(cells: Iterable[str], names: Names) -> bool:
    return not {plain(cell) for cell in cells}.isdisjoint(name for group in names for name in group)


class Table:
    """A sheet from its header down. Columns are known by position."""

    def __init__(self, sheet: Sheet, header: int) -> None:
        self.sheet, self.header = sheet, header
        self.names = [cell.strip().removesuffix(STORED_NUMBER) for cell in sheet.head[header]]
        self.sample = [
            [cell.strip() for cell in row] + [""] * (len(self.names) - len(row))
            for row in sheet.head[header + 1 :]
        ]

    def blocks(self) -> Iterator[pl.DataFrame]:
        return self.sheet.blocks(self.header)

    def texts(self, block: pl.DataFrame, columns: Sequence[int]) -> pl.Series:
        """Each row's id, or other text. It is "" where all of the columns are empty."""
        if not columns:
            return pl.repeat("", block.height, eager=True)
        cells = [block[str(column)].fill_null("").str.strip_suffix(STORED_NUMBER) for column in columns]
        parts = list(map(restore, cells)) if self.sheet.typed_by_hand else cells
        if len(parts) == 1:
            return parts[0]
        whole = pl.select(pl.concat_str(parts, separator=ID_JOINER)).to_series()
        return whole.set(whole == ID_JOINER * (len(parts) - 1), "")

    def label(self, *columns: int) -> str:
        """Columns as a message names them."""
        labels = [quoted(self.names[c]) if self.names[c] else f"#{c + 1}" for c in columns[:8]]
        return ", ".join(labels) + (f" and {len(columns) - 8:,} more" if len(columns) > 8 else "")

    def given(self, wanted: Sequence[str], option: str) -> list[int]:
        """The columns that an option names."""
        columns = []
        for name in wanted:
            found = [c for c, header in enumerate(self.names) if header == name]
            if not found and re.fullmatch(r"#\d+", name):
                found = [c for c in range(len(self.names)) if c + 1 == int(name[1:])]
            elif not found:
                found = [c for c, header in enumerate(self.names) if plain(header) == plain(name)]
            if len(found) != 1:
                raise self.sheet.error(
                    f"{'several columns are' if found else 'no column is'} called {quoted(name)}. Give "
                    f"{option} one of {self.label(*range(len(self.names)))}, or a position such as '#2'."
                )
            columns += found
        return columns

    def usual(self, names: Names, among: Iterable[int] | None = None) -> list[int]:
        """The columns that have the best of these names."""
        headers = {c: plain(self.names[c]) for c in (range(len(self.names)) if among is None else among)}
        matches = ([c for c, header in headers.items() if header in group] for group in names)
        return next(filter(None, matches), [])

    def only(self, candidates: Sequence[int], role: str, advice: str) -> list[int]:
        """The one candidate, or an error that says how to choose."""
        if len(candidates) == 1:
            return list(candidates)
        if candidates:
            raise self.sheet.error(f"{role} may be in any of {self.label(*candidates)}. {advice}")
        raise self.sheet.error(f"none of {self.label(*range(len(self.names)))} holds {role}. {advice}")


def find_table(
    path: Path, options: ReadOptions, find_header: Callable[[Sheet], int | None], need: str
) -> Table:
    """The one table of the file. `need` says what its header should have."""
    sheets = open_sheets(path, options)
    tables = [Table(sheet, row) for sheet in sheets if (row := find_header(sheet)) is not None]
    if not tables:
        start = next((row for row in sheets[0].head if any(row)), [])
        raise InputError(f"{path}: found no table. It needs {need}. It begins {quoted(', '.join(start))}.")
    if len(tables) > 1 and not sheets[0].separator:
        places = " and ".join(table.sheet.form for table in tables)
        raise InputError(f"{path} has a table on {places}. Choose one with --sheet.")
    return tables[0]


def joined(block: pl.DataFrame, columns: Sequence[int]) -> pl.Series:
    """The cells of one column, or of several side by side, such as a year and a month."""
    if len(columns) == 1:
        return block[str(columns[0])]
    cells = [pl.col(str(column)).str.strip_suffix(STORED_NUMBER) for column in columns]
    return block.select(pl.concat_str(cells, separator=" ", ignore_nulls=True)).to_series()


def coded(names: pl.Series) -> tuple[list[str], Ints]:
    """The distinct names in order of appearance, and each row's position among them."""
    distinct = names.unique(maintain_order=True)
    return distinct.to_list(), names.cast(pl.Enum(distinct)).to_physical().cast(pl.Int64).to_numpy(
        writable=True
    )
