"""The columns of a caller's frame as ids, days and numbers.

pandas has the most ways to hold each, so the columns of other libraries are turned into its and read alike.
"""

from collections.abc import Mapping
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
lazy import polars as pl

from forecastai.core.errors import InputError
from forecastai.core.panel import Days, Flags, Floats, Ints

FIRST_DAY, LAST_DAY = -719_162, 2_932_896  # the years 1 to 9999


class Columns:
    """A frame's columns by name. The named levels of a pandas index are among them."""

    def __init__(self, frame: pd.DataFrame | nw.DataFrame) -> None:
        self._columns = (
            named_columns(frame) if isinstance(frame, pd.DataFrame) else list(frame.iter_columns())
        )
        self.names = [column.name for column in self._columns]

    def get(self, name: Any, *, as_figures: bool = False) -> pd.Series:
        if self.names.count(name) > 1:
            raise InputError(f"The frame has two columns named {name}.")
        column = self._columns[self.names.index(name)]
        return column if isinstance(column, pd.Series) else _as_pandas(column, as_figures).rename(name)

    def first(self, names: list[str], asker: str = "The frame needs") -> str:
        """The first of these names that a column has."""
        for name in names:
            if name in self.names:
                return name
        has = ", ".join(map(str, self.names[:20])) or "none"
        raise InputError(f"{asker} a column named {' or '.join(names)}. The frame's columns are: {has}.")

    def is_text(self, name: Any) -> bool:
        column = self._columns[self.names.index(name)]
        if isinstance(column, pd.Series):
            return pd.api.types.infer_dtype(column) in ("string", "categorical", "mixed-integer")
        return column.dtype in (nw.String, nw.Categorical, nw.Enum)


def named_columns(frame: pd.DataFrame) -> list[pd.Series]:
    """The columns, after the index levels that stand for one."""
    index = frame.index
    is_dated = isinstance(index, pd.DatetimeIndex | pd.PeriodIndex)
    if is_dated and not {"date", "ds"} & set(frame.columns):
        index = index.rename("date")
    named = [at for at, name in enumerate(index.names) if name is not None and name not in frame.columns]
    levels = [pd.Series(index.get_level_values(at)) for at in named]
    return levels + [column for _, column in frame.items()]


def _as_pandas(column: nw.Series, as_figures: bool) -> pd.Series:
    """By way of numpy, since `to_pandas` needs pyarrow and makes a Python string of every row."""
    kind, nulls = column.dtype, column.null_count()
    if nulls == len(column):
        return pd.Series(np.full(nulls, np.nan))
    if kind.is_nested() or kind in (nw.Binary, nw.Object, nw.Unknown):
        raise InputError(f"The column {column.name} holds {kind}, not plain values.")
    if as_figures and (kind.is_numeric() or kind == nw.Boolean):
        column = column.cast(nw.Float64) if kind.is_decimal() or kind == nw.Boolean else column
    elif isinstance(kind, nw.Datetime) and kind.time_zone:
        column = column.dt.replace_time_zone(None)
    elif not (kind.is_temporal() or kind.is_float() or (kind.is_integer() and not nulls)):
        column = column.cast(nw.String)
        distinct = column.drop_nulls().unique().to_list()
        codes = column.replace_strict(distinct, range(len(distinct)), default=-1, return_dtype=nw.Int64)
        return pd.Series(pd.Categorical.from_codes(codes.fill_null(-1).to_numpy(), distinct))
    return pd.Series(column.to_numpy(), copy=False)


def as_polars(column: pd.Series) -> Any:
    """Polars' own conversion needs pyarrow, and knows no periods."""
    if isinstance(column.dtype, np.dtype) and (column.dtype.kind in "iufb" or column.dtype == "M8[us]"):
        return pl.Series(column.to_numpy())
    texts, codes = coded(column)
    return pl.Series([*texts, None], dtype=pl.String).gather(codes)


def coded(column: pd.Series) -> tuple[list[str], Ints]:
    """The distinct values as text, and each row's position among them, or -1."""
    codes, distinct = _factorize(column)
    if isinstance(column.dtype, pd.StringDtype):
        return distinct.tolist(), codes
    texts = list(map(_text, distinct.tolist()))
    if len(set(texts)) < len(texts):  # 7 and "7" are one series, as they are in a file
        places = {text: at for at, text in enumerate(dict.fromkeys(texts))}
        return list(places), np.array([*(places[text] for text in texts), -1])[codes]
    return texts, codes


def _text(cell: object) -> str:
    if isinstance(cell, pd.Period):
        return f"{cell.start_time.date()}/{cell.end_time.date()}"
    if isinstance(cell, bool):
        return str(cell).lower()  # as in a config, and in the other libraries
    # pandas turns whole-number ids into floats when one is missing, as in an event for every series.
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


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


def days(column: pd.Series) -> tuple[Days, Flags]:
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
            advice = "Convert the column to dates, naming its format, as with pandas.to_datetime"
            if pd.api.types.is_numeric_dtype(column):
                advice = (
                    'For 20250331, use pandas.to_datetime(column, format="%Y%m%d"). '
                    "For periods that are merely numbered, give dates from pandas.date_range"
                )
            raise InputError(
                f"{texts[wrong][0]!r} in {column.name} is not a date such as 2025-03-31. {advice}."
            )
        column = pd.Series(parsed.array.take(codes, allow_fill=True))
    moments = (column.dt.tz_localize(None) if column.dt.tz else column).to_numpy()
    per_day = np.datetime64(1, "D").astype(moments.dtype).astype(np.int64)
    whole = moments.view(np.int64) // per_day  # several times quicker than a cast to days
    return whole.astype(np.int32), (whole >= FIRST_DAY) & (whole <= LAST_DAY) & ~np.isnat(moments)


def numbers(column: pd.Series, words: Mapping[str, float] | None = None, wanted: str = "a number") -> Floats:
    """`words` are the texts, in lower case, that stand for a number."""
    if column.dtype.kind in "mMc":
        raise InputError(f"The column {column.name} holds {column.dtype}, not quantities.")
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(np.float64, na_value=np.nan)
    codes, distinct = pd.factorize(column)
    cells = pd.Series(np.asarray(distinct, object))
    figures = pd.to_numeric(cells, errors="coerce").to_numpy(np.float64, copy=True, na_value=np.nan)
    for at in np.flatnonzero(np.isnan(figures)):
        word = str(cells[at]).strip().lower()
        if word not in (words or {}):
            raise InputError(f"{cells[at]!r} in {column.name} is not {wanted}.")
        figures[at] = (words or {})[word]
    return np.append(figures, np.nan)[codes]
