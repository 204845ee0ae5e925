"""One series as a planner looks at it: what is stored, and the band that the engine draws around it."""

import datetime as dt
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from forecastai.core.config_file import load_settings
from forecastai.core.errors import InputError
from forecastai.core.panel import Events, Flags, Panel, to_date, to_day
from forecastai.core.settings import Config, Rules, Settings
from forecastai.db import review
from forecastai.db.connection import Connection
from forecastai.db.decisions.listing import Filters, list_outliers
from forecastai.db.read.series import require_series
from forecastai.db.review import History, Record
from forecastai.db.schema.tables import Tables
from forecastai.decisions.suggestion import suggestion
from forecastai.engine.cleaning import clean_panel
from forecastai.engine.result import Result
from forecastai.engine.segments import assign_segments


@dataclass(frozen=True)
class Basis:
    """The settings and the day by which series are judged."""

    settings: Settings
    as_of: dt.date
    run_id: int | None  # None when no run has published by them


class Bases:
    """Finds a series' basis: its last published run's, unless the config has other settings to try."""

    def __init__(self, config: Config) -> None:
        self._database = config.database
        self._given = config.outlier_detection if "outlier_detection" in config.model_fields_set else None
        self._recorded: dict[int, Settings | None] = {}  # None where the config's differ

    def of(self, connection: Connection, tables: Tables, unique_id: str | None) -> Basis:
        if run := review.last_run_on(connection, tables, unique_id):
            run_id, as_of = run
            if run_id not in self._recorded:
                recorded = load_settings(review.settings_of_run(connection, tables, run_id))
                same = self._given is None or self._given.model_dump() == recorded.model_dump()
                self._recorded[run_id] = recorded if same else None
            if settings := self._recorded[run_id]:
                return Basis(settings, as_of, run_id)
        return Basis(self._given or Settings(), self._database.today(), None)


@dataclass(frozen=True)
class Series:
    unique_id: str
    history: History
    events: Events
    outliers: dict[dt.date, Record]  # as `list_outliers` gives them
    overrides: dict[dt.date, Record]
    basis: Basis

    @cached_property
    def segment(self) -> int | None:
        """Its position in the settings' segments."""
        [at] = assign_segments([self.unique_id], self.basis.settings).tolist()
        return at if at < len(self.basis.settings.segments) else None

    @property
    def rules(self) -> Rules:
        return self.basis.settings.rule_sets[-1 if self.segment is None else self.segment]

    @cached_property
    def result(self) -> Result:
        return self.judged_by(self.rules)

    def judged_by(self, rules: Rules) -> Result:
        return clean_panel(self._panel, _alone(rules), self.basis.as_of, self.events, workers=1)

    @cached_property
    def event_kinds(self) -> list[str | None]:
        """Per row, the kind of the event that governs its period."""
        return self.result.kinds_by_row()

    @cached_property
    def flagged(self) -> Flags:
        """Per row, whether a run flagged the quantity that it has now."""
        flags = np.zeros(len(self.history.dates), np.bool_)
        for date, outlier in self.outliers.items():
            row = self.row_of(date)
            if row is not None and outlier["detection_method"] != "manual":
                flags[row] = outlier["qty"] == self.history.qty[row]
        return flags

    def row_of(self, date: dt.date) -> int | None:
        row = int(np.searchsorted(self.history.dates, to_day(date)))
        return row if row < len(self.history.dates) and self.date_of(row) == date else None

    def date_of(self, row: int) -> dt.date:
        return to_date(self.history.dates[row])

    def suggestion(self, date: dt.date) -> float | None:
        """What accepting a flagged row would store: its correction, or else its expected value."""
        outlier = self.outliers[date]
        value, method = outlier["corrected_qty"], outlier["correction_method"]
        if override := self.overrides.get(date):
            value, method = override["suggested_value"], override["suggested_by"]
        return suggestion(outlier["qty"], value, outlier["expected"], method)

    def is_stale(self, date: dt.date) -> bool:
        """Whether the row has an override that was made for another quantity."""
        row, override = self.row_of(date), self.overrides.get(date)
        return bool(override and (row is None or override["original_qty"] != self.history.qty[row]))

    @cached_property
    def _panel(self) -> Panel:
        history = self.history
        return Panel([self.unique_id], np.array([0, len(history.dates)]), history.dates, history.qty)


def read_series(connection: Connection, tables: Tables, unique_id: str, bases: Bases) -> Series:
    require_series(connection, tables, [unique_id])
    history = review.read_histories(connection, tables, [unique_id]).get(unique_id)
    if history is None:
        raise InputError(f"The series {unique_id!r} has no row with a date.")
    outliers = {row["date"]: row for row in list_outliers(connection, tables, Filters(series=[unique_id]))}
    events = review.read_events(connection, tables, unique_id)
    overrides = review.read_overrides(connection, tables, unique_id)
    return Series(unique_id, history, events, outliers, overrides, bases.of(connection, tables, unique_id))


def rehearse(rules: Rules) -> None:
    """Judge a made-up series, so that the kernels which `rules` need are compiled or loaded."""
    days = np.arange(0, 7 * 120, 7, dtype=np.int32)
    values = 100.0 + days % 11 + 900 * (days == 70)
    panel = Panel(["rehearsal"], np.array([0, len(days)]), days, values)
    first = np.zeros(1, np.int64)
    event = Events([None], first, days[20:21], days[20:21], ["promotion"], first)
    fitted = {"frequency": "auto", "min_observations": 1, "stl_residuals": {"seasonal_period": 12}}
    clean_panel(panel, _alone(rules.changed(fitted)), dt.date(1980, 1, 1), event, workers=1)


def _alone(rules: Rules) -> Settings:
    """Settings that judge every series by `rules`."""
    return Settings.model_validate(rules.model_dump(include=set(Rules.model_fields)))
