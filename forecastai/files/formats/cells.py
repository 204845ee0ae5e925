"""Cells of any type as text, and text on its way into a spreadsheet and back."""

from collections.abc import Sequence

import polars as pl

_FORMULA = r"^[=+\-@]"  # spreadsheets run a CSV cell that starts so
_NEGATIVE = r"^-[0-9.,]*$"  # starts so, but is only a number
_UNUSUAL = r"^['=+\-@\s]|\s$|[^\x00-\x7f]"
_TEXT = pl.col("text")


# A workbook's column may have both. Only the text 1.234 leaves its decimal mark in doubt.
_MIXED = pl.Struct({"text": pl.String, "number": pl.Float64})


def mixed(texts: pl.Series, numbers: pl.Series) -> pl.Series:
    return pl.DataFrame({"text": texts, "number": numbers}).to_struct()


def split(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The cells that are not stored as numbers, as text, and those that are."""
    if cells.dtype == _MIXED:
        return cells.struct["text"], cells.struct["number"]
    if not cells.dtype.is_numeric():
        return as_text(cells), pl.repeat(None, len(cells), dtype=pl.Float64, eager=True)
    # Through text, a stored 0.1 reads as 0.1 and not 0.10000000149.
    numbers = (cells.cast(pl.String) if cells.dtype == pl.Float32 else cells).cast(pl.Float64)
    return pl.repeat(None, len(cells), dtype=pl.String, eager=True), numbers


def stacked(columns: Sequence[pl.Series]) -> pl.Series:
    """One below the other, whatever their types."""
    if len({cells.dtype for cells in columns}) > 1:
        columns = [mixed(*split(cells)) for cells in columns]
    return pl.concat(columns, rechunk=True)


def unmixed(cells: pl.Series) -> pl.Series:
    """A workbook's column in one type. It stores every number as a float, and an empty cell as text."""
    if cells.dtype not in (_MIXED, pl.Float64):
        return cells
    texts, numbers = split(cells)
    if (texts != "").any():
        return as_text(cells).replace("", None)
    return numbers.cast(pl.Int64) if ((numbers % 1 == 0) & (numbers.abs() < 2**53)).all() else numbers


def as_numbers(cells: pl.Series) -> pl.Series:
    """Text as numbers, if all of it plainly is: not 007, a 16-digit code, or 1.234 that may be a thousand."""
    if cells.dtype != pl.String or not cells.str.contains(r"^-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?$").all():
        return cells
    if not (decimals := cells.filter(cells.str.contains(".", literal=True))).len():
        return cells.cast(pl.Int64)
    return cells if decimals.str.contains(r"^-?[1-9][0-9]{0,2}\.[0-9]{3}$").all() else cells.cast(pl.Float64)


def as_text(cells: pl.Series) -> pl.Series:
    if cells.dtype == _MIXED:
        texts, numbers = split(cells)
        return texts.fill_null(as_text(numbers)).alias(cells.name)
    if cells.dtype.is_float():
        return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if cells.dtype.is_nested() or cells.dtype == pl.Duration:
        shown = [None if cell is None else str(cell) for cell in cells.to_list()]
        return pl.Series(cells.name, shown, pl.String)
    try:
        return cells.cast(pl.String)
    except pl.exceptions.PolarsError:  # bytes that are no text
        return cells.bin.encode("hex")


def as_rows(cells: pl.DataFrame) -> list[list[str]]:
    return [list(row) for row in zip(*(as_text(column).fill_null("") for column in cells), strict=True)]


def protect(texts: pl.Series, *, formulas: bool) -> pl.Series:
    """Put an apostrophe before text that would run as a formula or would not read back as it is."""
    at_risk = _at_risk(_TEXT, formulas=formulas) & ~_TEXT.str.contains(_NEGATIVE)
    return _rewrite(texts, pl.when(at_risk).then("'" + _TEXT).otherwise(_TEXT))


def restore(cells: pl.Series) -> pl.Series:
    """Each cell's text: exactly what `protect` was given, else tidied."""
    rest = _TEXT.str.slice(1)
    protected = _TEXT.str.starts_with("'") & _at_risk(rest, formulas=True)
    return _rewrite(cells, pl.when(protected).then(rest).otherwise(_tidy(_TEXT)))


def _rewrite(texts: pl.Series, rule: pl.Expr) -> pl.Series:
    # Ids repeat, and nearly always need no change.
    distinct = texts.unique().to_frame("text").filter(_TEXT.str.contains(_UNUSUAL))
    changes = distinct.with_columns(new=rule).filter(pl.col("new") != _TEXT)
    return texts.replace(changes["text"], changes["new"]) if changes.height else texts


def _at_risk(text: pl.Expr, *, formulas: bool) -> pl.Expr:
    fragile = text.str.starts_with("'") | (text != _tidy(text))
    return fragile | text.str.contains(_FORMULA) if formulas else fragile


def _tidy(text: pl.Expr) -> pl.Expr:
    """Ids that look the same are the same: trimmed, with plain spaces and composed accents."""
    return text.str.strip_chars().str.replace_all("[\u00a0\u202f]", " ").str.normalize("NFC")


def quoted(cell: object) -> str:
    """A user's text as part of a message: short, on one line, without control characters."""
    text = str(cell or "").strip()
    return repr(text if len(text) <= 60 else text[:57] + "...")
