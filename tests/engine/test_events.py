"""Events and segments, through every entrance."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import forecastai
from forecastai.db.read import reader as reading
from forecastai.engine import covering
from forecastai.engine import events as kernels
from tests.database import cli, config_file
from tests.samples import panel, series, steady

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
METHODS = ["auto", "iqr", "zscore", "stl_residuals", "hampel", "grubbs", "esd"]


def events_on(frame, positions, kind):
    return frame.iloc[positions][["unique_id", "date"]].assign(kind=kind)


@pytest.mark.parametrize("method", METHODS)
def test_promotions_half_of_the_time_are_kept_and_hide_no_fault(method):
    rng = np.random.default_rng(0)
    promoted = np.arange(150) // 3 % 2 == 1
    values = rng.poisson(np.where(promoted, 400, 100))
    values[61], values[100] = 300, 40_000  # a fault between promotions, and an absurd value in one
    frame = series(values, freq="W-MON")
    settings = {"detection_method": method, "correction_method": "expected"}
    cleaned = forecastai.clean(frame, settings, events=events_on(frame, np.flatnonzero(promoted), "promo"))
    assert (cleaned.corrected_qty == cleaned.qty)[promoted].drop(100).all()
    # Only `auto` knows what a promotion should have sold.
    assert cleaned.corrected_qty[100] == (pytest.approx(400, rel=0.1) if method == "auto" else 40_000)
    assert 70 < cleaned.corrected_qty[61] < 130
    assert list(np.flatnonzero(cleaned.is_outlier & promoted)) == [100]
    assert cleaned.reason[100].endswith("too high even for promo")


@pytest.mark.parametrize("kind", ["stockout", "Stock-Out", "Out of stock"])
def test_a_stockout_is_raised_but_never_lowered_and_a_return_is_left(kind):
    frame = steady()
    frame.loc[[5, 6, 7, 8], "qty"] = 0, 60, 130, -4
    cleaned = forecastai.clean(frame, events=events_on(frame, [5, 6, 7, 8], kind))
    assert list(cleaned.corrected_qty[5:9]) == [pytest.approx(100, abs=4), pytest.approx(100, abs=4), 130, -4]
    assert (cleaned.corrected_qty % 1 == 0).all()
    assert list(cleaned.detection_method[cleaned.is_outlier]) == ["event", "event"]
    assert cleaned.reason[5] == f"{kind.lower()}: no sales against the usual level"


def test_policies_can_be_changed_and_keep_wins_an_overlap():
    frame = steady(spikes=[5, 9])
    frame.loc[7, "qty"] = 0
    events = pd.concat(
        [
            events_on(frame, [5, 9], "promo"),
            events_on(frame, [7], "stockout"),
            events_on(frame, [9], "contract"),
        ]
    )
    cleaned = forecastai.clean(frame, {"events": {"promo": "replace", "stockout": "keep"}}, events=events)
    assert list(cleaned.corrected_qty[[5, 7, 9]]) == [pytest.approx(100, abs=4), 0, 1000]


def test_a_policy_that_meets_no_event_is_seen():
    frame = steady()
    with pytest.warns(UserWarning, match="no event of theirs covers a point: promo"):
        forecastai.clean(frame, {"events": {"promo": "replace"}}, events=events_on(frame, [5], "promotion"))


def test_with_no_correction_a_stockout_is_only_flagged():
    frame = steady().assign(qty=lambda rows: rows.qty.mask(rows.index == 5, 0))
    cleaned = forecastai.clean(frame, {"correction_method": "none"}, events=events_on(frame, [5], "stockout"))
    assert (cleaned.is_outlier[5], cleaned.corrected_qty[5]) == (True, 0)


@pytest.mark.parametrize(("label", "kept"), [("start", [5, 6]), ("end", [6, 7]), ("auto", [5, 6, 7])])
def test_an_event_covers_every_period_that_it_overlaps(label, kept):
    frame = steady(60, freq="W-MON")
    frame.loc[4:8, "qty"] = 300
    day = frame.date[5] + pd.Timedelta(days=6)
    events = pd.DataFrame(
        {"unique_id": [None], "date": day, "end_date": day + pd.Timedelta(days=2), "kind": "fair"}
    )
    cleaned = forecastai.clean(frame, {"detection_method": "iqr", "week_label": label}, events=events)
    assert list(np.flatnonzero(cleaned.corrected_qty == 300)) == kept


def test_a_series_that_is_nearly_all_events_is_skipped():
    frame, detector = steady(12, spikes=[0]), forecastai.OutlierDetector()
    detector.clean(frame, events=events_on(frame, range(4, 12), "promo"))
    assert detector.summary["series_skipped"] == {"too_short": 1}


@given(st.lists(st.tuples(st.integers(-5, 75), st.integers(0, 30), st.integers(0, 5)), max_size=8))
def test_the_covering_kernel_equals_its_twin(drawn):
    firsts = np.arange(0, 70, 7, dtype=np.int32)
    starts, lengths, ranks = np.array(sorted(drawn), np.int64).reshape(-1, 3).T.copy()
    days, strongest = (starts.astype(np.int32), (starts + lengths).astype(np.int32)), np.full(10, -1)
    slots = (np.array([0, 10]), firsts, firsts + 6, np.array([0]), False)
    covering.cover(*slots, np.array([0]), np.array([len(drawn)]), *days, ranks, strongest)
    assert list(strongest) == [
        max([r for s, n, r in drawn if s <= day + 6 and s + n >= day], default=-1) for day in firsts
    ]


@given(st.lists(st.sampled_from([np.nan, 0, 0.5, 1, 1.5, 2, 7, 30]), max_size=20))
def test_the_usual_lift_equals_its_twin(lifts):
    usual, known = np.empty(1), sorted(max(lift, 1) for lift in lifts if not np.isnan(lift))
    kernels.usual_lifts(np.array(lifts, float), np.array([0, len(lifts)]), usual)
    assert usual[0] == (known[-1 - len(known) // 4] if len(known) >= 5 else 2)


def test_the_first_matching_segment_sets_the_rules_and_an_empty_one_is_seen():
    frame = pd.concat([steady(spikes=[5], name=name) for name in ("B2B-1", "B2B-2", "007", "b2b-3")])
    segments = [
        {"name": "listed", "ids": ["B2B-2", "007"], "enabled": False},
        {"name": "contracts", "match": "B2B-*", "detection_method": "iqr", "iqr": {"multiplier": 3}},
        {"match": ["X?", "Y[0-9]"], "correction_method": "none"},
    ]
    detector = forecastai.OutlierDetector({"segments": segments})
    with pytest.warns(UserWarning, match="No series is in these segments: segment 3"):
        spikes = detector.clean(frame).loc[5]
    low, high = np.percentile(frame.qty[:36], [25, 75])
    assert list(spikes.corrected_qty) == [high + 3 * (high - low), 1000, 1000, pytest.approx(100, abs=4)]
    assert detector.summary["series_by_segment"] == {"listed": 2, "contracts": 1, "segment 3": 0}


def test_a_segment_can_switch_cleaning_on_for_its_series_alone(db, tmp_path):
    db.insert(panel(3))
    db.run("--config", config_file(tmp_path, enabled=False, segments=[{"ids": ["S001"], "enabled": True}]))
    assert set(db.outliers().unique_id) == {"S001"}


def test_database_file_and_python_agree_on_events_and_segments(db, tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "BATCH_ROWS", 130)
    frame = panel(30).sort_values(["unique_id", "date"], ignore_index=True)
    picked = np.random.default_rng(0).permutation(len(frame))
    for_all = pd.DataFrame(
        {"unique_id": [""], "date": frame.date[10], "end_date": frame.date[12], "kind": "holiday"}
    )
    events = pd.concat(
        [events_on(frame, picked[:300], "promo"), events_on(frame, picked[250:400], "stockout"), for_all]
    )
    config = config_file(
        tmp_path, segments=[{"match": "S01*", "detection_method": "hampel", "events": {"promo": "replace"}}]
    )
    frame.to_csv(tmp_path / "in.csv", index=False)
    events.to_csv(tmp_path / "events.csv", index=False)

    wanted = forecastai.clean(frame, config, events=events)
    assert forecastai.clean(frame, config, events=tmp_path / "events.csv").equals(wanted)
    files = (tmp_path / "in.csv", "--output", tmp_path / "out.csv", "--events", tmp_path / "events.csv")
    assert cli("outliers", "clean", *files, "--config", config).code == 0
    db.insert(frame)
    db.ok("events", "load", tmp_path / "events.csv")
    assert db.run("--config", config)["points_replaced_in_events"] > 100
    from_file = pd.read_csv(tmp_path / "out.csv", converters={"corrected_qty": float})
    assert list(db.demand().corrected_qty) == list(from_file.corrected_qty) == list(wanted.corrected_qty)
    assert list(db.outliers().reason) == list(from_file.reason.dropna()) == list(wanted.reason.dropna())


def test_events_can_be_loaded_again_listed_and_removed(db, tmp_path):
    db.insert(steady())
    path, header = tmp_path / "events.csv", "unique_id,date,end_date,kind\n"
    path.write_text(header + "A,2020-03-01,,promo\n,2020-12-24,2020-12-26,holiday\nA,2020-03-01,,promo\n")
    assert "2 added" in db.ok("events", "load", path).out
    path.write_text(header + "A,2020-03-01,,promo\n,2020-12-24,2020-12-31,holiday\n")
    assert "0 added, 1 given a new end" in db.ok("events", "load", path).out
    assert db.ok("events", "list", "--json", "--from", "2020-12-30").json == [
        {"unique_id": None, "date": "2020-12-24", "end_date": "2020-12-31", "kind": "holiday"}
    ]
    path.write_text(header + "A,2021-03-01,,promo\nnope,2020-03-01,,promo\n")
    refused = db.cli("events", "load", path, "--replace")
    assert (refused.code, "no series 'nope'" in refused.err) == (2, True)
    assert db.cli("events", "remove").code == 2
    assert "Removed 1" in db.ok("events", "remove", "--kind", "Promo").out
    assert db.sql("SELECT kind FROM forecastai_events") == [("holiday",)]
