"""What `auto` makes of the calendar, drivers, events and volume that moved, in one synthetic series."""

import holidays
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import forecastai
from forecastai.core.panel import to_day
from forecastai.engine.auto.feasts import feasts
from forecastai.engine.auto.regression import HALF_WEIGHT, VARIANCE, regress
from tests.grids import seeded
from tests.samples import series

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def demand(length, freq="D", noise=0.05, level=200):
    values = level * np.random.default_rng(length).lognormal(0, noise, length)
    return series(np.rint(values), start="2021-01-04", freq=freq)


def clean(frame, settings=None):
    return forecastai.clean(frame, settings, as_of="2030-01-01")


def flags(cleaned):
    return np.flatnonzero(cleaned.is_outlier).tolist()


@pytest.mark.parametrize(
    ("feast", "country", "name"),
    [
        ("Lunar New Year", "SG", "Chinese New Year"),
        ("Eid al-Fitr", "TR", "Eid al-Fitr"),
        ("Eid al-Adha", "TR", "Eid al-Adha"),
        ("Orthodox Easter", "BG", "Easter"),
    ],
)
def test_feasts_fall_within_a_day_of_their_published_dates(feast, country, name):
    published = holidays.country_holidays(country, years=range(2005, 2030), language="en_US")
    days = np.array([to_day(date) for date in published.get_named(name)])
    ours = [day for day in feasts()[feast][0] if days.min() <= day <= days.max()]
    assert len(ours) >= 24 and max(abs(days - day).min() for day in ours) <= 1


def test_a_lost_payday_is_repaired_to_a_payday_and_another_peak_is_cut():
    frame = demand(400)
    frame.loc[frame.date.dt.day == 25, "qty"] *= 3
    lost, spike = frame.index[frame.date.isin(pd.to_datetime(["2021-05-25", "2021-09-09"]))]
    frame.loc[[lost, spike], "qty"] = 0, 600
    cleaned = clean(frame)
    assert flags(cleaned) == [lost, spike]
    np.testing.assert_allclose(cleaned.corrected_qty[[lost, spike]], [600, 200], rtol=0.15)


def test_a_holiday_within_a_promotion_has_both_lifts():
    frame = demand(1000)
    holiday = frame.date.dt.date.isin(list(holidays.country_holidays("DE", years=range(2021, 2024))))
    frame["promo"] = frame.index // 7 % 3 == 0
    frame["qty"] *= np.where(holiday, 2, 1) * np.where(frame.promo, 1.5, 1)
    cleaned = clean(frame, {"holidays": "DE", "context": {"events": {"promotion": "promo"}}})
    both = cleaned[holiday & frame.promo]
    assert len(both) > 3 and flags(cleaned) == []
    np.testing.assert_allclose(both.expected, 600, rtol=0.15)


def test_a_known_holiday_is_kept_the_first_time_with_the_days_before_it():
    frame = demand(400)
    rush = frame.index[frame.date.between("2021-12-23", "2021-12-25")]
    frame.loc[rush, "qty"] = 550, 500, 0
    assert flags(clean(frame)) == list(rush)
    assert flags(clean(frame, {"holidays": "DE"})) == []


def test_a_price_explains_a_peak_and_shows_a_fault_that_looks_like_one():
    frame, rng = demand(150, "W-MON"), np.random.default_rng(0)
    frame["price"] = np.where(rng.random(150) < 0.2, rng.uniform(1, 1.6, 150), 2.0)
    frame.loc[[40, 80, 81], "price"] = 2.0, np.nan, 2.0
    frame["qty"] *= (frame.price.fillna(2.0) / 2) ** -2
    frame.loc[40, "qty"] *= 2.5
    assert flags(clean(frame, {"context": {"drivers": ["price"]}})) == [40]
    assert flags(clean(frame)) != [40]


@pytest.mark.parametrize("odd", [np.nan, 0.0, 7.0, 1e300])
def test_a_driver_that_says_nothing_changes_nothing(odd):
    frame = demand(60, "W-MON").assign(price=odd)
    frame.loc[30, "qty"] *= 4
    cleaned = clean(frame, {"context": {"drivers": ["price"]}})
    assert cleaned.corrected_qty.equals(clean(frame).corrected_qty) and flags(cleaned) == [30]


def test_drivers_that_are_noise_barely_widen_the_bounds_of_short_series():
    rng, dates = np.random.default_rng(0), pd.date_range("2021-01-01", periods=14, freq="MS")
    frame = pd.DataFrame({"unique_id": np.repeat(range(200), 14), "date": np.tile(dates, 200)})
    frame = frame.assign(
        qty=rng.lognormal(5, 0.3, 2800), price=rng.lognormal(size=2800), deal=rng.random(2800)
    )
    bare, told = (
        clean(frame, {"auto": {"related": False}, "context": {"drivers": drivers}})
        for drivers in ([], ["price", "deal"])
    )
    assert told.upper_bound.mean() < 1.1 * bare.upper_bound.mean()


@pytest.mark.parametrize("weeks", [1, 2])
def test_a_dip_that_one_week_may_have_is_a_part_load_in_two(weeks):
    frame = demand(150, "W-MON", noise=0.13, level=2000)
    frame.loc[70 : 69 + weeks, "qty"] = 1150
    assert flags(clean(frame)) == [70, 71] * (weeks - 1)


