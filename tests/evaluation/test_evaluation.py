"""The parts of `outliers evaluate`: the backtest, the forecaster, the faults and the measures."""

import datetime as dt
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from statsmodels.tsa.forecasting.theta import ThetaModel

from benchmarks import accuracy
from forecastai.core.settings import Settings
from forecastai.evaluation import backtest as backtesting
from forecastai.evaluation.backtest import backtest, origins
from forecastai.evaluation.candidates import cleaners
from forecastai.evaluation.classes import classify
from forecastai.evaluation.comparison import compare
from forecastai.evaluation.faults import plant
from forecastai.evaluation.forecaster import forecast
from forecastai.evaluation.histories import lay_out
from forecastai.evaluation.intervals import estimate
from forecastai.evaluation.measures import Ratio
from forecastai.transfer.frames import read_frame
from tests import samples

AS_OF = dt.date(2030, 1, 1)
SETTINGS = Settings()
YEAR = np.sin(np.arange(72) * np.pi / 6)


def panel_of(*frames):
    return read_frame(pd.concat(frames)).panel


def untouched(panel, as_of):
    return panel.values


def last_value(function, tasks):
    """In place of the forecaster, where a test works the figures out by hand."""
    return [np.array([[past[-1]] * task.horizon for past in task.histories]) for task in tasks]


def figures(panel, current, mapper=map):
    found = compare(panel, {"none": untouched, "current": current}, SETTINGS, AS_OF, 1, mapper)
    return {key: figure["value"] for key, figure in found.groups["all"]["candidates"]["current"].items()}


@pytest.mark.parametrize("back", [0, 3])
def test_data_after_an_origin_changes_nothing_that_is_cleaned_or_forecast_at_it(back):
    rng = np.random.default_rng(0)
    seasonal = rng.poisson(200 + 80 * YEAR[:48]).astype(float)
    seasonal[[10, 35, 44]] *= 6
    gappy = rng.poisson(50, 90).astype(float)
    gappy[[20, 56, 80]], gappy[[57, 81]] = 400, np.nan  # unknown just before both origins
    panel = panel_of(
        samples.series(seasonal, "seasonal"),
        samples.series(gappy, "gappy", freq="W-MON").drop(index=[30, 31]),
        samples.series(rng.poisson(0.4, 40) * 5, "sparse"),
    )
    histories, _ = lay_out(panel, SETTINGS, AS_OF)
    cuts = [origins(history)[back] for history in histories]
    values = panel.values.copy()
    for history, cut in zip(histories, cuts, strict=True):
        future = panel.offsets[history.series] + history.rows[cut:]
        values[future] = rng.integers(0, 5000, len(future))

    def folds(panel):
        found = backtest(panel, lay_out(panel, SETTINGS, AS_OF)[0], cleaners(SETTINGS, None), AS_OF)
        return {(fold.history, fold.origin): fold for fold in found}

    before, after = folds(panel), folds(replace(panel, values=values))
    assert before.keys() == after.keys() >= set(enumerate(cuts))
    for (at, origin), fold in before.items():
        other = after[at, origin]
        assert np.array_equal(fold.cleaned, other.cleaned, equal_nan=True) == (origin <= cuts[at])
        assert np.array_equal(fold.forecasts, other.forecasts) == (origin <= cuts[at])
    assert all(before[0, cuts[0]].cleaned[auto][10] < 400 for auto in (1, 2))  # there was cleaning to see


def test_an_unchanged_history_is_fitted_once(monkeypatch):
    fits, fit = [], backtesting.forecast_each
    monkeypatch.setattr(
        backtesting, "forecast_each", lambda task: fits.append(len(task.histories)) or fit(task)
    )
    panel = panel_of(samples.steady(36, spikes=[28]))
    candidates = {"none": untouched, "same": untouched, "cap": lambda past, _: np.minimum(past.values, 200)}
    list(backtest(panel, lay_out(panel, SETTINGS, AS_OF)[0], candidates, AS_OF))
    assert fits == [2, 2, 1, 1, 1, 1]


def test_figures_match_a_sum_by_hand():
    # One origin. The history steps by 2, and ends in a 12 that the candidate lowers to 11.
    panel = panel_of(samples.series([10, 12] * 6 + [10, 8, 15]))
    found = figures(panel, lambda past, _: np.where(past.values == 12, 11, past.values), last_value)
    assert found["error"] == pytest.approx(np.sqrt((1 + 9 + 16) / 3) / 2, abs=1e-6)
    assert found["error_vs_none"] == pytest.approx(np.sqrt(26 / (4 + 16 + 9)) - 1, abs=1e-6)
    assert found["bias"] == 0
    assert found["volume_moved"] == pytest.approx(6 / 165, abs=1e-6)


