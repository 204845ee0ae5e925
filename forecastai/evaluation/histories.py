"""Each series on its calendar, one value a period, as a forecaster needs it."""

import datetime as dt
from collections import Counter
from dataclasses import dataclass

import numpy as np

from forecastai.core.frequency import SEASON, Frequency
from forecastai.core.panel import Floats, Ints, Panel, by_day, to_day
from forecastai.core.settings import Settings
from forecastai.engine import calendar
from forecastai.engine.segments import assign_segments


@dataclass(frozen=True)
class History:
    """The finished periods of one series, from the first known quantity to the last."""

    series: int  # its position in the panel
    frequency: Frequency
    values: Floats  # NaN where unknown
    rows: Ints  # per period: its row, counted from the series' first, or -1 if it has none

    @property
    def season(self) -> int:
        return SEASON[self.frequency]

    def rows_before(self, period: int) -> int:
        return int(self.rows[:period].max()) + 1

    def rewritten(self, quantities: Floats, periods: int) -> Floats:
        """The first `periods` values, with those that come from a row taken from the series' `quantities`."""
        values, rows = self.values[:periods], self.rows[:periods]
        return np.where((rows >= 0) & ~np.isnan(values), quantities[rows], values)


def lay_out(panel: Panel, settings: Settings, as_of: dt.date) -> tuple[list[History], Counter[str]]:
    """The histories in the panel's order, and how many series have none, by reason."""
    histories: list[History] = []
    skipped = Counter[str]()
    table = calendar.table_calendar(by_day(panel.dates), settings, to_day(as_of))
    segment = assign_segments(panel.ids, settings, panel.attributes)
    for at in np.unique(segment):
        rules = settings.rule_sets[at]
        found = calendar.survey(panel, np.flatnonzero(segment == at), rules, to_day(as_of), table)
        skipped.update(repeated_dates=int(found.repeated.sum()), off_calendar=int(found.off_calendar.sum()))
        found = found[found.frequency >= 0]
        placement = calendar.lay(panel, found[found.slots > 0], rules)
        grid, before = placement.grid, len(histories)
        for place, series in enumerate(grid.series.tolist()):
            start, end = grid.offsets[place : place + 2]
            known = start + np.flatnonzero(
                ~np.isnan(grid.values[start:end]) & (placement.rows[start:end] >= 0)
            )
            if len(known):
                span = slice(known[0], known[-1] + 1)
                rows = np.maximum(placement.rows[span] - panel.offsets[series], -1)
                histories.append(History(series, Frequency(grid.frequency[place]), grid.values[span], rows))
        skipped["too_short"] += len(found.series) - (len(histories) - before)
    return sorted(histories, key=lambda history: history.series), skipped


def filled(values: Floats) -> Floats:
    """`values` with straight lines across unknown periods."""
    known = np.flatnonzero(~np.isnan(values))
    return np.interp(np.arange(len(values)), known, values[known])
