"""Learning a Catalog from batches of series, and storing it."""

from __future__ import annotations

import datetime as dt
import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol, Self, TypeVar

from forecastai.core.panel import Events, Panel, by_day, to_day
from forecastai.core.settings import Settings
from forecastai.engine.calendar import TableCalendar, table_calendar

VERSION = 1  # of the stored form


class Addable(Protocol):
    def add(self, other: Self) -> None:
        """Take in another batch's result. The outcome may not depend on order or grouping."""


A = TypeVar("A", bound=Addable)


class Batches(Protocol):
    """A table, as batches of whole series. There is at least one, which may be empty."""

    def rows_by_day(self) -> Counter[int]:
        """How many rows have each date. This is cheap."""

    def gather(self, work: Callable[[Panel, Events | None], A]) -> A:
        """The sum of the picklable `work` over every batch. Each call is a pass over all rows."""


@dataclass(frozen=True)
class OnePanel:
    """The Batches of a table that is in memory."""

    panel: Panel
    events: Events | None = None

    def rows_by_day(self) -> Counter[int]:
        return by_day(self.panel.dates)

    def gather(self, work: Callable[[Panel, Events | None], A]) -> A:
        return work(self.panel, self.events)


@dataclass(frozen=True)
class Catalog:
    """What is known of the whole table. The default knows nothing."""

    calendar: TableCalendar = field(default_factory=TableCalendar)

    def to_bytes(self) -> bytes:
        return json.dumps({"version": VERSION, "calendar": self.calendar}).encode()

    @classmethod
    def from_bytes(cls, stored: bytes) -> Catalog | None:
        """None for bytes that this version cannot read."""
        try:
            parts = json.loads(stored)
            return cls(TableCalendar(*parts["calendar"])) if parts["version"] == VERSION else None
        except (ValueError, KeyError, TypeError):
            return None


def learn(batches: Batches, settings: Settings, as_of: dt.date) -> Catalog:
    return Catalog(table_calendar(batches.rows_by_day(), settings, to_day(as_of)))
