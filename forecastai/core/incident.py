"""One cause that touches many rows, such as a store's feed that was lost or loaded twice."""

import datetime as dt
from dataclasses import dataclass
from typing import Any, Literal

from forecastai.core.panel import Scope
from forecastai.core.wording import two_figures

Kind = Literal["stale", "missing", "zero", "scaled", "repeated"]
# `resolved`: the data shows it no more. `believed`: it stayed as it was, and is now taken for real demand.
Status = Literal["open", "resolved", "believed"]


@dataclass(frozen=True)
class Incident:
    kind: Kind
    scope: Scope  # () is the whole catalog, or series that have no known group in common
    first_date: dt.date
    last_date: dt.date
    series: int  # that it touches
    members: int  # the series of its scope that were selling then
    factor: float | None = None  # of the expected sales, or of the rows; None where there are none
    repaired: bool = False
    current: bool = False  # it reaches the newest period
    id: int | None = None
    status: Status = "open"
    new: bool = True
    decision: str | None = None  # fault, real, or "event: " and a kind
    hindsight: bool = False  # it was over before the last run's newest period, and its rows are the same

    def is_same_cause(self, other: Incident) -> bool:
        """Whether the two are sightings, on different nights, of one incident."""
        alike = (self.kind, self.scope, (self.factor or 0) > 1) == (
            other.kind,
            other.scope,
            (other.factor or 0) > 1,
        )
        return alike and self.overlaps(other)

    def overlaps(self, other: Incident) -> bool:
        """Whether the two are of one kind and may share rows."""
        apart = self.scope and other.scope and self.scope != other.scope
        meet = self.first_date <= other.last_date and other.first_date <= self.last_date
        return self.kind == other.kind and meet and not apart

    @property
    def words(self) -> str:
        """Such as "Store 17 is at 2.0x its expected sales on 2012-10-19, in 68 of 70 series. Repaired." """
        if self.kind == "stale":
            return f"The table has gone stale: nothing has come since {self.first_date - dt.timedelta(1)}."
        who = " and ".join(f"{name} {value}" for name, value in self.scope) or "the table"
        what = {
            "missing": "has no quantities",
            "zero": "has no sales",
            "scaled": f"is at {two_figures(self.factor or 0)}x its expected sales",
            "repeated": "has several rows for one date",
        }[self.kind]
        when = f"from {self.first_date} to" if self.first_date < self.last_date else "on"
        said = f"{who} {what} {when} {self.last_date}, in {self.series:,} of {self.members:,} series."
        outcome = " Repaired." if self.repaired else " Not repaired."
        if self.status != "open":
            outcome = {
                "resolved": " It is over.",
                "believed": " It is now taken for real demand, and its corrections are withdrawn.",
            }[self.status]
        return said[0].upper() + said[1:] + outcome

    def as_json(self) -> dict[str, Any]:
        dates = {"first_date": self.first_date.isoformat(), "last_date": self.last_date.isoformat()}
        figures = {"series": self.series, "factor": self.factor, "new": self.new, "status": self.status}
        return {
            "id": self.id,
            "kind": self.kind,
            **dates,
            "scope": dict(self.scope),
            **figures,
            "words": self.words,
        }
