"""One process's work in a run: read a shard of the series, clean it in batches, and stage what was judged."""

import datetime as dt
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING

import numpy as np

from forecastai.core.panel import Events, Ints, Panel
from forecastai.core.series import described
from forecastai.core.settings import Settings
from forecastai.db.connection import Connection, Target, transaction
from forecastai.db.decisions.attributes import describe_series
from forecastai.db.packing import Coded
from forecastai.db.publish.staging import JudgedRows, Stage
from forecastai.db.read.reader import Reader, Standing, open_reader
from forecastai.db.read.request import Request
from forecastai.db.read.scans import NO_PAGE
from forecastai.db.schema.tables import Tables
from forecastai.db.threads import in_order
from forecastai.engine.counts import Counts
from forecastai.engine.memory import Memory, Traces
from forecastai.engine.result import CORRECTIONS, METHODS, Result
from forecastai.engine.segments import assign_segments

# These load numba, which is left until the server is reading.
lazy from forecastai.engine.catalog.batches import Addable
lazy from forecastai.engine.cleaning import clean_panel
lazy from forecastai.engine.settling import Settling

if TYPE_CHECKING:  # as do these, which a dataclass would load at once if they were lazy
    from forecastai.engine.catalog.catalog import Catalog
    from forecastai.engine.incidents.census import Census
    from forecastai.engine.incidents.periods import Periods

ENGINE = "forecastai.engine.cleaning"
MANY_LAPSED = 0.05  # of rows: past this, as after a restated load, a scan finds them faster than their places

Progress = Callable[[str, int, int], None]  # the phase, its steps done, and its steps in all


def silent(phase: str, done: int, total: int) -> None:
    """The Progress that shows nothing."""


@dataclass(frozen=True)
class Job:
    """All that a process needs to do a shard. It can be sent to another machine."""

    target: Target
    tables: Tables
    snapshot: str
    settings: Settings
    as_of: dt.date
    series: Sequence[str] | None  # None is all
    run_id: int | None  # None stages nothing


@dataclass(frozen=True)
class Knowledge:
    """What a shard is told of the whole table and of the last run, before it cleans."""

    catalog: Catalog
    periods: Periods | None  # None takes no census
    newest: int  # the date of the table's last finished period
    memory: Memory | None
    afresh: bool


@dataclass
class Outcome:
    counts: Counts
    census: Census
    traces: Traces
    shards: int = 0
    rows_without_key: int = 0
    rows_staged: int = 0
    checksum: int = 0  # of the demand that was read
    # Where rows must get their qty: those with no figure in corrected_qty, and those whose correction lapsed.
    first_bare_page: int = NO_PAGE
    first_lapsed_page: int = NO_PAGE  # if they are too many to list
    lapsed: list[Ints] = field(default_factory=list)
    attributes: list[str] = field(default_factory=list)  # of each batch's series
    seconds_reading: float = 0.0

    def add(self, other: Outcome) -> None:
        self.counts.add(other.counts)
        self.census.add(other.census)
        self.traces.add(other.traces)
        self.shards += other.shards
        self.rows_without_key += other.rows_without_key
        self.rows_staged += other.rows_staged
        self.checksum += other.checksum
        self.first_bare_page = min(self.first_bare_page, other.first_bare_page)
        self.first_lapsed_page = min(self.first_lapsed_page, other.first_lapsed_page)
        self.lapsed += other.lapsed
        self.attributes += other.attributes
        self.seconds_reading = max(self.seconds_reading, other.seconds_reading)  # shards run side by side


