"""One try's judgement of the whole table: what was learned, what was staged, and what broke in the feed."""

from dataclasses import dataclass, field

from forecastai.core.errors import ForecastaiError
from forecastai.core.incident import Incident
from forecastai.core.panel import to_date, to_day
from forecastai.db import runs
from forecastai.db.connection import Connection
from forecastai.db.decisions.incidents import known_incidents
from forecastai.db.runs import Summary
from forecastai.engine.memory import Memory
from forecastai.nightly import guardrail
from forecastai.nightly.cluster import Cluster
from forecastai.nightly.shard import Job, Knowledge, Outcome, Shard

# These load numba, which is left until the server is reading.
lazy from forecastai.engine.catalog.catalog import Catalog
lazy from forecastai.engine.catalog.learning import learn
lazy from forecastai.engine.incidents.finding import FEWEST_SERIES, LEAST_SHARE, Finder
lazy from forecastai.engine.incidents.periods import Periods, overdue_days, staleness, table_periods
lazy from forecastai.engine.incidents.tracking import follow
lazy from forecastai.engine.incidents.watching import incidents_in


@dataclass
class Judgement:
    knowledge: Knowledge
    outcome: Outcome
    last: Summary | None  # of the last published run on the same series
    incidents: list[Incident] = field(default_factory=list)
    freshness: Summary = field(default_factory=lambda: {"newest_date": None, "days_overdue": None})


def judge(connection: Connection, job: Job, shards: Shard | Cluster, afresh: bool) -> Judgement:
    """Learn from the shards, then clean and stage them. Only a run on every series looks for incidents."""
    tables, days = job.tables, shards.rows_by_day()
    if not days:
        raise ForecastaiError(f"{tables.demand.label} in {job.target.name} has no demand. Load some first.")
    stored = None if job.series is None else runs.last_catalog(connection, tables)
    catalog = (stored and Catalog.from_bytes(stored)) or learn(shards, job.settings, job.as_of)
    remembered = runs.last_memory(connection, tables, job.series)
    periods = table_periods(days, job.settings, job.as_of)
    newest = int(periods.dates[-1]) if periods else to_day(job.as_of) - 1
    memory = remembered and Memory.from_bytes(*remembered)
    knowledge = Knowledge(catalog, None if job.series else periods, newest, memory, afresh)
    outcome = shards.clean(knowledge, connection)
    judgement = Judgement(knowledge, outcome, runs.last_published(connection, tables, job.series))
    if job.series is None:
        _watch(connection, job, judgement, periods, min(days))
    return judgement


def _watch(
    connection: Connection, job: Job, judgement: Judgement, periods: Periods | None, first: int
) -> None:
    outcome, last, found, finder = judgement.outcome, judgement.last, [], None
    counts, newest = outcome.counts, to_date(judgement.knowledge.newest)
    if periods:
        overdue = overdue_days(periods, job.settings, job.as_of)
        judgement.freshness = {"newest_date": newest.isoformat(), "days_overdue": overdue}
        if stale := staleness(
            periods, overdue, runs.overdue_habit(connection, job.tables), counts.series, job.as_of
        ):
            found.append(stale)
        finder = Finder(outcome.census, periods)
        found += incidents_in(finder, judgement.knowledge.catalog, counts, job.settings)
    if last and (lost := _lost_series(judgement, last)):
        # Lost series are dated now: over their whole history, they would pass for any old gap that is known.
        dates, memory = (newest, newest), judgement.knowledge.memory
        if lost == last["series"] and memory and (began := int(memory.ledger["first"].min())) < first:
            dates = to_date(began), to_date(first - 1)
        found.append(Incident("missing", (), *dates, lost, last["series"], current=True))
    judgement.incidents = follow(known_incidents(connection, job.tables), found, finder)


def _lost_series(judgement: Judgement, last: Summary) -> int:
    """The series whose rows have gone and left no gap behind, as when a full reload lacks a store."""
    outcome, memory, before = judgement.outcome, judgement.knowledge.memory, int(last["series"])
    fewer = max(before - outcome.counts.series, 0)
    if guardrail.shrinkage({"rows": outcome.counts.rows}, last):
        return fewer or before
    # Series that had ended may be purged, and those that were renamed leave as many behind.
    lost = min(guardrail.vanished(memory, outcome.traces.history, before), fewer) if memory else 0
    return lost if lost >= max(FEWEST_SERIES, LEAST_SHARE * before) else 0
