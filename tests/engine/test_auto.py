"""What holds for any series that `auto` judges alone."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from forecastai.core.frequency import SEASON, Frequency
from forecastai.core.settings import Rules
from forecastai.engine.auto.detector import detect
from forecastai.engine.auto.medians import median_line, select
from forecastai.engine.auto.smoothing import smooth
from tests.grids import awkward_panels, awkward_series, grid_of, lines, seeded

frequencies = st.sampled_from(list(Frequency))


def judge(series, frequency=Frequency.MONTHLY, sensitivity=1.0):
    return detect(grid_of(series, frequency), Rules(auto={"sensitivity": sensitivity}))


@st.composite
def demand(draw):
    """A frequency, and a few cycles of trend and season with peaks, closings, gaps and faults."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    frequency = draw(frequencies)
    n, cycle = rng.integers(8, 125 if frequency == Frequency.WEEKLY else 70), SEASON[frequency]
    pattern = rng.lognormal(0, rng.choice([0, 0.3]), cycle)
    pattern[rng.integers(cycle)] *= rng.choice([1, 5, 0.1, 0])
    wander = rng.normal(0, rng.choice([0.01, 0.1, 0.4]), n).cumsum()
    values = np.resize(pattern, n) * rng.lognormal(wander, rng.choice([0.03, 0.2, 0.7]))
    values *= rng.random(n) < rng.choice([1, 1, 0.8, 0.3])
    values *= rng.choice([1, 8, 0.2, 0, -1, np.nan], n, p=[0.9, 0.03, 0.02, 0.02, 0.01, 0.02])
    return frequency, values


@seeded
@given(
    st.lists(st.integers(0, 4).map(float) | st.floats(allow_nan=False), min_size=1, max_size=30), st.data()
)
def test_selection_gives_what_sorting_would(values, data):
    rank, array = data.draw(st.integers(0, len(values) - 1)), np.array(values)
    assert (select(array, rank), sorted(array)) == (sorted(values)[rank], sorted(values))


@pytest.mark.parametrize(("stride", "drift"), [(1, 0.002), (1, 2.0), (7, 0.1)])
def test_the_smoother_is_the_best_estimate_of_a_random_walk_from_the_other_points(stride, drift):
    rng = np.random.default_rng(0)
    values, weights = rng.normal(size=40), rng.choice([0, 0.5, 1, 30], 40)
    steps = (np.eye(40) - np.eye(40, k=stride))[:-stride]
    for t, found in enumerate(smooth(values, weights, stride, drift, 0.0)):
        others = weights * (np.arange(40) != t)
        walk = np.linalg.lstsq(steps.T @ steps / drift + np.diag(others), others * values)[0]
        assert found == pytest.approx(walk[t], abs=1e-9)


def test_the_running_median_is_right_for_every_pattern_of_highs_and_lows():
    # By the zero-one principle this proves the selection network for all numbers.
    for pattern in range(2**7):
        roots = 1.0 + (pattern >> np.arange(7) & 1)
        assert median_line(roots, np.ones(7), np.arange(7))[3] == np.median(roots)


@seeded
@given(awkward_panels, frequencies)
def test_every_slot_gets_an_expectation_within_its_bounds(series, frequency):
    values, found = np.concatenate(series), judge(series, frequency)
    judged = ~(values < 0)
    assert np.isfinite(found.expected).all() and (found.expected >= 0).all()
    assert (found.lower <= found.expected)[judged].all() and (found.expected <= found.upper)[judged].all()
    assert np.isnan([found.lower[~judged], found.upper[~judged]]).all()
    assert (found.flagged == ((values < found.lower) | (values > found.upper))).all()


@seeded
@given(awkward_panels, frequencies)
def test_a_series_does_not_depend_on_its_company(series, frequency):
    alone = np.hstack([lines(judge([values], frequency)) for values in series])
    np.testing.assert_array_equal(lines(judge(series, frequency)), alone)


@seeded
@given(demand() | st.tuples(frequencies, awkward_series()), st.sampled_from([1e-9, 1 / 12, 0.37, 1e15]))
def test_the_unit_does_not_matter(case, unit):
    frequency, values = case
    plain, scaled = judge([values], frequency), judge([values * unit], frequency)
    np.testing.assert_array_equal(scaled.flagged, plain.flagged)
    np.testing.assert_allclose(lines(scaled)[1:] / unit, lines(plain)[1:], rtol=1e-6, atol=1e-9)


def test_sensitivity_trades_misses_against_false_alarms():
    series = list(np.random.default_rng(0).lognormal(4, 0.3, (100, 60)))
    low, usual, high = (judge(series, sensitivity=s).flagged for s in (0.5, 1, 3))
    assert (low <= usual).all() and (usual <= high).all()
    assert low.sum() < usual.sum() < high.sum()


@pytest.mark.parametrize("odd", [1e300, 1e-300])
def test_an_absurd_value_spoils_nothing(odd):
    values = np.random.default_rng(0).normal(100, 3, 30)
    values[11] = odd
    found = judge([values])
    assert np.flatnonzero(found.flagged).tolist() == [11]
    np.testing.assert_allclose(found.expected, 100, rtol=0.05)
