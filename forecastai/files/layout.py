"""Which columns of a demand table hold the ids, the dates and the quantities."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path

from forecastai.files.dates import ANY_ORDER, QUARTER, WEEK, is_date, readings
from forecastai.files.header import find_header
from forecastai.files.numbers import MISSING, is_number
from forecastai.files.options import ReadOptions
from forecastai.files.table import (
    DATE_NAMES,
    ID_JOINER,
    ID_NAMES,
    QTY_NAMES,
    Table,
    find_table,
    plain,
)

TOTAL = r"(?i)^\s*((grand |sub-?)?totals?|sum|summe|gesamt|gesamtergebnis)\s*:?\s*$"
_NEEDED = (
    "a header row with a date and a quantity (such as unique_id, date, qty; or name them with "
    "--date-column and --qty-column), or periods across the header"
)
_DATE_PARTS = ("year", "month", "day", "week", "quarter")
_ID_ADVICE = "Name it with --id-column, repeated for an id of several columns."


@dataclass(frozen=True)
class Layout:
    table: Table
    ids: list[int]  # empty when `names` has the ids
    dates: list[int]  # empty when the periods run across the header
    quantities: list[int]
    names: list[str] = field(default_factory=list)  # the series of each quantity column

    @property
    def unit(self) -> str:
        """What the 4 of "2024 4" counts, where a header says so."""
        headers = {plain(self.table.names[column]) for column in self.dates}
        return WEEK if WEEK in headers else QUARTER if QUARTER in headers and len(headers) > 1 else ANY_ORDER

    def __str__(self) -> str:
        label = self.table.label
        ids = f"id {label(*self.ids)}" if self.ids else f"one series, named {self.names[0]!r}"
        if not self.dates:
            parts = [
                "periods across",
                ids,
                f"from {label(self.quantities[0])} to {label(self.quantities[-1])}",
            ]
        elif len(self.quantities) > 1:
            parts = ["one column per item", f"date {label(*self.dates)}"]
        else:
            parts = ["long", ids, f"date {label(*self.dates)}", f"quantity {label(*self.quantities)}"]
        if self.table.header:
            parts.append(f"header on row {self.table.header + 1}")
        used = {*self.ids, *self.dates, *self.quantities}
        if unused := [column for column in _filled(self.table) if column not in used]:
            parts.append(f"not using {label(*unused)}")
        return ", ".join(parts)


def find_layout(path: Path, options: ReadOptions) -> Layout:
    table = find_table(path, options, lambda sheet: find_header(sheet, options), _NEEDED)
    ids = table.given(options.id_columns, "--id-column")
    quantities = table.given(options.qty_columns, "--qty-column")
    dates = table.given(options.date_columns, "--date-column")
    if not any(map(any, table.sample)):
        raise table.sheet.error("there are no rows below the header. Export it again.")
    if options.series_name and ids:
        raise table.sheet.error("--series-name is for a file without ids. Drop it, or drop --id-column.")
    free = [column for column in _filled(table) if column not in ids + quantities + dates]
    dates = dates or _date_columns(table, free)
    if not dates:
        return _periods_across(table, ids, free, options)
    return _dates_down(table, ids, dates, quantities, [c for c in free if c not in dates], options)


def _filled(table: Table) -> list[int]:
    return [c for c, name in enumerate(table.names) if name or any(row[c] for row in table.sample)]


def _mostly(table: Table, column: int, test: Callable[[str], object]) -> bool:
    cells = [row[column] for row in table.sample if row[column].lower() not in MISSING]
    return bool(cells) and 2 * sum(map(bool, map(test, cells))) >= len(cells)


def _date_columns(table: Table, free: list[int]) -> list[int]:
    """Empty when the periods run across the header."""
    if sum(is_date(name) for name in table.names) > 1:
        return []
    year, month, day, week, quarter = (table.usual([[name]], free) for name in _DATE_PARTS)
    whole = [column for column in free if _mostly(table, column, is_date)]
    if not whole and year and (week or month or quarter):
        return year + (month + day if month and (day or not week) else week or quarter)
    if not whole and sum(is_date(f"{name} 2000") for name in table.names) > 2:
        raise table.sheet.error("the periods in the header have no year. Write them like Jan 2024.")
    dated = [column for column in free if _mostly(table, column, readings)]
    found = table.usual(DATE_NAMES, whole) or table.usual(DATE_NAMES[:-1], dated) or whole
    found = found or table.usual(DATE_NAMES, free)
    if not found and any(readings(name) for name in table.names):
        return []
    return table.only(
        found, "the date", "Name it with --date-column, repeated for a date in several columns."
    )


def _periods_across(table: Table, ids: list[int], free: list[int], options: ReadOptions) -> Layout:
    # Beside months, a column headed 2024 is that year's total.
    periods = [c for c in free if is_date(table.names[c])] or [c for c in free if readings(table.names[c])]
    if not periods:
        raise table.sheet.error("the periods run across the header, so --qty-column does not apply. Drop it.")
    for column in set(free).difference(periods):
        name = table.names[column]
        among_periods = column > periods[0]
        like_a_period = re.match(r"(?!\d{4}$)\d|\w{3}\W+\d+$|$" if among_periods else r"\d+[-/.]\d", name)
        if like_a_period and "total" not in name.lower() and _mostly(table, column, is_number):
            raise table.sheet.error(
                f"column {table.label(column)} is not headed by a date. Correct or remove it."
            )
    others = [column for column in free if column < periods[0]] or [
        column for column in free if column not in periods and not _mostly(table, column, is_number)
    ]
    if not ids and not options.series_name and (others or table.usual(ID_NAMES, free)):
        ids = table.only(table.usual(ID_NAMES, free) or others, "the series id", _ID_ADVICE)
    return Layout(table, ids, [], periods, [] if ids else [_series_name(table, options)] * len(periods))


def _dates_down(
    table: Table,
    ids: list[int],
    dates: list[int],
    quantities: list[int],
    free: list[int],
    options: ReadOptions,
) -> Layout:
    needs_id = not ids and not options.series_name
    if needs_id and (usual := [c for c in table.usual(ID_NAMES, free) if not _counts_rows(table, c, free)]):
        ids, needs_id = table.only(usual, "the series id", _ID_ADVICE), False
    free = [column for column in free if column not in ids]
    words = [column for column in free if _is_words(table, column)]
    # Numbers without a header are row numbers, unless they are all there is.
    numbers = [c for c in free if c not in words and table.names[c]] or [c for c in free if c not in words]
    if not quantities:
        usual = table.usual(QTY_NAMES, free)
        items = [
            c
            for c in numbers
            if not re.match(TOTAL, table.names[c]) and plain(table.names[c]) not in _DATE_PARTS
        ]
        if needs_id and not usual and not words and items and not items[0] < dates[0] < items[-1]:
            quantities = items
        else:
            quantities = table.only(usual or numbers, "the quantity", "Name it with --qty-column.")
    if len(quantities) > 1:
        if not needs_id:
            raise table.sheet.error("several --qty-column are one series each, and take no other id.")
        return Layout(table, [], dates, quantities, _item_names(table, quantities))
    others = sorted({*words, *(() if options.qty_columns else numbers)} - {*quantities})
    if needs_id and others:
        if len(others) > 1 or not _tells_series_apart(table, others[0], dates):
            raise table.sheet.error(
                f"cannot tell whether the series id is in {table.label(*others)}. "
                "Pass --id-column, or --series-name if the file is one series."
            )
        ids = others
    return Layout(table, ids, dates, quantities, [] if ids else [_series_name(table, options)])


def _counts_rows(table: Table, column: int, free: list[int]) -> bool:
    """Beside other columns, one called just "id" that never repeats is a row's key and not a series'."""
    cells = [row[column] for row in table.sample if row[column]]
    return plain(table.names[column]) == "id" and len(free) > 2 and len(set(cells)) == len(cells)


def _is_words(table: Table, column: int) -> bool:
    return _mostly(table, column, lambda cell: not is_number(cell) or re.match(r"0\d", cell))


def _tells_series_apart(table: Table, column: int, dates: list[int]) -> bool:
    """Whether the first rows are all of one series, or have dates that only this column tells apart."""
    rows = [row for row in table.sample if row[dates[0]]]
    ids = {row[column] for row in rows}
    repeats = len({tuple(row[c] for c in dates) for row in rows}) < len(rows)
    return (
        "" not in ids and len(ids) < len(rows) and (repeats or (len(ids) == 1 and _is_words(table, column)))
    )


def _series_name(table: Table, options: ReadOptions) -> str:
    return options.series_name or Path(table.sheet.path.name.removesuffix(".gz")).stem


def _item_names(table: Table, columns: list[int]) -> list[str]:
    """The headers. Where they repeat, each goes under its group's name from the row above."""
    names = table.names
    if table.header and len({names[c] for c in columns}) < len(columns):
        above = [cell.strip() for cell in table.sheet.head[table.header - 1]] + [""] * len(names)
        groups: Iterable[str] = accumulate(above, lambda left, cell: cell or left)
        names = [f"{group}{ID_JOINER}{name}" for group, name in zip(groups, names, strict=False)]
    name, count = Counter(names[c] for c in columns).most_common(1)[0]
    if count > 1:
        raise table.sheet.error(f"{count} columns are headed {name!r}. Give each item a header of its own.")
    return [names[column] for column in columns]
