"""What `auto` learns from the other series of a synthetic table of stores and items."""

import pickle
from dataclasses import dataclass, replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from forecastai.core.config_file import load_settings
from forecastai.core.panel import Panel, by_day
from forecastai.engine.catalog import learning
from forecastai.engine.catalog.batches import OnePanel
from forecastai.engine.catalog.catalog import Catalog
from forecastai.engine.catalog.learning import learn
from forecastai.engine.catalog.middles import middle_of_others, middles
from forecastai.engine.catalog.peers import _highest
from forecastai.engine.catalog.witnesses import _against_usual
from forecastai.engine.cleaning import clean_panel
from tests.engine.stores import GROUPS, START, TODAY, Cleaned, sales, table
from tests.grids import awkward_series, seeded


def test_what_peers_do_too_is_real_and_what_they_do_not_is_a_fault():
    truth = sales()
    truth[:, 0, 30] *= 4
    values = truth.copy()
    values[3, 1, 30] *= 4
    values[5, 0, 30] = 0
    cleaned = Cleaned(values)
    assert np.argwhere(cleaned.flagged).tolist() == [[3, 1, 30], [5, 0, 30]]
    np.testing.assert_allclose(cleaned.corrected, truth, rtol=0.25)
    assert cleaned.reason(3, 1, 30).endswith("similar series were normal")
    assert Cleaned(values, {"auto": {"related": False}}).flagged[:, 0, 30].all()


def test_peers_show_a_fault_that_is_within_the_swings_of_its_series():
    values = sales(shared=0.4)
    values[2, 2, 20] *= 2
    flagged = Cleaned(values).flagged
    assert flagged[2, 2, 20] and flagged.mean() < 0.001
    assert not Cleaned(values, {"auto": {"related": False}}).flagged[2, 2, 20]


def test_a_young_series_borrows_its_season():
    values = sales(periods=104)
    values[:, :, [49, 101]] *= np.linspace(2, 4, 6)[:, None]
    values[0, :, :80] = np.nan
    assert not Cleaned(values).flagged.any()


def test_a_feast_that_a_short_history_holds_once_is_expected_from_peers():
    truth = sales(stores=16, items=2, periods=14, noise=0.1, shared=0.04)
    truth[:, :, 11] *= 3
    values = truth.copy()
    values[0, 0, 11] = 0
    assert Cleaned(values, step=28).corrected[0, 0, 11] > 0.55 * truth[0, 0, 11]


def test_a_lost_week_is_repaired_though_it_has_a_public_holiday():
    values = sales(shared=0.02)
    values[:, :, [21, 26, 35, 40, 44, 46, 50]] *= 0.8  # weeks with a holiday in the US
    values[2, 3, 35] = 0
    assert np.argwhere(Cleaned(values, {"holidays": "US"}).flagged).tolist() == [[2, 3, 35]]


def test_two_faults_a_year_apart_are_no_dip_that_recurs_when_peers_were_normal():
    values = sales(periods=150)
    values[2, 3, [30, 82]] *= 0.15
    values[2, 3, :10] = values[2, 3, 120:] = np.nan
    assert np.argwhere(Cleaned(values).flagged).tolist() == [[2, 3, 30], [2, 3, 82]]


def test_a_peak_may_be_larger_in_some_stores_than_in_others():
    values = sales(stores=16, items=3)
    values[:, 0, 30] *= np.geomspace(3, 12, 16)
    values[:5, 1, 40] *= np.linspace(1.7, 2, 5)
    assert not Cleaned(values).flagged[:, 0].any()
    assert Cleaned(values, GROUPS).flagged[:, 1].sum() <= 2


@pytest.mark.parametrize("periods", [12, 70])
def test_unrelated_series_are_judged_as_if_alone(periods):
    values = sales(30, 10, periods, noise=0.15, shared=0)
    values[:, 0, 5] *= np.where(np.arange(30) < 3, 6, 1)
    together, alone = Cleaned(values, GROUPS), Cleaned(values, {"auto": {"related": False}})
    assert not together.incidents and together.flagged[:3, 0, 5].all()
    assert np.mean(together.flagged != alone.flagged) < 0.001
    assert not any("similar" in reason for reason in together.result.reasons)


