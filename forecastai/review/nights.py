"""Whether the nightly run is keeping what is published up to date, and what to do if it is not."""

import datetime as dt
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from forecastai.core.wording import counted
from forecastai.db import locks
from forecastai.db.connection import Connection
from forecastai.db.runs import recent_runs
from forecastai.db.schema.tables import Tables

Run = dict[str, Any]

REMEMBERED = 30  # published runs
USUAL_GAP, SLACK = dt.timedelta(days=1), dt.timedelta(hours=12)
HABIT = 12  # gaps between runs: two weeks of working days, and so two weekends

RUN_AGAIN = "Once the cause is mended, run `forecastai outliers run` again."
TROUBLES = {
    "running": ("is under way", "Reload this page when it has finished."),
    "killed": ("was killed before it finished", RUN_AGAIN),
    "failed": ("failed", RUN_AGAIN),
    "held_back": (
        "was held back",
        "Check the latest load. If it is wrong, load it again and repeat the run. If it is right, publish it "
        "with `forecastai outliers run --force`.",
    ),
}


@dataclass(frozen=True)
class Trouble:
    what: str
    why: str
    next_step: str


@dataclass(frozen=True)
class Nights:
    latest: list[Run]  # of every kind, newest first
    published: list[Run]  # on every series, newest first
    troubles: list[Trouble]

    @property
    def last(self) -> Run | None:
        """The last published run on every series, or else on any."""
        return next((run for run in (*self.published, *self.latest) if run["status"] == "published"), None)


def read_nights(connection: Connection, tables: Tables, listed: int) -> Nights:
    # A run has its lock from before its record until it commits, so one of the two looks finds a live one.
    alive = locks.is_running(connection, tables.own_schema)
    latest = recent_runs(connection, tables, listed)
    # Neither a run on a few series, nor one that found another under way, says how the table stands.
    nightly = recent_runs(connection, tables, 1, "scope IS NULL AND status <> 'busy'")
    published = recent_runs(connection, tables, REMEMBERED, "scope IS NULL AND status = 'published'")
    alive = alive or locks.is_running(connection, tables.own_schema)
    for run in (*latest, *nightly):
        if run["status"] == "running" and not alive:
            run["status"] = "killed"
    troubles = [
        Trouble(f"Run {run['run_id']} {trouble[0]}.", run["error"] or "", trouble[1])
        for run in nightly or latest[:1]
        if (trouble := TROUBLES.get(run["status"]))
    ]
    return Nights(latest, published, troubles + _overdue([run["started_at"] for run in published]))


def _overdue(starts: list[dt.datetime]) -> list[Trouble]:
    """Later than the second longest of the recent gaps, since the longest may have been an outage."""
    if not starts:
        return []
    gaps = sorted(later - earlier for later, earlier in pairwise(starts[: HABIT + 1]))
    age = dt.datetime.now(dt.UTC) - starts[0]
    if age <= max([USUAL_GAP, *gaps[-2:-1]]) + SLACK:
        return []
    what = f"The last published run is {counted(round(age / USUAL_GAP), 'day')} old."
    return [
        Trouble(
            what,
            "Demand loaded since has not been cleaned.",
            "Check the job that runs `forecastai outliers run`.",
        )
    ]
