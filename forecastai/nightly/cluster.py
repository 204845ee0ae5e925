"""Doing a run's shards on a Dask cluster. Demand rows go between workers and PostgreSQL only."""

import pickle
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from uuid import uuid4

from forecastai.core.errors import ForecastaiError, InputError
from forecastai.core.panel import Events, Panel
from forecastai.db.connection import Connection, explained, transaction
from forecastai.db.read.series import rows_by_day
from forecastai.nightly.shard import Job, Knowledge, Outcome, Progress, Shard, read_shard
from forecastai.version import __version__
lazy from forecastai.engine.catalog.batches import Addable

WORKER_WAIT = 30  # seconds that the cluster may be without any worker
POLL = 0.05  # seconds

# On a worker: the shards that wait for their next pass, by their cluster's token, number and count. One that
# is not here, as after a worker's death, is read again.
_waiting: dict[tuple[str, int, int], tuple[Shard, ExitStack]] = {}


@dataclass
class Cluster:
    """Does what a `Shard` does, with one on each worker. It reads once, and keeps its rows between passes."""

    job: Job
    connection: Connection  # with the job's snapshot
    client: Any
    address: str
    threads: int | None
    progress: Progress
    token: str = field(default_factory=lambda: uuid4().hex)

    def rows_by_day(self) -> Counter[int]:
        return rows_by_day(self.connection, self.job.tables, self.job.series)

    def gather[A: Addable](self, work: Callable[[Panel, Events | None], A]) -> A:
        return self._each("learn", partial(Shard.gather, work=work))

    def clean(self, knowledge: Knowledge, connection: Connection) -> Outcome:
        """Each worker stages on a connection of its own."""
        return self._each("clean", partial(_clean, knowledge=knowledge))

    def _each[A: Addable](self, phase: str, step: Callable[[Shard], A]) -> A:
        workers, futures = _workers(self.client, self.address), []
        for number, (worker, cores) in enumerate(workers.items()):
            key = (self.token, number, len(workers))
            task = _task(partial(_on_shard, step, self.job, self.threads or cores, key, phase == "clean"))
            # Dask gives a dead worker's shard to another.
            futures.append(self.client.submit(task, workers=[worker], allow_other_workers=True, pure=False))
        results = self._results(futures, partial(self.progress, phase))
        total = next(results)
        for result in results:
            total.add(result)
        return total

    def _results(self, futures: list[Any], progress: Callable[[int, int], None]) -> Iterator[Any]:
        count = len(futures)
        while futures:
            progress(count - len(futures), count)
            for future in [future for future in futures if future.done()]:
                result = future.result()
                if isinstance(result, str):
                    raise ForecastaiError(f"A Dask worker {result}")
                if isinstance(result := pickle.loads(result), InputError):
                    raise result
                yield result
                futures.remove(future)
            _workers(self.client, self.address)
            time.sleep(POLL)


@contextmanager
def open_cluster(
    job: Job, connection: Connection, address: str, threads: int | None, progress: Progress
) -> Iterator[Cluster]:
    try:
        import distributed
    except ImportError:
        raise InputError("--scheduler needs Dask. Install forecastai with its extra: [dask].") from None
    try:
        client = distributed.Client(
            address, timeout=job.target.settings.connect_timeout, set_as_default=False
        )
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise ForecastaiError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        try:
            yield Cluster(job, connection, client, address, threads, progress)
        except (distributed.KilledWorker, CancelledError, OSError) as error:
            raise ForecastaiError(f"The Dask cluster at {address} failed: {error}") from None


def _on_shard[R](
    step: Callable[[Shard], R], job: Job, threads: int, key: tuple[str, int, int], last: bool
) -> R:
    for other in [other for other in list(_waiting) if other[0] != key[0]]:  # left by a run that failed
        with suppress(KeyError):
            _waiting.pop(other)[1].close()
    with explained(job.target), ExitStack() as stack:
        if kept := _waiting.pop(key, None):
            shard = kept[0]
            stack.enter_context(kept[1])
        else:
            with transaction(job.target, job.snapshot) as connection:
                shard = stack.enter_context(read_shard(job, connection, threads, number=key[1], of=key[2]))
        result = step(shard)
        if not last:
            _waiting[key] = shard, stack.pop_all()
        return result


def _clean(shard: Shard, knowledge: Knowledge) -> Outcome:
    with transaction(shard.job.target) as connection:
        return shard.clean(knowledge, connection)


def _workers(client: Any, address: str) -> dict[str, int]:
    """The threads of each worker, once there is one."""
    deadline = time.monotonic() + WORKER_WAIT
    while not (workers := client.nthreads()):
        if time.monotonic() > deadline:
            raise ForecastaiError(f"The Dask cluster at {address} has had no workers for {WORKER_WAIT} s.")
        time.sleep(POLL)
    return workers


def _task(work: Callable[[], object]) -> Callable[[], bytes | str]:
    """`work` as a function that gives its pickled result, or what went wrong.

    It travels by value, so it can speak even where our package is missing or differs. It has no
    arguments, because Dask logs those of a failed task and ours hold the password.
    """
    ours, packed = __version__, pickle.dumps(work)

    def forecastai_shard() -> bytes | str:
        try:
            from forecastai import version
            from forecastai.core import errors
        except ImportError:
            return f"does not have forecastai. Install version {ours} on every worker."
        if version.__version__ != ours:
            return f"has forecastai {version.__version__}, but this is {ours}. Install the same on all."
        try:
            return pickle.dumps(pickle.loads(packed)())
        except errors.InputError as error:  # the same on any machine, with the same exit code
            return pickle.dumps(error)
        except errors.ForecastaiError as error:
            return f"failed: {error}"

    return forecastai_shard