def test_series_that_shared_faulty_loads_do_not_vouch_for_each_other():
    values = sales(20, 6, noise=0.08, shared=0)
    values[0, :, 5::20] *= 3
    assert Cleaned(values).flagged[0, :, 5::20].mean() > 0.9


def test_a_group_vouches_for_members_whose_peers_are_not_in_the_sample(monkeypatch):
    monkeypatch.setattr(learning, "MOST_SAMPLED", 12)
    values, rng = sales(8, 40), np.random.default_rng(1)
    values *= np.where(rng.random((40, 70)) < 0.03, 3, 1)
    assert Cleaned(values).flagged.mean() > 0.015
    assert Cleaned(values, GROUPS).flagged.mean() < 0.003


@pytest.mark.parametrize("factor", [0, 0.4, 2, 12])
@pytest.mark.parametrize(("first", "last"), [(20, 22), (69, 69)], ids=["past", "newest"])
def test_a_fault_of_a_store_is_named_and_undone(factor, first, last):
    truth = sales(noise=0.15)
    values = truth.copy()
    values[3, :, first : last + 1] *= factor
    cleaned = Cleaned(values, GROUPS)
    [incident] = cleaned.incidents
    assert incident[:3] == ((("store", "3"),), START + 7 * first, START + 7 * last)
    assert (incident.factor, incident.series) == (pytest.approx(factor, rel=0.25), 6)
    assert abs(cleaned.corrected - truth)[3].sum() < 0.35 * abs(values - truth).sum()
    assert "store 3, with 6 series" in cleaned.reason(3, 0, last)


def test_a_doubled_store_does_not_hide_in_the_noise_that_it_makes_in_a_short_history():
    values = sales(40, 5, 14, noise=0.25, shared=0)
    values[::10, :, 3:11:2] *= 1 + 1.2 * np.eye(4)[:, None]
    assert len(Cleaned(values, GROUPS, step=28).incidents) >= 3


def test_most_part_loads_are_found_in_a_few_noisy_members_that_always_sell():
    values = sales(30, 4, 200, noise=0.27, shared=0)
    values[np.arange(30), :, 10 + 6 * np.arange(30)] *= 0.4
    assert len(Cleaned(values, GROUPS).incidents) >= 21


def test_members_that_an_incident_spared_are_left_alone():
    values = sales(items=12)
    values[2, :10, 30] *= 4
    cleaned = Cleaned(values, GROUPS)
    assert [incident.scope for incident in cleaned.incidents] == [(("store", "2"),)]
    assert np.argwhere(cleaned.flagged).tolist() == [[2, item, 30] for item in range(10)]


def test_an_incident_in_working_days_has_its_own_dates():
    values = sales()
    values[2, :, 31] *= 3
    days = np.busday_offset(np.datetime64(START, "D"), np.arange(70)).astype(np.int32)
    panel = replace(table(values), dates=np.tile(days, 48))
    [incident] = learn(OnePanel(panel), load_settings(GROUPS), TODAY).incidents
    assert incident[:3] == ((("store", "2"),), days[31], days[31])


def test_a_tripled_store_is_undone_although_its_members_are_sparse():
    truth = np.random.default_rng(0).poisson(0.5, (5, 150, 60)).astype(float)
    values = truth.copy()
    values[1, :, 30] *= 3
    cleaned = Cleaned(values, GROUPS)
    assert [incident.scope for incident in cleaned.incidents] == [(("store", "1"),)]
    assert abs(cleaned.corrected - truth)[1, :, 30].sum() < 0.2 * truth[1, :, 30].sum()


def test_a_yearly_fair_of_a_store_is_real_although_no_member_shows_it():
    fair = np.ones((5, 150, 140))
    fair[1, :, [8, 60, 112]] = 3
    assert not Cleaned(1.0 * np.random.default_rng(0).poisson(fair / 2), GROUPS).incidents


def test_of_two_stores_the_one_that_moved_is_blamed():
    values = sales(2, 20)
    values[0, :, 20] *= 2
    assert [incident.scope for incident in Cleaned(values, GROUPS).incidents] == [(("store", "0"),)]


