"""Judging a grid under `auto`, with what the catalog says of its series."""

from dataclasses import replace

import numpy as np

from forecastai.core.panel import Ints, Panel, Scope
from forecastai.core.settings import Rules
from forecastai.core.wording import counted
from forecastai.engine.auto.detector import detect, fit
from forecastai.engine.auto.evidence import Evidence
from forecastai.engine.auto.swings import Swings, swings_of
from forecastai.engine.catalog.catalog import Catalog, Incident, Sheet
from forecastai.engine.catalog.middles import middle_of_others
from forecastai.engine.catalog.peers import MOST_PEERS, UNIT, consult
from forecastai.engine.catalog.spans import Overlap
from forecastai.engine.catalog.witnesses import marks_of
from forecastai.engine.corrections import as_sold
from forecastai.engine.grid import Detection, Grid
from forecastai.engine.ranks import per_slot

SELDOM = 0.35  # a member that expects less than this share of a sale most likely lost none
NORMAL_PEERS = [f"{count} similar series were normal" for count in range(MOST_PEERS + 1)]


def judge(grid: Grid, panel: Panel, rules: Rules, catalog: Catalog) -> Detection:
    """Undo the incidents that struck the grid's series, and then judge them beside their related series."""
    if not (catalog.sheets and rules.auto.related):
        return detect(grid, rules)
    scopes = _scopes(grid, panel, catalog)
    overlaps = [(sheet, sheet.span.overlap(grid)) for sheet in catalog.sheets]
    slots, incidents, which = _struck(grid, overlaps, scopes)
    values, factor = grid.values[slots], np.array([incident.factor for incident in incidents])[which]
    repaired = replace(grid, values=grid.values.copy())
    repaired.values[slots] = np.where(
        (factor == 0) & (values == 0), np.nan, values / np.where(factor, factor, 1)
    )

    swings, evidence = _hear(repaired, panel, overlaps, scopes)
    if len(scopes) > 1:  # lost feeds have been undone, so a zero that many still have is a closing day
        np.maximum(evidence.stopped, evidence.widely > 0, out=evidence.stopped)
        evidence = evidence._replace(grouped=True)
    found = fit(repaired, swings, evidence, rules).found
    alone = np.flatnonzero(found.flagged & evidence.calm)
    notes = dict(
        zip(alone.tolist(), map(NORMAL_PEERS.__getitem__, evidence.normal[alone].tolist()), strict=True)
    )

    # A member that is ordinary as it stands, and would not be once repaired, was spared.
    spared = found.flagged[slots] & (found.lower[slots] <= values) & (values <= found.upper[slots])
    found.flagged[slots[spared]] = False
    # The others keep their own variation, unless they were lost or are outliers even so.
    inside = ((factor > 0) | (values == 0)) & ~spared
    slots, values, which = slots[inside], values[inside], which[inside]
    plain, typical = repaired.values[slots], per_slot(swings.typical, grid.offsets)[slots]
    target = np.where(found.flagged[slots] | np.isnan(plain), found.expected[slots], plain)
    changed = (as_sold(grid, slots, target) != values) & ~(np.isnan(plain) & (target < SELDOM * typical))
    found.flagged[slots] = changed
    found.expected[slots] = np.where(changed, target, found.expected[slots])
    found.lower[slots] = np.where(changed, target, np.minimum(found.lower[slots], values))
    found.upper[slots] = np.where(changed, target, np.maximum(found.upper[slots], values))
    slots, causes = slots[changed], [_note(incident) for incident in incidents]
    struck = dict(zip(slots.tolist(), map(causes.__getitem__, which[changed].tolist()), strict=True))
    return replace(found, notes=notes | found.notes | struck)


def related_swings(grid: Grid, panel: Panel, catalog: Catalog) -> tuple[Evidence, list[Scope]]:
    """For the chart of one series: its evidence, and the scope of each of `others` after the peers."""
    scopes, overlaps = (
        _scopes(grid, panel, catalog),
        [(sheet, sheet.span.overlap(grid)) for sheet in catalog.sheets],
    )
    return _hear(grid, panel, overlaps, scopes)[1], [each[0] for each in scopes]


def _scopes(grid: Grid, panel: Panel, catalog: Catalog) -> list[list[Scope]]:
    series = grid.series.tolist()
    # A catalog that was stored may have been learned with other groups than these settings name.
    scopes: list[list[Scope]] = [[()] * len(series)]
    scopes += [
        [((name, panel.attributes[name][at]),) for at in series]
        for name in catalog.groups
        if name in panel.attributes
    ]
    return scopes


def _hear(
    grid: Grid, panel: Panel, overlaps: list[tuple[Sheet, Overlap]], scopes: list[list[Scope]]
) -> tuple[Swings, Evidence]:
    swings, evidence = swings_of(grid), Evidence.blank(len(grid.values), 1 + len(scopes))
    marks = marks_of(panel.ids[at] for at in grid.series.tolist())
    for sheet, overlap in overlaps:
        consult(sheet.sample, swings.logs, overlap, marks[overlap.series], sheet.marks, evidence)
        _add_profiles(sheet, overlap, scopes, swings, evidence)
        evidence.rises[overlap.slots] = sheet.rises
    return swings, evidence


def _struck(
    grid: Grid, overlaps: list[tuple[Sheet, Overlap]], scopes: list[list[Scope]]
) -> tuple[Ints, list[Incident], Ints]:
    """The slots inside incidents, those incidents, and each slot's position among them."""
    incidents: dict[Incident, int] = {}
    which = np.full(len(grid.values), -1)
    for sheet, overlap in overlaps:
        if not sheet.incidents:
            continue
        places = zip(*(each.tolist() for each in overlap[1:5]), strict=True)
        for series, start, column, length in places:
            own = (one for each in scopes for one in sheet.incidents_by_scope.get(each[series], ()))
            for incident in sorted(own, key=lambda incident: incident.series):  # the widest has the last word
                first, stop = max(incident.start - column, 0), min(incident.stop - column, length)
                if first < stop:
                    which[start + first : start + stop] = incidents.setdefault(incident, len(incidents))
    slots = np.flatnonzero((which >= 0) & (grid.values >= 0))
    return slots, list(incidents), which[slots]


def _add_profiles(
    sheet: Sheet, overlap: Overlap, scopes: list[list[Scope]], swings: Swings, evidence: Evidence
) -> None:
    """After the peers' row of `others`, one for the whole table and one for each of a series' groups."""
    own = swings.logs[overlap.slots] * UNIT
    own = np.where(np.isfinite(own), own, 0).astype(np.int16)
    for row, each in zip(evidence.others[1:], scopes, strict=True):
        groups = np.array([sheet.rows.get(each[at], -1) for at in overlap.series.tolist()], np.int64)
        cells = overlap.cells(np.maximum(groups, 0))
        middle = middle_of_others(sheet.profiles[0].take(cells), sheet.profiles[1].take(cells), own)
        row[overlap.slots] = middle * np.repeat((groups >= 0) / UNIT, overlap.lengths)


def _note(incident: Incident) -> str:
    who = " ".join(incident.scope[0]) if incident.scope else "the whole table"
    what = f"was at {incident.factor:.2g}x" if incident.factor else "sold nothing"
    return f"{who}, with {counted(incident.series, 'series')}, {what}"
