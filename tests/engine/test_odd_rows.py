"""One odd row never spoils a series, and a sparse series takes its table's calendar."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import forecastai
from forecastai.core.panel import Panel
from forecastai.core.settings import Settings
from forecastai.engine.catalog.batches import OnePanel
from forecastai.engine.catalog.catalog import Catalog
from forecastai.engine.catalog.learning import learn
from forecastai.engine.cleaning import clean_panel
from forecastai.engine.placing import Placer
from forecastai.engine.summary import require_judged
from forecastai.transfer.frames import read_frame
from tests.database import cli
from tests.grids import seeded
from tests.samples import panel, series, steady

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
TODAY = dt.date(2026, 6, 15)


def saturdays():
    """Twenty weeks with a peak on each Saturday, and one fault."""
    values = np.random.default_rng(0).poisson(np.tile([100, 100, 100, 100, 100, 400, 100], 20))
    values[50] = 900
    return series(values, start="2024-01-01", freq="D").assign(date=lambda rows: rows.date.dt.date)


def with_rows(frame, dates, qty=5.0):
    extra = pd.DataFrame({"unique_id": "A", "date": list(map(dt.date.fromisoformat, dates)), "qty": qty})
    return pd.concat([frame, extra], ignore_index=True)


@pytest.mark.parametrize("qty", [5.0, np.nan])
@pytest.mark.parametrize("missing", ["unknown", "zero"])
@pytest.mark.parametrize(
    "dates",
    [["1900-01-01"], ["1970-01-01"], ["0001-01-01", "1899-12-30", *["1900-01-01"] * 200, "9999-12-31"]],
)
def test_placeholder_dates_are_set_aside_and_named(dates, missing, qty):
    detector = forecastai.OutlierDetector({"missing_periods": missing})
    cleaned = detector.clean(with_rows(saturdays(), dates, qty))
    assert cleaned[:140].equals(forecastai.clean(saturdays()))
    assert list(np.flatnonzero(cleaned.is_outlier)) == [50]
    summary = detector.summary
    assert (summary["rows_with_stray_dates"], summary["rows_unfinished"]) == (len(dates), 0)
    assert (summary["series_with_stray_dates"], summary["series_with_repeated_dates"]) == (["A"], [])
    assert all(date in summary["warnings"][0] for date in dates)


def test_a_placeholder_costs_no_slots_and_a_long_pause_is_no_placeholder():
    def slots(frame):
        table = read_frame(frame).panel
        calendar = learn(OnePanel(table), Settings(), TODAY).calendar
        return [len(grid.values) for grid, _ in Placer(table, None, Settings(), TODAY, calendar).grids()]

    assert slots(with_rows(saturdays(), ["1970-01-01"])) == [140]
    assert slots(pd.concat([steady(12, start="2000-01-01"), steady(24, start="2020-01-01")])) == [264]


@pytest.mark.parametrize("method", ["auto", "iqr", "hampel"])
@pytest.mark.parametrize("freq", ["D", "B", "W", "MS", "10D"])
def test_a_repeated_date_leaves_only_its_period_unjudged(freq, method):
    frame = steady(spikes=[5], freq=freq)
    detector = forecastai.OutlierDetector({"detection_method": method, "missing_periods": "zero"})
    cleaned = detector.clean(frame.iloc[[*range(36), 0, 20, 20, 35]])
    assert list(np.flatnonzero(cleaned.is_outlier)) == [5]
    assert set(cleaned.index[cleaned.upper_bound.isna()]) == {0, 20, 35}
    assert (detector.summary["series_with_repeated_dates"], detector.summary["series_skipped"]) == (["A"], {})
    assert len(detector.summary["warnings"]) == 1


def test_odd_rows_spoil_nothing_in_a_database_or_a_file(bare, tmp_path):
    frame = with_rows(saturdays(), ["0001-01-01", "1899-12-30", "9999-12-31"])
    wanted = forecastai.clean(frame).corrected_qty
    frame.to_csv(tmp_path / "in.csv", index=False)
    assert cli("outliers", "clean", tmp_path / "in.csv", "--output", tmp_path / "out.csv").code == 0
    assert list(pd.read_csv(tmp_path / "out.csv").corrected_qty) == list(wanted)
    bare.sql("CREATE TABLE demand_actuals (unique_id text, date date, qty float8)")
    bare.ok("db", "upgrade")
    bare.insert(with_rows(frame, ["2024-03-05"]))
    assert bare.run()["rows_with_stray_dates"] == 3
    [(date, corrected)] = bare.sql(
        "SELECT date, corrected_qty FROM demand_actuals WHERE corrected_qty <> qty"
    )
    assert (date, corrected) == (frame.date[50], pytest.approx(wanted[50], abs=2))


@pytest.mark.parametrize("labels", ["SMS-16", "SMS", "SME"])
def test_half_months_keep_their_season(labels):
    values = np.random.default_rng(0).poisson(250, 96)
    values[22::24] *= 3
    values[30] *= 3
    frame, detector = series(values, freq=labels), forecastai.OutlierDetector()
    assert list(np.flatnonzero(detector.clean(frame).is_outlier)) == [30]
    assert detector.summary["series_by_frequency"] == {"semi_monthly": 1}
    for as_of, unfinished in (("2023-12-31", 1), ("2024-01-01", 0)):
        detector.clean(frame, as_of=as_of)
        assert detector.summary["rows_unfinished"] == unfinished


def frequencies(frame, **settings):
    detector = forecastai.OutlierDetector({"detection_method": "iqr", "min_observations": 2, **settings})
    detector.clean(frame)
    return detector.summary["series_by_frequency"]


@pytest.mark.parametrize(
    ("freq", "kept", "alone", "name"),
    [
        ("MS", [0, 3, 9, 12, 21], "quarterly", "monthly"),
        ("MS", [0, 2, 8, 12, 22, 24], "irregular", "monthly"),
        ("D", [0, 3, 11, 13, 26, 31, 50], "irregular", "daily"),
        ("W-MON", [0, 2, 8, 12, 22, 24], "irregular", "weekly"),
        ("14D", [0, 3, 11, 13, 26, 31, 50], "irregular", "fortnightly"),
    ],
)
def test_a_sparse_series_takes_the_calendar_of_its_table_in_any_batch(freq, kept, alone, name):
    sparse = steady(60, name="sparse", freq=freq, spikes=[kept[2]]).iloc[kept]
    frame = pd.concat([panel(3, freq=freq), sparse])
    assert (frequencies(sparse), frequencies(frame)) == ({alone: 1}, {name: 4})
    table, settings = read_frame(frame).panel, Settings(min_observations=2, detection_method="iqr")
    catalog = Catalog.from_bytes(learn(OnePanel(table), settings, TODAY).to_bytes())
    batch = clean_panel(table.take([3])[0], settings, TODAY, catalog=catalog)
    assert batch.counts.series_by_frequency == {name: 1}


@pytest.mark.parametrize(
    ("table", "other", "name"),
    [
        ("MS", steady(6, freq="QS"), "quarterly"),
        ("MS", steady(20, freq="QS").iloc[[0, 1, 4, 5, 7, 10, 11, 15, 16]], "quarterly"),
        ("MS", steady(6, freq="YS"), "irregular"),
        ("D", steady(9, freq="W").iloc[[0, 1, 4, 5, 8]], "weekly"),
        ("W-MON", steady(90, freq="D").iloc[[0, 9, 25, 38, 60, 80]], "irregular"),
        ("B", steady(90, freq="D").iloc[[0, 3, 11, 13, 26, 31]], "irregular"),
    ],
)
def test_a_series_with_a_calendar_of_its_own_or_off_the_tables_keeps_it(table, other, name):
    assert frequencies(pd.concat([panel(30, freq=table), other]))[name] == 1


@seeded
@given(st.lists(st.lists(st.integers(-3, 40) | st.integers(-700_000, 2_900_000), max_size=30), min_size=1))
def test_every_row_is_accounted_for_whatever_the_dates(dates):
    days = np.array([day for own in dates for day in sorted(own)], np.int32)
    offsets = np.cumsum([0, *map(len, dates)])
    table = Panel(list(map(str, range(len(dates)))), offsets, days, np.arange(len(days)) % 7 + 1.0)
    result = clean_panel(table, Settings(detection_method="iqr", min_observations=1), TODAY)
    counts = result.counts
    assert counts.series_judged + counts.series_skipped.total() == len(dates)
    assert counts.points_judged + counts.rows_unfinished + counts.stray_by_day.total() <= len(days)
    for own, methods in zip(dates, np.split(result.method, offsets[1:-1]), strict=True):
        assert all(own.count(day) == 1 for day in np.array(sorted(own))[methods >= 0])


def test_only_a_mistake_that_leaves_nothing_to_judge_fails():
    def check(frame, **settings):
        require_judged(clean_panel(read_frame(frame).panel, Settings(**settings), TODAY).counts)

    twice = pd.concat([steady(), steady()])
    with pytest.raises(forecastai.InputError, match=r"several rows for one date, like 'A'.*part of the key"):
        check(twice)
    with pytest.raises(forecastai.InputError, match="`frequency` setting"):
        check(steady(freq="D"), frequency="monthly")
    for frame in (steady(3), steady()[:0], pd.concat([twice, panel(3, length=2)])):
        check(frame)
    check(twice, enabled=False)