@pytest.mark.parametrize("factor", [0, 0.4, 2])
def test_a_fault_of_the_whole_table_is_undone_with_no_groups(factor):
    truth = sales()
    values = truth.copy()
    values[:, :, 33] *= factor
    cleaned = Cleaned(values)
    assert [(incident.scope, incident.series) for incident in cleaned.incidents] == [((), 48)]
    assert abs(cleaned.corrected - truth).sum() < 0.25 * abs(values - truth).sum()


def unequal(values):
    values[:, :, 33] *= np.geomspace(1.2, 4, 6)


def before_christmas(values):
    values[:, :, 50] *= 2


def every_year(values):
    values[3, :, [8, 60]] *= 2


def for_good(values):
    values[3, :, 30:] *= 12


def refit(values):
    values[3, :, 30:38] = 0
    values[3, :, 29] *= 0.4


def promotions(values):
    values *= np.where(np.random.default_rng(0).random((6, 70)) < 0.1, 2.5, 1)


@pytest.mark.parametrize("change", [unequal, before_christmas, every_year, for_good, refit, promotions])
def test_real_moves_of_a_group_are_no_incidents(change):
    values = sales(shared=0.08)
    change(values)
    assert not Cleaned(values, GROUPS).incidents


def test_a_promotion_beyond_its_price_is_no_incident_in_a_table_of_few_products():
    values, price = sales(4, 3, 120, shared=0.05), np.ones((4, 3, 120))
    price[:, 0, 3::8] = 0.6
    values *= price**-2
    values[:, 0, 59] *= 3
    panel = replace(table(values), drivers={"price": price.ravel()})
    settings = load_settings({"context": {**GROUPS["context"], "drivers": ["price"]}})
    assert not learn(OnePanel(panel), settings, TODAY).incidents


def test_a_rush_on_one_product_is_no_fault_of_an_erratic_table():
    values = sales(4, 3, 120, noise=0.2, shared=1.0)
    values[:, 0, 33] *= 300
    assert not Cleaned(values).incidents


def test_a_zero_is_real_when_others_close_too_but_not_in_one_store_alone():
    values = sales(periods=200)
    values[:6, :, 100] = 0
    values[:2, :, 150] = 0  # Corpus Christi
    values[7, :, 60] = 0
    cleaned = Cleaned(values, GROUPS, step=1)
    assert np.unique(np.argwhere(cleaned.flagged & (values == 0))[:, 2]).tolist() == [60]


def test_a_table_of_lumpy_orders_keeps_more_of_its_large_ones():
    rng = np.random.default_rng(0)
    values = (rng.random((10, 10, 300)) < 0.3) * np.ceil(rng.lognormal(2, 1.2, (10, 10, 300)))
    values[0, 0, 100] = 20_000
    together, alone = Cleaned(values, step=1), Cleaned(values, {"auto": {"related": False}}, step=1)
    assert together.flagged[0, 0, 100] and together.flagged.sum() < alone.flagged.sum() / 2


@dataclass
class Shuffled:
    """A table in batches that arrive in any order, from other processes."""

    panel: Panel
    batches: int
    passes: int = 0

    def parts(self):
        order = np.random.default_rng(self.batches).permutation(len(self.panel.ids))
        return [self.panel.take(series) for series in np.array_split(order, self.batches)]

    def rows_by_day(self):
        return by_day(self.panel.dates)

    def gather(self, work):
        self.passes += 1
        work = pickle.loads(pickle.dumps(work))
        total, *others = (pickle.loads(pickle.dumps(work(part, None))) for part, _ in self.parts())
        for other in others:
            total.add(other)
        return total


