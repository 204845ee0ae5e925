"""A planner's decision on one row, and whether it can be taken."""

import datetime as dt
import math
from dataclasses import dataclass
from typing import Literal

from forecastai.core.errors import InputError

Action = Literal["keep", "set", "accept", "clear"]

# A spreadsheet may have rounded a quantity to two decimals, and a `real` column holds seven digits.
ROUNDING, PRECISION = 0.00501, 1e-6


@dataclass(frozen=True)
class Override:
    unique_id: str
    date: dt.date
    action: Action
    value: float | None = None  # for set; for accept, the suggestion on view, if not the last run's
    reason: str | None = None
    seen_qty: float | None = None  # if given, a set or accept is refused when qty has changed since
    source: str = ""  # where it was written, such as "review.xlsx, row 7: ", for messages

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.source}{self.unique_id!r} on {self.date}: {problem} Nothing was stored.")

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