@dataclass
class Shard:
    """Series that have been read. The engine learns from them as from any `Batches`, and then cleans them."""

    job: Job
    reader: Reader
    workers: int
    progress: Progress
    seconds_reading: float

    def rows_by_day(self) -> Counter[int]:
        return self.reader.rows_by_day

    def gather[A: Addable](self, work: Callable[[Panel, Events | None], A]) -> A:
        def on_part(part: range) -> A:
            batch = self.reader.load(part)
            return work(batch.panel, batch.events)

        total: list[A] = []
        self._each("learn", on_part, lambda found: total[0].add(found) if total else total.append(found))
        return total[0]

    def clean(self, knowledge: Knowledge, connection: Connection) -> Outcome:
        """Stage the rows that publishing needs on `connection`, in place of any from an earlier try."""
        from forecastai.engine.incidents.census import Census, take_census

        job, reader = self.job, self.reader
        stage = Stage(connection, job.tables, job.run_id, reader.request.shard) if job.run_id else None
        threads = max(self.workers // len(reader.parts()), 1)

        def on_part(part: range) -> tuple[Outcome, JudgedRows | None]:
            batch, memory = reader.load(part), knowledge.memory
            assert batch.published is not None
            panel = described(batch.panel, job.settings.context)
            settling = Settling(panel, job.settings, batch.published, None if knowledge.afresh else memory)
            result = clean_panel(
                panel,
                job.settings,
                job.as_of,
                batch.events,
                threads,
                segment=settling.segment,
                catalog=knowledge.catalog,
                revise=settling.revise,
            )
            census = take_census(
                panel, batch.events, result, job.settings.context, knowledge.periods, settling
            )
            outcome = Outcome(result.counts, census, Traces.of(settling, result, knowledge.newest, memory))
            if not stage:
                return outcome, None
            judged, lapsed = _judged_rows(panel, result, reader.standing(part, panel))
            outcome.rows_staged = len(judged.date)
            outcome.attributes += filter(None, [describe_series(panel)])
            if len(lapsed) > MANY_LAPSED * len(panel.values):
                outcome.first_lapsed_page = int(lapsed.min()) >> 16
            else:
                outcome.lapsed.append(lapsed)
            return outcome, judged

        def take(cleaned: tuple[Outcome, JudgedRows | None]) -> None:
            """On this thread, so that no worker waits for the server."""
            outcome, judged = cleaned
            total.add(outcome)
            if stage and judged:
                stage.add(judged)

        total = Outcome(
            Counts(),
            Census(),
            Traces(),
            shards=1,
            rows_without_key=reader.rows_without_key,
            checksum=reader.checksum,
            first_bare_page=reader.first_bare_page,
            seconds_reading=self.seconds_reading,
        )
        self._each("clean", on_part, take)
        return total

    def _each[R](self, phase: str, work: Callable[[range], R], take: Callable[[R], None]) -> None:
        in_order(work, self.reader.parts(), self.workers, take, partial(self.progress, phase))


@contextmanager
def read_shard(
    job: Job, connection: Connection, workers: int, progress: Progress = silent, number: int = 0, of: int = 1
) -> Iterator[Shard]:
    """`connection` has the job's snapshot."""
    started, request = time.perf_counter(), Request(job.series, job.settings.context, True, number, of)
    # A segment's series are cleaned together, so a batch should hold few. Only ids are known so early.
    by_id = Settings(segments=[segment for segment in job.settings.segments if not segment.where])
    with open_reader(connection, job.tables, request, partial(assign_segments, settings=by_id)) as reader:
        with ExitStack() as stack:
            more = range(min(workers, reader.useful_connections) - 1)
            others = [stack.enter_context(transaction(job.target, job.snapshot)) for _ in more]
            reader.read(others, partial(progress, "read"), partial(import_module, ENGINE))
        yield Shard(job, reader, workers, progress, time.perf_counter() - started)


def _judged_rows(panel: Panel, result: Result, standing: Standing) -> tuple[JudgedRows, Ints]:
    """The rows that are flagged or overridden, and the places of the other rows that have a correction."""
    wanted = result.is_outlier.copy()
    wanted[standing.overridden] = np.isfinite(panel.values[standing.overridden])
    rows, stands = np.flatnonzero(wanted), wanted[standing.corrected]
    stored, place = np.full(len(rows), np.nan), np.full(len(rows), -1)
    at = np.searchsorted(rows, standing.corrected[stands])
    stored[at], place[at] = standing.values[stands], standing.places[stands]
    flagged = result.is_outlier[rows]
    # An override on an ordinary row gets no figures, which would drift and be rewritten each night.
    figures = (result.corrected, result.z_score, result.lower, result.upper, result.expected)
    suggested, z_score, lower, upper, expected = (np.where(flagged, each[rows], np.nan) for each in figures)
    judged = JudgedRows(
        panel.dates[rows],
        panel.values[rows],
        stored,
        place,
        suggested,
        z_score,
        lower,
        upper,
        expected,
        unique_id=Coded(panel.ids, panel.series_of(rows)),
        detection_method=Coded(METHODS, np.where(flagged, result.method[rows], -1)),
        correction_method=Coded(CORRECTIONS, result.correction[rows]),
        reason=Coded(result.reasons, result.reason[rows]),
    )
    return judged, standing.places[~stands]
