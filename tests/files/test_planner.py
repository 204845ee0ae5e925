"""Files of events and of decisions."""

import datetime as dt
from functools import partial

import pytest

from forecastai.core.errors import InputError
from forecastai.core.panel import to_date
from forecastai.files.attributes import AttributeRows, read_attributes
from forecastai.files.decisions import Decision, read_decisions
from forecastai.files.events import read_events
from forecastai.files.options import ReadOptions


@pytest.fixture
def read(tmp_path):
    def read(reader, text):
        (tmp_path / "file.csv").write_text(text, encoding="utf-8")
        return reader(tmp_path / "file.csv", ReadOptions())

    return read


def listed(events):
    return [
        (events.ids[series], str(to_date(start)), str(to_date(end)), events.kinds[kind])
        for series, start, end, kind in zip(
            events.series, events.starts, events.ends, events.kind, strict=True
        )
    ]


def test_events(read):
    text = (
        "Plan\nSKU;Start;End date;Type\n"
        "007;01/02/2024;13/02/2024; Promo \n\n;03/04/2024;;STOCKOUT.\nA;2024-02;;x\n"
    )
    assert listed(read(read_events, text)) == [
        ("007", "2024-02-01", "2024-02-13", "promo"),
        (None, "2024-04-03", "2024-04-03", "stockout"),
        ("A", "2024-02-01", "2024-02-29", "x"),
    ]


def test_events_without_ids_cover_every_series(read):
    assert listed(read(read_events, "date,kind\n2024-12-25,x\n")) == [(None, "2024-12-25", "2024-12-25", "x")]


def test_an_event_may_have_no_end_and_unused_columns_are_named(read):
    told = []
    text = "sku,start,end,type,lift\nA,2024-02-02,9999-12-31,x,2\n"
    events = read(partial(read_events, tell=told.append), text)
    assert listed(events) == [("A", "2024-02-02", "2199-12-31", "x")]
    assert told == ["file.csv: not using 'lift'."]


def test_accept_means_the_suggestion_in_the_file(read):
    told = []
    text = (
        "unique_id,date,qty,corrected_qty,expected,correction_method,override,decision,note\n"
        "A,2024-01-01,900,120,100,clip,,accept,\n"
        "B,2024-01-01,900,900,100,none,,accept,\n"
        "C,2024-01-01,900,900,-3,none,,accept,\n"
        "D,2024-01-01,900,150,100,none,,accept,edited\n"
        "E,2024-01-01,900,50,100,override_set,set,accept,\n"
        "F,2024-01-01,900,120,100,clip,,,ask sales\n"
    )
    decisions = read(partial(read_decisions, tell=told.append), text)
    assert [(d.action, d.value) for d in decisions] == [("accept", v) for v in (120, 100, 0, 150, None)]
    assert told == ["Ignored 1 row with a note but no decision (from row 7)."]


def test_a_header_alone_is_no_events_and_no_decisions(read):
    assert listed(read(read_events, "unique_id,date,kind\n")) == []
    assert read(read_decisions, "unique_id,date,qty,decision\n") == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "unique_id,date,end,kind\nA,2024-02-02,2024-02-01,promo\n",
            "row 2: the event ends on 2024-02-01, before",
        ),
        ("unique_id,date,kind\nA,2024-02-02,\n", "row 2: the kind is empty"),
        ("unique_id,date,kind\nA,soon,promo\n", "row 2: 'soon' is not a date"),
        ("unique_id,date\nA,2024-02-02\n", "needs a header row with unique_id, date, kind"),
        ("sku,start,weeks,type\nA,2024-02-02,8,promo\n", "'weeks' is not read.*end_date"),
        ("thing,date,kind\nA,2024-02-02,promo\n", "holds the series id"),
        ("unique_id,date,stop,kind\nA,2024-02-02,2024-02-09,promo\n", "'stop' holds dates"),
    ],
)
def test_bad_events(read, text, message):
    with pytest.raises(InputError, match=message):
        read(read_events, text)


def test_decisions_follow_the_style_of_the_whole_file(read):
    text = (
        "unique_id;date;qty;expected;decision;note\n"
        "A;13.01.2024;5;2,5;;\n"
        "'=B;01.02.2024;900;3; Keep ;contract\n"
        "007;01.03.2024;;3;1.250;\n"
    )
    assert read(read_decisions, text) == [
        Decision(3, "=B", dt.date(2024, 2, 1), "keep", None, 900, "contract"),
        Decision(4, "007", dt.date(2024, 3, 1), "set", 1250, None, None),
    ]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("A,2024-01-01,kep\n", "row 2: the decision 'kep' is not keep, accept, clear or a number"),
        ("A,2024-01-01,inf\n", "row 2: the decision 'inf'"),
        ("A,2024-01-01,n/a\n", "row 2: the decision 'n/a'"),
        (",2024-01-01,keep\n", "row 2: the series id is empty"),
        ("A,2024-01-01,keep\nA,2024-01-01,5\n", "row 3: row 2 already decides 'A' on 2024-01-01"),
    ],
)
def test_bad_decisions(read, rows, message):
    with pytest.raises(InputError, match=message):
        read(read_decisions, "unique_id,date,decision\n" + rows)


