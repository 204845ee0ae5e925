"""Files that could be misread without a word. All data is synthetic."""

import datetime as dt
import gzip

import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from forecastai.core.errors import InputError
from forecastai.files.demand import read_demand
from forecastai.files.formats import delimited, sheet
from forecastai.files.options import ReadOptions
from tests.files.test_demand import rows_of


@pytest.fixture(params=[delimited.BLOCK_CHARS, 200], ids=["one block", "small blocks"])
def save(tmp_path, request, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARS", request.param)

    def save(*lines):
        (tmp_path / "sales.csv").write_text("\n".join(lines) + "\n", encoding="utf-8")
        return tmp_path / "sales.csv"

    return save


@pytest.mark.parametrize(
    ("header", "cells", "qty"),
    [
        ("QUANTITYORDERED,PRICEEACH,SALES", "36,41.5,1494.0", 36),
        ("UNITSSOLD,Temperature", "36,20", 36),
        ("Holiday_Flag,Weekly_Sales,Temperature", "0,502.5,20", 502.5),
        ("BUSINESSUNITS,Sales", "3,36", 36),
    ],
)
def test_the_quantity_is_found_by_its_words(save, header, cells, qty):
    assert rows_of(save(f"PRODUCTCODE,ORDERDATE,{header}", f"A,2024-01-01,{cells}"))[0][2] == qty


@pytest.mark.parametrize("header", ["QUANTITYORDERED,SALES", "Sold,Sales", "Weekly Sales,Value"])
def test_two_columns_that_may_be_the_quantity_need_the_option(save, header):
    with pytest.raises(InputError, match=r"the quantity may be in any of .*--qty-column"):
        rows_of(save(f"sku,date,{header},Price", "A,2024-01-01,36,1494,3"))


NO_HEADER = [f"0412,2,2022,{month},{month}00 " for month in range(1, 9)]
BY_POSITION = {"id_columns": ("#1",), "date_columns": ("#3", "#4"), "qty_columns": ("#5",)}


@pytest.mark.parametrize("above", [[], ["Export of 2022", ""], ["Title", "a,b,c,d,e"]])
def test_columns_named_by_position_need_no_header(save, above):
    rows = rows_of(save(*above, *NO_HEADER), **BY_POSITION)
    assert rows == [("0412", f"2022-0{month}-01", 100 * month) for month in range(1, 9)]


def test_no_row_of_demand_passes_for_a_header(save):
    with pytest.raises(InputError, match="row 1: 'n/a 1' is not a date"):
        rows_of(save("0412,2,n/a,1,5", *NO_HEADER), **BY_POSITION)
    with pytest.raises(InputError, match="row 3: the date is missing"):
        rows_of(save("a,b,c", "A,2024-01,1", "A,,1", "A,2024-03,1", "A,2024-04,1"), date_columns=("#2",))
    with pytest.raises(InputError, match="row 1: this is a row of demand"):
        rows_of(save("A,2024-01,1", "A,2024-02,2", "sku,date,qty", "B,2024-01,3"))


def midnights(zone, form="%Y-%m-%dT%H:%M:%SZ", last="2024-04-12"):
    days = pd.date_range("2024-03-20", last, tz=zone).tz_convert("UTC")
    return "sku,date,qty", *(f"A,{day:{form}},1" for day in days)


@pytest.mark.parametrize(
    ("zone", "form", "last"),
    [
        ("Europe/London", "%Y-%m-%dT%H:%M:%SZ", "2024-04-12"),
        ("Europe/London", "%d.%m.%Y %H:%M", "2024-04-12"),
        ("Europe/Berlin", "%Y-%m-%d %H:%M+00:00", "2024-03-25"),
        ("Asia/Kolkata", "%m/%d/%Y %I:%M %p UTC", "2024-04-12"),
    ],
)
def test_local_midnights_in_utc_need_their_zone(save, zone, form, last):
    path = save(*midnights(zone, form, last))
    for options in ({}, {"aggregate": "day"}):
        with pytest.raises(InputError, match="--timezone"):
            rows_of(path, **options)
    days = [str(day.date()) for day in pd.date_range("2024-03-20", last)]
    assert [row[1] for row in rows_of(path, timezone=zone)] == days


def test_other_times_keep_their_day(save):
    assert rows_of(save(*midnights("America/New_York")))[0][1] == "2024-03-20"
    assert rows_of(save(*midnights("Europe/Berlin", last="2024-03-25")), timezone="UTC")[0][1] == "2024-03-19"
    local = save("sku,date,qty", "A,2024-03-20 00:00,1", "A,2024-03-21 03:00+02:00,1")
    assert [row[1] for row in rows_of(local, timezone="UTC")] == ["2024-03-20", "2024-03-21"]
    with pytest.raises(InputError, match="--timezone Berlin is unknown"):
        rows_of(local, timezone="Berlin")


def test_stored_times_are_judged_as_written_ones(tmp_path):
    days = pl.datetime_range(dt.date(2024, 3, 30), dt.date(2024, 4, 2), time_zone="Europe/Berlin", eager=True)
    path = tmp_path / "sales.parquet"
    pl.DataFrame({"date": days, "qty": 1}).write_parquet(path)
    local = rows_of(path)
    pl.DataFrame({"date": days.dt.convert_time_zone("UTC"), "qty": 1}).write_parquet(path)
    with pytest.raises(InputError, match="--timezone"):
        rows_of(path)
    assert rows_of(path, timezone="Europe/Berlin") == local
    assert local[0][1] == "2024-03-30"


def till(first, last):
    """From 9 to 17, but to 12 on Saturdays."""
    hours = pd.date_range(first, last, freq="h")
    is_open = (hours.hour >= 9) & (hours.hour <= [12 if hour.weekday() == 5 else 17 for hour in hours])
    return "timestamp,qty", *(f"{hour},1" for hour in hours[is_open])


@pytest.mark.parametrize(
    ("first", "last", "period", "kept"),
    [
        ("2025-03-03 09:00", "2025-03-16 09:00", "day", "2025-03-03 2025-03-15"),
        ("2025-03-03 15:00", "2025-03-16 17:00", "day", "2025-03-04 2025-03-16"),
        ("2025-03-03 09:00", "2025-03-29 12:00", "day", "2025-03-03 2025-03-29"),
        ("2025-03-03 09:00", "2025-04-01 12:00", "day", "2025-03-03 2025-03-31"),
        ("2025-03-03 09:00", "2025-03-30 10:00", "week", "2025-03-03 2025-03-17"),
    ],
)
def test_a_day_that_stops_early_is_partial(save, first, last, period, kept):
    rows = rows_of(save(*till(first, last)), aggregate=period)
    assert f"{rows[0][1]} {rows[-1][1]}" == kept


@pytest.mark.parametrize("placeholder", ["0001-01-01", "1753-01-01", "1900-01-01", "9999-12-31"])
def test_a_placeholder_date_is_read_and_is_no_edge_of_the_file(save, placeholder):
    lines = [f"A,{day.date()},1" for day in pd.date_range("2024-01-20", "2024-03-10")]
    path = save("sku,date,qty", f"A,{placeholder},1", *lines)
    assert rows_of(path)[0][1] == placeholder
    assert [row[2] for row in rows_of(path, aggregate="month")] == [1, 29]


def test_ids_that_lost_digits_are_refused(tmp_path, save):
    with xlsxwriter.Workbook(tmp_path / "sales.xlsx") as book:
        page = book.add_worksheet()
        for at, row in enumerate([["sku", "date", "qty"], ["A", "2024-01", 1], [2**53 + 1, "2024-01", 1]]):
            page.write_row(at, 0, row)
    with pytest.raises(InputError, match=r"row 3: the id .* was saved as a number"):
        rows_of(tmp_path / "sales.xlsx")
    with pytest.raises(InputError, match=r"row 2: the id '4.00638E\+12' was saved as a number"):
        rows_of(save("sku,date,qty", "4.00638E+12,2024-01,1"))
    pl.DataFrame({"sku": [2**53 + 1], "date": "2024-01", "qty": 1}).write_parquet(tmp_path / "sales.parquet")
    assert rows_of(tmp_path / "sales.parquet")[0][0] == "9007199254740993"


@pytest.mark.parametrize(("last", "is_named"), [(9, True), (10, False)])
def test_a_total_with_an_ordinary_label_is_named(save, last, is_named):
    path = save("sku,2024-01,2024-02,2024-03", "A,1,0,4", f"Company,3,5,{last}", "B,2,5,5")
    said = read_demand(path, ReadOptions()).understood
    assert ("kept 'Company', but it is the sum of all other series" in said) == is_named


def test_unused_parquet_columns_may_have_any_type(tmp_path):
    table = {"sku": [b"A"], "date": dt.date(2024, 1, 1), "qty": 1, "photo": [b"\xff\xfe"], "box": [{"a": 1}]}
    pl.DataFrame(table).write_parquet(tmp_path / "sales.parquet")
    assert rows_of(tmp_path / "sales.parquet") == [("A", "2024-01-01", 1)]


def test_a_file_that_would_fill_memory_is_refused_at_once(tmp_path):
    path = tmp_path / "sales.csv.gz"
    path.write_bytes(gzip.compress(b"," * 4_000_000 + b"\n") * 200)
    with pytest.raises(InputError, match=f"columns are over the limit of {sheet.MAX_COLUMNS:,}"):
        rows_of(path)
    path.write_bytes(gzip.compress(b"sku,date,qty" + b",x" * 1000 + b"\nA,2024-01,1" + b"\n" * 100_000))
    with pytest.raises(InputError, match="most rows have few"):
        rows_of(path)
