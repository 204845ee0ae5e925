"""The rolling-origin backtest: clean what was known, forecast, and score against the raw actuals."""

import datetime as dt
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from forecastai.core.frequency import FACTS
from forecastai.core.panel import Floats, Panel
from forecastai.evaluation.candidates import Cleaner
from forecastai.evaluation.classes import classify
from forecastai.evaluation.forecaster import Task, forecast_each
from forecastai.evaluation.histories import History

Mapper = Callable[[Callable[[Task], Floats], list[Task]], Iterable[Floats]]  # `map`, or a pool's

ORIGINS = 6
ROUNDING = 1e-9  # a series that moves less than this share of its size is constant


@dataclass(frozen=True)
class Fold:
    """One series at one origin. Rows of `cleaned` and `forecasts` follow the order of the candidates."""

    history: int  # its position among the histories
    origin: int  # the first period that is forecast
    cleaned: list[Floats]
    forecasts: Floats


def origins(history: History) -> list[int]:
    """Latest first. None if the series is too short."""
    plan, known = FACTS[history.frequency].backtest, np.cumsum(~np.isnan(history.values))
    places = range(len(known) - plan.horizon, 0, -plan.step)[:ORIGINS]
    return [origin for origin in places if known[origin - 1] >= plan.least]


def usual_change(values: Floats) -> float:
    """The mean absolute change from one known period to the next, by which errors are scaled."""
    known = values[~np.isnan(values)]
    change = float(np.abs(np.diff(known)).mean())
    return change if change > ROUNDING * np.abs(known).max() else 0.0


def backtest(
    panel: Panel,
    histories: Sequence[History],
    candidates: Mapping[str, Cleaner],
    as_of: dt.date,
    mapper: Mapper = map,
) -> Iterator[Fold]:
    """Every origin of every history. Candidates are handed a panel that ends at the origins."""
    planned = [origins(history) for history in histories]
    for back in range(max(map(len, planned))):
        due = [(at, places[back]) for at, places in enumerate(planned) if back < len(places)]
        counts = np.array([histories[at].rows_before(origin) for at, origin in due])
        past, _ = panel.take([histories[at].series for at, _ in due], counts)
        results = [np.split(clean(past, as_of), past.offsets[1:-1]) for clean in candidates.values()]
        tasks, choices = [], []
        for (at, origin), *quantities in zip(due, *results, strict=True):
            history = histories[at]
            # Candidates that agree on a history share one fit.
            versions: dict[bytes, int] = {}
            cleaned = (history.rewritten(own, origin).tobytes() for own in quantities)
            choices.append([versions.setdefault(version, len(versions)) for version in cleaned])
            # One model for all candidates, so that they differ by their cleaning alone.
            demand_class = classify(history.values[:origin], history.season)
            distinct = [np.frombuffer(version) for version in versions]
            tasks.append(
                Task(distinct, demand_class, history.season, FACTS[history.frequency].backtest.horizon)
            )
        for place, task, choice, fits in zip(due, tasks, choices, mapper(forecast_each, tasks), strict=True):
            yield Fold(*place, [task.histories[version] for version in choice], fits[choice])


class Errors:
    """Sums over the folds: one row a history, and one column a candidate."""

    def __init__(self, histories: Sequence[History], candidates: int) -> None:
        self.histories = histories
        self.squared, self.excess = np.zeros((2, len(histories), candidates))
        self.points, self.demand = np.zeros((2, len(histories), 1))

    def add(self, fold: Fold) -> None:
        at, values = fold.history, self.histories[fold.history].values
        actual = values[fold.origin : fold.origin + fold.forecasts.shape[1]]
        known, scale = ~np.isnan(actual), usual_change(values[: fold.origin])
        if scale and np.isfinite(fold.forecasts).all():  # for all candidates or for none, to stay paired
            errors = fold.forecasts[:, known] - actual[known]
            self.squared[at] += np.square(errors / scale).sum(axis=1)
            self.excess[at] += errors.sum(axis=1)
            self.points[at] += known.sum()
            self.demand[at] += np.abs(actual[known]).sum()
