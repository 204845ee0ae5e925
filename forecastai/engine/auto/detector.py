"""The default detector. docs/auto.md describes its model."""

from typing import NamedTuple

import numpy as np

from forecastai.core.event_kinds import PUBLIC_HOLIDAY
from forecastai.core.frequency import DAYS, SEASON, SLACK, YEAR
from forecastai.core.panel import Flags, Floats
from forecastai.core.settings import Rules
from forecastai.engine.auto.evidence import Evidence
from forecastai.engine.auto.feasts import festive, occasions
from forecastai.engine.auto.judging import Clues, Series, Verdicts, judge
from forecastai.engine.auto.lift import Context, fit_lifts
from forecastai.engine.auto.moved import NOTES
from forecastai.engine.auto.swings import Swings, swings_of
from forecastai.engine.auto.unrest import unrest_of
from forecastai.engine.events import lifts_to_remove
from forecastai.engine.grid import Detection, Grid

# A zero is real when this share of the peers have one too, and enough of the whole table does. A holiday may
# close only some regions for a day, but a week or month with no sales has to be general.
STOPPED = 0.3
WIDELY_DAILY, WIDELY = 0.15, 0.6
REGIONAL = 0.02  # this share will do on a day that is a holiday in many places
COMMON = 0.1  # a zero that this share of the table has too is no habit of the series


class Fitted(NamedTuple):
    found: Detection
    shape: Floats  # season times lift; NaN where a slot says nothing of its feed
    spread: Floats  # how many times the usual noise to expect


def detect(grid: Grid, rules: Rules) -> Detection:
    """Judge every series alone."""
    return fit(grid, swings_of(grid), Evidence.blank(len(grid.values)), rules).found


def fit(grid: Grid, swings: Swings, evidence: Evidence, rules: Rules) -> Fitted:
    slots, daily = len(grid.values), np.isin(grid.frequency, DAYS)
    cycles, years, slacks = (np.take(table, grid.frequency) for table in (SEASON, YEAR, SLACK))
    shut = _shut(grid, evidence, daily)
    lift, spread = _lifts(grid, swings, evidence, rules, np.where(daily, 1, cycles), daily, shut)
    unrest = unrest_of(evidence, lift, grid.offsets)
    common = evidence.widely > COMMON
    clues = Clues(np.exp(lift / 2), spread, shut, common, evidence.calm, *unrest, evidence.grouped)

    rises = evidence.rises[grid.offsets[1:] - 1]
    series = Series(
        grid.values, grid.offsets, grid.dates, grid.last_days, swings.typical, cycles, years, slacks, rises
    )
    expected, lower, upper, shape = np.empty((4, slots))
    moved, seasonal = np.zeros(slots, np.int8), np.zeros(len(cycles), np.bool_)
    # By the root, so that the setting's range of 0.1 to 10 spans about 12 deviations down to 1.
    width = rules.auto.sensitivity**-0.5
    judge(series, clues, occasions(), width, Verdicts(expected, lower, upper, shape, moved), seasonal)
    flagged = (grid.values < lower) | (grid.values > upper)
    notes = {slot: NOTES[moved[slot]] for slot in np.flatnonzero(moved).tolist()}
    found = Detection(flagged, expected, lower, upper, seasonal, np.zeros_like(seasonal), notes)
    return Fitted(found, shape, spread)


def _shut(grid: Grid, evidence: Evidence, daily: Flags) -> Flags:
    """The slots in which other series show that a zero is real."""
    slots, shut = np.flatnonzero(evidence.widely > REGIONAL), np.zeros(len(grid.values), np.bool_)
    if len(slots):
        day = daily[np.searchsorted(grid.offsets, slots, side="right") - 1]
        general = evidence.widely[slots] > np.where(day, WIDELY_DAILY, WIDELY)
        shut[slots] = general & (evidence.stopped[slots] > STOPPED)
        days = slots[day & (grid.values[slots] == 0)]
        shut[days] |= festive(grid.dates[days], grid.dates[days], "regional")
    return shut


def _lifts(
    grid: Grid,
    swings: Swings,
    evidence: Evidence,
    rules: Rules,
    cycles: np.ndarray,
    daily: Flags,
    shut: Flags,
) -> tuple[Floats, Floats]:
    """Each slot's lift and spread. Marks in `shut` the events and holidays in which a zero is real."""
    slots = len(grid.values)
    lift, spread = np.zeros(slots), np.ones(slots)
    if len(evidence.others) or grid.drivers or grid.event is not None:
        drivers = np.array([grid.drivers[name] for name in sorted(grid.drivers)], float).reshape(-1, slots)
        event = np.full(slots, -1) if grid.event is None else np.where(np.isnan(grid.values), -1, grid.event)
        holiday = np.zeros(slots, np.bool_) if grid.holiday is None else grid.holiday >= 0
        public = -1 if grid.holiday is None else grid.event_kinds.index(PUBLIC_HOLIDAY)
        context = Context(drivers, event, holiday, public, lifts_to_remove(grid, rules))
        fit_lifts(swings.logs, grid.offsets, cycles, daily, evidence, context, lift, spread, shut)
    return lift, spread