def test_a_cleaner_that_knows_the_truth_recovers_everything():
    panel = panel_of(samples.steady(120))
    found = figures(panel, lambda given, _: panel.values[: len(given.values)], last_value)
    assert [found[key] for key in ("precision", "recall", "error_left", "volume_moved")] == [1, 1, 0, 0]
    found = figures(panel, untouched, last_value)
    assert [found[key] for key in ("precision", "recall", "error_left", "volume_moved")] == [None, 0, 1, 0]


def test_erasing_sparse_demand_raises_error_and_bias():
    rng = np.random.default_rng(1)
    panel = panel_of(*(samples.series(rng.poisson(0.4, 48), f"S{n}") for n in range(20)))
    found = figures(panel, lambda past, _: np.zeros(len(past.values)))
    assert found["error_vs_none"] > 0.05
    assert (found["bias"], found["volume_moved"]) == (-1, 1)


def test_one_absurd_actual_does_not_hide_the_gain_on_other_series():
    frames = [samples.steady(15, name=f"S{n}") for n in range(20)]
    for frame in frames:
        frame.loc[11, "qty"] = 130
    frames[0].loc[14, "qty"] = 1e9
    found = figures(
        panel_of(*frames), lambda past, _: np.where(past.values == 130, 100, past.values), last_value
    )
    assert found["error_vs_none"] < -0.5


def test_the_forecaster_agrees_with_statsmodels_theta():
    rng = np.random.default_rng(2)
    values = (200 + np.cumsum(rng.normal(2, 4, 72)) + 40 * YEAR + rng.normal(0, 3, 72))[:67]
    theta = ThetaModel(values, period=12, use_test=False, method="additive").fit().forecast(6)
    assert forecast(values, "seasonal", 12, 6) == pytest.approx(theta.to_numpy(), rel=2e-3)


def test_demand_classes():
    rng = np.random.default_rng(3)
    steady, seasonal = rng.normal(100, 5, 72), rng.normal(100 + 30 * YEAR, 5)
    seasonal[20] = 5000
    assert classify(steady, 12) == classify(steady + 5 * np.arange(72), 12) == "smooth"
    assert classify(np.concatenate([np.zeros(40), steady]), 12) == "smooth"  # before its launch
    assert classify(seasonal, 12) == "seasonal"
    assert classify(np.resize([1, 1, 1, 1, 1, 0, 0], 72) * steady, 7) == "seasonal"  # closed at weekends
    assert classify(rng.lognormal(3, 1.2, 72), 12) == "erratic"
    assert classify(rng.poisson(0.5, 72) + 0.0, 12) == classify(np.zeros(20), 7) == "intermittent"


def test_faults_are_varied_and_rare_and_leave_unknowns_alone():
    true = np.random.default_rng(4).poisson(100, 6000).astype(float)
    true[::50] = np.nan
    faulty = plant(true, False, np.random.default_rng(0))
    ratios = (faulty / true)[np.isfinite(true) & (faulty != true)]
    assert np.array_equal(np.isnan(faulty), np.isnan(true)) and np.nansum(faulty % 1) == 0
    assert 0.015 < len(ratios) / len(true) < 0.04
    assert np.histogram(ratios, [0, 0.01, 0.6, 1.99, 2.01, 5, 25])[0].min() >= 5
    assert not (plant(true, True, np.random.default_rng(0)) < true).any()


def test_intervals_are_paired_and_cover_the_truth():
    rng, missed, group = np.random.default_rng(5), 0, np.ones(15, bool)
    for seed in range(100):
        # Series differ widely. One candidate is as good as none; the other is always 2% better.
        squared = rng.lognormal(0, 0.5, (15, 1)) * rng.uniform(0.8, 1.2, (15, 2))
        ratio = Ratio(np.column_stack([squared, squared[:, 0] * 0.98**2]), np.ones((15, 1)))
        found = estimate({"squared_error": ratio}, group, ["none", "current", "better"], seed)
        assert found["better"]["error_vs_none"] == {"value": -0.02, "low": -0.02, "high": -0.02}
        versus = found["current"]["error_vs_none"]
        missed += not versus["low"] < 0 < versus["high"]
        assert versus["high"] - versus["low"] < 0.3
    assert missed <= 4


def test_the_accuracy_benchmark_gets_tsclean_back_on_the_right_rows():
    if not accuracy.has_tsclean():
        pytest.skip("needs Rscript with the forecast package")
    frame = samples.steady(15, spikes=[5]).drop(index=2)
    cleaned = accuracy.tsclean(panel_of(frame), AS_OF)
    assert np.flatnonzero(cleaned != frame["qty"]).tolist() == [4] and 90 < cleaned[4] < 110
