"""A file of events: promotions, stock-outs and the like."""

import datetime as dt
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from forecastai.core.panel import Events, Ints, Scope
from forecastai.files import planner
from forecastai.files.formats.cells import as_text
from forecastai.files.formats.sheet import Sheet
from forecastai.files.inference.dates import YEARS, DateReader, is_date
from forecastai.files.inference.names import ATTRIBUTE_WORDS, DATE_NAMES, NOTE_WORDS, Names, has_name
from forecastai.files.inference.numbers import NumberReader
from forecastai.files.inference.table import Table, coded, joined
from forecastai.files.options import ReadOptions

MAX_DAYS_AROUND = 366

_START: Names = (["date", "ds", "start", "startdate", "from", "datefrom", "begin", "firstday"], *DATE_NAMES)
_END: Names = (["end", "enddate", "dateend", "to", "dateto", "until", "through", "lastday"],)
_KIND: Names = (["kind"], ["type", "eventtype", "eventkind"], ["event"])
_AROUND = ("daysbefore", "daysafter")
_LENGTH_WORDS = r"\b(days|weeks|months|periods|duration|length)\b"
_NO_END = r"^(\w{1,3}\W+){0,2}[2-9]999"  # how an ERP says "until further notice"
_LAST_DAY = dt.date(YEARS[-1], 12, 31)


def read_events(
    source: Path | Sheet,
    options: ReadOptions,
    tell: planner.Tell = str,
    attributes: Collection[str] = (),
    key: Sequence[str] = (),
) -> Events:
    """An event dated by a week, month or quarter covers all of it. `tell` hears of unused columns.

    A row with no id may name `attributes`. If it names all of `key`, it is for that one series.
    """
    table = planner.open_table(
        source,
        options,
        lambda row: has_name(row, _KIND) and (options.date_columns or has_name(row, _START)),
        "a header row with unique_id, date, kind and optionally end_date",
    )
    rows = table.rows()
    starts = table.given(options.date_columns, "--date-column")
    starts = starts or planner.one_column(table, _START, "the date", "date")
    kinds = planner.one_column(table, _KIND, "the kind of event", "kind")
    ends = planner.one_column(table, _END, "the last day", "end_date") if table.usual(_END) else []
    used = starts + ends + kinds + table.usual([_AROUND])
    others = [column for column, name in enumerate(table.names) if name and column not in used]
    named = planner.named_columns(table, sorted({*attributes, *key}), others)
    others = [column for column in others if column not in named.values()]
    ids = planner.id_columns(table, options, others, has_parts=bool(named.keys() & set(key)))
    unused = [column for column in others if column not in ids]

    # A column that is overlooked would silently cut events to one day, or widen them to more series.
    if not ends and (dated := [c for c in unused if any(is_date(row[c]) for row in table.sample)]):
        raise table.sheet.error(f"{table.label(*dated)} holds dates. Call it end_date, or remove it.")
    if not ends and (lengths := table.worded(_LENGTH_WORDS, unused)):
        advice = "Give each event's last day as end_date."
        raise table.sheet.error(f"{table.label(*lengths)} is not read. {advice}")
    written = planner.series_ids(table, rows, ids, key, named)
    if doubtful := _may_name_series(table, rows, written == "", unused, bool(ids or named)):
        known = ", ".join(sorted({*attributes, *key})) or "none"
        raise table.sheet.error(
            f"{table.label(*doubtful)} is not an attribute of the series (they have: {known}), so its events "
            "would cover others too. If it holds the series id, call it unique_id. If it is a group, name it "
            "in context.groups. Otherwise call it note, or remove it."
        )
    if unused:
        tell(f"{table.sheet.path.name}: not using {table.label(*unused)}.")

    first, last = _spans(table, rows, starts, ends, options)
    kind = planner.keywords(table.texts(rows, kinds))
    planner.refuse(table, rows, kind == "", "the kind is empty. Give one, such as promotion or stockout.")
    first_days, last_days = (days.to_physical().to_numpy(writable=True) for days in (first, last))
    return Events(*_whom(table, rows, written, named), first_days, last_days, *coded(kind))


def _may_name_series(
    table: Table, rows: pl.DataFrame, has_no_id: pl.Series, unused: list[int], has_targets: bool
) -> list[int]:
    """Columns that are filled where the id is not, and are called like a group or filled only there."""
    groups, notes = table.worded(ATTRIBUTE_WORDS, unused), table.worded(NOTE_WORDS, unused)
    doubtful = []
    for column in unused:
        filled = table.texts(rows, [column]) != ""
        instead_of_ids = not has_targets or (not has_no_id.all() and not (filled & ~has_no_id).any())
        if (filled & has_no_id).any() and (column in groups or (column not in notes and instead_of_ids)):
            doubtful.append(column)
    return doubtful


def _spans(
    table: Table, rows: pl.DataFrame, starts: list[int], ends: list[int], options: ReadOptions
) -> tuple[pl.Series, pl.Series]:
    """The first and last days, with the days before and after."""
    begin, end = as_text(joined(rows, starts)), table.texts(rows, ends)
    end = end.set(end.str.contains(_NO_END), str(_LAST_DAY)).zip_with(end != "", begin)
    dates = DateReader(table.sheet, options, lambda: [begin, end])
    first, last = planner.days(dates, begin, rows), planner.days(dates, end, rows, last_day=True)
    dates.clock.require_zone()
    if len(wrong := (last < first).arg_true()):
        problem = f"the event ends on {last[wrong[0]]}, before it starts on {first[wrong[0]]}."
        raise table.sheet.error(f"{problem} Correct the dates.", rows["row"][wrong[0]])
    numbers = NumberReader(table.sheet, options.decimal, list)
    before, after = (planner.figures(table, rows, numbers, name).fill_null(0) for name in _AROUND)
    for name, count in (("days_before", before), ("days_after", after)):
        is_wrong = ~count.is_between(0, MAX_DAYS_AROUND) | (count != count.round())
        planner.refuse(table, rows, is_wrong, f"{name} should be a whole number from 0 to {MAX_DAYS_AROUND}.")
    first, last = first.to_physical() - before, last.to_physical() + after
    return first.cast(pl.Int32).cast(pl.Date), last.cast(pl.Int32).cast(pl.Date).clip(None, _LAST_DAY)


def _whom(
    table: Table, rows: pl.DataFrame, ids: pl.Series, named: Mapping[str, int]
) -> tuple[list[str | Scope | None], Ints]:
    """The distinct ids and scopes, and each row's position among them."""
    whom: dict[str | Scope | None, int] = {}
    columns = [table.ids(rows, [column]).to_list() for column in named.values()]
    targets = (
        name or tuple((part, value) for part, value in zip(named, values, strict=True) if value) or None
        for name, *values in zip(ids.to_list(), *columns, strict=True)
    )
    places = np.fromiter((whom.setdefault(target, len(whom)) for target in targets), np.int64)
    return list(whom), places
