"""Finding the header of a demand table below titles and export details."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise

from forecastai.files.formats.sheet import Sheet
from forecastai.files.inference.dates import is_date, readings
from forecastai.files.inference.names import DATE_NAMES, ID_NAMES, QTY_NAMES, has_name, squashed
from forecastai.files.inference.numbers import is_number
from forecastai.files.inference.table import Table, position
from forecastai.files.options import ReadOptions


def demand_table(sheet: Sheet, options: ReadOptions) -> Table | None:
    rows = {r: [cell.strip() for cell in row] for r, row in enumerate(sheet.head) if "".join(row).strip()}
    dates = _positions(options.date_columns)
    if options.date_columns and not sheet.typed_by_hand:
        return Table(sheet, 0)
    if dates and len(dates) == len(options.date_columns):
        return _table_by_position(sheet, rows, dates, _positions(options.qty_columns))
    header = _header(rows, options)
    return None if header is None else Table(sheet, header)


def _positions(names: Iterable[str]) -> list[int]:
    return [place for place in map(position, names) if place is not None]


def _table_by_position(
    sheet: Sheet, rows: dict[int, list[str]], dates: list[int], quantities: list[int]
) -> Table | None:
    """The rows begin where the named columns hold dates. A header above them is optional."""
    wide = [r for r, row in rows.items() if len(row) > max(dates + quantities) and _count(row) > 1]
    written = {r: " ".join(rows[r][column] for column in dates) for r in wide}
    dated = [r for r in wide if readings(written[r])]
    usual = _header(rows, ReadOptions())
    if usual is not None and (not dated or usual in written):
        # A row whose date is mistyped must not pass for the header.
        has_quantity = len(quantities) == 1 and usual in written and is_number(rows[usual][quantities[0]])
        is_among_rows = len([r for r in dated if r < usual]) > 1 or re.match(r"\d", written.get(usual, ""))
        is_alike = dated and any(a and a == b for a, b in zip(rows[usual], rows[dated[-1]], strict=False))
        if not (has_quantity or is_among_rows or is_alike):
            return Table(sheet, usual)
    if not dated:
        return None
    worded = [r for r in wide if r < dated[0] and not any(map(is_number, rows[r]))]
    return Table(sheet, worded[-1]) if worded else Table(sheet, wide[0] - 1, has_header=False)


def _header(rows: dict[int, list[str]], options: ReadOptions) -> int | None:
    given = (options.date_columns, options.id_columns + options.qty_columns)
    given_dates, given_others = ([squashed(n) for n in names if position(n) is None] for names in given)
    date_names, other_names = [given_dates, *DATE_NAMES], [given_others, *ID_NAMES, *QTY_NAMES]
    named = [r for r, row in rows.items() if has_name(row, date_names) and has_name(row, other_names)]
    following = dict(pairwise(rows))
    # From the strongest evidence to the weakest.
    headers = chain(
        (r for r in named if following.get(r) not in named),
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
