"""One series as a planner looks at it: what is stored, and the band that the engine draws around it."""

import datetime as dt
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from forecastai.core.config_file import load_settings
from forecastai.core.errors import InputError
from forecastai.core.incident import Incident
from forecastai.core.panel import Days, Events, Flags, Floats, Panel, Published, to_date, to_day
from forecastai.core.series import described
from forecastai.core.settings import Config, Rules, Settings
from forecastai.db import runs
from forecastai.db.connection import Connection
from forecastai.db.decisions.incidents import known_incidents
from forecastai.db.decisions.listing import Filters, list_outliers
from forecastai.db.read import reader
from forecastai.db.read.request import Request
from forecastai.db.read.series import require_series
from forecastai.db.schema.spellings import with_spellings
from forecastai.db.schema.tables import Tables
from forecastai.engine.catalog.catalog import Catalog
from forecastai.engine.cleaning import clean_panel
from forecastai.engine.memory import Memory
from forecastai.engine.result import Result
from forecastai.engine.segments import assign_segments
from forecastai.engine.settling import Settling

Record = dict[str, Any]


@dataclass(frozen=True)
class Rows:
    """One series' rows in date order, for drawing. A quantity that is NULL or infinite is NaN."""

    dates: Days
    qty: Floats
    corrected: Floats  # qty, where no run has written the row yet
    published: Floats  # NaN there

    @classmethod
    def each_of(cls, batch: reader.Batch) -> dict[str, Rows]:
        panel, corrected = (
            batch.panel,
            np.where(np.isnan(batch.corrected), batch.panel.values, batch.corrected),
        )
        figures = (
            np.where(np.isfinite(values), values, np.nan)
            for values in (panel.values, corrected, batch.corrected)
        )
        columns = (np.split(column, panel.offsets[1:-1]) for column in (panel.dates, *figures))
        return {name: cls(*own) for name, *own in zip(panel.ids, *columns, strict=False)}

    def copies(self, date: dt.date) -> range:
        """The rows of a date. Only one that is alone on its date can be decided on."""
        return range(*np.searchsorted(self.dates, [to_day(date), to_day(date) + 1]))

    def on(self, date: dt.date) -> Record:
        """The `qty` and `corrected_qty` that a date has now, or None."""
        rows = self.copies(date)
        return {
            key: None if len(rows) != 1 or np.isnan(values[rows[0]]) else float(values[rows[0]])
            for key, values in (("qty", self.qty), ("corrected_qty", self.published))
        }


@dataclass(frozen=True)
class Basis:
    """The settings and the day by which the next run would judge."""

    settings: Settings
    as_of: dt.date
    run_id: int | None  # None when no run has published by them
    catalog: Catalog | None  # what the last run on every series learned,
    memory: Memory | None  # and which verdicts it settled

    def judge(self, batch: reader.Batch, rules: Rules | None = None) -> Result:
        """As a run would, or one that had these `rules` for every series."""
        context = self.settings.context
        settings = _alone(rules).model_copy(update={"context": context}) if rules else self.settings
        panel = described(batch.panel, context)
        assert batch.published is not None
        revise = Settling(panel, settings, batch.published, self.memory).revise
        return clean_panel(panel, settings, self.as_of, batch.events, 1, catalog=self.catalog, revise=revise)


class Bases:
    """Finds a series' basis: its last published run's, unless the config has other settings to try."""

    def __init__(self, config: Config) -> None:
        self._database = config.database
        self._given = config.outlier_detection if "outlier_detection" in config.model_fields_set else None
        self._recorded: dict[int, Settings | None] = {}  # None where the config's differ
        self._learned: tuple[tuple | None, Catalog | None, Memory | None] = (None, None, None)  # of a run

    def of(self, connection: Connection, tables: Tables, unique_id: str | None) -> Basis:
        learned, whole = self._learned, runs.last_run_on(connection, tables, None)
        if learned[0] != whole:
            stored, left = runs.last_catalog(connection, tables), runs.last_memory(connection, tables, None)
            catalog = Catalog.from_bytes(stored) if stored else None
            learned = self._learned = (whole, catalog, Memory.from_bytes(*left) if left else None)
        if run := runs.last_run_on(connection, tables, unique_id):
            run_id = run[0]
            if run_id not in self._recorded:
                recorded = load_settings(runs.settings_of_run(connection, tables, run_id))
                same = self._given is None or self._given.model_dump() == recorded.model_dump()
                self._recorded[run_id] = recorded if same else None
            if settings := self._recorded[run_id]:
                return Basis(settings, self._database.today(), run_id, *learned[1:])
        return Basis(self._given or Settings(), self._database.today(), None, *learned[1:])


