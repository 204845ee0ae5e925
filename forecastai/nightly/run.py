"""The nightly run: lock, read, learn, clean, guard, publish, check.

One transaction spans all of it. It holds the run lock and the snapshot that every reader shares, and
its commit is the only moment at which either table changes.
"""

import datetime as dt
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import asdict, dataclass

import psycopg

from forecastai.core.cores import available_cores
from forecastai.core.errors import BusyError, ForecastaiError, HeldBackError, IncidentError, InputError
from forecastai.core.settings import Settings
from forecastai.db import locks, runs
from forecastai.db.connection import Connection, Target, explained, mark_last, transaction
from forecastai.db.publish.publishing import Written
from forecastai.db.publish.snapshots import Snapshot, take_snapshot
from forecastai.db.publish.staging import unstage
from forecastai.db.read.series import require_series
from forecastai.db.runs import Summary
from forecastai.db.schema.corrected_view import keep_view_current
from forecastai.db.schema.obstacles import may_hide_rows, obstacle_to_a_run
from forecastai.db.schema.spellings import with_spellings
from forecastai.db.schema.tables import Tables, inspect_tables
from forecastai.engine.summary import add_incidents, require_judged, summarise
from forecastai.nightly import guardrail
from forecastai.nightly.cluster import Cluster, open_cluster
from forecastai.nightly.judging import Judgement, judge
from forecastai.nightly.publication import DisturbedError, publish, record_incidents, require_visible_outliers
from forecastai.nightly.shard import Job, Progress, Shard, read_shard, silent

MAX_DEFAULT_WORKERS = 8  # each takes a connection and a batch's memory
TRIES = 3  # to judge the demand and publish before it changes again
NOTHING_WRITTEN = {**asdict(Written()), "overrides_applied": 0, "overrides_stale": 0, "rows_late": 0}


@dataclass(frozen=True)
class RunOptions:
    as_of: dt.date | None = None  # None is today
    series: Sequence[str] | None = None  # None is all
    dry_run: bool = False
    force: bool = False
    workers: int | None = None
    scheduler: str | None = None
    afresh: bool = False


def run(target: Target, settings: Settings, options: RunOptions, progress: Progress = silent) -> Summary:
    """Run the stage and return its summary, whose status is published, held_back or dry_run."""
    stage = _Run(target, settings, options, progress)
    try:
        with explained(target), transaction(target) as connection:
            summary = stage.run(connection)
            mark_last(connection, exit_code(summary, settings))
        return summary
    except BaseException as error:
        with suppress(ForecastaiError, psycopg.Error):  # the next run closes a record that we cannot
            stage.record_failure(error)
        raise


def exit_code(summary: Summary, settings: Settings) -> int:
    if summary["held_back_because"]:
        return HeldBackError.exit_code
    fails = settings.guardrail.fail_on_incident and summary["status"] == "published"
    return IncidentError.exit_code if fails and summary["incidents_warned"] else 0


