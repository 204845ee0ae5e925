"""A planner's decision on one row, and whether it can be taken."""

import datetime as dt
import math
from dataclasses import dataclass
from typing import Literal

from forecastai.core.errors import InputError
from forecastai.core.wording import exactly

Action = Literal["keep", "set", "accept", "clear", "note"]

# A spreadsheet may have rounded a quantity to two decimals, and a `real` column holds seven digits.
ROUNDING, PRECISION = 0.00501, 1e-6


@dataclass(frozen=True)
class Standing:
    """The override that a row has."""

    action: Action
    value: float | None
    author: str
    noted_by: str | None
    note: str | None
    decision: int

    def __str__(self) -> str:
        did = {"keep": "kept it", "set": "set it to ", "accept": "accepted "}[self.action]
        note = f" {self.noted_by} noted: {self.note:.200}" if self.note else ""
        return f"{self.author} has {did}{'' if self.value is None else exactly(self.value)}.{note}"


@dataclass(frozen=True)
class OnView:
    """A row as a planner had it on the screen."""

    qty: float | None
    decision: int | None  # that of its override, if it had one


@dataclass(frozen=True)
class Override:
    unique_id: str
    date: dt.date
    action: Action
    value: float | None = None  # for set; for accept, the suggestion on view, if not the last run's
    reason: str | None = None
    seen_qty: float | None = None  # if given, a set or accept is refused when qty has changed since
    source: str = ""  # where it was written, such as "review.xlsx, row 7: ", for messages
    on_view: OnView | None = None  # if given, any action is refused when the row has changed since

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.source}{self.unique_id!r} on {self.date}: {problem} Nothing was stored.")

    def require_as_seen(self, qty: float | None, standing: Standing | None) -> None:
        """Nobody decides on a quantity, or over a decision, that they have not seen."""
        if self.on_view is None:
            return
        if self.on_view.decision != (standing.decision if standing else None):
            newer = str(standing).rstrip(".") if standing else "its decision has been cleared"
            raise self.error(f"since you looked, {newer}.")
        if self.on_view.qty != qty:
            seen, now = ("none" if value is None else exactly(value) for value in (self.on_view.qty, qty))
            raise self.error(f"the quantity that you saw was {seen}, but it is {now} now.")

    def value_for(self, qty: float, suggested: float | None) -> float | None:
        """What to store for a row that has this quantity and suggestion now."""
        if self.action in ("keep", "clear"):
            return None
        seen = self.seen_qty
        if seen is not None and not math.isclose(seen, qty, rel_tol=PRECISION, abs_tol=ROUNDING):
            raise self.error(f"the decision was made for a qty of {seen:g}, but it is {qty:g} now.")
        if self.action == "accept" and self.value is None:
            if suggested is None:
                raise self.error("the last run did not flag this qty, so there is no suggestion to accept.")
            return suggested
        if self.value is None or not math.isfinite(self.value):
            raise self.error("the value to set is not a number.")
        if self.value < 0 <= qty:
            raise self.error("a sale cannot be set to a negative quantity.")
        return float(self.value)


def suggestion(
    qty: float | None, corrected: float | None, expected: float | None, correction_method: str | None
) -> float | None:
    """What accepting stores: the correction, or the expected value where outliers are only flagged."""
    if correction_method != "none" or corrected != qty or qty is None or expected is None:
        return corrected
    return expected if qty < 0 else max(expected, 0)
