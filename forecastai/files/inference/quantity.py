"""Telling the quantity from money."""

import polars as pl

from forecastai.files.inference.names import (
    COUNT_WORDS,
    PERIOD_SALES_WORDS,
    PRICE_WORDS,
    QTY_NAMES,
    QTY_WORDS,
)
from forecastai.files.inference.table import Table


def usual_quantities(table: Table, numbers: list[int]) -> list[int]:
    """Sales may be money, so it beats no count. It loses if it is that count times another column."""
    counts = table.worded(QTY_WORDS, numbers)
    sales = [c for c in table.usual(QTY_NAMES[1:2], numbers) if c not in counts]
    if not counts and not sales:
        sales = sorted({*table.worded(PERIOD_SALES_WORDS, numbers), *table.usual(QTY_NAMES, numbers)})
    if sales and not counts:
        counts = table.worded(COUNT_WORDS, numbers)
    money = [c for c in sales if any(_is_priced(table, c, count, numbers) for count in counts)]
    return sorted({*counts, *sales}.difference(money))


def _is_priced(table: Table, sales: int, count: int, numbers: list[int]) -> bool:
    for price in table.worded(PRICE_WORDS, numbers):
        cells = ([row[c].replace(",", ".") for c in (sales, count, price)] for row in table.sample)
        rows = pl.DataFrame(list(cells), ["sales", "count", "price"], orient="row").cast(
            pl.Float64, strict=False
        )
        fits = (rows["count"] * rows["price"] - rows["sales"]).abs() < 0.01 * rows["sales"].abs()
        if 2 * (fits & (rows["price"] != 1)).sum() > rows.height:
            return True
    return False
