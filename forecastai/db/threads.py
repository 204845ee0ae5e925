"""Threads that work with connections."""

import os
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial

import psycopg

from forecastai.db.connection import Connection

SPARE_RESULTS = 8  # enough to keep the server reading while numba loads


@contextmanager
def thread_pool(workers: int, connection: Connection | None = None) -> Iterator[ThreadPoolExecutor]:
    """A pool that, on an error or a signal, drops its waiting work and cancels its running query."""
    with ThreadPoolExecutor(workers) as pool:
        try:
            yield pool
        except BaseException:
            pool.shutdown(wait=False, cancel_futures=True)
            if connection:
                with suppress(psycopg.Error):
                    connection.cancel_safe(timeout=2)
            raise


def in_order[T, R](
    work: Callable[[T], R],
    items: Sequence[T],
    workers: int,
    take: Callable[[R], None],
    progress: Callable[[int, int], None],
) -> None:
    """Give `take` each item's result in turn. Threads work only a little ahead, so results do not pile up."""
    ahead = workers + SPARE_RESULTS
    with thread_pool(workers) as pool:
        pending = deque(pool.submit(work, item) for item in items[:ahead])
        for done in range(len(items)):
            progress(done, len(items))
            take(pending.popleft().result())
            pending.extend(pool.submit(work, item) for item in items[done + ahead : done + ahead + 1])
    progress(len(items), len(items))


def in_turns[R](
    sources: Mapping[Connection, Generator[R]],
    take: Callable[[R], None],
    meanwhile: Callable[[], object],
) -> None:
    """Give `take` an item of each source in turn, while a thread for each works a little ahead.

    `meanwhile` is called once they have begun. No item may be None.
    """
    with ExitStack() as stack:
        waiting = deque[tuple[Callable[[], Future], deque[Future]]]()
        for connection, source in sources.items():
            stack.enter_context(closing(source))
            pool = stack.enter_context(thread_pool(1, connection))
            pool.submit(_wait_for_a_core)
            ask = partial(pool.submit, next, source, None)
            waiting.append((ask, deque(ask() for _ in range(1 + SPARE_RESULTS // len(sources)))))
        meanwhile()
        while waiting:
            ask_again, asked = turn = waiting.popleft()
            if (item := asked.popleft().result()) is not None:
                take(item)
                asked.append(ask_again())
                waiting.append(turn)


def _wait_for_a_core() -> None:
    """Or this thread would push a local server off its core for each 8 kB: a twentieth of the time."""
    if sys.platform == "linux":
        with suppress(OSError):
            if os.sched_getscheduler(0) == os.SCHED_OTHER:  # not one that the user chose
                os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