@pytest.mark.parametrize("batches", [2, 13, 200])
def test_batches_and_storage_change_nothing(monkeypatch, batches):
    monkeypatch.setattr(learning, "MOST_SAMPLED", 30)
    monkeypatch.setattr(learning, "MOST_MEMBERS", 8)
    values, rng = sales(12, 12, 40), np.random.default_rng(0)
    values *= rng.choice([1, 0, 4, np.nan], values.shape, p=[0.95, 0.01, 0.02, 0.02])
    values[3, :, 20] *= 2
    values[:, 5, 4:] = np.nan  # too short to judge
    settings, split = load_settings(GROUPS), Shuffled(table(values), batches)
    whole, stored = Cleaned(values, GROUPS), learn(split, settings, TODAY).to_bytes()
    assert whole.incidents and stored == whole.catalog.to_bytes()
    assert Catalog.from_bytes(stored).incidents == whole.incidents
    for part, rows in split.parts()[:13]:
        result = clean_panel(part, settings, TODAY, catalog=Catalog.from_bytes(stored))
        for figure in ("corrected", "expected", "lower", "upper"):
            np.testing.assert_array_equal(getattr(result, figure), getattr(whole.result, figure)[rows])


def test_threads_change_nothing():
    values = sales(25, 20, 210)
    values[3, :, 20] *= 2
    one, two = (clean_panel(table(values), load_settings(GROUPS), TODAY, workers=n) for n in (1, 2))
    np.testing.assert_array_equal([one.corrected, one.upper], [two.corrected, two.upper])


@pytest.mark.parametrize(
    ("settings", "passes"),
    [(GROUPS, 2), ({}, 1), ({"auto": {"related": False}}, 0), ({**GROUPS, "detection_method": "iqr"}, 0)],
)
def test_a_pass_with_nothing_to_learn_is_skipped(settings, passes):
    batches = Shuffled(table(sales()), 2)
    learn(batches, load_settings(settings), TODAY)
    assert batches.passes == passes


def test_the_catalog_does_not_grow_with_the_table(monkeypatch):
    monkeypatch.setattr(learning, "MOST_SAMPLED", 50)
    monkeypatch.setattr(learning, "PROFILE_CELLS", 40 * 30)
    small, large = (Cleaned(sales(stores, 20, 30), GROUPS).catalog.to_bytes() for stores in (20, 200))
    assert len(large) < 1.2 * len(small)


@pytest.mark.parametrize("stored", [b"", b'{"version": 1}', Catalog().to_bytes()[:-3]])
def test_bytes_that_are_no_catalog_are_passed_over(stored):
    assert Catalog.from_bytes(stored) is None


@seeded
@given(
    st.lists(awkward_series(), min_size=4, max_size=9), st.sampled_from([1, 7]), st.sampled_from([1, 1e300])
)
def test_odd_series_get_finite_corrections(series, step, unit):
    values = np.array([np.resize(each, 40) for each in series * 2]).reshape(2, -1, 40)
    values[0, 0] *= unit
    panel = table(values, step)
    panel = replace(panel, drivers={"price": panel.values[::-1].copy()})
    result = clean_panel(
        panel, load_settings({"context": {"groups": ["store", "item"], "drivers": "price"}}), TODAY
    )
    assert (np.isfinite(result.corrected) == np.isfinite(panel.values)).all()
    assert (result.is_outlier == ((panel.values < result.lower) | (panel.values > result.upper))).all()


@given(st.lists(st.integers(-9, 9), min_size=3, max_size=9))
def test_the_middle_of_others_is_the_median_without_each_value(values):
    low, high = middles(np.array(values, float)[:, None], 3)
    for at, own in enumerate(values):
        assert middle_of_others(low, high, own) == np.median(np.delete(values, at))


@seeded
@given(st.lists(st.integers(-5, 5) | st.integers(-31_000, 31_000), max_size=90), st.integers(1, 45))
def test_the_highest_scores_are_those_of_a_stable_sort(scores, most):
    chosen = np.empty(most, np.int64)
    count = _highest(np.array(scores, np.int16), chosen)
    assert chosen[:count].tolist() == sorted(range(len(scores)), key=lambda at: -scores[at])[:most]


def test_one_period_of_a_fault_adds_little_to_the_noise_that_the_next_is_judged_by():
    def noise_at_30(factor):
        ratio, noise = np.random.default_rng(0).lognormal(0, 0.2, 60), np.ones(60)
        ratio[30:32] *= factor
        _against_usual(np.array([0, 60]), np.zeros(60, bool), ratio, noise, np.empty(60))
        return noise[30]

    assert noise_at_30(3) < 1.5 * noise_at_30(1)
