"""What is measured on each series. Every figure of the report is a ratio of two sums of these."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from forecastai.core.panel import Floats, Panel
from forecastai.evaluation.backtest import Errors
from forecastai.evaluation.candidates import Cleaner
from forecastai.evaluation.classes import DemandClass
from forecastai.evaluation.faults import plant
from forecastai.evaluation.histories import History
from forecastai.evaluation.sampling import ticket

# A series whose scaled error without cleaning is above this is weighted down to it, for all candidates
# alike. Otherwise one absurd actual would drown every other series.
LARGEST_ERROR = 5.0


class Ratio(NamedTuple):
    """One row a series. One column a candidate, or a single column that holds for all."""

    above: Floats
    below: Floats


def forecast_measures(errors: Errors, uncleaned: int) -> dict[str, Ratio]:
    """`uncleaned` is the column of no cleaning."""
    squared = errors.squared / errors.points
    squared /= np.maximum(squared[:, [uncleaned]] / LARGEST_ERROR**2, 1)
    weight = 1 / (errors.points * _sizes(errors.histories))
    return {
        "squared_error": Ratio(squared, np.ones_like(weight)),
        "bias": Ratio(errors.excess * weight, errors.demand * weight),
    }


def cleaning_measures(
    panel: Panel,
    histories: Sequence[History],
    classes: Sequence[DemandClass],
    candidates: Mapping[str, Cleaner],
    as_of: dt.date,
    seed: int,
) -> dict[str, Ratio]:
    """Recovery of faults planted in a copy, and harm to the history as it is."""
    counts = np.array([history.rows_before(len(history.rows)) for history in histories])
    real, _ = panel.take([history.series for history in histories], counts)
    copies = [
        plant(values, kind == "intermittent", np.random.default_rng(list(ticket(seed, name))))
        for name, values, kind in zip(
            real.ids, np.split(real.values, real.offsets[1:-1]), classes, strict=True
        )
    ]
    faulty = replace(real, values=np.concatenate(copies))
    known = np.isfinite(real.values)

    def total(*columns: np.ndarray) -> Floats:
        sums = [np.add.reduceat(np.where(known, column, 0.0), real.offsets[:-1]) for column in columns]
        return np.column_stack(sums)

    repairs = [clean(faulty, as_of) for clean in candidates.values()]
    planted, changed = faulty.values != real.values, [repair != faulty.values for repair in repairs]
    caught = total(*(planted & rows for rows in changed))
    left = total(*(np.abs(repair - real.values) for repair in repairs))
    moved = total(*(np.abs(clean(real, as_of) - real.values) for clean in candidates.values()))
    volume, sizes = total(np.abs(real.values)), _sizes(histories)
    return {
        "precision": Ratio(caught, total(*changed)),
        "recall": Ratio(caught, total(planted)),
        "error_left": Ratio(left / sizes, total(np.abs(faulty.values - real.values)) / sizes),
        "volume_moved": Ratio(moved / volume, np.ones_like(volume)),
        "total_volume_moved": Ratio(moved, volume),
    }


def _sizes(histories: Sequence[History]) -> Floats:
    """Mean absolute demand. Dividing by it makes large and small series count alike."""
    return np.array([[np.nanmean(np.abs(history.values))] for history in histories])
