"""Which columns of a demand table hold the ids, the dates and the quantities."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import accumulate
from pathlib import Path

from forecastai.core.series import ID_JOINER
from forecastai.files.formats.opening import open_sheets
from forecastai.files.inference.context import ContextColumns, Wanted, find_context
from forecastai.files.inference.dates import ANY_ORDER, QUARTER, WEEK, is_date, readings
from forecastai.files.inference.header import demand_table
from forecastai.files.inference.key import ID_ADVICE, key_among_groups, stated_key, usual_ids
from forecastai.files.inference.names import (
    DATE_NAMES,
    DATE_PARTS,
    QTY_NAMES,
    WEEK_WORDS,
    has_name,
)
from forecastai.files.inference.numbers import is_number
from forecastai.files.inference.quantity import usual_quantities
from forecastai.files.inference.table import Table, find_table
from forecastai.files.options import ReadOptions

_NEEDED = (
    "a header row with a date and a quantity (such as unique_id, date, qty; or name them with "
    "--date-column and --qty-column), or periods across the header. With no header, name the columns by "
    "position, as in --date-column '#2'"
)
_SPANS = (1, 7, 31, 92)  # the most days in a day, a week, a month and a quarter


@dataclass(frozen=True)
class Layout:
    table: Table
    ids: list[int]  # empty when `names` has the ids
    dates: list[int]  # empty when the periods run across the header
    quantities: list[int]
    names: list[str] = field(default_factory=list)  # the series of each quantity column
    context: ContextColumns = field(default_factory=ContextColumns)
    key_names: list[str] = field(default_factory=list)  # of `ids`, where the database has them

    @property
    def key(self) -> dict[str, int]:
        """The parts of an id of several columns, named as the settings name them."""
        groups = {column: name for name, column in self.context.groups.items()}
        names = self.key_names or [groups.get(c) or self.table.names[c] or f"#{c + 1}" for c in self.ids]
        if len(set(names)) < len(names):
            raise self.table.sheet.error("two columns of the id have one header. Rename one of them.")
        return dict(zip(names, self.ids, strict=True)) if len(self.ids) > 1 else {}

    @property
    def others(self) -> list[int]:
        """The columns to give back beside the id, date and quantity. A grid's spare numbers are totals."""
        unused = [c for c in self.unused if len(self.quantities) == 1 or self.table.is_words(c)]
        return sorted({*self.context.names, *unused}.difference(self.ids).union(self.key.values()))

    @property
    def unit(self) -> str:
        """What the 4 of "2024 4" counts, where a header says so."""
        if self.table.worded(WEEK_WORDS, self.dates):
            return WEEK
        has_quarter = self.table.usual([DATE_PARTS[QUARTER]], self.dates)
        return QUARTER if has_quarter and len(self.dates) > 1 else ANY_ORDER

    @property
    def unused(self) -> list[int]:
        used = {*self.ids, *self.dates, *self.quantities, *self.context.names}
        return [column for column in _filled(self.table) if column not in used]

    @property
    def groups(self) -> list[int]:
        """The outer id columns, if they name a group on its first row only, as pivots and merged cells do."""
        if len(self.ids) < 2 or not self.table.sheet.typed_by_hand:
            return []
        *outer, inner = sorted(self.ids)
        rows = [row for row in self.table.sample if row[outer[0]] or row[inner]]
        labels = [
            tuple(row[c] for c in (outer[0], *self.dates)) for row in rows if row[outer[0]] and row[inner]
        ]
        return outer if rows and rows[0][outer[0]] and len(set(labels)) == len(labels) else []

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
        if not self.table.has_header:
            parts.append("no header")
        elif self.table.header:
            parts.append(f"header on row {self.table.header + 1}")
        if unused := self.unused:
            parts.append(f"not using {label(*unused)}")
        return ", ".join(parts)


