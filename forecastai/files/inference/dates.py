"""Dates and periods as people write them, with one order of day and month for a whole file."""

import calendar
import datetime as dt
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache, cached_property, lru_cache
from itertools import chain
from typing import Final

import numpy as np
import polars as pl
from babel.dates import get_day_names, get_month_names

from forecastai.files.formats.cells import as_text, quoted
from forecastai.files.formats.sheet import Sheet
from forecastai.files.inference.times import TIME, Clock, is_placeholder, without_times
from forecastai.files.options import DATE_ORDERS, ReadOptions

Period = tuple[dt.date, dt.date]  # first and last day

ANY_ORDER = ""
# Readings that only a header or an option turns on: one mistyped 2024-13 must not make months weeks.
WEEK, QUARTER = "week", "quarter"
SHORT_YEAR = "short year"  # 23-Nov, which is more often a day
YEARS = range(1800, 2200)  # outside these, a date is a typing error
# But databases write these for no date. The engine sets such rows aside.
_PLACEHOLDERS = [dt.date(year, 1, 1) for year in (1, 100, 1000, 1753)] + [dt.date.max, dt.date(2999, 12, 31)]
EXCEL_EPOCH = dt.date(1899, 12, 30)
EXCEL_DAYS = range(20_000, 80_000)  # 1954 to 2119
# One order wins when its dates fill this share of a calendar and no other order fills half of one.
REGULAR, IRREGULAR = 0.8, 0.5

LONGEST_GAP = 100  # days, on average, between months that have two-digit years: a quarter and a bit

_MONTH_AND_NUMBER = r"\s*[^\W\d]{3,}\W*\d\d\s*"
_LANGUAGES = ("en", "de", "nl", "fr", "es", "pt", "it")
_WIDTHS: Final = ("wide", "abbreviated")
_MARKERS = {"w": "W", "wk": "W", "week": "W", "kw": "W", "cw": "W", "q": "Q", "m": "P"}
_FILLERS = {"st", "nd", "rd", "th", "de", "of"}
# A date's shape has Y for four digits, n for one or two, M for a month's name, and W, Q or P for a marker.
# Each order names the parts: year, month, day, week or quarter.
_SHAPES = {
    "Ynn": {ANY_ORDER: "ymd"},
    "nnY": {"dmy": "dmy", "mdy": "mdy"},
    "nnn": {"dmy": "dmy", "mdy": "mdy", "ymd": "ymd"},
    "nMY": {ANY_ORDER: "dmy"},
    "nMn": {ANY_ORDER: "dmy", "ymd": "ymd"},
    "MnY": {ANY_ORDER: "mdy"},
    "Mnn": {ANY_ORDER: "mdy"},
    "YMn": {ANY_ORDER: "ymd"},
    "Yn": {ANY_ORDER: "ym", WEEK: "yw", QUARTER: "yq"},
    "nY": {ANY_ORDER: "my", WEEK: "wy", QUARTER: "qy"},
    "YM": {ANY_ORDER: "ym"},
    "MY": {ANY_ORDER: "my"},
    "Mn": {ANY_ORDER: "my"},
    "nM": {SHORT_YEAR: "ym"},
    "YPn": {ANY_ORDER: "ym"},
    "YWn": {ANY_ORDER: "yw"},
    "WnY": {ANY_ORDER: "wy"},
    "YQn": {ANY_ORDER: "yq"},
    "QnY": {ANY_ORDER: "qy"},
    "Qnn": {ANY_ORDER: "qy"},
    "Y": {ANY_ORDER: "y"},
}


def _unaccented(text: str) -> str:
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.lower()))


@cache
def _months() -> dict[str, int]:
    """Each name, and each start of one that no other month shares: not "jui", for juin or juillet."""
    starts = {
        (_unaccented(name)[:length].rstrip("."), month)
        for language in _LANGUAGES
        for width in _WIDTHS
        for month, name in get_month_names(width, locale=language).items()
        for length in range(3, len(name) + 1)
    }
    starts.add(("mrz", 3))  # as Windows has March in German
    counts = Counter(start for start, _ in starts)
    return {start: month for start, month in starts if counts[start] == 1}


@cache
def _weekdays() -> set[str]:
    names = (get_day_names(width, locale="en").values() for width in _WIDTHS)
    return set(map(_unaccented, chain(*names)))


