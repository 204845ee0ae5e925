"""One process's work in a run: read a share of the series, clean it in batches, and stage the findings."""

from __future__ import annotations

import datetime as dt
import tempfile
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from queue import SimpleQueue
from typing import BinaryIO, TypeVar

import psycopg

from forecastai.core.errors import ForecastaiError
from forecastai.core.settings import Settings
from forecastai.db.connection import Connection, Target, explained, transaction
from forecastai.db.publish.staging import staging
from forecastai.db.read.reader import Batch, Reader
from forecastai.db.read.scans import NO_PAGE, Answer, Scan, Shard
from forecastai.db.schema.tables import Tables
from forecastai.engine.counts import Counts
from forecastai.engine.segments import assign_segments
from forecastai.nightly.findings import findings_of

SPARE_RESULTS = 8  # enough to keep the server reading while numba loads

T = TypeVar("T")
R = TypeVar("R")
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
    counts: Counts = field(default_factory=Counts)
    rows_without_key: int = 0
    rows_staged: int = 0
    first_bare_page: int = NO_PAGE
    lapsed_are_staged: bool = True
    seconds: Counter[str] = field(default_factory=Counter)

    def add(self, other: Outcome) -> None:
        self.counts.add(other.counts)
        self.rows_without_key += other.rows_without_key
        self.rows_staged += other.rows_staged
        self.first_bare_page = min(self.first_bare_page, other.first_bare_page)
        self.lapsed_are_staged &= other.lapsed_are_staged
        self.seconds |= other.seconds  # shares run side by side, so the slowest counts


def clean_shard(job: Job, share: Shard, workers: int, progress: Progress = silent) -> Outcome:
    """Doing a share again replaces what it staged before, so a retry loses and doubles nothing."""
    outcome, started = Outcome(), time.perf_counter()
    try:
        with explained(job.target), tempfile.TemporaryFile() as scratch, ExitStack() as stack:
            reader = _read(job, share, scratch, workers, progress)
            from forecastai.engine.cleaning import clean_panel  # not sooner: see db.packing

            read = time.perf_counter()
            stage = None
            if job.run_id:
                stage = stack.enter_context(staging(job.target, job.tables, job.run_id, share.number))
            batches = reader.batches()
            threads = max(workers // max(len(batches), 1), 1)

            def clean(load: Callable[[], Batch]) -> Outcome:
                batch = load()
                result = clean_panel(
                    batch.panel, job.settings, job.as_of, batch.events, threads, batch.groups
                )
                findings, complete = findings_of(batch, result)
                if stage:
                    stage.add(findings)
                return Outcome(result.counts, rows_staged=len(findings.date), lapsed_are_staged=complete)

            outcome.add(
                Outcome(rows_without_key=reader.rows_without_key, first_bare_page=reader.first_bare_page)
            )
            with _threads(workers, [stage.connection] if stage else []) as pool:
                for done in _in_order(pool, clean, batches, workers, partial(progress, "clean")):
                    outcome.add(done)
    except OSError as error:
        folder = tempfile.gettempdir()
        raise ForecastaiError(
            f"Cannot park rows in {folder}: {error.strerror}. Set TMPDIR to a larger disk."
        ) from None
    outcome.seconds.update({"read": read - started, "clean": time.perf_counter() - read})
    return outcome


def _read(job: Job, share: Shard, scratch: BinaryIO, workers: int, progress: Progress) -> Reader:
    with ExitStack() as stack:
        connections = [stack.enter_context(transaction(job.target, job.snapshot))]
        reader = Reader(
            connections[0], job.tables, share, scratch, partial(assign_segments, settings=job.settings)
        )
        while len(connections) < min(workers, reader.buckets):
            connections.append(stack.enter_context(transaction(job.target, job.snapshot)))
        idle: SimpleQueue[Connection] = SimpleQueue()
        for connection in connections:
            idle.put(connection)

        def fetch(scan: Scan) -> Answer:
            connection = idle.get()
            try:
                return scan.fetch(connection)
            finally:
                idle.put(connection)

        with _threads(len(connections), connections) as pool:
            for answer in _in_order(pool, fetch, reader.scans, workers, partial(progress, "read")):
                reader.park(answer)
    return reader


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


def _in_order(
    pool: ThreadPoolExecutor,
    work: Callable[[T], R],
    items: Sequence[T],
    workers: int,
    progress: Callable[[int, int], None],
) -> Iterator[R]:
    """Like `pool.map`, but only a little ahead of the caller, so that results do not pile up."""
    ahead = workers + SPARE_RESULTS
    pending = deque(pool.submit(work, item) for item in items[:ahead])
    for done in range(len(items)):
        progress(done, len(items))
        yield pending.popleft().result()
        pending.extend(pool.submit(work, item) for item in items[done + ahead : done + ahead + 1])
    progress(len(items), len(items))
