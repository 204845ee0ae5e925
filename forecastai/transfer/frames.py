"""pandas, Polars and Arrow frames as the engine's panels and events, and its result as their columns."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
lazy import polars as pl

from forecastai.core.errors import InputError
from forecastai.core.panel import Days, Events, Floats, Ints, Panel
from forecastai.core.series import described, group_columns, join_keys, latest_values
from forecastai.core.settings import Context
from forecastai.core.truth import TRUTH
from forecastai.engine.result import METHODS, Result
from forecastai.files.inference.names import ITEM_WORDS, PLACE_WORDS, words
from forecastai.transfer.frame_columns import Columns, as_polars, coded, days, named_columns, numbers
lazy from forecastai.files.events import read_events as read
lazy from forecastai.files.formats.frames import Frame
lazy from forecastai.files.options import ReadOptions

LONE_SERIES = "series"  # the id of a series that was given none
_WORDS = {**TRUTH, "": np.nan}  # in a driver or a flag
_ADVICE = "Name the column of series with id_column=, or several as a list."


@dataclass(frozen=True)
class Names:
    """The columns that the caller named. None is the usual name."""

    ids: str | Sequence[str] | None = None
    date: str | None = None
    qty: str | None = None


@dataclass(frozen=True)
class FrameRows:
    frame: pd.DataFrame | nw.DataFrame
    panel: Panel
    values: Floats  # in the frame's order
    order: Ints | None  # each panel row's place in the frame; None where the orders are the same

    def with_result(self, result: Result) -> Any:
        """A new frame of the caller's kind, with its columns and then ours."""
        figures = {"expected": result.expected, "lower_bound": result.lower, "upper_bound": result.upper}
        ours: dict[str, Any] = {
            "corrected_qty": self._in_frame_order(result.corrected, self.values),
            "is_outlier": self._in_frame_order(result.is_outlier, False),
            **{name: self._in_frame_order(figure, np.nan) for name, figure in figures.items()},
            "z_score": self._in_frame_order(result.z_score, np.nan),
        }
        texts = {
            "detection_method": (list(METHODS), self._in_frame_order(result.method, -1)),
            "reason": (result.reasons, self._in_frame_order(result.reason, -1)),
        }
        frame = self.frame
        renamed = _made_way(list(frame.columns), [*ours, *texts])
        if isinstance(frame, pd.DataFrame):
            for name, (labels, codes) in texts.items():
                ours[name] = pd.Index(labels, dtype="str").array.take(codes, allow_fill=True)
            theirs = (frame.rename(columns=renamed) if renamed else frame).reset_index(drop=True)
            cleaned = pd.concat([theirs, pd.DataFrame(ours, copy=False)], axis=1)
            cleaned.index = frame.index
            return cleaned
        columns = [nw.new_series(name, values, backend=frame.implementation) for name, values in ours.items()]
        columns = [column.fill_nan(None) if column.dtype.is_float() else column for column in columns]
        for name, (labels, codes) in texts.items():
            distinct = nw.new_series(name, [None, *labels], nw.String, backend=frame.implementation)
            columns.append(distinct[codes + 1])
        return frame.rename(renamed).with_columns(columns).to_native()

    def _in_frame_order(self, figures: np.ndarray, otherwise: Any) -> np.ndarray:
        """`otherwise` is for rows that have no id or date, and so are not in the panel."""
        if self.order is None:
            return figures
        ordered = np.full(len(self.values), otherwise, figures.dtype)
        ordered[self.order] = figures
        return ordered


def read_frame(demand: Any, context: Context | None = None, names: Names | None = None) -> FrameRows:
    context, names, frame = context or Context(), names or Names(), _demand_frame(demand)
    columns = Columns(frame)
    date = columns.first([names.date] if names.date else ["date", "ds"])
    qty = columns.first([names.qty] if names.qty else ["qty", "y"])
    drivers = [columns.first([name], "context.drivers needs") for name in context.drivers]
    flags = {kind: columns.first([name], "context.events needs") for kind, name in context.events.items()}
    (dates, dated), values = days(columns.get(date)), numbers(columns.get(qty, as_figures=True))

    if names.ids:
        key = [columns.first([name]) for name in ([names.ids] if isinstance(names.ids, str) else names.ids)]
    elif "unique_id" in columns.names:
        key = ["unique_id"]
    else:
        free = [name for name in columns.names if name not in (date, qty, *drivers, *flags.values())]
        key = _find_key(columns, free, context.groups or [], dates)
        if not key:
            _require_one_series(columns, free, dates[dated])
    parts = {name: coded(columns.get(name)) for name in key}
    keyed = np.logical_and.reduce([dated, *(codes >= 0 for _, codes in parts.values())])
    rows: Ints | slice = slice(None) if keyed.all() else np.flatnonzero(keyed)
    attributes: dict[str, list[str]] = {}
    if len(parts) == 1 and isinstance(rows, slice):
        [(ids, series)] = parts.values()
    elif key:
        series, attributes = _distinct_keys({name: (texts, at[rows]) for name, (texts, at) in parts.items()})
        ids = join_keys(attributes)
    else:
        series = np.zeros(np.count_nonzero(keyed), np.int64)
        ids = [LONE_SERIES] if len(series) else []
    panel, order = Panel.from_rows(ids, series, dates[rows], values[rows])
    order = order if isinstance(rows, slice) else rows[order]

    def figures(name: str, wanted: str) -> Floats:
        return numbers(columns.get(name, as_figures=True), _WORDS, wanted)[order]

    several = tuple(parts) if len(parts) > 1 else ()
    groups = {name: _latest(panel, columns, name, order) for name in group_columns(context, several)}
    panel = replace(
        panel,
        drivers={name: figures(name, "a number") for name in drivers},
        flags={kind: np.abs(figures(name, "true or false")) > 0 for kind, name in flags.items()},
        attributes={**(attributes if several else {}), **groups},
        key=several,
    )
    unmoved = len(order) == len(values) and (order[1:] > order[:-1]).all()
    return FrameRows(frame, described(panel, context), values, None if unmoved else order)


