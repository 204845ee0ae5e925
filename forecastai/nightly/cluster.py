"""Doing a run's shares on a Dask cluster. Demand rows go between workers and PostgreSQL only."""

import pickle
import time
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from functools import partial
from typing import Any

from forecastai.core.errors import ForecastaiError, InputError
from forecastai.db.read.scans import Shard
from forecastai.nightly.shard import Job, Outcome, Progress, clean_shard
from forecastai.version import __version__

WORKER_WAIT = 30  # seconds that the cluster may be without any worker
POLL = 0.05  # seconds


def clean_on_cluster(
    job: Job, series: Sequence[str] | None, address: str, threads: int | None, progress: Progress
) -> tuple[Outcome, int]:
    """One share for each worker. Returns their outcome together, and how many there were."""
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
            workers = _workers(client, address)
            futures = []
            for number, (worker, cores) in enumerate(workers.items()):
                work = partial(clean_shard, job, Shard(series, number, len(workers)), threads or cores)
                # Dask gives a dead worker's share to another.
                futures.append(
                    client.submit(_task(work), workers=[worker], allow_other_workers=True, pure=False)
                )
            return _gather(client, address, futures, progress), len(workers)
        except (distributed.KilledWorker, CancelledError, OSError) as error:
            raise ForecastaiError(f"The Dask cluster at {address} failed: {error}") from None


def _workers(client: Any, address: str) -> dict[str, int]:
    """The threads of each worker, once there is one."""
    deadline = time.monotonic() + WORKER_WAIT
    while not (workers := client.nthreads()):
        if time.monotonic() > deadline:
            raise ForecastaiError(f"The Dask cluster at {address} has had no workers for {WORKER_WAIT} s.")
        time.sleep(POLL)
    return workers


def _gather(client: Any, address: str, futures: list[Any], progress: Progress) -> Outcome:
    outcome, total = Outcome(), len(futures)
    while futures:
        progress("clean", total - len(futures), total)
        for future in [future for future in futures if future.done()]:
            result = future.result()
            if isinstance(result, str):
                raise ForecastaiError(f"A Dask worker {result}")
            outcome.add(pickle.loads(result))
            futures.remove(future)
        _workers(client, address)
        time.sleep(POLL)
    return outcome


def _task(work: Callable[[], Outcome]) -> Callable[[], bytes | str]:
    """`work` as a function that gives its pickled outcome, or what went wrong.

    It travels by value, so it can speak even where our package is missing or differs. It has no
    arguments, because Dask logs those of a failed task and ours hold the password.
    """
    ours, packed = __version__, pickle.dumps(work)

    def forecastai_share() -> bytes | str:
        try:
            from forecastai import version
            from forecastai.core import errors
        except ImportError:
            return f"does not have forecastai. Install version {ours} on every worker."
        if version.__version__ != ours:
            return f"has forecastai {version.__version__}, but this is {ours}. Install the same on all."
        try:
            return pickle.dumps(pickle.loads(packed)())
        except errors.ForecastaiError as error:
            return f"failed: {error}"

    return forecastai_share