@dataclass(frozen=True)
class Series:
    unique_id: str
    batch: reader.Batch
    history: Rows
    outliers: dict[dt.date, Record]  # both as `list_outliers` gives them
    overrides: dict[dt.date, Record]
    basis: Basis
    incidents: list[Incident]  # of its groups, or of the whole table

    @cached_property
    def segment(self) -> int | None:
        """Its position in the settings' segments."""
        [at] = assign_segments([self.unique_id], self.basis.settings, self.batch.panel.attributes).tolist()
        return at if at < len(self.basis.settings.segments) else None

    @property
    def rules(self) -> Rules:
        return self.basis.settings.rule_sets[-1 if self.segment is None else self.segment]

    @cached_property
    def result(self) -> Result:
        return self.basis.judge(self.batch)

    @cached_property
    def event_kinds(self) -> list[str | None]:
        return list(self.result.kinds_by_row())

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
        return next(iter(self.history.copies(date)), None)

    def date_of(self, row: int) -> dt.date:
        return to_date(self.history.dates[row])


def read_series(connection: Connection, tables: Tables, name: str, bases: Bases) -> Series:
    tables, [unique_id] = require_series(connection, tables, [name])
    basis = bases.of(connection, tables, unique_id)
    batch = reader.read_series(connection, tables, Request([unique_id], basis.settings.context))
    if not batch.panel.ids:
        raise InputError(f"The series {unique_id!r} has no row with a date.")
    batch = replace(batch, panel=described(batch.panel, basis.settings.context))
    outliers, overrides = (
        {
            row["date"]: row
            for row in list_outliers(connection, tables, Filters([unique_id], overridden=overridden))
        }
        for overridden in (False, True)
    )
    own = {(name, values[0]) for name, values in batch.panel.attributes.items()}
    incidents = [one for one in known_incidents(connection, tables) if _touches(one, own, outliers)]
    return Series(unique_id, batch, Rows.each_of(batch)[unique_id], outliers, overrides, basis, incidents)


def _touches(incident: Incident, attributes: set[tuple[str, str | None]], flagged: Iterable[dt.date]) -> bool:
    if incident.scope or 2 * incident.series >= incident.members:
        return attributes.issuperset(incident.scope)
    # It struck a few series that have no group in common.
    return any(incident.first_date <= date <= incident.last_date for date in flagged)


def read_rows(connection: Connection, tables: Tables, series: list[str]) -> dict[str, Rows]:
    """Those of `series` that have rows, in one scan at most."""
    tables = with_spellings(connection, tables, series)
    return Rows.each_of(reader.read_series(connection, tables, Request(series, context=None)))


def rehearse(basis: Basis, rules: Rules) -> None:
    """Judge a made-up series, so that the kernels which `rules` need are compiled or loaded."""
    days = np.arange(0, 7 * 120, 7, dtype=np.int32)
    values = 100.0 + days % 11 + 900 * (days == 70)
    panel = Panel(["rehearsal"], np.array([0, len(days)]), days, values)
    first = np.zeros(1, np.int64)
    event = Events([None], first, days[20:21], days[20:21], ["promotion"], first)
    fitted = {"frequency": "auto", "min_observations": 1, "stl_residuals": {"seasonal_period": 12}}
    published = Published(first[:0], values[:0], values[:0], np.zeros(0, np.bool_))
    replace(basis, settings=Settings()).judge(
        reader.Batch(panel, event, values, published), rules.changed(fitted)
    )


def _alone(rules: Rules) -> Settings:
    """Settings that judge every series by `rules`."""
    return Settings.model_validate(rules.model_dump(include=set(Rules.model_fields)))
