"""The whole comparison: a panel and candidates in, figures by demand class out."""

import datetime as dt
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from forecastai.core.errors import InputError
from forecastai.core.frequency import FACTS
from forecastai.core.panel import Panel
from forecastai.core.settings import Settings
from forecastai.evaluation.advice import ALL, Group
from forecastai.evaluation.backtest import Errors, Mapper, backtest, origins, usual_change
from forecastai.evaluation.candidates import NONE, Cleaner
from forecastai.evaluation.classes import CLASSES, classify
from forecastai.evaluation.histories import History, lay_out
from forecastai.evaluation.intervals import estimate
from forecastai.evaluation.measures import cleaning_measures, forecast_measures

SKIPS = {
    "too_short": "too short",
    "constant": "constant",
    "repeated_dates": "with repeated dates",
    "off_calendar": "off the stated frequency",
    "not_forecastable": "that could not be forecast",
}


@dataclass(frozen=True)
class Comparison:
    groups: dict[str, Group]  # ALL, then each demand class that occurs
    skipped: dict[str, int]  # series, by key of SKIPS
    forecasts_scored: int  # periods, for each candidate


@np.errstate(all="ignore")  # a series whose figures overflow is left out below
def compare(
    panel: Panel,
    candidates: Mapping[str, Cleaner],
    settings: Settings,
    as_of: dt.date,
    seed: int,
    mapper: Mapper = map,
    progress: Callable[[str, int, int], None] = lambda phase, done, total: None,
) -> Comparison:
    """`candidates` must include NONE and CURRENT. `settings` says only how series lie on their calendars."""
    laid, skipped = lay_out(panel, settings, as_of)
    long = [history for history in laid if origins(history)]
    histories = [history for history in long if usual_change(history.values[: origins(history)[0]])]
    skipped.update(too_short=len(laid) - len(long), constant=len(long) - len(histories))
    if not histories:
        raise _nothing_to_compare(laid, skipped, as_of)

    names, classes = list(candidates), [classify(history.values, history.season) for history in histories]
    progress("plant faults", 0, 1)
    recovery = cleaning_measures(panel, histories, classes, candidates, as_of, seed)
    progress("plant faults", 1, 1)
    errors, folds = Errors(histories, len(names)), sum(len(origins(history)) for history in histories)
    progress("backtest", 0, folds)
    for done, fold in enumerate(backtest(panel, histories, candidates, as_of, mapper), 1):
        errors.add(fold)
        progress("backtest", done, folds)

    measures = forecast_measures(errors, names.index(NONE)) | recovery
    sound = np.all(np.isfinite(np.hstack([part for ratio in measures.values() for part in ratio])), axis=1)
    skipped["not_forecastable"] = int((~sound).sum())
    if not sound.any():
        raise _nothing_to_compare(laid, skipped, as_of)
    members = {ALL: sound} | {kind: sound & (np.array(classes) == kind) for kind in CLASSES}
    groups = {
        kind: Group(series=int(group.sum()), candidates=estimate(measures, group, names, seed))
        for kind, group in members.items()
        if group.any()
    }
    return Comparison(
        groups, {key: skipped[key] for key in SKIPS if skipped[key]}, int(errors.points[sound].sum())
    )


def describe_skips(skipped: Mapping[str, int]) -> str:
    return ", ".join(f"{skipped[key]:,} {words}" for key, words in SKIPS.items() if skipped.get(key))


def _nothing_to_compare(laid: list[History], skipped: Counter[str], as_of: dt.date) -> InputError:
    message = f"None of the sampled series can be backtested ({describe_skips(skipped)})."
    if short := [history for history in laid if not origins(history)]:
        longest = max(short, key=lambda history: np.isfinite(history.values).sum())
        facts, known = FACTS[longest.frequency], np.isfinite(longest.values).sum()
        plan = facts.backtest
        message += (
            f" There is too little history: it takes {plan.least + plan.horizon} {facts.unit} "
            f"({plan.least} to learn from and {plan.horizon} to forecast), and the longest has {known} "
            f"before {as_of}. Bring more history, or draw more series with --sample."
        )
    elif skipped["too_short"]:
        message += f" There is too little history: no quantity in a period that ended before {as_of}."
    return InputError(message)
