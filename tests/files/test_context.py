"""Groups, drivers and flags beside the quantity. All data is synthetic."""

import numpy as np
import pytest

from forecastai.core.errors import InputError
from forecastai.core.settings import Context, Settings
from forecastai.files.demand import read_demand
from forecastai.files.options import ReadOptions


@pytest.fixture
def read(tmp_path):
    def read(text, context, **options):
        (tmp_path / "sales.csv").write_text(text, encoding="utf-8")
        return read_demand(tmp_path / "sales.csv", ReadOptions(**options), Context(**context))

    return read


def test_the_named_columns_follow_their_rows_into_the_panel(read):
    text = (
        "Store;Item;date;sold;Price;promo;Out of stock;category\n"
        "1;A;2024-03-01;5;2,5;yes;TRUE;\n"
        "2;A;2024-01-01;6;;0;;\n"
        "1;A;2024-01-01;7;1.000,5;No;0;toys\n"
        "1;A;2024-02-01;8;3;1;x;games\n"
    )
    context = {
        "groups": ["store", "item", "category"],
        "drivers": ["price", "promo"],
        "events": {"stockout": "out_of_stock"},
    }
    panel, _ = read(text, context).to_panel()
    assert (panel.ids, panel.key, list(panel.values)) == (["1/A", "2/A"], ("store", "item"), [7, 8, 5, 6])
    assert panel.attributes == {"store": ["1", "2"], "item": ["A", "A"], "category": ["games", None]}
    np.testing.assert_array_equal(panel.drivers["price"], [1000.5, 3, 2.5, np.nan])
    assert list(panel.drivers["promo"]) == [0, 1, 1, 0]
    assert list(panel.flags["stockout"]) == [False, True, True, False]


def test_a_group_joins_the_id_only_if_it_tells_rows_apart(read):
    rows = "N,X,A,toys,2024-01,1\nN,Y,A,toys,2024-01,1\nS,Z,A,toys,2024-01,1\nN,X,A,games,2024-02,1\n"
    demand = read("region,agency,sku,kind,date,qty\n" + rows, {"groups": ["region", "kind", "agency"]})
    assert (demand.key, demand.ids) == (("agency", "sku"), ["X/A", "Y/A", "Z/A"])


def test_the_config_and_not_the_file_orders_the_key(read, tmp_path):
    text = "item,store,date,qty\nA,1,2024-01,5\n"
    assert read(text, {"groups": ["store", "item"]}).ids == ["1/A"]
    assert read_demand(tmp_path / "sales.csv", ReadOptions(), key=["store", "item"]).ids == ["1/A"]


def test_a_group_may_be_a_part_of_the_id(read):
    demand = read("sku,date,qty\n1_A,2024-01,1\n", {"id_format": "{store}_{item}", "groups": ["store"]})
    assert demand.ids == ["1_A"]


def test_sums_take_the_mean_driver_any_flag_and_the_latest_group(read):
    text = (
        "sku,date,qty,price,oos,shut,kind\n"
        "A,2024-01-20,1,2,0,0,new\nA,2024-01-02,90,4,1,1,old\nA,2024-01-25,1,,0,0,\nA,2024-02-03,0,,0,1,\n"
    )
    context = {"groups": ["kind"], "drivers": ["price"], "events": {"stockout": "oos", "closed": "shut"}}
    panel, _ = read(text, context, aggregate="month", keep_partial=True).to_panel()
    np.testing.assert_array_equal(panel.drivers["price"], [3, np.nan])
    assert (list(panel.flags["stockout"]), list(panel.flags["closed"])) == ([True, False], [False, True])
    assert panel.attributes == {"kind": ["new"]}


@pytest.mark.parametrize(
    ("period", "days", "frequency"),
    [
        ("month", "01-17 04-09", "monthly"),
        ("week", "01-17 04-09", "weekly"),
        ("day", "01-05 01-06", "daily"),
        ("day", "01-04 01-05", "business_daily"),
        ("day", "01-01 02-01", "auto"),
    ],
)
def test_sums_reach_the_engine_with_their_frequency(read, period, days, frequency):
    text = "sku,date,qty\n" + "".join(f"A,2024-{day},1\n" for day in days.split())
    given = Settings(week_label="end", segments=[{"match": "A", "detrend": True}])
    settings = read(text, {}, aggregate=period, keep_partial=True).applied_to(given)
    assert [rules.frequency for rules in settings.rule_sets] == [frequency] * 2
    assert settings.week_label == ("end" if frequency == "auto" else "start")


@pytest.mark.parametrize(
    ("text", "context", "message"),
    [
        ("sku,date,qty,price\nA,2024-01,1,2\n", {"drivers": ["prize"]}, "drivers names 'prize'.*'price'"),
        ("sku,date,qty\nA,2024-01,1\n", {"groups": ["kind"]}, "context.groups names 'kind'"),
        ("sku,date,qty,p\nA,2024-01,1,low\n", {"drivers": ["p"]}, "row 2: 'low' in 'p' is not a number"),
        ("sku,date,qty,s\nA,2024-01,1,?\n", {"events": {"closed": "s"}}, "in 's' is not true or false"),
        ("sku,p,2024-01,2024-02\nA,1,2,3\n", {"drivers": ["p"]}, "'p' has no value for each"),
        (
            "store,item,date,qty\na/b,c,2024-01,1\na,b/c,2024-02,1\n",
            {"groups": ["store", "item"]},
            "both have the id 'a/b/c'",
        ),
    ],
)
def test_what_is_wrong_is_named(read, text, context, message):
    with pytest.raises(InputError, match=message):
        read(text, context)
