"""Frames of each kind, with keys of several columns and context."""

import subprocess
import sys
from decimal import Decimal

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pytest

import forecastai
from forecastai.core.settings import Context
from forecastai.transfer.frames import Names, read_frame
from tests.database import cli, config_file
from tests.samples import steady

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
OURS = "corrected_qty is_outlier expected lower_bound upper_bound z_score detection_method reason"
CONTEXT = {"groups": ["store", "item", "brand"], "drivers": ["price"], "events": {"stockout": "empty"}}


def sales():
    """Two stores by two items, shuffled. Each has a spike in June 2020 and a stock-out in October."""
    frames = [
        steady(spikes=[5]).drop(columns="unique_id").assign(store=store, item=item, brand=brand, price=1.5)
        for store in (7, 12)
        for item, brand in (("a", "x"), ("b", "y"))
    ]
    frame = pd.concat(frames).assign(empty=lambda rows: rows.index == 9)
    frame.loc[9, "qty"], frame.loc[3, ["price", "qty"]], frame.loc[35, "brand"] = 70, np.nan, None
    return frame.sample(frac=1, random_state=0).reset_index(drop=True)


def as_kind(frame, kind):
    if kind == "pandas":
        return frame
    if kind == "arrow":
        pytest.importorskip("pyarrow")
    cells = frame.astype(object).where(frame.notna(), None)
    table = pl.DataFrame({name: column.tolist() for name, column in cells.items()})
    return table.to_arrow() if kind == "arrow" else table


@pytest.mark.parametrize("kind", ["pandas", "polars", "arrow"])
def test_a_frame_comes_back_as_its_kind_and_equals_its_file(tmp_path, kind):
    frame = sales()
    events = pd.DataFrame(
        {"store": [7, 12], "item": [None, "b"], "date": pd.Timestamp("2020-06-10"), "kind": "promo"}
    )
    config = config_file(
        tmp_path, context=CONTEXT, segments=[{"where": {"brand": "y"}, "detection_method": "iqr"}]
    )
    given = as_kind(frame, kind)
    cleaned = forecastai.clean(given, config, events=as_kind(events, kind))
    assert type(cleaned) is type(given)
    got = nw.from_native(cleaned)
    assert got.columns == [*frame.columns, *OURS.split()]
    assert got.select(list(frame.columns)).to_native().equals(given)
    assert got["corrected_qty"].null_count() == got["upper_bound"].null_count() == 4
    flagged = got.filter(nw.col("is_outlier"), nw.col("corrected_qty") != nw.col("qty")).sort("date")
    assert flagged["detection_method"].to_list() == ["auto"] + ["event"] * 4
    assert (flagged["store"][0], flagged["item"][0]) == (12, "a")

    frame.to_csv(tmp_path / "in.csv", index=False)
    events.to_csv(tmp_path / "events.csv", index=False)
    files = (tmp_path / "in.csv", "--output", tmp_path / "out.parquet", "--events", tmp_path / "events.csv")
    assert cli("outliers", "clean", *files, "--config", config).code == 0
    written = pl.read_parquet(tmp_path / "out.parquet")
    for name in ("corrected_qty", "upper_bound", "is_outlier"):
        np.testing.assert_array_equal(got[name].to_numpy(), written[name].to_numpy())
    assert got["reason"].drop_nulls().to_list() == written["reason"].drop_nulls().to_list()


@pytest.mark.parametrize(
    "change",
    [
        pl.col("date").cast(pl.Date),
        pl.col("date").dt.to_string("%Y-%m-%d"),
        pl.col("date").dt.replace_time_zone("Asia/Tokyo"),
        pl.col("qty").cast(pl.Int16),
        pl.col("qty").cast(pl.Decimal(9, 2)),
        pl.col("item", "brand").cast(pl.Categorical),
        pl.col("store").cast(pl.Decimal(20, 0)) + Decimal(2**60),
        pl.col("empty").replace_strict({True: "Yes", False: ""}),
        pl.when("empty").then(True).alias("empty"),
        pl.lit(None).alias("price"),
    ],
    ids=str,
)
@pytest.mark.parametrize("arrow", [False, True])
def test_the_types_of_polars_and_arrow_give_one_result(change, arrow):
    frame = as_kind(sales(), "polars").with_columns(change)
    if arrow:
        pytest.importorskip("pyarrow")
    cleaned = forecastai.clean(frame.to_arrow() if arrow else frame, {"context": CONTEXT})
    wanted = forecastai.clean(
        sales(), {"context": {**CONTEXT, "drivers": ["price"] * ("lit" not in str(change))}}
    )
    np.testing.assert_array_equal(nw.from_native(cleaned)["is_outlier"].to_numpy(), wanted.is_outlier)


