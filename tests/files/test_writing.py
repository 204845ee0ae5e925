"""What we write is whole, safe in a spreadsheet, and reads back unchanged."""

import datetime as dt
import io
import subprocess
import sys
import zipfile

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from forecastai.core.errors import InputError
from forecastai.core.panel import to_date
from forecastai.files import writing
from forecastai.files.demand import read_demand
from forecastai.files.options import ReadOptions
from forecastai.files.writing import write_batches, write_table
from tests.database import cli
from tests.samples import steady

ENDINGS = [".csv", ".csv.gz", ".xlsx", ".parquet"]
IDS = st.text("'=+-@ \t\n\",;07Ee.\u0301\u00a0é", min_size=1, max_size=5) | st.sampled_from(
    ["NA", "Total", "_x000A_"]
)
QUANTITIES = st.floats() | st.sampled_from([1.234, 0.1 + 0.2])


@pytest.mark.parametrize("ending", ENDINGS)
@settings(derandomize=True, deadline=None, max_examples=40)
@given(rows=st.dictionaries(IDS, QUANTITIES, min_size=1))
def test_output_reads_back_unchanged(tmp_path_factory, ending, rows):
    path = tmp_path_factory.mktemp("out") / f"demand{ending}"
    days = np.arange(len(rows))
    write_table({"unique_id": list(rows), "date": days.astype("M8[D]"), "qty": list(rows.values())}, path)
    demand = read_demand(path, ReadOptions())
    assert demand.ids == list(rows)
    np.testing.assert_array_equal(demand.dates, days)
    np.testing.assert_array_equal(demand.values, list(rows.values()))


def test_text_never_becomes_a_formula(tmp_path):
    table = {"id": ["=1+1", "@A", " -2", "ok"], "qty": [-1.0, None, np.nan, 2]}
    write_table(table, stream := io.StringIO())
    assert stream.getvalue() == "id,qty\n'=1+1,-1.0\n'@A,\n' -2,\nok,2.0\n"
    write_table(table, tmp_path / "out.xlsx")
    sheet = zipfile.ZipFile(tmp_path / "out.xlsx").read("xl/worksheets/sheet1.xml")
    assert b"<t>=1+1</t>" in sheet
    assert b"<f>" not in sheet


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_failure_leaves_the_earlier_file(tmp_path, ending):
    def batches():
        yield pl.DataFrame({"date": [dt.date(2024, 1, 1)]})
        raise InputError("bad row")

    path = tmp_path / f"out{ending}"
    path.write_text("earlier")
    with pytest.raises(InputError, match="bad row"):
        write_batches(batches(), path)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "earlier"


def test_bad_targets(tmp_path, monkeypatch):
    source = tmp_path / "in.csv"
    source.write_text("mine")
    (tmp_path / "link.csv").symlink_to(source)
    monkeypatch.setattr(writing, "MAX_SHEET_ROWS", 1)
    for name, message in [
        ("link.csv", "never overwritten"),
        ("out.txt", "End its name in"),
        ("nowhere/out.csv", "no folder"),
        ("out.xlsx", "Write .csv or .parquet"),
    ]:
        with pytest.raises(InputError, match=message):
            write_table({"qty": [1, 2]}, tmp_path / name, [source, None])
    assert source.read_text() == "mine"


def test_a_workbook_gets_as_text_what_it_cannot_hold(tmp_path):
    days = [dt.date(1850, 1, 1), dt.date(1900, 1, 1), dt.date(2024, 1, 1)]
    ids = ["<r><t>A</t></r>", "B", "C"]
    write_table(
        {"unique_id": ids, "date": days, "qty": [1, 2, 3], "code": [2**53 + 1] * 3}, tmp_path / "a.xlsx"
    )
    demand = read_demand(tmp_path / "a.xlsx", ReadOptions())
    assert (demand.ids, list(map(to_date, demand.dates))) == (ids, days)
    assert demand.others[0][1][0] == "9007199254740993"
    with pytest.raises(InputError, match="32,767 characters"):
        write_table({"note": ["x" * 40_000]}, tmp_path / "a.xlsx")


def test_a_full_disk_gets_one_message(tmp_path):
    """A limit on the size of files makes each write fail as a full disk does."""
    script = f"""
import resource, sys, numpy, pathlib
from forecastai.files.writing import ForecastaiError, write_table
resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))
for ending in {ENDINGS}:
    for rows in (1, 5000):
        try:
            write_table({{"qty": numpy.random.rand(rows)}}, pathlib.Path(sys.argv[1], f"{{rows}}{{ending}}"))
        except ForecastaiError as error:
            print(error)
"""
    done = subprocess.run([sys.executable, "-Bc", script, tmp_path], capture_output=True, text=True)
    assert (done.stderr, done.stdout.count("Cannot write")) == ("", 5)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["1.csv", "1.csv.gz", "1.parquet"]


def test_a_workbooks_other_columns_come_back_in_one_type_each(tmp_path):
    rows = steady(8).assign(bin=7, weight=1.5, remark=[1, "new", *[None] * 6])
    with xlsxwriter.Workbook(tmp_path / "in.xlsx") as book:
        sheet = book.add_worksheet()
        for number, cells in enumerate([list(rows), *rows.astype({"date": str}).values.tolist()]):
            sheet.write_row(number, 0, cells)
    assert cli("outliers", "clean", tmp_path / "in.xlsx", "--output", tmp_path / "out.parquet").code == 0
    back = pl.read_parquet(tmp_path / "out.parquet").select("bin", "weight", "remark")
    assert (back.dtypes, back["remark"].to_list()[:3]) == (
        [pl.Int64, pl.Float64, pl.String],
        ["1", "new", None],
    )
