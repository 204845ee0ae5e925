"""What lies behind a series' expected values, beside its own history."""

import datetime as dt
from dataclasses import dataclass

import numpy as np

from forecastai.core import public_holidays
from forecastai.core.panel import Floats
from forecastai.engine.catalog.consulting import related_swings
from forecastai.engine.catalog.witnesses import related
from forecastai.engine.placing import Placer
from forecastai.review.series import Series

LONGEST_STEP = 7  # days between rows: a month always has some holiday in it


@dataclass(frozen=True)
class Evidence:
    related: dict[str, Floats]  # per row, what related series sold, as a multiple of their usual
    drivers: dict[str, Floats]  # per row
    holidays: dict[dt.date, str]
    step: int  # the usual days from one row to the next

    def holidays_near(self, date: dt.date) -> dict[dt.date, str]:
        """Those in the period that this date starts or ends."""
        if not self.holidays:
            return {}
        days = (date + dt.timedelta(shift) for shift in range(1 - self.step, self.step))
        return {day: self.holidays[day] for day in days if day in self.holidays}


def evidence_of(series: Series) -> Evidence:
    dates, region = series.history.dates, series.rules.holidays
    step = max(round(np.median(np.diff(dates))), 1) if len(dates) > 1 else 1
    first, last, known = series.date_of(0).year, series.date_of(-1).year, public_holidays.YEARS
    holidays: dict[dt.date, str] = {}
    if region and step <= LONGEST_STEP and first in known and last in known:
        for year in range(first, last + 1):
            holidays |= public_holidays.in_year(region, year)
    return Evidence(_related(series), dict(series.batch.panel.drivers), holidays, step)


def _related(series: Series) -> dict[str, Floats]:
    """The peers and the groups that `auto` consults, as the last full run learned them."""
    basis, batch, found = series.basis, series.batch, {}
    if not (basis.catalog and basis.catalog.sheets and related(series.rules)):
        return {}
    placer = Placer(batch.panel, batch.events, basis.settings, basis.as_of, basis.catalog.calendar)
    for placement in filter(None, (placer.place(*chunk) for chunk in placer.chunks)):
        evidence, scopes = related_swings(placement.grid, placer.panel, basis.catalog)
        names = [
            "Similar series",
            *(f"All in {' '.join(map(str, scope[0]))}" if scope else "All series" for scope in scopes),
        ]
        multiples = np.exp(evidence.others)
        multiples[0] = np.select([evidence.stopped > 0.5, evidence.heard > 0], [0, multiples[0]], np.nan)
        has_row = placement.rows >= 0
        for name, swings, multiple in zip(names, evidence.others, multiples, strict=True):
            if swings.any():
                found[name] = np.full(len(series.history.dates), np.nan)
                found[name][placement.rows[has_row]] = multiple[has_row]
    return found
