"""forecastai.clean and OutlierDetector."""

from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

import forecastai
from forecastai.engine import placing
from forecastai.transfer.frames import read_events, read_frame
from tests.files.test_planner import listed
from tests.samples import panel, series, steady

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
COLUMNS = """unique_id date qty other corrected_qty is_outlier expected lower_bound upper_bound z_score
             detection_method reason"""


def test_rows_come_back_in_the_callers_order_and_the_input_is_untouched():
    frame = panel().sample(frac=1, random_state=0).assign(other=1)
    copy, cleaned = frame.copy(), forecastai.clean(frame)
    assert list(cleaned.columns) == COLUMNS.split()
    assert cleaned.sort_index().equals(forecastai.clean(panel().assign(other=1)))
    cleaned.loc[:, ["qty", "corrected_qty"]] = 0
    assert frame.equals(copy)


@pytest.mark.parametrize("method", ["auto", "iqr", "stl_residuals", "hampel", "esd"])
def test_a_series_result_depends_on_no_other_series_or_thread(monkeypatch, method):
    frame = pd.concat([panel(12), steady(spikes=[3]), steady(400, name="B", freq="D")], ignore_index=True)
    settings = {"detection_method": method, "auto": {"related": False}}
    monkeypatch.setattr(placing, "CHUNK_SLOTS", 200)
    with ThreadPoolExecutor(3) as pool:
        alone = list(pool.map(lambda group: forecastai.clean(group[1], settings), frame.groupby("unique_id")))
    assert pd.concat(alone).sort_index().equals(forecastai.clean(frame, settings))


@pytest.mark.parametrize(
    "reshape",
    [
        lambda f: f.rename(columns={"date": "ds", "qty": "y"}),
        lambda f: f.drop(columns="unique_id"),
        lambda f: f.set_index("date").qty,
        lambda f: f.set_index(["unique_id", "date"]),
        lambda f: f.rename(columns={"date": "ds", "qty": "y"}).set_index(["unique_id", "ds"]).y,
        lambda f: f.rename(columns={"unique_id": "sku"}).assign(price=range(36)),
        lambda f: f.assign(date=f.date.dt.date, unique_id=7),
        lambda f: f.assign(date=f.date.dt.strftime("%Y-%m"), qty=f.qty.map(Decimal)),
        lambda f: f.assign(date=f.date.dt.to_period("M"), qty=f.qty.astype("Int64")),
        lambda f: f.assign(
            date=f.date.dt.tz_localize("Asia/Tokyo"), unique_id=f.unique_id.astype("category")
        ),
    ],
)
def test_usual_shapes_of_a_frame_give_one_result(reshape):
    frame = steady(spikes=[5])
    wanted, cleaned = forecastai.clean(frame), forecastai.OutlierDetector().clean(reshape(frame))
    assert list(cleaned.upper_bound) == list(wanted.upper_bound)
    assert list(np.flatnonzero(cleaned.is_outlier)) == [5]


def test_rows_that_are_not_judged_keep_their_qty_and_have_no_bounds():
    frame = pd.concat(
        [steady(spikes=[5]), steady(3, name="short"), steady(2, name="twice")], ignore_index=True
    )
    frame.loc[0, "unique_id"], frame.loc[1, "date"], frame.loc[[2, 3], "qty"] = None, pd.NaT, [np.nan, np.inf]
    frame.loc[40, "date"] = frame.date[39]
    with pytest.warns(UserWarning, match="two rows for one date: 'twice'"):
        cleaned = forecastai.clean(frame)
    left = cleaned.drop(range(4, 36))
    assert left.corrected_qty.equals(left.qty) and not left.is_outlier.any()
    assert (
        left[["expected", "lower_bound", "upper_bound", "z_score", "detection_method", "reason"]]
        .isna()
        .all()
        .all()
    )
    assert cleaned.is_outlier[5]


@pytest.mark.parametrize(
    ("columns", "name"),
    [
        ({"date": ["2022-02"]}, None),
        ({"date": ["2022-02-01"], "end": [pd.Period("2022-02").end_time]}, None),
        ({"ds": [pd.Period("2022-02")], "unique_id": [7.0]}, "7"),
        ({"start": [pd.Timestamp("2022-02-01", tz="Asia/Tokyo")], "end": ["2022-02-28"], "sku": ["A"]}, "A"),
        ({"date": [pd.Period("2022-02-01")], "end_date": [pd.Period("2022-02")], "unique_id": [None]}, None),
    ],
)
def test_events_are_the_same_from_a_frame_as_from_its_file(tmp_path, columns, name):
    frame = pd.DataFrame({**columns, "kind": " Stockout."})
    frame.to_csv(tmp_path / "events.csv", index=False, float_format="%g")
    for source in (frame, frame.set_index(frame.columns[0]), tmp_path / "events.csv"):
        assert listed(read_events(source, read_frame(steady()).panel)) == [
            (name, "2022-02-01", "2022-02-28", "stockout")
        ]


def test_an_empty_frame_gives_an_empty_result():
    assert forecastai.clean(steady()[:0]).shape == (0, 11)


@pytest.mark.parametrize(
    ("frame", "words"),
    [
        (steady().drop(columns="qty"), "qty or y"),
        (panel().rename(columns={"unique_id": "name"}), "no unique_id.*id_column"),
        (steady().assign(date="03/01/2024"), "'03/01/2024' in date is not a date"),
        (steady().assign(date=range(36)), "not a date.*pandas.date_range"),
        (steady().drop(columns="unique_id").assign(what=["A", "B"] * 18), "what has several values"),
        (
            steady().drop(columns="unique_id").assign(sku=[1, 2] * 18, item=3).set_index("sku"),
            "sku has several",
        ),
        (pl.LazyFrame(), r"not polars.LazyFrame. Call .collect"),
        (steady().assign(qty="1,5"), "'1,5' in qty is not a number"),
        ([1, 2, 3], "not list"),
    ],
)
def test_a_wrong_frame_is_refused_by_name(frame, words):
    with pytest.raises(forecastai.InputError, match=words):
        forecastai.clean(frame)


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (620, "6.2x the usual level"),
        (140, "40% above the usual level"),
        (35, "65% below the usual level"),
        (0, "no sales against the usual level"),
        (-5, "a net return against the usual level"),
        (123_400, "1,234x the usual level"),
    ],
)
def test_reasons_read_as_a_planner_would_say_them(value, reason):
    assert (
        forecastai.clean(series([99, 100, 101] * 4 + [value]), {"detection_method": "iqr"}).reason[12]
        == reason
    )


@pytest.mark.parametrize(
    ("freq", "cycle", "usual"), [("MS", 12, "March"), ("D", 7, "Friday"), ("QS", 4, "Q3")]
)
def test_a_reason_names_the_season(freq, cycle, usual):
    values = np.random.default_rng(0).poisson(np.tile(np.roll(np.linspace(300, 2000, cycle), 1), 6))
    values[2 + 3 * cycle] *= 6
    assert forecastai.clean(series(values, freq=freq)).reason[2 + 3 * cycle].endswith(f"x the usual {usual}")


def test_the_summary_speaks_up_when_a_method_flags_too_much_or_clip_changes_too_little():
    detector = forecastai.OutlierDetector({"detection_method": "stl_residuals"})
    detector.clean(panel(length=44, freq="MS"))
    too_many, in_place = detector.summary["warnings"]
    assert "of judged points are flagged" in too_many
    assert "correction_method: expected" in in_place