def read_events(events: Any, panel: Panel) -> Events | None:
    """Events for the series of `panel`, from a frame or the path of a file."""
    if events is None:
        return None
    if isinstance(events, str | PathLike):
        return read(Path(events), ReadOptions(), attributes=panel.attributes, key=panel.key)
    frame = _frame(events, "events should be a path, or a pandas, Polars or Arrow table")
    if isinstance(frame, pd.DataFrame):
        columns = named_columns(frame)
        cells = pl.DataFrame({str(at): as_polars(column) for at, column in enumerate(columns)})
        sheet = Frame("events", cells, [str(column.name) for column in columns])
    else:
        sheet = Frame("events", frame.to_polars())
    return read(sheet, ReadOptions(), attributes=panel.attributes, key=panel.key)


def _frame(given: Any, rule: str) -> pd.DataFrame | nw.DataFrame:
    if isinstance(given, pd.DataFrame):
        return given
    frame = nw.from_native(given, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        return frame
    kind = f"{type(given).__module__.partition('.')[0]}.{type(given).__name__}".removeprefix("builtins.")
    raise InputError(f"{rule}, not {kind}.{' Call .collect() first.' * hasattr(given, 'collect')}")


def _demand_frame(demand: Any) -> pd.DataFrame | nw.DataFrame:
    if not isinstance(demand, pd.Series):
        return _frame(demand, "Demand should be a pandas, Polars or Arrow table, or a pandas Series")
    if isinstance(demand.index, pd.MultiIndex):
        return demand.to_frame("qty")
    name = LONE_SERIES if demand.name is None else str(demand.name)
    return pd.DataFrame({"unique_id": name, "date": demand.index, "qty": demand.array}, index=demand.index)


def _find_key(columns: Columns, free: list[Any], groups: Sequence[str], dates: Days) -> list[str]:
    """As in a file: the item, the place, and each group that is needed to tell two rows apart."""
    usual = []
    for pattern in (ITEM_WORDS, PLACE_WORDS):
        named = [name for name in free if isinstance(name, str) and re.search(pattern, words(name))]
        named = [name for name in named if columns.get(name).notna().any()]
        grouped = [name for name in named if name in groups]
        if len(named) > 1 and not grouped:
            return []
        usual += grouped or named
    key = [name for name in free if name in usual or name in groups]
    if spare := [name for name in key if name not in usual]:
        rows = pd.DataFrame({None: dates, **{name: coded(columns.get(name))[1] for name in key}})
        repeats = rows.duplicated().sum()
        for name in sorted(spare, key=lambda name: rows[name].max()):
            if rows.drop(columns=name).duplicated().sum() == repeats:
                rows = rows.drop(columns=name)
                key.remove(name)
    return sorted(key, key=[*groups, *key].index)


def _require_one_series(columns: Columns, free: list[Any], dates: Days) -> None:
    if len(np.unique(dates)) < len(dates):
        raise InputError(f"The frame has no unique_id, and several rows for one date. {_ADVICE}")
    # Series that follow each other in time repeat no date, and would pass for one.
    for name in free:
        is_id = columns.is_text(name) or re.search(f"{ITEM_WORDS}|{PLACE_WORDS}", words(str(name)))
        if is_id and columns.get(name).astype(str).nunique() > 1:
            raise InputError(
                f"The frame has no unique_id, and {name} has several values. {_ADVICE} "
                "If the frame is one series, give it a unique_id."
            )


def _distinct_keys(parts: Mapping[str, tuple[list[str], Ints]]) -> tuple[Ints, dict[str, list[str]]]:
    """Each row's position among the keys that occur, and the parts of those keys."""
    series, keys = np.zeros(1, np.int64), dict[str, np.ndarray]()
    for name, (texts, codes) in parts.items():
        series, pairs = pd.factorize(series * len(texts) + codes)
        earlier, own = np.divmod(pairs, max(len(texts), 1))
        keys = {
            **{part: values[earlier] for part, values in keys.items()},
            name: np.array(texts, object)[own],
        }
    return series, {name: values.tolist() for name, values in keys.items()}


def _latest(panel: Panel, columns: Columns, name: str, order: Ints) -> list[str | None]:
    texts, codes = coded(columns.get(columns.first([name], "context.groups needs")))
    if "" in texts:
        codes = np.where(codes == texts.index(""), -1, codes)
    return latest_values(panel, codes[order], texts)


def _made_way(theirs: list[Any], ours: list[str]) -> dict[str, str]:
    """New names for those of the caller's columns that are called like ours, as in a file."""
    renamed = {name: f"{name}_input" for name in ours if name in theirs}
    for name in renamed:
        while renamed[name] in theirs:
            renamed[name] += "_input"
    return renamed
