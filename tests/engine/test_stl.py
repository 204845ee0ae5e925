"""`stl_residuals` against statsmodels."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from statsmodels.tsa.seasonal import STL

from forecastai.core.frequency import Frequency
from forecastai.engine.detectors.methods import detect
from tests.grids import flags, grid_of, judge, lines, rules_of, seeded
from tests.twins import detectors as twins


def demand(n, period, seed=0):
    """Whole units, so with ties, and a few spikes."""
    rng, t = np.random.default_rng(seed), np.arange(n)
    level = 200 + t / 10 + 60 * np.sin(2 * np.pi * t / period)
    return rng.poisson(level) + 300.0 * (rng.random(n) < 0.03)


@seeded
@given(st.sampled_from([2, 3, 4, 5, 7, 12, 52]), st.floats(4, 12), st.integers(0, 999), st.booleans())
def test_the_verdict_equals_statsmodels(period, cycles, seed, with_gaps):
    values = demand(max(int(period * cycles), 24), period, seed)
    if with_gaps:
        values[[0, 9, 10, -1]] = np.nan
    found = lines(judge([values], "stl_residuals", seasonal_period=period))
    twin = twins.stl_residuals(values, period)
    # On a rare series the reweighting amplifies rounding, and statsmodels disagrees with itself.
    assume(np.allclose(twins.stl_residuals(values[::-1], period)[1][::-1], twin[1], rtol=1e-9, atol=0))
    assert_array_equal(found[0], twin[0])
    assert_allclose(found[1:], twin[1:], rtol=0, atol=1e-8 * np.nanmax(values))


@pytest.mark.parametrize(("n", "period"), [(30, 12), (36, 12), (130, 52), (2500, 7), (1700, 560)])
def test_the_fit_equals_statsmodels_from_few_cycles_to_very_many(n, period):
    values = demand(n, period)
    fit = STL(values, period=period, robust=True).fit()
    found = judge([values], "stl_residuals", seasonal_period=period)
    assert_allclose(found.expected, fit.trend + fit.seasonal, rtol=1e-6)


def test_a_series_is_fitted_alike_in_any_company():
    series = [demand(60, 12, seed) for seed in range(19)]
    series[3], series[10] = np.zeros(60), series[10] * 1e297
    alone = np.hstack([lines(judge([values], "stl_residuals")) for values in series])
    assert_array_equal(lines(judge(series, "stl_residuals")), alone)


def test_a_perfect_fit_flags_nothing():
    two_cycles = [demand(24, 12, seed) for seed in range(200)]
    noiseless = [np.tile(values[:12], 3) + 0.7 * np.arange(36) for values in two_cycles]
    found = judge(two_cycles + noiseless, "stl_residuals")
    assert not found.flagged.any()
    assert_allclose(found.expected, np.hstack(two_cycles + noiseless))


def test_a_seasonal_peak_is_spared_and_a_missing_one_is_not():
    values = np.random.default_rng(3).normal(100, 1, 120) + 400 * (np.arange(120) % 12 == 11)
    values[59] = 100
    found = flags(values, "stl_residuals", residual_threshold=20)
    assert found == [59]


def test_under_two_cycles_of_known_values_fall_back_to_iqr():
    short, gappy = demand(23, 12), np.where(np.arange(40) % 2, np.nan, demand(40, 12))
    found = judge([short, gappy, demand(24, 12)], "stl_residuals")
    assert found.fell_back.tolist() == [True, True, False]
    assert found.seasonal.tolist() == [False, False, True]
    assert_array_equal(lines(found)[:, :63], lines(judge([short, gappy], "iqr")))


def test_the_period_can_follow_each_series_frequency():
    periods = {Frequency.DAILY: 7, Frequency.WEEKLY: 52, Frequency.MONTHLY: 12, Frequency.QUARTERLY: 4}
    values = demand(160, 12)
    grid = grid_of([values] * 5, [*periods, Frequency.IRREGULAR])
    found = detect(grid, rules_of("stl_residuals", seasonal_period="auto"))
    named = [judge([values], "stl_residuals", seasonal_period=period) for period in periods.values()]
    assert_array_equal(lines(found), np.hstack([lines(one) for one in (*named, judge([values], "iqr"))]))
    assert found.fell_back.tolist() == [False] * 4 + [True]
