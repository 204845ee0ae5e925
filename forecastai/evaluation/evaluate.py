"""`outliers evaluate`: sample, compare the candidates on all cores, and recommend one."""

import datetime as dt
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import yaml

from forecastai.core.cores import available_cores
from forecastai.core.errors import ForecastaiError
from forecastai.core.panel import Events, Panel
from forecastai.core.settings import Settings
from forecastai.evaluation import candidates
from forecastai.evaluation.advice import advise
from forecastai.evaluation.backtest import Mapper
from forecastai.evaluation.comparison import compare
from forecastai.evaluation.intervals import CONFIDENCE
from forecastai.evaluation.outlook import outlook
from forecastai.evaluation.sampling import CONTEXT_SERIES, draw
from forecastai.evaluation.trials import run_trials

SERIES_PER_PROCESS = 20  # fewer are forecast in the time that a process takes to start
TASKS_PER_MESSAGE = 4

Report = dict[str, Any]


@dataclass(frozen=True)
class EvaluateOptions:
    as_of: dt.date
    sample: int
    seed: int
    workers: int | None = None


def evaluate(
    demand: Panel,
    events: Events | None,
    settings: Settings,
    options: EvaluateOptions,
    progress: Callable[[str, int, int], None],
) -> Report:
    """The report on a sample of `demand`. It does not depend on the order of series or on `workers`."""
    table = draw(demand, max(options.sample, CONTEXT_SERIES), options.seed)
    size = min(options.sample, len(table.ids))
    sample, others = table.between(0, size), table.between(size, len(table.ids))
    cleaners = candidates.cleaners(settings, events, options.workers, others if others.ids else None)
    with forecasting(len(sample.ids), options.workers) as mapper:
        comparison = compare(sample, cleaners, settings, options.as_of, options.seed, mapper, progress)
    trials = run_trials(table, events, settings, options.as_of, options.seed)
    advice, configs = advise(comparison.groups), candidates.configs(settings)
    text = yaml.safe_dump({"outlier_detection": configs[advice["candidate"]]}, sort_keys=False)
    return {
        "as_of": options.as_of.isoformat(),
        "seed": options.seed,
        "confidence": CONFIDENCE,
        "series_sampled": len(sample.ids),
        "outlook": outlook(trials, settings),
        "trials": trials,
        **asdict(comparison),
        "configs": configs,
        "recommendation": {**advice, "yaml": text},
    }


@contextmanager
def forecasting(series: int, workers: int | None) -> Iterator[Mapper]:
    """A `map` over as many processes as are worth starting: statsmodels holds the GIL."""
    processes = min(workers or available_cores(), series // SERIES_PER_PROCESS)
    if processes < 2:
        yield map
        return
    pool = ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"), _follow_parent)
    try:
        yield partial(pool.map, chunksize=TASKS_PER_MESSAGE)
    except BrokenProcessPool:
        raise ForecastaiError(
            "A forecasting process died, perhaps for lack of memory. Try fewer --workers."
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


def _follow_parent() -> None:
    """Leave Ctrl-C to the parent, and never outlive it."""

    def exit_with_parent() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, daemon=True).start()
