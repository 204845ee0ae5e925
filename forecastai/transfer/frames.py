"""pandas frames as the engine's panels and events."""

from __future__ import annotations

import re
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from forecastai.core.errors import InputError
from forecastai.core.panel import Days, Events, Flags, Floats, Ints, Panel
from forecastai.files.inference.names import ITEM_WORDS, PLACE_WORDS, words

EventsSource: TypeAlias = "pd.DataFrame | str | PathLike[str] | None"

LONE_SERIES = "series"  # the id of a series that was given none
FIRST_DAY, LAST_DAY = -719_162, 2_932_896  # the years 1 to 9999


@dataclass(frozen=True)
class FrameRows:
    panel: Panel
    columns: dict[str, Any]  # copies of the caller's id, date and quantity, under our names
    values: Floats  # in the frame's order
    order: Ints | None  # each panel row's place in the frame; None where the orders are the same

    def in_frame_order(self, figures: np.ndarray, otherwise: Any) -> np.ndarray:
        """`otherwise` is for rows that have no id or date, and so are not in the panel."""
        if self.order is None:
            return figures
        ordered = np.full(len(self.values), otherwise, figures.dtype)
        ordered[self.order] = figures
        return ordered


def read_frame(demand: pd.DataFrame | pd.Series) -> FrameRows:
    if isinstance(demand, pd.Series) and isinstance(demand.index, pd.MultiIndex):
        demand = demand.to_frame("qty")
    elif isinstance(demand, pd.Series):
        name = LONE_SERIES if demand.name is None else str(demand.name)
        demand = pd.DataFrame({"unique_id": name, "date": demand.index, "qty": demand.array})
    if not isinstance(demand, pd.DataFrame):
        raise _wrong_type("Demand", "a pandas DataFrame or Series", demand)
    date, qty = _column(demand, "date", "ds"), _column(demand, "qty", "y")
    if "unique_id" in demand.columns or "unique_id" in demand.index.names:
        id_ = _column(demand, "unique_id")
    elif date.dropna().duplicated().any():
        raise InputError("The frame has several rows for one date. Name the column of series `unique_id`.")
    else:
        _require_one_series(demand, {date.name, qty.name})
        id_ = pd.Series(LONE_SERIES, index=demand.index)
    (ids, series), (days, dated), values = _ids(id_), _days(date), _numbers(qty)
    keyed = dated & (series >= 0)
    if keyed.all():
        panel, order = Panel.from_rows(ids, series, days, values)
    else:
        used, series = np.unique(series[keyed], return_inverse=True)
        panel, order = Panel.from_rows([ids[at] for at in used], series, days[keyed], values[keyed])
        order = np.flatnonzero(keyed)[order]
    unmoved = len(order) == len(values) and (order[1:] > order[:-1]).all()
    given = {"unique_id": id_, "date": date, "qty": qty}
    columns = {name: column.reset_index(drop=True) for name, column in given.items()}  # copied on write
    return FrameRows(panel, columns, values, None if unmoved else order)


def read_events(events: EventsSource) -> Events | None:
    if events is None:
        return None
    from forecastai.files import events as event_files  # Polars is slow to import
    from forecastai.files.formats.frames import Frame
    from forecastai.files.options import ReadOptions

    if isinstance(events, str | PathLike):
        return event_files.read_events(Path(events), ReadOptions())
    if not isinstance(events, pd.DataFrame):
        raise _wrong_type("events", "a pandas DataFrame or a path", events)
    columns = _named_columns(events)
    cells = Frame("events", _as_polars(columns), [str(column.name) for column in columns])
    return event_files.read_events(cells, ReadOptions())


def _wrong_type(what: str, wanted: str, given: object) -> InputError:
    kind = f"{type(given).__module__.partition('.')[0]}.{type(given).__name__}".removeprefix("builtins.")
    advice = " Convert it with .to_pandas()." if hasattr(given, "to_pandas") else ""
    return InputError(f"{what} should be {wanted}, not {kind}.{advice}")


def _named_columns(frame: pd.DataFrame) -> list[pd.Series]:
    """The columns, and the index levels that stand for one."""
    index = frame.index
    if isinstance(index, pd.DatetimeIndex | pd.PeriodIndex) and not {"date", "ds"} & set(frame.columns):
        index = index.rename(index.name or "date")
    named = [at for at, name in enumerate(index.names) if name is not None and name not in frame.columns]
    levels = [index.get_level_values(at).to_series() for at in named]
    return levels + [column for _, column in frame.items()]


def _require_one_series(frame: pd.DataFrame, used: set[Any]) -> None:
    """Series that follow each other in time repeat no date, and would pass for one."""
    for column in _named_columns(frame):
        is_text = pd.api.types.infer_dtype(column) in ("string", "categorical", "mixed-integer")
        is_id = is_text or re.search(f"{ITEM_WORDS}|{PLACE_WORDS}", words(str(column.name)))
        if column.name not in used and is_id and column.astype(str).nunique() > 1:
            raise InputError(
                f"The frame has no unique_id, and {column.name} has several values. "
                "Rename it to unique_id if it names the series, or else leave it out."
            )


