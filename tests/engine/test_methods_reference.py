"""Published figures, and the cases that tell the methods apart."""

import numpy as np
import pytest

from forecastai.engine.detectors.esd import critical_values
from forecastai.engine.detectors.methods import report_z
from tests.grids import flags, grid_of, judge

# NIST/SEMATECH e-Handbook of Statistical Methods, 1.3.5.17.3; data from Rosner (1983).
ROSNER = [
    -0.25, 0.68, 0.94, 1.15, 1.20, 1.26, 1.26, 1.34, 1.38, 1.43, 1.49, 1.49, 1.55, 1.56, 1.58, 1.65,
    1.69, 1.70, 1.76, 1.77, 1.81, 1.91, 1.94, 1.96, 1.99, 2.06, 2.09, 2.10, 2.14, 2.15, 2.23, 2.24,
    2.26, 2.35, 2.37, 2.40, 2.47, 2.54, 2.62, 2.64, 2.90, 2.92, 2.92, 2.93, 3.21, 3.26, 3.30, 3.59,
    3.68, 4.30, 4.64, 5.34, 5.42, 6.01,
]  # fmt: skip
ROSNER_R = [3.118, 2.942, 3.179, 2.81, 2.815, 2.848, 2.279, 2.31, 2.101, 2.067]
ROSNER_LAMBDA = [3.158, 3.151, 3.143, 3.136, 3.128, 3.12, 3.111, 3.103, 3.094, 3.085]
# The same handbook, 1.3.5.17.1; data from Tietjen and Moore.
TIETJEN_MOORE = [199.31, 199.53, 200.19, 200.82, 201.92, 201.95, 202.18, 245.57]
THERMOMETER = [19.8, 19.84, 19.87, 19.9, 19.98, 24.0, 20.15, 20.3, 20.32, 20.48]
MASKED = [50, 10, 11, 9, 10, 12, 8, 10, 11, 9, 10, 10, 11, 9, 51, 52]


def statistic(values, point):
    """The z-score of `point`, read from the band of one standard deviation."""
    found = judge([values], "zscore", use_mad=False, threshold=1)
    return abs(point - found.expected[0]) / (found.upper[0] - found.expected[0])


def test_critical_values():
    assert critical_values(0.05, 120)[[10, 37, 117, 120]] == pytest.approx(
        [2.290, 3.003, 3.437, 3.445], abs=5e-4
    )
    # NIST cuts its figures off at three decimals.
    assert critical_values(0.05, 54)[54:44:-1] == pytest.approx(ROSNER_LAMBDA, abs=1e-3)


def test_esd_finds_rosners_three_outliers_where_grubbs_finds_none():
    assert flags(ROSNER, "esd") == [51, 52, 53]
    assert flags(ROSNER, "grubbs") == []
    assert flags(ROSNER, "esd", max_outliers=2) == []


def test_rosners_statistics():
    left = list(ROSNER)
    for published in ROSNER_R:
        farthest = max(left, key=lambda value: abs(value - np.mean(left)))
        assert statistic(left, farthest) == pytest.approx(published, abs=1e-3)
        left.remove(farthest)


def test_grubbs_on_nists_example():
    assert flags(TIETJEN_MOORE, "grubbs") == flags(TIETJEN_MOORE, "esd") == [7]
    assert statistic(TIETJEN_MOORE, 245.57) == pytest.approx(2.4687, abs=1e-4)
    assert critical_values(0.10, 8)[8] == pytest.approx(2.032, abs=5e-4)  # NIST's test is one-sided


def test_ten_readings_of_a_thermometer():
    fences = judge([THERMOMETER], "iqr")
    assert (fences.lower[5], fences.expected[5], fences.upper[5]) == pytest.approx(
        (19.22125, 20.065, 20.97125)
    )
    assert flags(THERMOMETER, "iqr") == flags(THERMOMETER, "zscore") == [5]
    grid = grid_of([THERMOMETER])
    assert report_z(grid, grid.values)[5] == pytest.approx((24 - 20.065) / (1.4826 * 0.23))
    # The glitch inflates the standard deviation enough to hide behind it.
    assert flags(THERMOMETER, "zscore", use_mad=False) == []
    assert statistic(THERMOMETER, 24.0) == pytest.approx(2.797, abs=5e-4)


@pytest.mark.parametrize(("n", "ceiling"), [(10, 2.846), (11, 3.015)])
def test_the_plain_z_score_has_a_ceiling(n, ceiling):
    assert statistic([1] * (n - 1) + [1e300], 1e300) == pytest.approx(ceiling, abs=5e-4)


def test_outliers_that_mask_each_other():
    assert flags(MASKED, "esd", max_outliers=4) == [0, 14, 15]
    assert flags(MASKED, "grubbs") == []


@pytest.mark.parametrize("n", [6, 8, 12, 16, 20, 30])
def test_esd_stays_near_its_alpha_on_short_series(n):
    found = judge(np.random.default_rng(n).normal(size=(20_000, n)), "esd")
    assert 0.04 < found.flagged.reshape(-1, n).any(axis=1).mean() < 0.08


@pytest.mark.parametrize("position", range(20))
def test_hampel_finds_a_spike_anywhere_and_mirrors(position):
    values = 50 + np.arange(20) % 3 + np.arange(20) / 4
    values[position] = 200
    assert flags(values, "hampel") == [position]
    forward, backward = judge([values], "hampel"), judge([values[::-1]], "hampel")
    for name in ("flagged", "expected", "lower", "upper"):
        assert np.array_equal(getattr(forward, name), getattr(backward, name)[::-1])


@pytest.mark.parametrize(
    ("n", "cap"), [(3, 1), (7, 1), (8, 2), (12, 3), (16, 4), (20, 8), (22, 10), (24, 11)]
)
def test_esd_caps_its_suspects_on_a_short_series(n, cap):
    values = np.arange(n, dtype=float)
    values[-cap - 1 :] = n * 100.0 ** np.arange(1, cap + 2)
    assert len(flags(values, "esd", max_outliers=100)) == cap