def find_layout(path: Path, options: ReadOptions, wanted: Wanted) -> Layout:
    table = find_table(open_sheets(path, options), lambda sheet: demand_table(sheet, options), _NEEDED)
    ids, key_names = stated_key(table, options, wanted)
    quantities = table.given(options.qty_columns, "--qty-column")
    dates = table.given(options.date_columns, "--date-column")
    if not any(map(any, table.sample)):
        raise table.sheet.error("there are no rows below the header. Export it again.")
    if options.series_name and ids:
        raise table.sheet.error("--series-name is for a file without ids. Drop it, or drop --id-column.")
    named = find_context(table, wanted)
    free = [column for column in _filled(table) if column not in ids + quantities + dates + named.measures]
    dates = dates or _date_columns(table, free)
    groups = list(named.groups.values())
    if groups and not ids and not options.series_name:
        ids = key_among_groups(table, [c for c in free if c not in dates], groups, dates, wanted)
    free = [column for column in free if column not in ids + dates + groups]
    if dates:
        layout = replace(
            _dates_down(table, ids, dates, quantities, free, options), context=named, key_names=key_names
        )
        _refuse_rows_above(layout)
        return layout
    if named.measures:
        raise table.sheet.error(
            f"the periods run across the header, so {table.label(*named.measures)} has no value for each. "
            "Give the file one row for each series and date, or drop context.drivers and context.events."
        )
    return replace(_periods_across(table, ids, free, options), context=named, key_names=key_names)


def _refuse_rows_above(layout: Layout) -> None:
    """A row that was wrongly taken for the header would be lost, with those above it."""
    table, qty = layout.table, layout.quantities[0]
    rows = [
        number
        for number, row in enumerate(table.sheet.head[: table.header + 1])
        if len(row) >= len(table.names)
        and is_number(row[qty].strip())
        and readings(" ".join(row[c] for c in layout.dates))
    ]
    if len(rows) > 1 or table.header in rows:  # one may be an export's date and its count of rows
        raise table.sheet.error(
            f"this is a row of demand, but the header seems to be row {table.header + 1}. Put one on top, "
            "or name the columns by position, as in --date-column '#2'.",
            rows[0] + 1,
        )


def _filled(table: Table) -> list[int]:
    return [c for c, name in enumerate(table.names) if name or any(row[c] for row in table.sample)]


def _date_columns(table: Table, free: list[int]) -> list[int]:
    """Empty when the periods run across the header."""
    if sum(is_date(name) for name in table.names) > 1:
        return []
    year, month, day, week, quarter = (table.usual([names], free)[:1] for names in DATE_PARTS.values())
    whole = [column for column in free if table.mostly(column, is_date)]
    if not whole and year and (week or month or quarter):
        return year + (month + day if month and (day or not week) else week or quarter)
    if not whole and sum(is_date(f"{name} 2000") for name in table.names) > 2:
        raise table.sheet.error("the periods in the header have no year. Write them like Jan 2024.")
    dated = [column for column in free if table.mostly(column, readings)]
    found = table.usual(DATE_NAMES, whole) or table.usual(DATE_NAMES[:-1], dated) or whole
    found = found or table.worded(WEEK_WORDS, dated) or table.usual(DATE_NAMES, free)
    if not found and any(readings(name) for name in table.names):
        return []
    return table.only(
        found, "the date", "Name it with --date-column, repeated for a date in several columns."
    )


def _periods_across(table: Table, ids: list[int], free: list[int], options: ReadOptions) -> Layout:
    # Beside months, a column headed 2024 is that year's total.
    periods = [c for c in free if is_date(table.names[c])] or [c for c in free if readings(table.names[c])]
    if options.qty_columns or not periods:
        raise table.sheet.error("the periods run across the header, so --qty-column does not apply. Drop it.")
    for column in set(free).difference(periods):
        name = table.names[column]
        among_periods = column > periods[0]
        like_a_period = re.match(r"(?!\d{4}$)\d|\w{3}\W+\d+$|$" if among_periods else r"\d+[-/.]\d", name)
        if like_a_period and "total" not in name.lower() and table.mostly(column, is_number):
            raise table.sheet.error(
                f"column {table.label(column)} is not headed by a date. Correct or remove it."
            )
    others = [column for column in free if column < periods[0]] or [
        column for column in free if column not in periods and not table.mostly(column, is_number)
    ]
    if not ids and not options.series_name and (candidates := table.usual_ids(free) or others):
        ids = table.only(candidates, "the series id", ID_ADVICE)
    periods = _shortest_periods(table, periods, WEEK if options.date_order == "yw" else ANY_ORDER)
    return Layout(table, ids, [], periods, [] if ids else [_series_name(table, options)] * len(periods))


