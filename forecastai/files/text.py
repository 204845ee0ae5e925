"""Text on its way into a spreadsheet and back."""

import polars as pl

# Spreadsheets run a CSV cell that starts with one of these, even after blanks.
_FORMULA = r"^[=+\-@]"
# What reading would change: blanks at either end, and apostrophes that look like our own.
_FRAGILE = r"^\s|\s$|^'+[=+\-@\s]"
# Ends a number that a workbook or Parquet stored as a number, so that 1.234 is not in doubt.
STORED_NUMBER = "\u2063"
_TEXT = pl.col("text")


def protect(texts: pl.Series, *, formulas: bool) -> pl.Series:
    """Put an apostrophe before text that would run as a formula or would not read back as it is."""
    at_risk = _TEXT.str.contains(f"{_FORMULA}|{_FRAGILE}" if formulas else _FRAGILE) | _is_decomposed(_TEXT)
    return _rewrite(texts, pl.when(at_risk).then("'" + _TEXT).otherwise(_TEXT))


def restore(cells: pl.Series) -> pl.Series:
    """Each cell's text: exactly what `protect` was given, else trimmed and with its accents composed."""
    rest = _TEXT.str.slice(1)
    at_risk = rest.str.contains(f"{_FORMULA}|{_FRAGILE}") | _is_decomposed(rest)
    tidy = _TEXT.str.strip_chars().str.normalize("NFC")
    return _rewrite(cells, pl.when(_TEXT.str.starts_with("'") & at_risk).then(rest).otherwise(tidy))


def _rewrite(texts: pl.Series, rule: pl.Expr) -> pl.Series:
    # Ids repeat, and nearly always need no change.
    changes = texts.unique().to_frame("text").with_columns(new=rule).filter(pl.col("new") != _TEXT)
    return texts.replace(changes["text"], changes["new"]) if changes.height else texts


def _is_decomposed(text: pl.Expr) -> pl.Expr:
    return text != text.str.normalize("NFC")


def quoted(cell: object) -> str:
    """A user's text as part of a message: short, on one line, without control characters."""
    text = str(cell or "").strip().removesuffix(STORED_NUMBER)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