def _as_polars(columns: list[pd.Series]) -> Any:
    """Numbers and dates keep their types. Of any other column, only the distinct values become text."""
    import polars as pl

    def converted(column: pd.Series) -> pl.Series:
        if isinstance(column.dtype, np.dtype) and (column.dtype.kind in "iufb" or column.dtype == "M8[us]"):
            return pl.Series(column.to_numpy())
        codes, distinct = pd.factorize(column)
        return pl.Series([*map(_text, distinct.tolist()), None], dtype=pl.String).gather(codes)

    return pl.DataFrame({str(at): converted(column) for at, column in enumerate(columns)})


def _text(cell: object) -> str:
    if isinstance(cell, pd.Period):
        return f"{cell.start_time.date()}/{cell.end_time.date()}"
    # pandas turns whole-number ids into floats when one is missing, as in an event for every series.
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _column(frame: pd.DataFrame, *names: str) -> pd.Series:
    for name in names:
        if list(frame.columns).count(name) > 1:
            raise InputError(f"The frame has two columns named {name}.")
        if name in frame.columns:
            return frame[name]
        if name in frame.index.names:
            return pd.Series(frame.index.get_level_values(name), index=frame.index, name=name)
    if "date" in names and isinstance(frame.index, pd.DatetimeIndex | pd.PeriodIndex):
        return pd.Series(frame.index, index=frame.index, name=frame.index.name or "date")
    has = ", ".join(map(str, frame.columns[:12])) or "none"
    raise InputError(f"The frame needs a column named {' or '.join(names)}. Its columns are: {has}.")


def _ids(column: pd.Series) -> tuple[list[str], Ints]:
    """The distinct ids as text, and each row's position among them, or -1."""
    codes, distinct = _factorize(column)
    if isinstance(column.dtype, pd.StringDtype):
        return distinct.tolist(), codes
    texts = list(map(_text, distinct.tolist()))
    if len(set(texts)) < len(texts):  # 7 and "7" are one series, as they are in a file
        places = {text: at for at, text in enumerate(dict.fromkeys(texts))}
        return list(places), np.array([*(places[text] for text in texts), -1])[codes]
    return texts, codes


def _factorize(column: pd.Series) -> tuple[Ints, pd.Index]:
    """`pandas.factorize`. Hashing Python strings is slow, so rows in a run of one id are looked up once."""
    kind = column.dtype
    python_strings = (
        isinstance(kind, pd.StringDtype) and kind.storage == "python" and kind.na_value is not pd.NA
    )
    if not python_strings or column.empty:
        return pd.factorize(column)
    ids = np.asarray(column.array)
    starts = np.flatnonzero(np.append(True, ids[1:] != ids[:-1]))
    codes, distinct = pd.factorize(column.iloc[starts])
    return np.repeat(codes, np.diff(starts, append=len(ids))), distinct


def _days(column: pd.Series) -> tuple[Days, Flags]:
    """Each row's day, in the column's own time zone, and whether it has one."""
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.start_time
    elif not pd.api.types.is_datetime64_dtype(column) and not isinstance(column.dtype, pd.DatetimeTZDtype):
        codes, distinct = pd.factorize(column)
        texts = pd.Index([str(value).strip() for value in distinct], dtype=object)
        # ISO order only: 03/01/2024 could be either month, and a bare number is no date.
        iso = texts.str.extract(r"^(\d{4}-\d\d(?:-\d\d)?)(?:$|[ T])", expand=False)
        parsed = pd.to_datetime(iso, format="ISO8601", errors="coerce")
        if (wrong := parsed.isna() & (texts != "")).any():
            advice = "Convert the column with pandas.to_datetime, naming its format"
            if pd.api.types.is_numeric_dtype(column):
                advice = (
                    'For 20250331, use pandas.to_datetime(column, format="%Y%m%d"). '
                    "For periods that are merely numbered, give dates from pandas.date_range"
                )
            where = column.name or "the index"
            raise InputError(f"{texts[wrong][0]!r} in {where} is not a date such as 2025-03-31. {advice}.")
        column = pd.Series(parsed.array.take(codes, allow_fill=True))
    moments = (column.dt.tz_localize(None) if column.dt.tz else column).to_numpy()
    per_day = np.datetime64(1, "D").astype(moments.dtype).astype(np.int64)
    days = moments.view(np.int64) // per_day  # several times quicker than a cast to days
    return days.astype(np.int32), (days >= FIRST_DAY) & (days <= LAST_DAY) & ~np.isnat(moments)


def _numbers(column: pd.Series) -> Floats:
    if column.dtype.kind in "mMc":
        raise InputError(f"The column {column.name} holds {column.dtype}, not quantities.")
    numbers = pd.to_numeric(column, errors="coerce")
    if not pd.api.types.is_numeric_dtype(column) and (wrong := numbers.isna() & column.notna()).any():
        raise InputError(f"{column[wrong].iloc[0]!r} in {column.name} is not a number.")
    return numbers.to_numpy(np.float64, na_value=np.nan)