@lru_cache(maxsize=1 << 17)
def readings(text: str) -> dict[str, Period]:
    """What the text means under each order that can read it. Empty when it is no date."""
    text = _unaccented(re.sub(TIME, "", text).strip())
    if re.fullmatch(r"\d{5}(\.\d+)?", text) and int(text[:5]) in EXCEL_DAYS:
        day = EXCEL_EPOCH + dt.timedelta(int(text[:5]))
        return {ANY_ORDER: (day, day)}
    if span := re.fullmatch(r"(\d{4}-\d\d-\d\d)/(\d{4}-\d\d-\d\d)", text):  # ISO, and pandas' weeks
        first, last = (readings(day).get(ANY_ORDER) for day in span.groups())
        return {ANY_ORDER: (first[0], last[1])} if first and last else {}
    orders = None
    if re.fullmatch(r"\d{6}|\d{8}", text):
        orders = {"ymd": "ym", "yw": "yw", WEEK: "yw"} if len(text) == 6 else None
        text = f"{text[:4]} {text[4:6]} {text[6:]}"
    numbers = re.findall(r"\d+", text)
    if not numbers or any(len(number) not in (1, 2, 4) for number in numbers):
        return {}
    shape, parts = "", []
    for word in re.findall(r"\d+|[^\d\s./,_'-]+", text):
        if word.isdecimal():
            shape += "Y" if len(word) == 4 else "n"
            parts.append(word)
        elif word in _months():
            shape += "M"
            parts.append(str(_months()[word]))
        elif word not in _FILLERS and word not in _weekdays():
            shape += _MARKERS.get(word, "?")
    found = {}
    for order, names in (orders or _SHAPES.get(shape, {})).items():
        with suppress(ValueError):
            found[order] = _period(dict(zip(names, parts, strict=True)))
    return found


def _period(parts: dict[str, str]) -> Period:
    year = dt.datetime.strptime(parts["y"], "%y" if len(parts["y"]) == 2 else "%Y").year
    day = dt.date(year, int(parts["m"]), int(parts["d"])) if "d" in parts else None
    if year not in YEARS and day not in _PLACEHOLDERS:
        raise ValueError(year)
    if day:
        return day, day
    if "w" in parts:
        monday = dt.date.fromisocalendar(year, int(parts["w"]), 1)
        return monday, monday + dt.timedelta(6)
    if "q" in parts:
        first, last = 3 * int(parts["q"]) - 2, 3 * int(parts["q"])
    else:
        first, last = int(parts.get("m", 1)), int(parts.get("m", 12))
    return dt.date(year, first, 1), dt.date(year, last, calendar.monthrange(year, last)[1])


def is_date(text: str) -> bool:
    """Plainly a date. 2024, 45292 and 3.2024 may as well be quantities."""
    return not re.fullmatch(r"\s*-?[\d\s]*[.,]?\d*\s*", text) and bool(readings(text))


