"""What we write is whole, safe in a spreadsheet, and reads back unchanged."""

import datetime as dt
import io
import zipfile

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from forecastai.core.errors import InputError
from forecastai.files import writing
from forecastai.files.demand import read_demand
from forecastai.files.options import ReadOptions
from forecastai.files.writing import write_batches, write_table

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
