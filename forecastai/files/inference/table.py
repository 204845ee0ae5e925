"""Finding the table in a file, and its columns by name."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence

import polars as pl

from forecastai.core.errors import InputError
from forecastai.core.panel import Ints
from forecastai.core.series import ID_JOINER
from forecastai.files.formats.cells import as_text, quoted, restore, split, stacked
from forecastai.files.formats.sheet import Sheet
from forecastai.files.inference.names import (
    CODE_WORDS,
    ID_NAMES,
    ITEM_WORDS,
    PLACE_WORDS,
    Names,
    squashed,
    words,
)
from forecastai.files.inference.numbers import MISSING, is_number

_ROUNDED_BY_EXCEL = r"^[0-9][.,][0-9]+E\+[0-9][0-9]$"  # how it saves a barcode in a CSV file


class Table:
    """A sheet from its header down. Columns are known by position."""

    def __init__(self, sheet: Sheet, header: int, *, has_header: bool = True) -> None:
        """With no header, `header` is the position before the first row."""
        self.sheet, self.header, self.has_header = sheet, header, has_header
        self.names = (
            [cell.strip() for cell in sheet.head[header]]
            if has_header
            else [""] * max(map(len, sheet.head[header + 1 :]))
        )
        self.sample = [
            [cell.strip() for cell in row] + [""] * (len(self.names) - len(row))
            for row in sheet.head[header + 1 :]
        ]

    def blocks(self) -> Iterator[pl.DataFrame]:
        return self.sheet.blocks(self.header + 1, len(self.names))

    def rows(self) -> pl.DataFrame:
        """All that are not blank, for a table that is small enough to hold."""
        names = ["row", *map(str, range(len(self.names)))]
        blocks = list(self.blocks()) or [pl.DataFrame(schema=dict.fromkeys(names, pl.String))]
        rows = pl.DataFrame({name: stacked([block[name] for block in blocks]) for name in names})
        return rows.filter(filled_cells(rows) > 0)

    def ids(self, block: pl.DataFrame, columns: Sequence[int]) -> pl.Series:
        """`texts`, but long numbers that have lost their last digits are refused: they would merge series."""
        for column in columns:
            cells = block[str(column)]
            is_exact = cells.dtype.is_integer() or cells.dtype.is_decimal()
            if is_exact or (cells.dtype == pl.String and not cells.str.contains("+", literal=True).any()):
                continue
            texts, numbers = split(cells)
            rounded = numbers.abs() >= (2**24 if cells.dtype == pl.Float32 else 2**53)
            if len(wrong := (rounded | texts.str.contains(_ROUNDED_BY_EXCEL)).arg_true()):
                raise self.sheet.error(
                    f"the id {quoted(as_text(cells)[wrong[0]])} was saved as a number, which drops its last "
                    f"digits. Export it again with {self.label(column)} as text.",
                    block["row"][wrong[0]],
                )
        return self.texts(block, columns)

    def texts(self, block: pl.DataFrame, columns: Sequence[int]) -> pl.Series:
        """Each row's id, or other text. It is "" where all of the columns are empty."""
        if not columns:
            return pl.repeat("", block.height, eager=True)
        cells = [as_text(block[str(column)]).fill_null("") for column in columns]
        parts = list(map(restore, cells)) if self.sheet.typed_by_hand else cells
        if len(parts) == 1:
            return parts[0]
        whole = pl.select(pl.concat_str(parts, separator=ID_JOINER)).to_series()
        return whole.set(whole == ID_JOINER * (len(parts) - 1), "")

    def label(self, *columns: int) -> str:
        """Columns as a message names them."""
        labels = [quoted(self.names[c]) if self.names[c] else f"#{c + 1}" for c in columns[:8]]
        return ", ".join(labels) + (f" and {len(columns) - 8:,} more" if len(columns) > 8 else "")

    def called(self, name: str) -> list[int]:
        """The columns with this header, in any case, or at this position, such as "#2"."""
        if found := [c for c, header in enumerate(self.names) if header == name]:
            return found
        if (place := position(name)) is not None:
            return [place] if 0 <= place < len(self.names) else []
        return [c for c, header in enumerate(self.names) if squashed(header) == squashed(name)]

    def given(self, wanted: Sequence[str], option: str) -> list[int]:
        """The columns that an option names."""
        columns = []
        for name in wanted:
            found = self.called(name)
            if len(found) != 1:
                raise self.sheet.error(
                    f"{'several columns are' if found else 'no column is'} called {quoted(name)}. Give "
                    f"{option} one of {self.label(*range(len(self.names)))}, or a position such as '#2'."
                )
            columns += found
        return columns

    def usual(self, names: Names, among: Iterable[int] | None = None) -> list[int]:
        """The columns that have the best of these names."""
        headers = {c: squashed(self.names[c]) for c in (range(len(self.names)) if among is None else among)}
        matches = ([c for c, header in headers.items() if header in group] for group in names)
        return next(filter(None, matches), [])

    def mostly(self, column: int, test: Callable[[str], object]) -> bool:
        cells = [row[column] for row in self.sample if row[column].lower() not in MISSING]
        return bool(cells) and 2 * sum(map(bool, map(test, cells))) >= len(cells)

    def is_words(self, column: int) -> bool:
        """Text, or digits that are a code: with a leading zero, or as long as a barcode."""
        return self.mostly(column, lambda cell: not is_number(cell) or re.match(r"0\d|\d{12,14}$", cell))

    def worded(self, pattern: str, among: Iterable[int]) -> list[int]:
        return [column for column in among if re.search(pattern, words(self.names[column]))]

    def usual_ids(self, among: Sequence[int]) -> list[int]:
        """The best name for the item and the best for the place, since either may be the series."""
        if ours := self.usual(ID_NAMES[:1], among):
            return ours
        named = self.usual(ID_NAMES[1:2], among)
        # Numbers under "North Store" are its demand, but under "North Store No" they are ids.
        codes = named + self.worded(CODE_WORDS, among)
        likely = [c for c in among if c in codes or self.is_words(c)]
        places = self.worded(PLACE_WORDS, likely)
        items = [c for c in named if c not in places] or self.worded(ITEM_WORDS, likely)
        places = [c for c in named if c in places] or places
        # Beside just a name or a barcode, a column called "code" may be the id too.
        return sorted({*items, *places, *(named or self.usual(ID_NAMES, among))})

    def only(self, candidates: Sequence[int], role: str, advice: str) -> list[int]:
        """The one candidate, or an error that says how to choose."""
        if len(candidates) == 1:
            return list(candidates)
        if candidates:
            raise self.sheet.error(f"{role} may be in any of {self.label(*candidates)}. {advice}")
        raise self.sheet.error(f"none of {self.label(*range(len(self.names)))} holds {role}. {advice}")


def position(name: str) -> int | None:
    """The column that an option such as "#2" stands for."""
    return int(name[1:]) - 1 if re.fullmatch(r"#\d{1,9}", name) else None


def find_table(sheets: Sequence[Sheet], find: Callable[[Sheet], Table | None], need: str) -> Table:
    """The one table of the file. `need` says what its header should have."""
    path = sheets[0].path
    tables = list(filter(None, map(find, sheets)))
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
    cells = [as_text(block[str(column)]) for column in columns]
    return pl.select(pl.concat_str(cells, separator=" ", ignore_nulls=True)).to_series()


def filled_cells(block: pl.DataFrame) -> pl.Series:
    """How many each row has."""
    filled = (as_text(cells).str.strip_chars() != "" for cells in block.drop("row"))
    return pl.DataFrame(list(filled)).sum_horizontal().fill_null(0)


def coded(names: pl.Series) -> tuple[list[str], Ints]:
    """The distinct names in order of appearance, and each row's position among them, or -1."""
    distinct = names.drop_nulls().unique(maintain_order=True)
    codes = names.cast(pl.Enum(distinct)).to_physical().cast(pl.Int64).fill_null(-1)
    return distinct.to_list(), codes.to_numpy(writable=True)