class DateReader:
    """Reads a file's dates block by block.

    `survey` yields all of the file's date cells. It is called only if a date is in doubt by itself.
    """

    def __init__(
        self,
        sheet: Sheet,
        options: ReadOptions,
        survey: Callable[[], Iterable[pl.Series]],
        unit: str = ANY_ORDER,
    ) -> None:
        order = options.date_order
        self.sheet, self.order, self.survey = sheet, order, survey
        self.spans: set[int] = set()  # the days in the periods read so far
        self.clock = Clock(sheet, options.timezone)
        self.unit = WEEK if order == "yw" else unit
        self.says_year_first, self.has_years = order == "ymd", False

    def read(self, cells: pl.Series, *, last_day: bool = False) -> pl.Series:
        """The first (or last) day of each cell's period; null where the cell is no date."""
        dates = without_times(cells)
        if dates.dtype == pl.Date:
            in_years = dates.is_between(dt.date(YEARS[0], 1, 1), dt.date(YEARS[-1], 12, 31))
            days = dates.set(~in_years & ~dates.is_in(_PLACEHOLDERS), None)
        else:
            texts = dates.drop_nulls().unique(maintain_order=True)
            periods = list(map(self._period, texts.to_list()))
            self.spans.update((last - first).days + 1 for first, last in filter(None, periods))
            found = [period and period[last_day] for period in periods]
            days = dates.replace_strict(texts, pl.Series(found, dtype=pl.Date), default=None).cast(pl.Date)
        return self.clock.local_days(cells, dates, days)

    def error(self, text: str | None, row: int) -> Exception:
        if not text or not text.strip():
            return self.sheet.error("the date is missing. Fill it in, or remove the row.", row)
        if SHORT_YEAR in readings(text):
            advice = "If its number is the year, pass --date-order ymd. If it is the day, add the year."
            return self.sheet.error(f"{quoted(text)} may have no year. {advice}", row)
        if WEEK not in readings(text) and "53" in text and readings(text.replace("53", "52")):
            advice = "Weeks are ISO weeks, and that year has 52. For another calendar, give each week's date."
            return self.sheet.error(f"{quoted(text)} is not a week. {advice}", row)
        if WEEK in readings(text):
            return self.sheet.error(f"{quoted(text)} is not a month. For weeks, pass --date-order yw.", row)
        order = f" ({DATE_ORDERS[self.order]}, see --date-order)" if self.order else ""
        return self.sheet.error(f"{quoted(text)} is not a date{order}. Write it like 2024-03-31.", row)

    def _period(self, text: str) -> Period | None:
        found = readings(text)
        if not self.has_years and found and re.fullmatch(_MONTH_AND_NUMBER, text):
            self._require_years()
        if self.unit in found:
            return found[self.unit]
        if SHORT_YEAR in found and self.says_year_first:
            return found[SHORT_YEAR]
        if self.order is None and _depends_on_order(text):
            self.order = self._settle()
        return found.get(self.order or ANY_ORDER) or found.get(ANY_ORDER)

    @cached_property
    def _texts(self) -> list[str]:
        texts: set[str] = set()
        for cells in self.survey():
            texts.update(as_text(without_times(cells).drop_nulls().unique()))
        return sorted(filter(readings, texts))

    def _require_years(self) -> None:
        """Jan 24 is a month. But Jan 01, Jan 08 and Jan 15 are days, or else months that lie years apart."""
        texts = [text for text in self._texts if re.fullmatch(_MONTH_AND_NUMBER, text)]
        months = {first for text in texts for first, _ in readings(text).values()}
        if (max(months) - min(months)).days > LONGEST_GAP * len(months):
            raise self.sheet.error(f"dates such as {quoted(texts[0])} seem to lack a year. Write it in full.")
        self.has_years = True

    def _settle(self) -> str:
        open_texts = list(filter(_depends_on_order, self._texts))
        days = {
            order: [readings(text)[order][0] for text in open_texts if order in readings(text)]
            for order in DATE_ORDERS
        }
        # Where no order reads every date, the one that reads most goes on, and stops at the odd row.
        most = max(map(len, days.values()))
        possible = [order for order in days if len(days[order]) == most]
        if most < len(open_texts) or all(days[order] == days[possible[0]] for order in possible):
            return possible[0]
        best, second, *_ = sorted(possible, key=lambda order: -_regularity(days[order]))
        if _regularity(days[best]) >= REGULAR and _regularity(days[second]) < IRREGULAR:
            return best
        text = next(text for text in open_texts if len({readings(text)[order] for order in possible}) > 1)
        choices = " or ".join(f"--date-order {order} ({readings(text)[order][0]})" for order in possible)
        raise self.sheet.error(f"the date {quoted(text)} can be read in more than one way. Pass {choices}.")


def _depends_on_order(text: str) -> bool:
    return ANY_ORDER not in readings(text) and not readings(text).keys().isdisjoint(DATE_ORDERS)


def _regularity(dates: list[dt.date]) -> float:
    """The share of a daily, weekly, monthly, quarterly or yearly calendar that these dates fill."""
    dates = [date for date in dates if not is_placeholder(date)] or dates
    days = np.unique(np.array(dates, "datetime64[D]"))
    if len(days) < 3:
        return 0.0
    calendars: list[tuple[np.ndarray, tuple[int, ...]]] = [(days, (1, 7, 14, 28))]
    if len({date.day for date in dates}) == 1 or all(
        date.day == calendar.monthrange(date.year, date.month)[1] for date in dates
    ):
        calendars.append((days.astype("datetime64[M]"), (1, 3, 12)))
    shares = []
    for ticks, steps in calendars:
        gaps = np.diff(ticks).astype(np.int64)
        shares += [len(gaps) * step / gaps.sum() for step in steps if not (gaps % step).any()]
    return float(max(shares))
