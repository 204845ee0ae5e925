"""One process's work in a run: read a share of the series, clean it in batches, and stage the findings."""

from __future__ import annotations

import datetime as dt
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from queue import SimpleQueue
from typing import Any

import numpy as np
import psycopg

from forecastai.db.connection import Connection, Target, explained, transaction
from forecastai.db.packing import Coded
from forecastai.db.reading import Batch, Reader, Share
from forecastai.db.staging import Findings, staging
from forecastai.db.tables import Tables
from forecastai.errors import ForecastaiError
from forecastai.outliers.engine import clean_panel
from forecastai.outliers.result import CORRECTIONS, METHODS, Result
from forecastai.outliers.tally import Tally
from forecastai.settings import Settings

Progress = Callable[[str, int, int], None]  # the phase, its steps done, and its steps in all


def silent(phase: str, done: int, total: int) -> None:
    """The Progress that shows nothing."""


@dataclass(frozen=True)
class Job:
    """All that a process needs to do a share. It can be sent to another machine."""

    target: Target
    tables: Tables
    snapshot: str
    settings: Settings
    as_of: dt.date
    run_id: int | None  # None stages nothing


@dataclass
class Outcome:
    tally: Tally = field(default_factory=Tally)
    rows_without_key: int = 0
    rows_staged: int = 0
    seconds: Counter[str] = field(default_factory=Counter)

    def add(self, other: Outcome) -> None:
        self.tally.add(other.tally)
        self.rows_without_key += other.rows_without_key
        self.rows_staged += other.rows_staged
        self.seconds |= other.seconds  # shares run side by side, so the slowest counts


def clean_share(job: Job, share: Share, workers: int, progress: Progress = silent) -> Outcome:
    """Doing a share again replaces what it staged before, so a retry loses and doubles nothing."""
    outcome, started = Outcome(), time.perf_counter()
    try:
        with explained(job.target), tempfile.TemporaryFile() as scratch, ExitStack() as stack:
            reader = _read(job, share, scratch, workers, progress)
            read = time.perf_counter()
            stage = job.run_id and stack.enter_context(
                staging(job.target, job.tables, job.run_id, share.number)
            )
            inner = max(workers // reader.batches, 1)

            def clean(number: int) -> Outcome:
                batch = reader.batch(number)
                result = clean_panel(batch.panel, job.settings, job.as_of, batch.events, inner)
                findings = findings_of(batch, result)
                if stage:
                    stage.add(findings)
                return Outcome(result.tally, rows_staged=len(findings.date))

            with _threads(workers, [stage.connection] if stage else []) as pool:
                for done in _counted(
                    pool.map(clean, range(reader.batches)), "clean", reader.batches, progress
                ):
                    outcome.add(done)
    except OSError as error:
        folder = tempfile.gettempdir()
        raise ForecastaiError(
            f"Cannot park rows in {folder}: {error.strerror}. Set TMPDIR to a larger disk."
        ) from None
    outcome.rows_without_key = reader.rows_without_key
    outcome.seconds.update({"read": read - started, "clean": time.perf_counter() - read})
    return outcome


def _read(job: Job, share: Share, scratch: Any, workers: int, progress: Progress) -> Reader:
    with ExitStack() as stack:
        connections = [stack.enter_context(transaction(job.target, job.snapshot))]
        reader = Reader(connections[0], job.tables, share, scratch)
        tasks = reader.tasks()
        while len(connections) < min(workers, reader.batches):
            connections.append(stack.enter_context(transaction(job.target, job.snapshot)))
        idle: SimpleQueue[Connection] = SimpleQueue()
        for connection in connections:
            idle.put(connection)

        def read(task: Callable[[Connection], None]) -> None:
            connection = idle.get()
            try:
                task(connection)
            finally:
                idle.put(connection)

        with _threads(len(connections), connections) as pool:
            list(_counted(pool.map(read, tasks), "read", len(tasks), progress))
    return reader


def findings_of(batch: Batch, result: Result) -> Findings:
    """The rows to stage: those that are flagged, and those that have an override to apply."""
    panel, wanted = batch.panel, result.is_outlier.copy()
    wanted[batch.overridden] = np.isfinite(panel.values[batch.overridden])
    rows = np.flatnonzero(wanted)
    flagged = result.is_outlier[rows]
    return Findings(
        date=panel.dates[rows],
        qty=panel.values[rows],
        stored=batch.stored[rows],
        place=np.nan_to_num(batch.places[rows], nan=-1).astype(np.int64),
        suggested=np.where(flagged, result.corrected[rows], np.nan),
        z_score=result.z_score[rows],
        lower_bound=result.lower[rows],
        upper_bound=result.upper[rows],
        expected=result.expected[rows],
        unique_id=Coded(panel.ids, panel.series_of(rows)),
        detection_method=Coded(METHODS, np.where(flagged, result.method[rows], -1)),
        correction_method=Coded(CORRECTIONS, result.correction[rows]),
        reason=Coded(result.reasons, result.reason[rows]),
    )


@contextmanager
def _threads(workers: int, connections: list[Connection]) -> Iterator[ThreadPoolExecutor]:
    """A pool that, on an error or a signal, drops its waiting work and cancels its running queries."""
    with ThreadPoolExecutor(workers) as pool:
        try:
            yield pool
        except BaseException:
            pool.shutdown(wait=False, cancel_futures=True)
            for connection in connections:
                with suppress(psycopg.Error):
                    connection.cancel_safe(timeout=2)
            raise


def _counted(results: Iterable[Any], phase: str, total: int, progress: Progress) -> Iterator[Any]:
    progress(phase, 0, total)
    for done, result in enumerate(results, 1):
        progress(phase, done, total)
        yield result
