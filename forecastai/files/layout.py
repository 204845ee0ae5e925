"""Which columns of a demand table hold the ids, the dates and the quantities."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate, chain, pairwise
from pathlib import Path

from forecastai.files.dates import is_date, readings
from forecastai.files.numbers import MISSING, is_number
from forecastai.files.options import ReadOptions
from forecastai.files.sheets import Sheet
from forecastai.files.table import (
    DATE_NAMES,
    ID_JOINER,
    ID_NAMES,
    QTY_NAMES,
    Table,
    find_table,
    has_name,
    plain,
)

TOTAL = r"(?i)^\s*((grand |sub-?)?totals?|sum|summe|gesamt|gesamtergebnis)\s*:?\s*$"
_NEEDED = (
    "a header row with a date and a quantity (such as unique_id, date, qty; or name them with "
    "--date-column and --qty-column), or periods across the header"
)
_ID_ADVICE = "Name it with --id-column, repeated for an id of several columns."


@dataclass(frozen=True)
class Layout:
    table: Table
    ids: list[int]  # empty when `names` has the ids
    dates: list[int]  # empty when the periods run across the header
    quantities: list[int]
    names: list[str] = field(default_factory=list)  # the series of each quantity column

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
            parts = [*["long"][: len(self.ids)], ids, f"date {label(*self.dates)}"]
            parts.append(f"quantity {label(*self.quantities)}")
        used = {*self.ids, *self.dates, *self.quantities}
        if unused := [column for column in _filled(self.table) if column not in used]:
            parts.append(f"not using {label(*unused)}")
        return ", ".join(parts)


def find_layout(path: Path, options: ReadOptions) -> Layout:
    table = find_table(path, options, lambda sheet: _find_header(sheet, options), _NEEDED)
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


def _find_header(sheet: Sheet, options: ReadOptions) -> int | None:
    rows = {r: [cell.strip() for cell in row] for r, row in enumerate(sheet.head) if "".join(row).strip()}
    date_names = [[plain(name) for name in options.date_columns], *DATE_NAMES]
    other_names = [[plain(name) for name in options.id_columns + options.qty_columns], *ID_NAMES, *QTY_NAMES]
    # From the strongest evidence to the weakest.
    headers = chain(
        (r for r, row in rows.items() if has_name(row, date_names) and has_name(row, other_names)),
        _headers_by_dates(rows),
        (r for r, row in rows.items() if _count(row) > 1 and has_name(row, [*date_names, *ID_NAMES])),
        (r for r in [r for r in rows if _count(rows[r]) > 2][:1] if _has_numbered_periods(rows[r])),
    )
    return next(headers, None)


def _headers_by_dates(rows: dict[int, list[str]]) -> Iterator[int]:
    """A row of dates with numbers under them, or the row above a column of dates."""
    numbers, cells = list(rows), list(rows.values())
    for place, row in enumerate(cells):
        below = cells[place + 1 : place + 4]
        dated = [c for c, cell in enumerate(row) if is_date(cell)]
        under = [line[c] for line in below for c in dated if c < len(line)]
        if len(dated) > 1 and any(map(is_number, under)) and not any(map(is_date, under)):
            yield numbers[place]
        dated = [c for c in dated if all(c < len(line) and is_date(line[c]) for line in below[:1])]
        if dated and any(is_number(cell) for line in (row, *below) for cell in line):
            # A first row of data whose date is mistyped must not pass for the header.
            above = place - 1
            while above > 0 and any(map(is_number, cells[above])) and _count(cells[above - 1]) >= _count(row):
                above -= 1
            header = cells[above] if above >= 0 else []
            if len(header) > max(dated[0], 1) and not re.match(r"\d", header[dated[0]]):
                yield numbers[above]


def _has_numbered_periods(row: list[str]) -> bool:
    """Such as 2023, 2024 or 202401, 202402."""
    periods = [cell for cell in row if readings(cell)]
    return len(periods) > 1 and not any(map(is_date, periods)) and all(a < b for a, b in pairwise(periods))


def _count(row: list[str]) -> int:
    return sum(map(bool, row))


def _filled(table: Table) -> list[int]:
    return [c for c, name in enumerate(table.names) if name or any(row[c] for row in table.sample)]


def _mostly(table: Table, column: int, test: Callable[[str], object]) -> bool:
    cells = [row[column] for row in table.sample if row[column].lower() not in MISSING]
    return bool(cells) and 2 * sum(map(bool, map(test, cells))) >= len(cells)


def _date_columns(table: Table, free: list[int]) -> list[int]:
    """Empty when the periods run across the header."""
    if sum(is_date(name) for name in table.names) > 1:
        return []
    parts = [table.usual([[name]], free) for name in ("year", "month", "day")]
    whole = [column for column in free if _mostly(table, column, is_date)]
    if not whole and parts[0] and parts[1]:
        return parts[0] + parts[1] + parts[2]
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
        if (
            column > periods[0]
            and re.match(r"(?!\d{4}$)\d|$|\w{3}\W+\d+$", name)
            and not re.search("(?i)total", name)
        ):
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
    if not ids and not options.series_name and (usual := table.usual(ID_NAMES, free)):
        ids = table.only(usual, "the series id", _ID_ADVICE)
    free = [column for column in free if column not in ids]
    # Columns without a header are row numbers or remarks, unless they are all there is.
    headed = [column for column in free if table.names[column]] or free
    words = [c for c in headed if any(row[c] for row in table.sample) and _is_words(table, c)]
    if not quantities:
        quantities = table.usual(QTY_NAMES, free)
        if not quantities and not (ids or words or options.series_name):
            calendar = table.usual([[name for group in DATE_NAMES for name in group]], headed)
            quantities = [c for c in headed if c not in calendar and not re.match(TOTAL, table.names[c])]
        if len(quantities) < 2 or table.usual(QTY_NAMES, free):
            candidates = quantities or [column for column in headed if column not in words]
            quantities = table.only(candidates, "the quantity", "Name it with --qty-column.")
    if len(quantities) > 1:
        if ids or options.series_name:
            raise table.sheet.error("several --qty-column are one series each, and take no other id.")
        return Layout(table, [], dates, quantities, _item_names(table, quantities))
    others = [c for c in free if c not in quantities and (table.names[c] or _is_words(table, c))]
    if not ids and not options.series_name and others and not (options.qty_columns and not words):
        if len(others) > 1 or not _tells_series_apart(table, others[0], dates):
            raise table.sheet.error(
                f"cannot tell whether {table.label(*others)} name the series. "
                "Pass --id-column, or --series-name if the file is one series."
            )
        ids = others
    return Layout(table, ids, dates, quantities, [] if ids else [_series_name(table, options)])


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