@pytest.mark.parametrize("kind", ["pandas", "polars", "arrow"])
def test_rows_without_a_whole_key_and_empty_frames_come_back_unjudged(kind):
    frame = sales().astype({"store": "Int64"})
    spike = frame.index[frame.qty == 1000]
    frame.loc[spike[0], "store"], frame.loc[spike[1], "item"], frame.loc[spike[2], "date"] = (
        None,
        None,
        pd.NaT,
    )
    cleaned = nw.from_native(forecastai.clean(as_kind(frame, kind), {"context": CONTEXT}))
    assert list(cleaned["corrected_qty"].to_numpy()[spike] == 1000) == [True, True, True, False]
    undated = forecastai.clean(as_kind(frame.assign(date=None), kind), {"context": CONTEXT})
    np.testing.assert_array_equal(nw.from_native(undated)["corrected_qty"].to_numpy(), frame.qty)
    nothing = nw.from_native(as_kind(frame, kind)).head(0).to_native()
    assert forecastai.clean(nothing, {"context": CONTEXT}).shape == (0, 15)


@pytest.mark.parametrize(
    ("renamed", "groups", "named", "first"),
    [
        ({}, None, None, "7/a"),
        ({}, None, ["item", "store"], "a/7"),
        ({"store": "agency", "item": "line"}, ["agency", "line"], None, "7/a"),
        ({"store": "agency"}, ["agency", "brand", "price"], None, "7/a"),
        ({"brand": "product_name"}, ["store", "item"], None, "7/a"),
    ],
)
def test_the_key_is_named_or_found_as_in_a_file(renamed, groups, named, first):
    frame = sales().sort_values(["store", "item"]).rename(columns=renamed)
    panel = read_frame(frame, Context(groups=groups), Names(named)).panel
    assert (len(panel.ids), panel.ids[0], len(panel.key)) == (4, first, 2)


def test_other_columns_can_be_named_and_one_called_like_ours_makes_way():
    frame = steady(spikes=[5]).set_axis(["thing", "month", "sold"], axis=1).assign(reason="theirs")
    cleaned = forecastai.clean(frame, id_column="thing", date_column="month", qty_column="sold")
    assert list(cleaned.columns) == ["thing", "month", "sold", "reason_input", *OURS.split()]
    assert (cleaned.reason_input[5], cleaned.is_outlier[5]) == ("theirs", True)


@pytest.mark.parametrize("kind", ["pandas", "polars"])
@pytest.mark.parametrize(
    ("changes", "context", "options", "words"),
    [
        ({}, {"drivers": ["cost"]}, {}, "context.drivers needs a column named cost"),
        ({}, {"groups": ["region"]}, {}, "context.groups needs a column named region"),
        ({}, {"drivers": ["item"]}, {"id_column": ["store", "item"]}, "'[ab]' in item is not a number"),
        ({"empty": "maybe"}, CONTEXT, {}, "'maybe' in empty is not true or false"),
        ({}, {}, {"id_column": "item"}, "No series can be judged.*part of the key"),
        ({}, {}, {"id_column": ["shop", "item"]}, "needs a column named shop"),
        ({"store": ["1", "1/2"] * 72, "item": ["2/3", "3"] * 72}, {}, {}, "both have the id '1/2/3'"),
    ],
)
def test_a_wrong_column_gets_one_message(changes, context, options, words, kind):
    with pytest.raises(forecastai.InputError, match=words):
        forecastai.clean(as_kind(sales().assign(**changes), kind), {"context": context}, **options)


def test_pandas_and_polars_need_no_pyarrow():
    code = """if True:
        import sys
        sys.modules["pyarrow"] = None
        import forecastai
        from tests.transfer.test_frames import CONTEXT, as_kind, sales
        for kind in ("pandas", "polars"):
            events = as_kind(sales()[["store", "date"]][:1].assign(kind="promo"), kind)
            cleaned = forecastai.clean(as_kind(sales(), kind), {"context": CONTEXT}, events=events)
            assert cleaned["is_outlier"].any()
    """
    subprocess.run([sys.executable, "-c", code], check=True)
