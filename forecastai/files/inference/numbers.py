"""Quantities as people write them, with one decimal mark for a whole file."""

import re
from collections.abc import Callable, Iterable

import polars as pl

from forecastai.files.formats.cells import as_text, quoted, split
from forecastai.files.formats.sheet import Sheet

MISSING = ("", "-", "na", "n/a", "#n/a", "(na)", "nan", "null", "none", "\\n")
_THOUSANDS = {"point": ",", "comma": r"\."}
_STYLES = {
    # Groups of two are India's lakh and crore.
    style: rf"^[+-]?(\d*|[1-9]\d{{0,2}}([{_THOUSANDS[style]} ']\d{{2,3}})*[{_THOUSANDS[style]} ']\d{{3}})"
    rf"({mark}\d*)?(e[+-]?\d+)?$"
    for style, mark in (("point", r"\."), ("comma", ","))
}


def is_number(text: str) -> bool:
    """Whether a cell looks like a quantity, to tell columns apart."""
    return bool(re.fullmatch(r"[-+(\u2212]?[.,]?\d[\d.,'\u2019\s]*([eE][-+]?\d+)?[-)]?", text))


class NumberReader:
    """Reads a file's numbers block by block.

    `survey` yields all of the file's number cells. It is called only if a block leaves the mark in doubt.
    """

    def __init__(self, sheet: Sheet, decimal: str | None, survey: Callable[[], Iterable[pl.Series]]) -> None:
        self.sheet, self.decimal, self.survey = sheet, decimal, survey

    def read(self, cells: pl.Series) -> tuple[pl.Series, pl.Series]:
        """Each cell's value, null where it has none, and whether the cell is neither a number nor empty."""
        cells, stored = split(cells)
        values = cells.cast(pl.Float64, strict=False)
        written = values.is_null() & cells.is_not_null()
        if self.decimal != "point":
            written |= cells.str.contains(".", literal=True)
        rows = written.arg_true()
        unreadable = pl.repeat(False, len(cells), eager=True)
        if len(rows):
            texts = _tidy(cells.gather(rows))
            self.decimal = self.decimal or self._settle(texts)
            style = self.decimal or "point"
            plain = texts.str.replace_all(f"[{_THOUSANDS[style]} ']", "").str.replace(",", ".", literal=True)
            read = plain.cast(pl.Float64, strict=False).set(~texts.str.contains(_STYLES[style]), None)
            values = values.scatter(rows, read)
            unreadable = unreadable.scatter(rows, read.is_null() & ~texts.is_in(MISSING))
        return values.fill_null(stored).fill_nan(None), unreadable

    def error(self, cells: pl.Series, at: int, row: int) -> Exception:
        text = as_text(cells)[at]
        mark = f" with a decimal {self.decimal} (see --decimal)" if self.decimal and is_number(text) else ""
        return self.sheet.error(f"{quoted(text)} is not a number{mark}. Correct it, or leave it empty.", row)

    def _settle(self, texts: pl.Series) -> str | None:
        if style := _evident_style(texts):
            return style
        in_doubt = texts.filter(texts.str.contains(r"\d[.,]\d") & texts.str.contains(_STYLES["point"]))
        if in_doubt.is_empty():
            return None
        for cells in self.survey():
            if style := _evident_style(_tidy(split(cells)[0])):
                return style
        # Where points group thousands, commas are decimal marks, and so do not separate the cells.
        if self.sheet.separator == "," and not in_doubt.str.contains(",", literal=True).any():
            return "point"
        raise self.sheet.error(
            f"the mark in {quoted(in_doubt[0])} may set off decimals or thousands. "
            "Say which mark is the decimal one: --decimal point or --decimal comma."
        )


def _tidy(cells: pl.Series) -> pl.Series:
    """Plain digits and spaces, and a minus in front for accountants' (12) and SAP's 12-."""
    texts = cells.str.normalize("NFKC").str.strip_chars().str.to_lowercase()
    texts = texts.str.replace_many({"\u2212": "-", "\u2019": "'"})
    return texts.str.replace(r"^\(([\d.,' ]+)\)$|^([\d.,' ]+)-$", "-${1}${2}")


def _evident_style(texts: pl.Series) -> str | None:
    """The style that most of those cells have which only one style can read."""
    texts = texts.filter(texts.str.contains(r"\d"))
    point, comma = (texts.str.contains(_STYLES[style]) for style in ("point", "comma"))
    points, commas = (point & ~comma).sum(), (comma & ~point).sum()
    if not points and not commas:
        return None
    return "point" if points >= commas else "comma"
