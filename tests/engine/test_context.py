"""Attributes, scopes, flags, holidays and drivers inside the engine."""

import datetime as dt
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import forecastai
from forecastai.core.config_file import load_settings
from forecastai.core.panel import Events, to_day
from forecastai.engine.calendar import TableCalendar
from forecastai.engine.cleaning import clean_panel
from forecastai.engine.placing import Placer
from forecastai.engine.summary import summarise
from forecastai.transfer.frames import read_frame
from tests.grids import NAMED
from tests.samples import steady

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
TODAY = dt.date(2026, 6, 15)
FORMAT = {"context": {"id_format": "{store}_{item}"}}


def stores(**options):
    return pd.concat(
        [steady(name=name, **options) for name in ("1_a", "1_b", "2_a", "2_b")], ignore_index=True
    )


def events_of(*rows):
    whom, dates, kinds = zip(*rows, strict=True)
    days, each = (
        np.array([to_day(dt.date.fromisoformat(day)) for day in dates], np.int32),
        np.arange(len(rows)),
    )
    return Events(whom, each, days, days, kinds, each)


def cleaned(frame, settings=None, events=None, **context):
    return clean_panel(replace(read_frame(frame).panel, **context), load_settings(settings), TODAY, events)


def test_segments_pick_by_attributes_and_ids_together():
    segments = [
        {"where": {"store": 1}, "match": "*_b", "enabled": False},
        {"where": {"store": [1, 3], "item": ["a", "b"]}, "correction_method": "none"},
    ]
    result = cleaned(stores(spikes=[5]), {**FORMAT, "segments": segments})
    assert list(result.is_outlier[5::36]) == [True, False, True, True]
    assert list(result.corrected[5::36] == 1000) == [True, True, False, False]


def test_an_event_reaches_the_series_of_its_scope_and_an_empty_scope_is_named():
    events = events_of(
        ((("store", "1"),), "2020-06-01", "promo"),
        ((("item", "a"), ("store", "2")), "2020-06-09", "fair"),
        ((("store", "9"),), "2020-06-01", "promo"),
        ("1_b", "2020-08-01", "tender"),
        (None, "2020-09-01", "strike"),
    )
    result = cleaned(stores(spikes=[5]), FORMAT, events)
    kinds = result.kinds_by_row()
    assert (kinds[5::36], kinds[7::36]) == (["promo", "promo", "fair", None], [None, "tender", None, None])
    assert (kinds[8::36], list(result.corrected[5::36] == 1000)) == (["strike"] * 4, [True] * 3 + [False])
    assert summarise(result.counts)["warnings"] == ["There are events, but no series, for: store '9'."]


@pytest.mark.parametrize(
    ("settings", "events", "words"),
    [
        (
            {"segments": [{"name": "toys", "where": {"shop": 1}}], **FORMAT},
            None,
            "`toys` names `shop`.*item, store",
        ),
        (FORMAT, events_of(((("shop", "1"),), "2020-06-01", "promo")), "An event names `shop`"),
        ({"context": {"groups": ["brand"]}}, None, "context.groups names `brand`"),
        ({"context": {"id_format": "{store}-{item}"}}, None, "'1_a' does not fit"),
        ({"holidays": "Germany"}, None, "`outlier_detection.holidays` should be a country's.*not 'Germany'"),
        ({"holidays": "XX"}, None, "not 'XX'"),
        ({"segments": [{"ids": "a", "holidays": "DE-XX"}]}, None, r"segments\[0\].holidays.*BY.*not 'DE-XX'"),
    ],
)
def test_an_unknown_name_gets_one_message(settings, events, words):
    with pytest.raises(forecastai.InputError, match=words):
        cleaned(stores(), settings, events)


def test_a_flag_column_is_an_event_on_its_rows():
    frame = steady(spikes=[5]).drop([2, 3]).reset_index(drop=True)
    frame.loc[9, "qty"] = 0
    result = cleaned(frame, flags={"promo": frame.index == 3, "stockout": frame.index == 9})
    assert list(result.corrected[[3, 9]]) == [1000, pytest.approx(100, abs=4)]
    assert result.counts.points_by_event_kind == {"promo": 1, "stockout": 1}


@pytest.mark.parametrize(("policy", "short_day"), [("keep", 30), ("replace", 100)])
def test_the_zeros_of_a_closed_period_are_never_filled(policy, short_day):
    frame = steady()
    frame.loc[[5, 9, 14], "qty"] = 0, 0, 30
    flags = {"Closed": frame.index.isin([5, 9, 14]), "stockout": frame.index == 9, "promo": frame.index == 5}
    result = cleaned(frame, {"events": {"closed": policy, "promo": "replace"}}, flags=flags)
    assert list(result.corrected[[5, 9, 14]]) == [0, 0, pytest.approx(short_day, abs=4)]


