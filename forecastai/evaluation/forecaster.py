"""The standard forecaster that every candidate's history is given to."""

import warnings
from dataclasses import dataclass

import numpy as np

from forecastai.core.panel import Floats
from forecastai.evaluation.classes import DemandClass
from forecastai.evaluation.histories import filled

LONGEST_HISTORY = 1100  # periods: three years of days. More would only slow the fit.
SPARSE_SMOOTHING = (0.01, 0.3)  # above this range, a level chases single sales


@dataclass(frozen=True)
class Task:
    """One series at one origin. It can be sent to another process."""

    histories: list[Floats]  # as the candidates left it, each version once
    demand_class: DemandClass
    season: int
    horizon: int


def forecast_each(task: Task) -> Floats:
    return np.array([forecast(past, task.demand_class, task.season, task.horizon) for past in task.histories])


def forecast(history: Floats, demand_class: DemandClass, season: int, horizon: int) -> Floats:
    """Theta, or simple exponential smoothing for intermittent demand. NaN if the model cannot be fitted."""
    # Imported first, since importing statsmodels turns its warnings back on.
    from statsmodels.tsa.exponential_smoothing.ets import ETSModel
    from statsmodels.tsa.seasonal import seasonal_decompose

    values = filled(history)[-LONGEST_HISTORY:]
    if values.min() == values.max():
        return np.full(horizon, values[0])
    floor = 0.0 if values.min() >= 0 else -np.inf
    count, ahead, unit = len(values), np.arange(horizon), np.abs(values).mean()
    with warnings.catch_warnings(action="ignore"):
        values, swing, drift = values / unit, np.zeros(horizon), np.zeros(horizon)
        try:
            if demand_class == "seasonal":
                indices = seasonal_decompose(values, period=season).seasonal
                values, swing = values - indices, indices[(count + ahead) % season]
            bounds = {"smoothing_level": SPARSE_SMOOTHING} if demand_class == "intermittent" else None
            model = ETSModel(values, bounds=bounds)
            fitted = model.fit(disp=False, return_params=True)
            level = model.smooth(fitted, return_raw=True)[1][-1, 0]
        except ValueError, ArithmeticError:
            return np.full(horizon, np.nan)
        if demand_class != "intermittent":
            # Theta is this level plus half of the linear trend (Hyndman and Billah, 2003). Put together
            # here because statsmodels' ThetaModel takes three times as long.
            alpha, slope = fitted[0], np.polyfit(np.arange(count), values, 1)[0]
            drift = slope / 2 * (ahead + (1 - (1 - alpha) ** count) / alpha)
        return np.maximum((level + drift + swing) * unit, floor)
