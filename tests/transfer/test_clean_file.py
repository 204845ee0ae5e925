"""forecastai outliers clean"""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from tests import samples
from tests.database import cli, config_file

COLUMNS = (
    "unique_id date qty corrected_qty is_outlier "
    "expected lower_bound upper_bound z_score detection_method reason"
)


@pytest.fixture
def iqr(tmp_path):
    return config_file(tmp_path, detection_method="iqr", correction_method="clip")


def test_each_input_row_gets_its_verdict_in_place(tmp_path, iqr):
    long = samples.steady(spikes=[7])
    demand = pd.concat([long, samples.series([1, np.nan], name="short")]).sample(frac=1, random_state=0)
    demand.to_csv(tmp_path / "in.csv", index=False)
    done = cli(
        "outliers", "clean", tmp_path / "in.csv", "-o", tmp_path / "out.csv", "--config", iqr, "--json"
    )
    assert (done.json["points_changed"], done.json["series_skipped"]) == (1, {"too_short": 1})
    assert "2 series, 38 rows" in done.err

    out = pd.read_csv(tmp_path / "out.csv", parse_dates=["date"])
    assert list(out) == COLUMNS.split()
    pd.testing.assert_frame_equal(out.iloc[:, :3], demand.reset_index(drop=True), check_dtype=False)
    low, high = np.percentile(long.qty, [25, 75])
    np.testing.assert_array_equal(out.corrected_qty, out.qty.replace(1000, high + 1.5 * (high - low)))
    assert list(out.is_outlier) == list(out.reason.notna()) == list(out.qty == 1000)
    assert list(out.detection_method == "iqr") == list(out.upper_bound.notna()) == list(out.unique_id == "A")


def test_a_file_and_the_database_agree(tmp_path, db, iqr):
    samples.panel().to_csv(tmp_path / "in.csv", index=False)
    assert (
        cli("outliers", "clean", tmp_path / "in.csv", "-o", tmp_path / "out.csv", "--config", iqr).code == 0
    )
    db.ok("db", "load", tmp_path / "in.csv")
    assert db.run("--config", iqr)["points_changed"] >= 20
    db.ok("db", "export", tmp_path / "export.csv")
    cleaned = pd.read_csv(tmp_path / "out.csv").sort_values(["unique_id", "date"], ignore_index=True)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "export.csv"), cleaned.iloc[:, :4], check_exact=True)


def test_events_and_unfinished_periods_are_left_alone(tmp_path, iqr):
    demand = samples.steady(spikes=[2, 35])
    demand.loc[7, "qty"] = 200
    demand.to_csv(tmp_path / "in.csv", index=False)
    (tmp_path / "events.csv").write_text("unique_id,date,kind\nA,Aug 2020,promotion\n")
    options = ["--config", iqr, "--events", tmp_path / "events.csv", "--as-of", "2022-12-15"]
    assert "Wrote" in cli("outliers", "clean", tmp_path / "in.csv", "-o", tmp_path / "out.csv", *options).out
    out = pd.read_csv(tmp_path / "out.csv")
    assert list(out.index[out.qty != out.corrected_qty]) == [2]


def test_no_input_is_overwritten(tmp_path):
    for name in ("in.csv", "events.csv"):
        (tmp_path / name).write_text("mine")
    for name in ("in.csv", "events.csv"):
        done = cli(
            "outliers",
            "clean",
            tmp_path / "in.csv",
            "--events",
            tmp_path / "events.csv",
            "-o",
            tmp_path / name,
        )
        assert (done.code, (tmp_path / name).read_text()) == (2, "mine")
        assert "never overwritten" in done.err


def test_the_key_and_other_columns_come_back_after_ours(tmp_path):
    (tmp_path / "in.csv").write_text(
        "Store,Item,date,qty,margin,reason,=x,*\n01,A,2024-01-01,5,-1.50,=1+1,,7\n"
    )
    options = ["--id-column", "store", "--id-column", "item", "-o", tmp_path / "out.csv"]
    cli("outliers", "clean", tmp_path / "in.csv", *options)
    header, row = (line.split(",") for line in (tmp_path / "out.csv").read_text().splitlines())
    assert header == [*COLUMNS.split(), "Store", "Item", "margin", "reason_input", "'=x", "*_input"]
    assert (row[0], row[11:]) == ("01/A", ["01", "A", "-1.50", "'=1+1", "", "7"])


def test_other_columns_have_types_where_the_format_does(tmp_path):
    (tmp_path / "in.csv").write_text(
        "sku,date,qty,price,zip,n\nA,2024-01-01,5,-1.50,007,\nA,2024-02-01,5,2,8,3\n"
    )
    cli("outliers", "clean", tmp_path / "in.csv", "-o", tmp_path / "a.parquet")
    typed = pl.read_parquet(tmp_path / "a.parquet", columns=["unique_id", "date", "qty", "price", "zip", "n"])
    assert typed[:, 3:].rows() == [(-1.5, "007", None), (2, "8", 3)]
    typed.with_columns(photo=b"\xff", tags=[1], took=pl.duration(days=1)).write_parquet(
        tmp_path / "in.parquet"
    )
    for name in ("b.parquet", "b.csv", "b.xlsx"):
        assert cli("outliers", "clean", tmp_path / "in.parquet", "-o", tmp_path / name).code == 0
    assert pl.read_parquet(tmp_path / "b.parquet")[:, 11:].equals(
        pl.read_parquet(tmp_path / "in.parquet")[:, 3:]
    )
    assert ",-1.5,007,,ff,[1]," in (tmp_path / "b.csv").read_text()


def test_sparse_order_lines_are_judged_as_the_months_that_they_are_summed_into(tmp_path):
    days = pd.date_range("2021-01-01", periods=20, freq="3MS").union(
        [pd.Timestamp("2022-08-01")]
    ) + pd.Timedelta(days=14)
    qty = np.where(days == "2022-07-15", 300, np.arange(21) % 3 + 2)
    pd.DataFrame({"sku": "A", "date": days, "qty": qty}).to_csv(tmp_path / "in.csv", index=False)
    options = ["--aggregate", "month", "--as-of", "2026-01-01", "-o", tmp_path / "out.csv"]
    cli("outliers", "clean", tmp_path / "in.csv", *options)
    assert list(pd.read_csv(tmp_path / "out.csv").query("is_outlier").date) == ["2022-07-01"]