class _Run:
    def __init__(self, target: Target, settings: Settings, options: RunOptions, progress: Progress) -> None:
        self.target, self.settings, self.options, self.progress = target, settings, options, progress
        self.as_of = options.as_of or target.settings.today()
        self.recorded = settings.model_dump(mode="json")
        self.started = time.perf_counter()
        self.tables: Tables | None = None
        self.run_id: int | None = None
        self.warnings: list[str] = []

    def run(self, connection: Connection) -> Summary:
        tables = self._begin(connection)
        for tries_left in reversed(range(TRIES)):
            try:
                with take_snapshot(self.target, connection, tables) as snapshot:
                    return self._try(connection, tables, snapshot, last=not tries_left)
            except DisturbedError, psycopg.errors.DeadlockDetected:  # an ETL may lock rows in another order
                if not tries_left:
                    raise
                self.warnings = [f"{tables.demand.label} changed during the run, and was judged again."]
        raise AssertionError("the last try returns or raises")

    def _begin(self, connection: Connection) -> Tables:
        """Take the lock, open the run's record, and refuse at once what could not be published."""
        options = self.options
        tables = self.tables = inspect_tables(connection, self.target.settings)
        if not options.dry_run:
            locks.take_run_lock(connection, tables.own_schema)
            with transaction(self.target) as record:
                runs.close_abandoned(record, tables)
                run_id = runs.record_start(record, tables, self.as_of, self.recorded, options.series)
            self.run_id = run_id
        if obstacle := obstacle_to_a_run(connection, tables):
            if not options.dry_run:
                raise ForecastaiError(obstacle)
            self.warnings.append(f"A real run would fail. {obstacle}")
        if not options.force and (other := runs.other_table(connection, tables)):
            raise InputError(
                f"The outliers and overrides in the schema {tables.own_schema} belong to {other}. Give "
                f"{tables.demand.label} another database.own_schema, or take them over with --force."
            )
        return tables

    def _try(self, connection: Connection, tables: Tables, snapshot: Snapshot, last: bool) -> Summary:
        """Judge one snapshot, and publish unless the guardrail objects."""
        series, began = self.options.series, time.perf_counter()
        if series is None:
            tables = with_spellings(snapshot.connection, tables)
        else:
            tables, series = require_series(snapshot.connection, tables, series)
        job = Job(self.target, tables, snapshot.name, self.settings, self.as_of, series, self.run_id)
        with self._read(job, snapshot) as shards:
            judgement = judge(connection, job, shards, self.options.afresh)
        outcome, incidents = judgement.outcome, judgement.incidents
        summary = self._summarise(connection, job, judgement)
        judged = time.perf_counter()

        if summary["status"] == "published":
            self.progress("publish", 0, 1)
            summary |= publish(connection, job, snapshot, outcome, last)
            self.progress("publish", 1, 1)
            if not tables.writable:
                keep_view_current(connection, tables)
            knowledge, run_id = judgement.knowledge, summary["run_id"]
            memory, catalog = outcome.traces.memory(run_id, knowledge.newest).to_bytes(), None
            if series is None:
                incidents, catalog = (
                    record_incidents(connection, job, incidents),
                    knowledge.catalog.to_bytes(),
                )
            runs.leave_for_next(connection, tables, run_id, memory, catalog)
        add_incidents(summary, incidents, first_sight=not (judgement.last and "incidents" in judgement.last))
        ended, read = time.perf_counter(), outcome.seconds_reading
        seconds = {
            "read": read,
            "clean": judged - began - read,
            "publish": ended - judged,
            "total": ended - self.started,
        }
        summary["seconds"] = {phase: round(taken, 3) for phase, taken in seconds.items()}
        if late := summary["rows_late"]:
            summary["warnings"].append(
                f"Rows that came during the run, and that the next will judge: {late:,}."
            )
        if stale := summary["overrides_stale"]:
            summary["warnings"].append(
                f"Overrides made for a qty that has since changed: {stale:,}. "
                "`forecastai outliers list --stale` shows them."
            )
        if self.run_id:
            unstage(connection, tables, self.run_id)
            why = " ".join(summary["held_back_because"]) or None
            runs.record_end(connection, tables, self.run_id, summary["status"], summary, why)
        return summary

    def _read(self, job: Job, snapshot: Snapshot) -> AbstractContextManager[Shard | Cluster]:
        options = self.options
        if options.scheduler:
            return open_cluster(job, snapshot.connection, options.scheduler, options.workers, self.progress)
        workers = options.workers or min(available_cores(), MAX_DEFAULT_WORKERS)
        return read_shard(job, snapshot.connection, workers, self.progress)

    def _summarise(self, connection: Connection, job: Job, judgement: Judgement) -> Summary:
        """The summary before anything is written, with the guardrail's say."""
        options, tables, outcome = self.options, job.tables, judgement.outcome
        summary = {
            "status": "dry_run" if options.dry_run else "published",
            "run_id": self.run_id,
            "database": self.target.name,
            "table": tables.demand.label,
            "as_of": self.as_of.isoformat(),
            "detection_method": self.settings.detection_method,
            "correction_method": self.settings.corrector,
            **summarise(outcome.counts),
            "rows_without_key": outcome.rows_without_key,
            **judgement.freshness,
            **NOTHING_WRITTEN,
        }
        warnings = summary["warnings"]
        warnings += self.warnings
        if may_hide_rows(connection, tables.demand):
            if not options.force:
                require_visible_outliers(connection, job)
            warnings.append(
                f"Row-level security may hide rows of {tables.demand.label}, which are not cleaned."
            )

        last, memory = judgement.last, judgement.knowledge.memory
        damaged = guardrail.damage(memory, outcome.traces.history, job.series is None) if memory else None
        objections = guardrail.objections(summary, last, damaged, self.settings.guardrail)
        if (shrunk := guardrail.shrinkage(summary, last)) and shrunk not in objections:
            warnings.append(shrunk)
        reached = runs.published_until(connection, tables, job.series)
        if looks_back := guardrail.look_back(self.as_of, reached, self.target.settings.today()):
            # A dry run is the way to look back.
            (warnings if options.dry_run else objections).append(looks_back)
        if options.force:
            warnings += [f"Forced past the guardrail: {objection}" for objection in objections]
        summary["held_back_because"] = [] if options.force else objections
        if not summary["held_back_because"]:
            require_judged(outcome.counts)
        elif not options.dry_run:
            summary["status"] = "held_back"
        return summary

    def record_failure(self, error: BaseException) -> None:
        if self.tables is None or self.options.dry_run:
            return
        message = "The run was interrupted." if isinstance(error, KeyboardInterrupt) else str(error)
        status = "busy" if isinstance(error, BusyError) else "failed"
        with transaction(self.target) as connection:
            start = (self.as_of, self.recorded, self.options.series)
            run_id = self.run_id or runs.record_start(connection, self.tables, *start)
            runs.record_end(connection, self.tables, run_id, status, None, message)
        if self.run_id and self.options.scheduler:  # workers commit what they stage
            with transaction(self.target) as connection:
                unstage(connection, self.tables, self.run_id)