def test_closed_days_do_not_make_a_promotion_look_absurd():
    frame = steady(140, freq="D")
    closed, promo = frame.index % 7 == 4, frame.index == 50
    frame["qty"] = np.select([closed, promo], [0, 700], frame.qty)
    assert not cleaned(frame, flags={"closed": closed, "promo": promo}).is_outlier.any()


@pytest.mark.parametrize("method", ["auto", *NAMED])
def test_holidays_are_kept_by_the_region_of_each_segment(method):
    frame = stores(length=120, freq="D", start="2023-12-01")
    frame.loc[frame.date.isin(pd.to_datetime(["2023-12-25", "2024-01-06"])), "qty"] = (
        0  # Epiphany is Bavarian
    )
    segments = [{"where": {"store": 2}, "holidays": "de-by"}, {"ids": "1_b", "holidays": None}]
    settings = {"detection_method": method, "holidays": "DE", "segments": segments, **FORMAT}
    result = cleaned(frame, settings)
    assert list(result.is_outlier[frame.qty == 0]) == [False, True, True, True, False, False, False, False]


def test_holidays_leave_months_alone_and_yield_to_a_declared_event():
    assert cleaned(steady(spikes=[11]), {"holidays": "US"}).is_outlier[11]
    frame = steady(freq="D")
    frame.loc[0, "qty"] = 0
    assert cleaned(frame, {"holidays": "US"}, flags={"stockout": frame.index == 0}).corrected[0] > 90


def test_the_holidays_package_is_imported_only_when_set():
    code = "import sys, forecastai.engine.cleaning; sys.exit('holidays' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(("freq", "week"), [("W-SAT", "2020-11-28"), ("W-MON", "2020-11-23")])
def test_black_friday_is_kept_whichever_day_dates_its_week(freq, week):
    frame = steady(70, freq=freq)
    frame.loc[frame.date == week, "qty"] = 400
    declared = cleaned(frame, events=events_of((None, "2020-11-27", "promo")))
    assert "Whether 2 weeks had an event depends on `week_label`" in summarise(declared.counts)["warnings"][0]
    assert not declared.is_outlier.any()
    assert not cleaned(frame, {"holidays": "US"}).is_outlier.any()
    assert cleaned(frame).is_outlier.sum() == 1


@pytest.mark.parametrize("short", [10, 11])
def test_a_stockout_raises_only_the_week_that_shows_it(short):
    frame = steady(70, freq="W-SAT")
    frame.loc[[10, 11], "qty"] = 97
    frame.loc[short, "qty"] = 70
    day = (frame.date[10] + pd.Timedelta(days=3)).date().isoformat()
    assert list(np.flatnonzero(cleaned(frame, events=events_of(("A", day, "stockout"))).is_outlier)) == [
        short
    ]


@pytest.mark.parametrize(("first", "last"), [(0, 13), (-6, 7), (0, 7)])
def test_an_event_of_whole_weeks_or_on_their_dates_leaves_no_doubt(first, last):
    frame = steady(70, freq="W-SAT")
    day = np.array([to_day(frame.date[10].date())], np.int32)
    result = cleaned(
        frame, events=replace(events_of(("A", "2020-01-01", "x")), starts=day + first, ends=day + last)
    )
    assert (list(np.flatnonzero(result.event >= 0)), result.counts.points_in_doubt) == ([10, 11], 0)


def test_a_grid_carries_its_context_slot_by_slot():
    frame = pd.concat([steady(3, name="short"), steady(9, freq="D", start="2020-12-23").drop(1)])
    price = np.array([0, 0, 0, 1, 2, np.nan, np.inf, 5, 6, 7, 8])
    table = replace(read_frame(frame).panel, drivers={"price": price}, flags={"promo": price == 5})
    settings = load_settings({"holidays": "US"})
    [(grid, _)] = Placer(table, None, settings, TODAY, TableCalendar()).grids()
    np.testing.assert_equal(grid.drivers["price"], [1, np.nan, 2, np.nan, np.nan, 5, 6, 7, 8])
    assert [grid.event_kinds[at] for at in grid.event[[2, 5]]] == ["public holiday", "promo"]
    assert (list(grid.series), list(np.flatnonzero(grid.holiday >= 0))) == ([1], [2])
    assert list(np.flatnonzero(np.isnan(grid.values) & ~np.isnan(grid.actual))) == [2, 5]
