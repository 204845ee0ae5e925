"""What is known of a whole table, and its stored form."""

import json
import zlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from forecastai.core.panel import Ints, Scope
from forecastai.engine.calendar import TableCalendar
from forecastai.engine.catalog.peers import Sample, Shorts, sample_of
from forecastai.engine.catalog.spans import Span

VERSION = 2  # of the stored form


class Incident(NamedTuple):
    """Periods in which the sales of a whole group were lost, or multiplied by one factor."""

    scope: Scope  # such as (("store", "17"),); () for the whole table
    first_day: int  # the table's own dates of its first and last period
    last_day: int
    factor: float  # 0 for lost
    series: int  # in its scope
    start: int  # its columns in the sheet's span
    stop: int


@dataclass(frozen=True)
class Sheet:
    """What is known of the series of one frequency. Each matrix has a column for each period of `span`."""

    span: Span
    rises: float  # how much further than usual the ordinary orders of intermittent series reach
    incidents: list[Incident]
    scopes: list[Scope]  # the groups that have a profile; the first is the whole table
    profiles: Shorts  # the two `middles` of the members' swings, each with a row for each scope
    marks: Ints  # of the ids of the sampled series
    swings: Shorts  # theirs, with incidents repaired

    @cached_property
    def sample(self) -> Sample:
        return sample_of(self.swings)

    @cached_property
    def rows(self) -> dict[Scope, int]:
        return {scope: row for row, scope in enumerate(self.scopes)}

    @cached_property
    def incidents_by_scope(self) -> dict[Scope, list[Incident]]:
        found: dict[Scope, list[Incident]] = {}
        for incident in self.incidents:
            found.setdefault(incident.scope, []).append(incident)
        return found


@dataclass(frozen=True)
class Catalog:
    """What is known of the whole table. The default knows nothing."""

    calendar: TableCalendar = field(default_factory=TableCalendar)
    groups: tuple[str, ...] = ()  # the attributes whose groups were heard
    sheets: tuple[Sheet, ...] = ()

    @property
    def incidents(self) -> list[Incident]:
        """In order of date."""
        every = (incident for sheet in self.sheets for incident in sheet.incidents)
        return sorted(every, key=lambda incident: (incident.first_day, incident.scope))

    def to_bytes(self) -> bytes:
        """A line of JSON, and then the arrays."""
        sheets = [
            (sheet.span, sheet.rises, sheet.incidents, sheet.scopes, len(sheet.marks))
            for sheet in self.sheets
        ]
        head = {"version": VERSION, "calendar": self.calendar, "groups": self.groups, "sheets": sheets}
        arrays = [
            array.astype(kind).tobytes()
            for sheet in self.sheets
            for array, kind in ((sheet.profiles, "<i2"), (sheet.marks, "<i8"), (sheet.swings, "<i2"))
        ]
        return zlib.compress(b"".join([json.dumps(head).encode(), b"\n", *arrays]), 1)

    @classmethod
    def from_bytes(cls, stored: bytes) -> Catalog | None:
        """None for bytes that this version cannot read."""
        try:
            line, _, arrays = zlib.decompress(stored).partition(b"\n")
            head, rest = json.loads(line), memoryview(arrays)
            if head["version"] != VERSION:
                return None

            def take(kind: str, *shape: int) -> NDArray:
                nonlocal rest
                array = np.frombuffer(rest, kind, np.prod(shape)).reshape(shape).copy()
                rest = rest[array.nbytes :]
                return array

            sheets = tuple(
                Sheet(
                    Span(frequency, first, periods),
                    rises,
                    [Incident(_scope(scope), *figures) for scope, *figures in incidents],
                    list(map(_scope, scopes)),
                    take("<i2", 2, len(scopes), periods),
                    take("<i8", sampled),
                    take("<i2", sampled, periods),
                )
                for (frequency, first, periods), rises, incidents, scopes, sampled in head["sheets"]
            )
            return cls(TableCalendar(*head["calendar"]), tuple(head["groups"]), sheets)
        except zlib.error, ValueError, KeyError, TypeError:
            return None


def _scope(pairs: list[list[str]]) -> Scope:
    return tuple((name, value) for name, value in pairs)
