"""An incident's group as a whole: its total against expected, beside that of the other series."""

from dataclasses import dataclass, replace

import numpy as np

from forecastai.core.incident import Incident
from forecastai.core.panel import Days, Floats, to_day
from forecastai.db import runs
from forecastai.db.connection import Connection
from forecastai.db.decisions.attributes import some_members, some_others
from forecastai.db.decisions.incident_rows import rows_of
from forecastai.db.decisions.listing import list_outliers
from forecastai.db.read import reader
from forecastai.db.read.request import Request
from forecastai.db.read.sample import sample_ids
from forecastai.db.schema.spellings import with_spellings
from forecastai.db.schema.tables import Tables
from forecastai.review.series import Basis

ROWS, FEWEST_SERIES = 12_000, 24  # to read and judge for a group; half as many for the rest
PERIODS_AROUND = 28  # on each side of the incident


@dataclass(frozen=True)
class Totals:
    name: str
    summed: int  # of its series
    series: int
    dates: Days
    actual: Floats
    expected: Floats

    def during(self, incident: Incident) -> tuple[float, float]:
        """The actual and the expected total."""
        inside = (self.dates >= to_day(incident.first_date)) & (self.dates <= to_day(incident.last_date))
        return float(self.actual[inside].sum()), float(self.expected[inside].sum())


def totals_around(connection: Connection, tables: Tables, basis: Basis, incident: Incident) -> list[Totals]:
    last = runs.last_published(connection, tables, None) or {"series": 1, "rows": 1}
    most = max(ROWS * last["series"] // last["rows"], FEWEST_SERIES)
    # Whichever series stand for the rest of the table, or for all of it.
    others = some_others(connection, tables, incident.scope, most)
    if not (others or incident.scope):
        others = sample_ids(connection, tables, most, 0)
    if incident.scope:
        name = " and ".join(map(" ".join, incident.scope))
        own, size = some_members(connection, tables, incident.scope, most)
    elif 2 * incident.series < incident.members and (filters := rows_of(incident)):
        name, size = "its series", incident.series
        own = list({row["unique_id"] for row in list_outliers(connection, tables, filters, most)})
        struck = list_outliers(connection, tables, replace(filters, series=others))
        others = sorted(set(others) - {row["unique_id"] for row in struck})
    else:
        name, own, size, others = "the whole table", others, last["series"], []
    sides = {
        name[0].upper() + name[1:]: (own, size),
        "All other series": (others[: most // 2], last["series"] - size),
    }
    found = []
    for name, (series, size) in sides.items():
        if not series:
            continue
        request = Request(series, basis.settings.context)
        batch = reader.read_series(connection, with_spellings(connection, tables, series), request)
        if summed := len(batch.panel.ids):
            found.append(Totals(name, summed, max(size, summed), *_sums(batch, basis, incident)))
    return found


def _sums(batch: reader.Batch, basis: Basis, incident: Incident) -> tuple[Days, Floats, Floats]:
    panel, first, last = batch.panel, to_day(incident.first_date), to_day(incident.last_date)
    dates = np.unique(panel.dates)
    step = int(np.median(np.diff(dates))) if len(dates) > 1 else 1
    if incident.kind == "missing":  # its dates may have no row at all
        dates = np.union1d(dates, np.arange(first, last + 1, step) if step <= 7 else [first, last])
    cells = np.repeat(np.arange(len(panel.ids)), panel.lengths), np.searchsorted(dates, panel.dates)
    values = np.where(np.isfinite(panel.values), panel.values, np.nan)
    actual = np.bincount(cells[1], np.nan_to_num(values), len(dates)).astype(np.float64)
    expected = np.full((len(panel.ids), len(dates)), np.nan)
    judged = basis.judge(batch).expected
    expected[cells] = np.where(np.isnan(judged), values, judged)
    # The engine expects nothing of an absent or repeated row, so the last like period stands in.
    start, stop = np.searchsorted(dates, [first, last + 1]).tolist()
    lag = 7 if step == 1 else 1
    for column in range(max(start, lag), stop):
        lacking = np.isnan(expected[:, column])
        expected[lacking, column] = expected[lacking, column - lag]
    shown = slice(max(start - PERIODS_AROUND, 0), stop + PERIODS_AROUND)
    return dates[shown], actual[shown], np.nansum(expected[:, shown], axis=0)
