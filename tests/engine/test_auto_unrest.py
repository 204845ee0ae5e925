"""How much room `auto` leaves for a rise, by what other series did in the same period. All is synthetic."""

import numpy as np
import pytest

from tests.engine.stores import GROUPS, Cleaned, sales


def test_a_rise_has_more_room_in_a_week_in_which_peers_scatter():
    values = sales(16, 20, 100, noise=0.15, shared=0.5)
    values[:, 0, ::5] *= np.random.default_rng(1).lognormal(0, 0.7, (16, 20))
    result = Cleaned(values).result
    room = (result.upper / result.expected).reshape(values.shape)[:, 0]
    assert np.median(room[:, ::5]) > 1.1 * np.median(room[:, 2::5])


def test_an_erratic_series_keeps_its_room_among_steady_peers():
    values = sales(16, 3, 200, noise=0.03, shared=0.8)
    values[:2] *= np.random.default_rng(1).lognormal(0, 0.45, (2, 3, 200))
    assert Cleaned(values).flagged[:2].mean() < 0.003


def test_a_rise_has_more_room_when_much_of_the_table_surges():
    values = sales(8, 20, noise=0.12, shared=0.2)
    quiet = Cleaned(values).result.upper.reshape(values.shape)
    values[:, 1:5, 30] *= 12
    surging = Cleaned(values).result.upper.reshape(values.shape)
    assert np.median(surging[:, 5:, 30] / quiet[:, 5:, 30]) > 1.2


def test_sparse_series_with_no_peers_keep_a_rush_that_many_share():
    values = np.random.default_rng(0).poisson(0.7, (20, 10, 80)).astype(float)
    values[:, :2, 40] = values[0, 1, 60] = 20
    assert np.argwhere(Cleaned(values).flagged).tolist() == [[0, 1, 60]]


def test_a_promotion_may_overrun_by_a_week_in_one_store():
    values = sales(16, 3, 100, noise=0.15)
    values[:, 0, 5::10] *= 10
    values[0, 0, 46] *= 2.6
    values[1, 0, 50] *= 2.6
    assert np.argwhere(Cleaned(values).flagged[:, 0]).tolist() == [[1, 50]]


def test_a_height_that_a_series_often_reaches_has_more_room():
    values = sales(16, 2, 100, noise=0.2, shared=0.15)
    values[:, 0, 5::10] *= 4
    result = Cleaned(values).result
    room = (result.upper / result.expected).reshape(values.shape)[:, :, 2::10]
    assert np.median(room[:, 0]) > 1.05 * np.median(room[:, 1])


def test_a_fifth_more_in_one_steady_store_is_real():
    values = sales(noise=0.01)
    values[0, 0, 30] *= 1.2
    values[1, 1, 40] *= 1.5
    assert np.argwhere(Cleaned(values).flagged).tolist() == [[1, 1, 40]]


@pytest.mark.parametrize(("settings", "more"), [(GROUPS, 1.2), ({"auto": {"related": False}}, 1.05)])
def test_a_rise_has_more_room_between_two_high_periods(settings, more):
    values = sales(noise=0.1, periods=150)
    before = Cleaned(values, settings).result.upper[30]
    values[0, 0, [29, 31]] *= 1.5
    assert Cleaned(values, settings).result.upper[30] > more * before


def test_peers_show_a_typing_error_among_lasting_promotions():
    values, rng = sales(16, 2, 120, noise=0.5), np.random.default_rng(1)
    values *= np.repeat(np.where(rng.random(60) < 0.3, 4, 1), 2)
    values[0, 0, 50] *= 12
    assert Cleaned(values).flagged[0, 0, 50]
