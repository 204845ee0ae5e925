"""The named detectors against their twins, and at their edges."""

import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal

from forecastai.engine.detectors.methods import report_z
from tests.grids import NAMED, awkward_panels, flags, grid_of, judge, lines, seeded
from tests.twins import detectors as twins

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning:forecastai")

STEADY = np.random.default_rng(0).normal(100, 5, 120).clip(92, 108)
SCALES = [
    {},
    {"transform": "sqrt"},
    {"transform": "log"},
    {"detrend": True},
    {"transform": "log", "detrend": True},
]


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("iqr", {}),
        ("iqr", {"multiplier": 0.5}),
        ("zscore", {}),
        ("zscore", {"use_mad": False, "threshold": 1.9}),
        ("hampel", {}),
        ("hampel", {"window": 1, "threshold": 0.5}),
        ("hampel", {"window": 10_000}),
        ("grubbs", {}),
        ("grubbs", {"alpha": 0.5}),
        ("esd", {}),
        ("esd", {"alpha": 0.2, "max_outliers": 2}),
    ],
)
@seeded
@given(awkward_panels)
def test_a_detector_equals_its_twin(method, options, series):
    twin = np.hstack([getattr(twins, method)(values, **options) for values in series])
    assert_allclose(lines(judge(series, method, **options)), twin, rtol=1e-9, atol=1e-9)


@seeded
@given(awkward_panels)
def test_the_reported_z_score_equals_its_twin(series):
    grid = grid_of(series)
    assert_array_equal(report_z(grid, grid.values), np.hstack([twins.z_scores(values) for values in series]))


def test_an_event_is_scored_against_the_rest():
    assert report_z(grid_of([[1, 2, 3, np.nan]]), np.array([1.0, 2, 3, 9]))[3] == pytest.approx(7 / 1.4826)


@pytest.mark.parametrize("method", NAMED)
@pytest.mark.parametrize("scale", [SCALES[0], SCALES[-1]])
@seeded
@given(awkward_panels)
def test_a_series_is_judged_alone_bit_for_bit(method, scale, series):
    series = [*series, *(values[::-1] for values in series)]
    series.sort(key=len)
    together = judge(series, method, **scale)
    assert_array_equal(lines(together), np.hstack([lines(judge([one], method, **scale)) for one in series]))
    assert not together.flagged[np.isnan(np.hstack(series))].any()
    assert np.isfinite(together.expected).all()


@pytest.mark.parametrize("method", NAMED[1:])
@pytest.mark.parametrize("values", [[0] * 48, [5] * 48, [0.3, 0.1 + 0.2, 0.3 - 1e-16] * 16])
def test_no_spread_flags_nothing(method, values):
    found, grid = judge([values], method), grid_of([values])
    assert not found.flagged.any()
    assert np.isnan([found.lower, found.upper, report_z(grid, grid.values)]).all()


@pytest.mark.parametrize("method", NAMED)
@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("size", [1e-300, 1e298])
def test_any_size_of_number(method, scale, size):
    values = STEADY * size
    values[50] *= 3
    found = judge([values], method, **scale)
    assert found.flagged[50]
    assert np.isfinite(lines(found)).all()


@pytest.mark.parametrize("method", ["iqr", "zscore", "hampel", "grubbs", "esd"])
def test_one_huge_value_hides_no_other(method):
    values = STEADY.copy()
    values[[20, 50]] = 1e300, 300
    assert {20, 50} <= set(flags(values, method))


def test_a_huge_value_among_rare_sales_is_not_taken_for_their_size():
    assert 44 in flags([0] * 40 + [3, 5, 4, 6, 1e15, 2, 7, 5, 3], "hampel")


def test_a_point_on_the_fence_is_not_flagged():
    assert flags([1, 2, 3, 4, 7], "iqr") == []
    assert flags([1, 2, 3, 4, 7.001], "iqr") == [4]


@pytest.mark.parametrize("scale", SCALES)
def test_mostly_zero_demand_is_judged_on_its_sales_and_upward_only(scale):
    assert flags([0] * 40 + [20, 21, 1, 22, -30, 20, 23, 21, 22, 90], "iqr", **scale) == [49]
    too_few = judge([[0] * 40 + [20, 21, 22, 20, 900]], "iqr", **scale)
    assert not too_few.flagged.any()
    assert np.isnan([too_few.lower, too_few.upper]).all()


@pytest.mark.parametrize("method", NAMED)
def test_a_long_gap_has_bounds(method):
    values = STEADY.copy()
    values[40:70] = np.nan
    found = judge([values], method)
    assert (found.lower[40:70] < found.upper[40:70]).all()
    assert_allclose(found.expected[40:70], 100, atol=15)


def test_grubbs_can_remove_most_of_a_series():
    values = 2.0 ** np.arange(40)
    assert len(flags(values, "grubbs")) > 30
    assert_allclose(lines(judge([values], "grubbs")), twins.grubbs(values), rtol=1e-9)


@pytest.mark.parametrize(
    ("transform", "forth", "back"), [("sqrt", np.sqrt, np.square), ("log", np.log1p, np.expm1)]
)
@seeded
@given(awkward_panels)
def test_a_transform_keeps_signs_and_is_undone(transform, forth, back, series):
    twin = np.hstack([twins.zscore(np.sign(values) * forth(np.abs(values))) for values in series])
    twin[1:] = np.sign(twin[1:]) * back(np.abs(twin[1:]))
    assert_allclose(lines(judge(series, "zscore", transform=transform)), twin, rtol=1e-9, atol=1e-9)


def test_the_logarithm_spares_a_long_tail():
    values = np.random.default_rng(1).lognormal(4, 0.7, 2000)
    assert len(flags(values, "iqr")) > 80
    assert len(flags(values, "iqr", transform="log")) < 25


@seeded
@given(awkward_panels)
def test_the_drift_is_taken_out_and_put_back(series):
    twin = np.hstack([twins.zscore(values - twins.drift(values), use_mad=False) for values in series])
    twin[1:] += np.hstack([twins.drift(values) for values in series])
    assert_allclose(lines(judge(series, "zscore", use_mad=False, detrend=True)), twin, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("method", ["iqr", "zscore", "grubbs", "esd"])
def test_detrending_shows_a_spike_that_drift_hides(method):
    values = STEADY + 5 * np.arange(120)
    values[30] += 80
    assert flags(values, method) == []
    assert flags(values, method, detrend=True) == [30]


@pytest.mark.parametrize("method", NAMED)
def test_a_straight_line_has_no_outliers_once_detrended(method):
    assert flags(3.3 + 0.1 * np.arange(77), method, detrend=True) == []
