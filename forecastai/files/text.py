"""Text on its way into a spreadsheet and back."""

import polars as pl

_FORMULA = r"^[=+\-@]"  # spreadsheets run a CSV cell that starts so
_NEGATIVE = r"^-[0-9.,]*$"  # starts so, but is only a number
# Ends a number that a workbook or Parquet stored as a number, so that 1.234 is not in doubt.
STORED_NUMBER = "\u2063"
_TEXT = pl.col("text")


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
    changes = texts.unique().to_frame("text").with_columns(new=rule).filter(pl.col("new") != _TEXT)
    return texts.replace(changes["text"], changes["new"]) if changes.height else texts


def _at_risk(text: pl.Expr, *, formulas: bool) -> pl.Expr:
    fragile = text.str.starts_with("'") | (text != _tidy(text))
    return fragile | text.str.contains(_FORMULA) if formulas else fragile


def _tidy(text: pl.Expr) -> pl.Expr:
    """Ids that look the same are the same: trimmed, with plain spaces and composed accents."""
    return text.str.strip_chars().str.replace_all("[\u00a0\u202f]", " ").str.normalize("NFC")


def quoted(cell: object) -> str:
    """A user's text as part of a message: short, on one line, without control characters."""
    text = str(cell or "").strip().removesuffix(STORED_NUMBER)
    return repr(text if len(text) <= 60 else text[:57] + "...")