def _shortest_periods(table: Table, columns: list[int], unit: str) -> list[int]:
    """Without the subtotals: a quarter's column beside those of its months."""
    found = {column: readings(table.names[column]) for column in columns}
    periods = {c: period for c in columns if (period := found[c].get(unit) or found[c].get(ANY_ORDER))}
    spans = dict.fromkeys(columns, 0)
    spans |= {c: bisect_left(_SPANS, (last - first).days + 1) for c, (first, last) in periods.items()}
    starts = {c: (periods.get(c) or min(found[c].values()))[0] for c in columns}
    shortest = min(spans.values())
    subtotals = {
        c
        for c, (first, last) in periods.items()
        if spans[c] > shortest and any(spans[o] < spans[c] and first <= starts[o] <= last for o in columns)
    }
    # A day may stand for a period of any length.
    kinds = {spans[c]: c for c in columns if spans[c] and c not in subtotals}
    if len(kinds) > 1:
        raise table.sheet.error(
            f"{table.label(*kinds.values())} are periods of different lengths. Keep columns of one length."
        )
    return [column for column in columns if column not in subtotals]


def _dates_down(
    table: Table,
    ids: list[int],
    dates: list[int],
    quantities: list[int],
    free: list[int],
    options: ReadOptions,
) -> Layout:
    needs_id = not ids and not options.series_name
    if needs_id and (usual := usual_ids(table, free)):
        ids, needs_id = table.only(usual, "the series id", ID_ADVICE), False
    free = [column for column in free if column not in ids]
    words = [column for column in free if table.is_words(column)]
    # Numbers without a header are row numbers, unless they are all there is.
    numbers = [c for c in free if c not in words and table.names[c]] or [c for c in free if c not in words]
    if not quantities:
        # A column called qty is the one even if its cells are wrong, which is then the error.
        usual = (
            table.usual(QTY_NAMES[:1], free)
            or usual_quantities(table, numbers)
            or table.usual(QTY_NAMES, free)
        )
        items = [c for c in numbers if not has_name([table.names[c]], list(DATE_PARTS.values()))]
        may_be_items = needs_id and not words and items and not items[0] < dates[0] < items[-1]
        if may_be_items and not usual and not _dates_repeat(table, dates):
            quantities = items
        else:
            advice = "Name it with --qty-column" + ", repeated if each is an item" * bool(may_be_items)
            quantities = table.only(usual or numbers, "the quantity", f"{advice}.")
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


def _dates_repeat(table: Table, dates: list[int]) -> bool:
    cells = [
        tuple(row[c] for c in dates)
        for row in table.sample
        if re.search(r"\d", "".join(row[c] for c in dates))
    ]
    return len(set(cells)) < len(cells)


def _tells_series_apart(table: Table, column: int, dates: list[int]) -> bool:
    """Whether the first rows are all of one series, or have dates that only this column tells apart."""
    rows = [row for row in table.sample if row[dates[0]]]
    ids = {row[column] for row in rows}
    repeats = _dates_repeat(table, dates)
    return "" not in ids and len(ids) < len(rows) and (repeats or (len(ids) == 1 and table.is_words(column)))


def _series_name(table: Table, options: ReadOptions) -> str:
    return options.series_name or Path(table.sheet.path.name.removesuffix(".gz")).stem


def _item_names(table: Table, columns: list[int]) -> list[str]:
    """The headers. Where they repeat, each goes under its group's name from the row above."""
    names = table.names
    if table.header > 0 and len({names[c] for c in columns}) < len(columns):
        above = [cell.strip() for cell in table.sheet.head[table.header - 1]] + [""] * len(names)
        groups: Iterable[str] = accumulate(above, lambda left, cell: cell or left)
        names = [f"{group}{ID_JOINER}{name}" for group, name in zip(groups, names, strict=False)]
    name, count = Counter(names[c] for c in columns).most_common(1)[0]
    if count > 1:
        raise table.sheet.error(f"{count} columns are headed {name!r}. Give each item a header of its own.")
    return [names[column] for column in columns]
