"""`db load` restates quantities, but destroys none by accident. All data is synthetic."""

import re

import pandas as pd
import pytest

HEADER = "unique_id,date,qty\n"


def rows(first, last, freq, qty, name="A"):
    return "".join(f"{name},{day.date()},{qty}\n" for day in pd.date_range(first, last, freq=freq))


MONTHS = rows("2024-01-01", "2024-06-01", "MS", 3000)
WEEKS = rows("2024-01-01", "2024-06-30", "W-MON", 700)
DAYS = rows("2024-01-01", "2024-06-30", "D", 100)
BY_WEEK = ("--aggregate", "week")


@pytest.fixture
def load(db, tmp_path):
    def load(text, *options, header=HEADER, name="in.csv"):
        (tmp_path / name).write_text(header + text)
        return db.cli("db", "load", tmp_path / name, *options)

    return load


ACCIDENTS = {
    "an empty cell": (MONTHS, "B,2024-01-01,1\nA,2024-02-01,\n", (), "row 3 has no quantity.*3000"),
    "#N/A": (MONTHS, "A,2024-02-01,#N/A\n", (), "would erase the 3000"),
    "a line cut after the date": (MONTHS, "A,2024-01-01,3000\nA,2024-02-01", (), "would erase the 3000"),
    "a line cut in the number": (MONTHS, "A,2024-01-01,3000\nA,2024-02-01,30", (), "stops at 30"),
    "days over months": (MONTHS, rows("2024-06-01", "2024-06-02", "D", 100), (), "by month.*by day"),
    "weeks over months": (MONTHS, WEEKS, (), "by month.*by week.*--aggregate month"),
    "days over weeks": (WEEKS, DAYS, (), "by week.*by day"),
    "months over days": (DAYS, MONTHS, (), "by day.*by month"),
    "one month over days": (DAYS, "A,2024-02,2900\n", (), "by day.*by month"),
    "sums over days": (DAYS, rows("2024-03-04", "2024-03-10", "D", 100), BY_WEEK, "by day.*by week"),
    "months over quarters": (rows("2023-07-01", "2024-04-01", "QS", 9000), MONTHS, (), "by quarter"),
    "five days of a week": (WEEKS, rows("2024-03-04", "2024-03-08", "D", 100), BY_WEEK, "500 would replace"),
    "five days of each week": (WEEKS, rows("2024-03-04", "2024-03-29", "B", 100), BY_WEEK, "4 lower sums"),
    "a month less a day": (
        rows("2024-03-01", "2024-05-01", "MS", 3100).replace("04-01,3100", "04-01,3000"),
        rows("2024-03-01", "2024-05-30", "D", 100),
        ("--aggregate", "month"),
        "part of the month of 2024-05-01",
    ),
    "a morning": (DAYS, "A,2024-03-04 09:00,20\n", ("--aggregate", "day"), "part of the day"),
}


@pytest.mark.parametrize("case", ACCIDENTS)
def test_an_accident_is_refused_whole_unless_forced(db, load, case):
    stored, text, options, message = ACCIDENTS[case]
    assert load(stored).code == 0
    before = db.state()
    done = load(text, *options)
    assert (done.code, db.state()) == (2, before)
    assert re.search(f"{message}.*--force", done.err), done.err
    assert load(text, *options, "--force").code == 0
    assert db.state() != before


RESTATEMENTS = {
    "one month": (MONTHS, "A,2024-02-01,30\n", ()),
    "every month, in other units": (MONTHS, MONTHS.replace("3000", "3"), ()),
    "two months a quarter apart": (MONTHS, "A,2024-01-01,9000\nA,2024-04-01,9000\n", ()),
    "three Mondays of a daily series": (DAYS, rows("2024-03-04", "2024-03-18", "W-MON", 110), ()),
    "a whole week that fell": (WEEKS, rows("2024-03-04", "2024-03-10", "D", 50), BY_WEEK),
    "one of a five-day business's weeks": (
        WEEKS,
        rows("2024-03-04", "2024-03-28", "B", 140) + "A,2024-03-29,0\n",
        BY_WEEK,
    ),
    "daily and monthly series": (
        MONTHS + DAYS.replace("A", "B"),
        MONTHS.replace("3000", "1") + rows("2024-03-01", "2024-03-09", "D", 5, "B"),
        (),
    ),
    "a quantity that was missing": ("A,2024-01-01,\n", "A,2024-01-01,5\nA,2024-02-01,\n", ()),
}


@pytest.mark.parametrize("case", RESTATEMENTS)
def test_a_restatement_is_ordinary(load, case):
    stored, text, options = RESTATEMENTS[case]
    load(stored)
    assert load(text, *options, "--json").json["updated"]


def test_a_file_does_not_replace_another_of_the_same_name(db, load):
    north, series = MONTHS.replace("A,", ""), {"header": "date,qty\n", "name": "sales.csv"}
    load(north, **series)
    assert load(north.replace("3000", "5", 1), **series).code == 0
    done = load(north.replace("3000", "7"), **series)
    assert (done.code, db.one("SELECT sum(qty) FROM demand_actuals")) == (2, 15_005)
    assert "--series-name" in done.err
    assert load(north.replace("3000", "7"), "--series-name", "sales", **series).code == 0


@pytest.mark.parametrize("kind", ["date", "timestamp"])
def test_one_row_never_replaces_two(db, load, kind):
    db.sql("ALTER TABLE demand_actuals DROP CONSTRAINT demand_actuals_pkey, ADD store int")
    db.sql(f"DROP VIEW IF EXISTS corrected_demand; ALTER TABLE demand_actuals ALTER date TYPE {kind}")
    db.sql("ALTER TABLE demand_actuals ADD UNIQUE (unique_id, date, store)")
    db.sql(
        "INSERT INTO demand_actuals VALUES ('A', '2024-01-01 06:00', 3, 3, 1), ('A', '2024-01-01', 7, 7, 2)"
    )
    done = load("A,2024-01-01,7\n", "--force")
    assert (done.code, db.one("SELECT sum(qty) FROM demand_actuals")) == (2, 10)
    assert "has 2 rows for 'A' on 2024-01-01" in done.err
