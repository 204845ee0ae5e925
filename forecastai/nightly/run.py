"""The nightly run: lock, read, clean, check, publish.

One transaction spans all of it. It holds the run lock and the snapshot that every reader shares, and
its commit is the only moment at which either table changes.
"""

import datetime as dt
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass

import psycopg

from forecastai.core.cores import available_cores
from forecastai.core.errors import BusyError, ForecastaiError, HeldBackError, InputError
from forecastai.core.settings import Settings
from forecastai.db import locks, runs
from forecastai.db.connection import Connection, Target, explained, mark_last, transaction
from forecastai.db.publish.publishing import Published, Publisher, unstage
from forecastai.db.publish.snapshots import Snapshot, take_snapshot
from forecastai.db.publish.staging import hold_share
from forecastai.db.read.scans import Shard
from forecastai.db.read.series import require_series
from forecastai.db.runs import Summary
from forecastai.db.schema.obstacles import obstacle_to_updates
from forecastai.db.schema.tables import Tables, inspect_tables
from forecastai.engine.summary import summarise
from forecastai.nightly import guardrail
from forecastai.nightly.shard import Job, Outcome, Progress, clean_shard, silent

MAX_DEFAULT_WORKERS = 8  # each takes a connection and a batch's memory


@dataclass(frozen=True)
class RunOptions:
    as_of: dt.date | None = None  # None is today
    series: Sequence[str] | None = None  # None is all
    dry_run: bool = False
    force: bool = False
    workers: int | None = None
    scheduler: str | None = None


def run(target: Target, settings: Settings, options: RunOptions, progress: Progress = silent) -> Summary:
    """Run the stage and return its summary, whose status is published, held_back or dry_run."""
    stage = _Run(target, settings, options, progress)
    try:
        with explained(target), transaction(target) as connection:
            summary = stage.run(connection)
            mark_last(connection, HeldBackError.exit_code if summary["held_back_because"] else 0)
        return summary
    except BaseException as error:
        with suppress(ForecastaiError, psycopg.Error):  # the next run closes a record that we cannot
            stage.record_failure(error)
        raise


class _Run:
    def __init__(self, target: Target, settings: Settings, options: RunOptions, progress: Progress) -> None:
        self.target, self.settings, self.options, self.progress = target, settings, options, progress
        self.as_of = options.as_of or target.settings.today()
        self.recorded = settings.model_dump(mode="json")
        self.started = time.perf_counter()
        self.tables: Tables | None = None
        self.run_id: int | None = None

    def run(self, connection: Connection) -> Summary:
        options = self.options
        tables = self.tables = inspect_tables(connection, self.target.settings)
        if not options.dry_run:
            locks.take_run_lock(connection, tables.own_schema)
            with transaction(self.target) as record:
                runs.close_abandoned(record, tables)
                run_id = runs.record_start(record, tables, self.as_of, self.recorded, options.series)
            self.run_id = run_id
        obstacle = obstacle_to_updates(connection, tables.demand, tables.corrected)
        if obstacle and not options.dry_run:
            raise ForecastaiError(obstacle)
        if not options.force and (other := runs.other_table(connection, tables)):
            raise InputError(
                f"The outliers and overrides in the schema {tables.own_schema} belong to {other}. Give "
                f"{tables.demand.label} another database.own_schema, or take them over with --force."
            )
        snapshot = take_snapshot(connection, tables)
        if options.series is not None:
            require_series(connection, tables, options.series)

        outcome, shares = self._clean(
            Job(self.target, tables, snapshot.name, self.settings, self.as_of, self.run_id)
        )
        if not outcome.counts.rows:
            raise ForecastaiError(
                f"{tables.demand.label} in {self.target.name} has no demand. Load some first."
            )
        summary = self._check(connection, tables, outcome)
        if obstacle:
            summary["warnings"].append(f"A real run would fail. {obstacle}")
        cleaned = time.perf_counter()
        if self.run_id and summary["status"] == "published":
            self.progress("publish", 0, 1)
            summary |= asdict(self._publish(connection, tables, self.run_id, outcome, shares, snapshot))
            self.progress("publish", 1, 1)
        ended = time.perf_counter()
        seconds = {**outcome.seconds, "publish": ended - cleaned, "total": ended - self.started}
        summary["seconds"] = {phase: round(taken, 3) for phase, taken in seconds.items()}
        if stale := summary["overrides_stale"]:
            summary["warnings"].append(
                f"Overrides made for a qty that has since changed: {stale:,}. "
                "`forecastai outliers list --stale` shows them."
            )
        if self.run_id:
            why = " ".join(summary["held_back_because"]) if summary["status"] == "held_back" else None
            runs.record_end(connection, tables, self.run_id, summary["status"], summary, why)
            if why:
                unstage(connection, tables, self.run_id)
        return summary

    def _clean(self, job: Job) -> tuple[Outcome, int]:
        """The outcome of every share, and how many there were."""
        options = self.options
        if options.scheduler:
            from forecastai.nightly.cluster import clean_on_cluster

            return clean_on_cluster(job, options.series, options.scheduler, options.workers, self.progress)
        workers = options.workers or min(available_cores(), MAX_DEFAULT_WORKERS)
        return clean_shard(job, Shard(options.series), workers, self.progress), 1

    def _check(self, connection: Connection, tables: Tables, outcome: Outcome) -> Summary:
        options = self.options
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
            **asdict(Published()),
        }
        last = runs.last_published(connection, tables, options.series)
        baseline = runs.last_published(connection, tables, options.series, self.recorded)
        objections = guardrail.objections(summary, baseline, last, self.settings.guardrail)
        if (shrunk := guardrail.shrinkage(summary, last)) and shrunk not in objections:
            summary["warnings"].append(shrunk)
        if last and summary["as_of"] < last["as_of"]:
            summary["warnings"].append(
                f"The last run was as of {last['as_of']}. Periods after this --as-of lose their corrections."
            )
        if options.force:
            summary["warnings"] += [f"Forced past the guardrail: {objection}" for objection in objections]
        summary["held_back_because"] = [] if options.force else objections
        if summary["held_back_because"] and not options.dry_run:
            summary["status"] = "held_back"
        return summary

    def _publish(
        self,
        connection: Connection,
        tables: Tables,
        run_id: int,
        outcome: Outcome,
        shares: int,
        snapshot: Snapshot,
    ) -> Published:
        for share in range(shares):
            hold_share(connection, tables, run_id, share)
        count = tables.sql("SELECT count(*) FROM {staging} WHERE run_id = {run}", run=run_id)
        [(staged,)] = connection.execute(count)
        if staged != outcome.rows_staged:
            raise ForecastaiError(
                f"{outcome.rows_staged:,} rows were staged, but {staged:,} are there. Run again."
            )
        publisher = Publisher(connection, tables, run_id, self.options.series)
        return publisher.publish_run(
            snapshot, shares, outcome.first_bare_page if outcome.lapsed_are_staged else None
        )

    def record_failure(self, error: BaseException) -> None:
        if self.tables is None or self.options.dry_run:
            return
        message = "The run was interrupted." if isinstance(error, KeyboardInterrupt) else str(error)
        status = "busy" if isinstance(error, BusyError) else "failed"
        with transaction(self.target) as connection:
            start = (self.as_of, self.recorded, self.options.series)
            run_id = self.run_id or runs.record_start(connection, self.tables, *start)
            runs.record_end(connection, self.tables, run_id, status, None, message)
        if self.run_id:
            with transaction(self.target) as connection:
                unstage(connection, self.tables, self.run_id)