KEY = ("store", "item")
scoped = partial(read_events, attributes=[*KEY, "category"], key=KEY)


def test_an_event_may_name_attributes_in_place_of_an_id(read):
    rows = ["1,A,,", "1,,,", "1,,toys,", ",,toys,sale", ",,,Christmas"]
    text = "date,kind,Store,ITEM,category,note\n" + "".join(f"2024-12-25,x,{row}\n" for row in rows)
    assert [event[0] for event in listed(read(scoped, text))] == [
        "1/A",
        (("store", "1"),),
        (("category", "toys"), ("store", "1")),
        (("category", "toys"),),
        None,
    ]


def test_days_before_and_after_widen_an_event(read):
    text = "date,end,kind,days_before,Days after\n2024-03-01,,x,2,\n2024-03,9999-12-31,x,,3\n2024-03,,x,0,1\n"
    assert [event[1:3] for event in listed(read(read_events, text))] == [
        ("2024-02-28", "2024-03-01"),
        ("2024-03-01", "2199-12-31"),
        ("2024-03-01", "2024-04-01"),
    ]


def test_columns_that_name_no_series_stay_unused(read):
    text = "unique_id,date,kind,region,note,lift\nA,2024-01-01,x,north,,2\n,2024-12-25,x,,Christmas,3\n"
    assert [event[0] for event in listed(read(scoped, text))] == ["A", None]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("unique_id,region,date,kind\n,north,2024-01-01,x\n", "'region' is not an attribute.*category, item"),
        ("store,brand,date,kind\n1,Acme,2024-01-01,x\n", "'brand' is not an attribute"),
        ("store,sku,date,kind\n1,A,2024-01-01,x\n", "'sku' is not an attribute"),
        ("unique_id,ward,date,kind\nA,,2024-01-01,x\n,7,2024-01-01,x\n", "'ward' is not an attribute"),
        ("date,kind,days_before\n2024-01-01,x,-1\n", "row 2: days_before should be a whole number"),
        ("date,kind,days_after\n2024-01-01,x,0.5\n", "row 2: days_after should be a whole number"),
        ("store,item,date,kind\na/b,c,2024-01-01,x\na,b/c,2024-01-01,x\n", "both have the id 'a/b/c'"),
    ],
)
def test_an_event_is_never_widened_silently(read, text, message):
    with pytest.raises(InputError, match=message):
        read(scoped, text)


def test_a_decision_may_name_its_series_by_the_key(read):
    by_key = partial(read_decisions, key=KEY)
    assert read(by_key, "Item,Store,date,decision\nA,1,2024-01-01,keep\n")[0].unique_id == "1/A"
    with pytest.raises(InputError, match="every column of the key: store, item"):
        read(by_key, "item,date,decision\nA,2024-01-01,keep\n")


@pytest.mark.parametrize(
    ("text", "by", "keys"),
    [
        ("unique_id,Product Group\n1/A,toys\n1/B,\n", ("unique_id",), [("1/A",), ("1/B",)]),
        ("item,store,product_group\nA,1,toys\nB,1,\n", ("unique_id",), [("1/A",), ("1/B",)]),
        ("Item master\n\nITEM;ProductGroup\nA;toys\nB;\nA;toys\n", ("item",), [("A",), ("B",)]),
    ],
)
def test_attributes_by_id_by_key_or_by_one_part(read, text, by, keys):
    rows = read(partial(read_attributes, key=KEY), text)
    assert rows == AttributeRows(by, keys, {"product_group": ["toys", None]})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("item,kind\nA,toys\nA,games\n", "row 3: row 2 gives 'A' other attributes"),
        ("item,kind\n,toys\n", "row 2: the item is empty"),
        ("sku,kind\nA,toys\n", "Call one column unique_id or store or item"),
        ("store,item\n1,A\n", "no attribute beside the id"),
        ("item,kind,Kind\nA,x,y\n", "2 columns are headed 'kind'"),
    ],
)
def test_bad_attributes(read, text, message):
    with pytest.raises(InputError, match=message):
        read(partial(read_attributes, key=KEY), text)
