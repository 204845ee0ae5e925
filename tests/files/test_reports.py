"""Pivot tables, totals, and order lines that stop in mid-period. All data is synthetic."""

import pandas as pd
import pytest

from forecastai.core.errors import InputError
from forecastai.core.panel import to_date
from forecastai.files.demand import read_demand
from forecastai.files.formats import delimited
from forecastai.files.options import ReadOptions

ACROSS = "sku,Jan 2024,Feb 2024\n"
BY_STORE = {"id_columns": ("store", "sku")}


@pytest.fixture(params=[delimited.BLOCK_CHARS, 10], ids=["one block", "a block a row"])
def read(tmp_path, request, monkeypatch):
    def read(text, **options):
        if text.count("\n") < 20:
            monkeypatch.setattr(delimited, "BLOCK_CHARS", request.param)
        (tmp_path / "sales.csv").write_text(text, encoding="utf-8")
        return read_demand(tmp_path / "sales.csv", ReadOptions(**options))

    return read


def test_a_pivot_names_each_group_once(read):
    rows = "S1,A,1,1\n,B,2,\nS1 Total,,3,1\nS2,A,3,3\n,C,4,4\nS2,,7,7\nGrand Total,,10,8\n"
    demand = read(f"store,{ACROSS}{rows}", **BY_STORE)
    assert demand.ids == ["S1/A", "S1/B", "S2/A", "S2/C"]
    assert "took 2 empty id cells from the row above; left out 'Grand Total/' and 2 more" in demand.understood


def test_an_empty_part_stays_empty_where_groups_are_written_out(read):
    assert read(f"store,{ACROSS}S1,A,1,1\nS1,B,2,2\n,C,4,4\n", **BY_STORE).ids == ["S1/A", "S1/B", "/C"]


@pytest.mark.parametrize(
    ("rows", "ids"),
    [
        *(
            (f"A,1,2\nB,4,5\n{label},5,7\n", "A B")
            for label in ("Total général", "Gesamtsumme", "Overall Result")
        ),
        ("Total,5,7\nA,1,2\nB,4,5\n", "A B"),
        ("A,1,2\nB,4,5\nSubtotal,5,7\nC,1,1\nSubtotal,1,1\nTotal,6,8\n", "A B C"),
        ("North Total,5,7\nA,1,2\nB,4,5\nSouth Total,1,1\nC,1,1\n", "A B C"),
        ("A,100,200\nB,400,500\nTotal,501,700\n", "A B"),
        ("A,1,2\nSUM,9,9\nB,4,5\nTotal,14,16\n", "A SUM B"),
        ("A,1,2\nB,4,5\nC,5,7\n", "A B C"),
    ],
)
def test_a_total_is_the_sum_of_other_rows(read, rows, ids):
    assert read(ACROSS + rows).ids == ids.split()


def test_a_total_that_does_not_add_up_is_kept_and_named(read):
    assert "kept 'Total' as series" in read(ACROSS + "A,1,2\nB,4,5\nTotal,50,70\n").understood


def lines(first, last, freq):
    return "sku,date,qty\n" + "".join(f"A,{day.date()},1\n" for day in pd.date_range(first, last, freq=freq))


@pytest.mark.parametrize(
    ("first", "last", "freq", "period", "kept"),
    [
        ("2023-01-28", "2023-12-03", "D", "month", "2023-02-01 2023-11-01"),
        ("2023-01-28", "2023-12-03", "D", "week", "2023-01-30 2023-11-27"),
        ("2023-01-28", "2023-12-03", "D", "quarter", "2023-04-01 2023-07-01"),
        ("2025-01-01", "2025-02-14", "D", "month", "2025-01-01 2025-01-01"),
        ("2021-01-04", "2021-07-30", "B", "month", "2021-01-01 2021-07-01"),
        ("2023-05-02", "2023-09-26", "B", "month", "2023-05-01 2023-08-01"),
        ("2024-01-02", "2024-03-08", "B", "week", "2024-01-01 2024-03-04"),
        ("2024-01-09", "2024-03-07", "B", "week", "2024-01-15 2024-02-26"),
        ("2024-01-07", "2024-04-21", "W-SUN", "month", "2024-01-01 2024-03-01"),
        ("2024-01-07", "2024-04-21", "W-SUN", "week", "2024-01-01 2024-04-15"),
        ("2024-01-31", "2024-11-30", "ME", "month", "2024-01-01 2024-11-01"),
        ("2024-02-01", "2024-12-01", "MS", "quarter", "2024-04-01 2024-10-01"),
        ("2024-01-08", "2024-06-26", "10D", "month", "2024-01-01 2024-06-01"),
    ],
)
def test_only_periods_that_the_file_covers_are_summed(read, first, last, freq, period, kept):
    demand = read(lines(first, last, freq), aggregate=period)
    assert f"{to_date(demand.dates[0])} {to_date(demand.dates[-1])}" == kept
    assert f"from {first} to {last}" in demand.understood
    assert ("covers only in part" in demand.understood) == (
        demand.values.sum() < len(pd.date_range(first, last, freq=freq))
    )


@pytest.mark.parametrize("period", ["week", "month"])
def test_a_few_days_do_not_pass_for_their_period(read, period):
    with pytest.raises(InputError, match=f"covers no whole {period}.*--keep-partial"):
        read(lines("2024-03-04", "2024-03-05", "D"), aggregate=period)
