"""What `auto` makes of demand, through `forecastai.clean`. All series here are synthetic."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import forecastai

pytestmark = pytest.mark.filterwarnings("ignore:.*of judged points are flagged")

CASES = json.loads(Path(__file__).with_name("auto_cases.json").read_text())
CYCLE = {"MS": 12, "W-MON": 52.18, "D": 7}


def clean(values, freq="MS", **options):
    """One series, or one a row, from Monday 1 January 2018."""
    values = np.atleast_2d(values)
    count, n = values.shape
    dates = np.tile(pd.date_range("2018-01-01", periods=n, freq=freq), count)
    frame = pd.DataFrame({"unique_id": np.repeat(np.arange(count), n), "date": dates, "qty": values.ravel()})
    return forecastai.clean(frame, as_of="2200-01-01", **options)


def flags(values, freq="MS"):
    return np.flatnonzero(clean(values, freq).is_outlier).tolist()


def noise(n, size=0.05):
    return np.random.default_rng(n).lognormal(0, size, n)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_known_case(case):
    dates = pd.date_range(case["start"], periods=len(case["values"]), freq=case["freq"])
    frame = pd.DataFrame({"date": dates, "qty": np.array(case["values"], float)}).drop(case.get("absent", []))
    out = forecastai.clean(frame, as_of="2026-06-15")
    wrong = [int(at) for at in case["corrected"]]
    assert out.index[out.is_outlier].tolist() == wrong, case["why"]
    np.testing.assert_array_equal(out.corrected_qty.drop(wrong), frame.qty.drop(wrong))
    for at, (least, most) in zip(wrong, case["corrected"].values(), strict=True):
        assert least <= out.corrected_qty[at] <= most


CLEAN_DEMAND = {
    "normal": lambda rng, mean: rng.normal(100 * mean, 10),
    "poisson 1": lambda rng, mean: rng.poisson(mean),
    "poisson 6": lambda rng, mean: rng.poisson(6 * mean),
    "poisson 50": lambda rng, mean: rng.poisson(50 * mean),
    "log-normal 0.3": lambda rng, mean: 100 * rng.lognormal(np.log(mean), 0.3),
    "log-normal 0.6": lambda rng, mean: 100 * rng.lognormal(np.log(mean), 0.6),
    "log-normal 1": lambda rng, mean: 100 * rng.lognormal(np.log(mean), 1),
    "intermittent": lambda rng, mean: (rng.random(mean.shape) < 0.15) * (1 + rng.poisson(3 * mean)),
    "patchy": lambda rng, mean: (rng.random(mean.shape) < 0.7) * (1 + rng.poisson(5 * mean)),
    "lumpy": lambda rng, mean: (rng.random(mean.shape) < 0.3) * np.ceil(rng.lognormal(np.log(5 * mean), 0.6)),
}


@pytest.mark.parametrize("swing", [0, 0.4], ids=["flat", "seasonal"])
@pytest.mark.parametrize(("n", "freq"), [(12, "MS"), (24, "MS"), (60, "MS"), (156, "W-MON"), (1000, "D")])
@pytest.mark.parametrize("kind", CLEAN_DEMAND)
def test_clean_demand_is_left_alone(kind, n, freq, swing):
    rng = np.random.default_rng(n)
    phase = np.arange(n) / CYCLE[freq] + rng.random((40_000 // n, 1))
    values = CLEAN_DEMAND[kind](rng, 1 + swing * np.sin(2 * np.pi * phase))
    assert clean(values, freq).is_outlier.mean() <= 0.003


def pattern(n, at, factor):
    factors = np.ones(n)
    factors[at] = factor
    return factors


KEPT = {
    "step up": ("MS", pattern(48, slice(30, None), 3)),
    "step down four weeks ago": ("W-MON", pattern(156, slice(152, None), 0.3)),
    "launch late in a month": ("MS", np.repeat([0, 0.1, 1], [10, 1, 25])),
    "newest up by 40%": ("MS", pattern(48, [47], 1.4)),
    "newest two doubled": ("MS", pattern(48, [46, 47], 2)),
    "newest three at 40%": ("W-MON", pattern(156, [153, 154, 155], 0.4)),
    "launch": ("W-MON", np.clip((np.arange(80) - 50) / 8, 0, 1)),
    "discontinued": ("MS", pattern(36, slice(30, None), 0)),
    "strike": ("W-MON", pattern(156, slice(70, 77), 0)),
    "fast growth": ("MS", 1.12 ** np.arange(30)),
    "closed at weekends": ("D", np.resize([1, 1, 1, 1, 2, 0, 0], 200)),
    "closed each August": ("MS", pattern(36, [7, 19, 31], 0)),
    "closed each Christmas": ("D", pattern(1100, [358, 723, 1089], 0)),
    "peak on a date": ("D", pattern(800, [44, 409, 774], 5)),
    "peak that moves": ("W-MON", pattern(156, [47, 98, 152], 4)),
    "peak that grows": ("MS", pattern(48, [11, 23, 35, 47], 3) * np.linspace(1, 4, 48)),
    "larger weekly packs": (
        "D",
        np.resize([1, 0, 0, 0, 0, 0, 0], 280) * np.repeat([1, 4], [245, 35]),
    ),
}


@pytest.mark.parametrize("name", KEPT)
def test_real_demand_is_kept(name):
    freq, shape = KEPT[name]
    assert flags(np.round(100 * shape * noise(len(shape))), freq) == []


FAULTS = {
    "burst": ([40, 41, 42], 4),
    "one in twelve": (list(range(3, 100, 11)), 5),
    "partial feed": ([40], 0.3),
    "half a feed": ([40], 0.5),
    "doubled until the period before last": ([97, 98], 2),
    "last two lost": ([98, 99], 0),
    "lost feed": ([40, 41, 42], 0),
    "pieces for cases": ([40], 12),
    "tonnes for kilos": ([40], 0.001),
    "last loaded twice": ([99], 2),
    "last lost": ([99], 0),
    "last two": ([98, 99], 3),
}


@pytest.mark.parametrize("freq", CYCLE)
@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_put_right(name, freq):
    at, factor = FAULTS[name]
    t = np.arange(100)
    mean = (500 + 3 * t) * (1 + 0.25 * np.sin(2 * np.pi * t / CYCLE[freq]))
    out = clean(mean * noise(100) * pattern(100, at, factor), freq)
    assert np.flatnonzero(out.is_outlier).tolist() == at
    np.testing.assert_allclose(out.corrected_qty[at], mean[at], rtol=0.15)


def test_the_expectation_blends_the_long_run_with_the_neighbours():
    rng, swing = np.random.default_rng(0), np.zeros(3000)
    for t in range(1, 3000):
        swing[t] = 0.45 * swing[t - 1] + rng.normal(0, 0.1)
    values = 1000 * np.exp(swing)
    best = 1000 * np.exp(0.45 / (1 + 0.45**2) * (np.roll(swing, 1) + np.roll(swing, -1)))
    assert abs(clean(values, "D").expected - values).mean() < 1.03 * abs(best - values).mean()


def test_the_shortest_history_is_judged():
    assert flags([21, 19, 22, 200, 18, 20]) == [3]


@pytest.mark.parametrize("fault", [0, 200])
def test_a_standing_order_that_was_lost_or_doubled(fault):
    assert flags([100] * 20 + [fault] + [100] * 9) == [20]


def test_two_bulk_orders_among_a_few_rare_sales():
    values = np.zeros(40)
    values[[3, 9, 14, 22, 27, 33]] = 1, 60, 5, 1, 45, 2
    assert flags(values) == [9, 27]


def test_a_short_erratic_history_is_not_taken_for_promotions():
    assert flags([78, 44, 46, 74, 43, 27, 32, 71, 70, 58, 23, 123, 88, 97, 1500]) == [14]


def test_a_bulk_order_on_a_closing_day_goes_back_to_nothing():
    values = np.round(np.resize([50, 50, 50, 50, 80, 90, 0], 140) * noise(140))
    values[69] = 900
    out = clean(values, "D")
    assert out.corrected_qty[out.is_outlier].to_dict() == {69: 0}


def test_a_small_slip_shows_in_a_smooth_series():
    price = 400 * np.exp(np.random.default_rng(0).normal(0, 0.008, 1000).cumsum())
    assert flags(price * pattern(1000, 700, 1.2), "B") == [700]


@pytest.mark.parametrize(("spread", "record", "slip"), [(0.3, 1500, 5000), (0.7, 4000, 10_000)])
def test_undeclared_promotions_are_kept_but_not_a_typing_error(spread, record, slip):
    rng = np.random.default_rng(0)
    lift = np.repeat(np.where(rng.random(60) < 0.3, rng.lognormal(1.5, spread, 60), 1), 2)
    values = 100 * lift * noise(120, 0.2)
    values[[30, 90]] = record, slip
    assert flags(values, "W-MON") == [90]


def test_frequent_gross_faults_do_not_vouch_for_each_other():
    at = list(range(3, 260, 10))
    assert flags(100 * noise(260, 0.1) * pattern(260, at, 50), "W-MON") == at


def test_a_peak_that_moves_stays_out_of_the_level():
    out = clean(100 * noise(104, 0.02) * pattern(104, [14, 21, 47, 74, 100], [10, 4, 4, 4, 4]), "2W-MON")
    assert out.corrected_qty[out.is_outlier].to_dict() == {14: pytest.approx(100, abs=2)}


@pytest.mark.parametrize("freq", CYCLE)
def test_stockouts_before_the_first_sale_and_after_the_last_are_filled(freq):
    at = [0, 1, 2, 57, 58, 59]
    dates = pd.date_range("2018-01-01", periods=60, freq=freq)[at]
    events = pd.DataFrame({"unique_id": 0, "date": dates, "kind": "stockout"})
    out = clean(100 * noise(60) * pattern(60, at, 0), freq, events=events)
    np.testing.assert_allclose(out.corrected_qty[at], 100, rtol=0.1)


def test_a_series_that_is_unknown_half_of_the_time():
    t = np.arange(156)
    mean, unknown = 200 + t, t // 5 % 2 == 1
    values = np.where(unknown, np.nan, mean * noise(156, 0.1) * pattern(156, [24, 100], 3))
    out = clean(values, "W-MON")
    assert np.flatnonzero(out.is_outlier).tolist() == [24, 100]
    np.testing.assert_allclose(out.corrected_qty[[24, 100]], mean[[24, 100]], rtol=0.15)


def test_a_very_long_history():
    values = np.resize([100, 100, 100, 100, 150, 200, 40], 40_000) * noise(40_000, 0.1)
    assert flags(values * pattern(40_000, [5, 20_000, 39_999], 4), "D") == [5, 20_000, 39_999]


def alone(values, freq):
    return clean(values, freq, settings={"auto": {"related": False}}).is_outlier


def test_a_grown_series_has_more_room_than_counts_would():
    growth = np.repeat([1, 8], [80, 24])
    values = 100 * growth * np.random.default_rng(0).lognormal(0, 0.25, (200, 104))
    assert alone(values, "W-MON").to_numpy().reshape(200, 104)[:, 84:].mean() < 0.005


def test_noise_as_large_as_the_level_has_more_room_above():
    assert alone(100 * np.random.default_rng(0).lognormal(0, 1, (500, 60)), "MS").mean() < 0.003


def test_a_bulk_order_beside_only_two_other_sales():
    assert flags(np.bincount([3, 10, 17], [1, 3, 30], 24)) == [17]