def test_a_monthly_trend_is_not_taken_for_promotions():
    frame = demand(48, "MS", noise=0.5).assign(qty=lambda rows: rows.qty * np.geomspace(6, 1, 48))
    frame.loc[36, "qty"] = 8000
    assert flags(clean(frame)) == [36]


def promoted(spread=0.0):
    frame = demand(280).assign(promo=lambda rows: rows.index % 11 < 3)
    frame.loc[frame.promo, "qty"] *= 2 * np.random.default_rng(0).lognormal(0, spread, frame.promo.sum())
    return frame, {"context": {"events": {"promotion": "promo"}}}


def test_a_promotion_day_is_judged_against_its_own_lift():
    frame, settings = promoted()
    frame.loc[[100, 200], "qty"] = 0, 1200
    cleaned = clean(frame, settings)
    assert flags(cleaned) == [100, 200]
    np.testing.assert_allclose(cleaned.corrected_qty[[100, 200]], 400, rtol=0.1)
    assert cleaned.reason[100].endswith("too low even for promotion")


def test_each_kind_of_event_has_its_own_lift():
    frame, settings = promoted()
    frame["fair"] = frame.index % 11 == 6
    frame.loc[frame.fair, "qty"] *= 5
    frame.loc[[100, 105], "qty"] = 0
    settings["context"]["events"]["fair"] = "fair"
    np.testing.assert_allclose(clean(frame, settings).corrected_qty[[100, 105]], [400, 1000], rtol=0.15)


def test_promotions_that_differ_a_lot_are_all_kept():
    assert flags(clean(*promoted(spread=0.4))) == []


def test_the_zero_of_an_event_that_lowers_sales_is_kept():
    frame = demand(280).assign(strike=lambda rows: rows.index % 30 == 9)
    frame.loc[frame.strike, "qty"] *= 0.5
    frame.loc[99, "qty"] = 0
    assert flags(clean(frame, {"context": {"events": {"strike": "strike"}}})) == []


def test_removing_a_lift_never_raises_a_value():
    frame, settings = promoted()
    frame.loc[[100, 200], "qty"] = 0, 50
    cleaned = clean(frame, {**settings, "events": {"promotion": "replace"}})
    assert (cleaned.corrected_qty <= cleaned.qty).all()
    np.testing.assert_allclose(cleaned.corrected_qty[frame.promo].drop([100, 200]), 200, rtol=0.1)


def test_an_order_and_its_later_reversal_go_together_and_another_return_stays():
    frame = demand(120)
    frame.loc[[50, 53, 60], "qty"] = 5200, -3, -4800
    cleaned = clean(frame)
    assert flags(cleaned) == [50, 60] and cleaned.corrected_qty[53] == -3
    assert cleaned.corrected_qty.sum() == pytest.approx(frame.qty.sum(), rel=0.01)
    assert cleaned.reason[60].endswith("it reverses an order that was removed")


def test_a_long_gap_is_filled_when_its_backlog_follows():
    frame = demand(100, "W-MON")
    frame.loc[40:44, "qty"] = 0
    assert flags(clean(frame)) == []
    frame.loc[45, "qty"] = 1200
    cleaned = clean(frame)
    assert flags(cleaned) == list(range(40, 46))
    assert cleaned.corrected_qty.sum() == pytest.approx(frame.qty.sum(), rel=0.01)


@pytest.mark.parametrize(("days", "filled"), [(14, True), (15, False)])
def test_a_gap_of_up_to_two_weeks_is_lost_demand(days, filled):
    frame = demand(200)
    frame.loc[60 : 59 + days, "qty"] = 0
    assert flags(clean(frame)) == (list(range(60, 60 + days)) if filled else [])


def test_the_part_periods_at_the_edges_of_a_closure_are_kept():
    frame = demand(100, "W-MON")
    frame.loc[40:47, "qty"] = 60, 0, 0, 0, 0, 0, 0, 40
    assert flags(clean(frame)) == []


@seeded
@given(st.integers(0, 2**32), st.integers(1, 4), st.integers(3, 30))
def test_the_regression_predicts_each_point_as_a_fit_without_it_would(seed, p, n):
    rng = np.random.default_rng(seed)
    columns, known, priors = rng.normal(size=(p, n)), 1.0 * (rng.random(n) < 0.9), rng.uniform(0.3, 1, p)
    values = known * (columns.sum(0) / 2 + rng.standard_t(2, n) / 4)

    def solve(weights):
        precision = weights * columns @ columns.T + np.diag(priors**-2)
        return np.linalg.solve(precision, weights * columns @ values), precision

    fit, usual = 0, 1
    for _ in range(2):
        usual = max(np.minimum(abs(values - fit), HALF_WEIGHT * usual) @ known / max(known.sum(), 1), 0.01)
        weights = known / VARIANCE / (usual**2 + ((values - fit) / HALF_WEIGHT) ** 2)
        fit = solve(weights)[0] @ columns
    found = regress(values, known, columns, priors, np.zeros(p, bool))
    for t, own in enumerate(columns.T):
        slopes, precision = solve(weights * (np.arange(n) != t))
        slow = slopes @ own, slopes[-1] * own[-1], own @ np.linalg.solve(precision, own)
        np.testing.assert_allclose([found.fit[t], found.last[t], found.unsure[t]], slow, rtol=1e-6, atol=1e-9)
