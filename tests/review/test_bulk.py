"""Filtering and folding the queue by attributes, and deciding on many rows at once."""

import pytest

from forecastai.db.decisions import bulk
from tests import samples
from tests.database import config_file
from tests.page import Planner, field, links, queued, text

OVERRIDES = "SELECT action, count(*) FROM forecastai_overrides GROUP BY 1 ORDER BY 1"


@pytest.fixture
def config(tmp_path):
    return config_file(tmp_path, detection_method="iqr", context={"id_format": "{store}_{item}"})


@pytest.fixture
def planner(db, config):
    """Each of two stores has three items, and each item has two spikes."""
    for name in (f"{store}_{item}" for store in "12" for item in "abc"):
        db.insert(samples.steady(spikes=[5, 9], name=name))
    db.run("--config", config)
    return Planner(db)


def confirm(planner, page, action, **form):
    [address] = [link for link in links(page, "/all") if f'action="{link}"'.replace("&", "&amp;") in page]
    return planner.post(address, {"action": action, "mark": field(page, "mark"), **form})


def test_filter_and_fold(planner):
    assert {name for name, _ in queued(planner.get("/queue?where.store=2&where.item=b"))} == {"2_b"}
    for by, title, first in (
        ("series", "6 series", "1_a 1 Jun 2020 to 1 Oct 2020 2"),
        ("date", "2 dates", "Mon 1 Jun 2020 1 Jun 2020 6"),
        ("where.store", "2 groups", "1 1 Jun 2020 to 1 Oct 2020 6"),
    ):
        page = planner.get("/queue", by=by)
        assert title in text(page)
        assert f"Decision {first} " in text(page)
        narrowed = next(link for link in links(page, "/queue") if "by=" not in link)
        assert len(queued(planner.get(narrowed))) == int(first.split()[-1])
    assert "colour" in planner.get("/queue?where.colour=red", 400)


@pytest.mark.parametrize("action", ["keep", "accept"])
def test_one_decision_and_one_undo(db, planner, action):
    planner.decide("1_a", "2020-06-01", "set", value=7, reason="counted")
    before = db.state(), db.sql("TABLE forecastai_overrides")
    page = planner.get("/all?show=all&where.store=1")
    assert "6 rows: outliers in store 1" in text(page)
    assert "1 of them already has a decision" in text(page)
    assert "outliers in store 1 (6 rows)" in text(confirm(planner, page, action, reason="a fair"))
    assert db.sql(OVERRIDES) == [(action, 6)]
    assert db.one("SELECT count(*) FROM demand_actuals WHERE corrected_qty = 1000") == 6 * (action == "keep")
    assert "Undone: " in planner.undo()
    assert (db.state(), db.sql("TABLE forecastai_overrides")) == before


def test_undo_leaves_the_rows_that_others_have_decided_since(db, planner):
    confirm(planner, planner.get("/all?where.store=1"), "keep")
    db.ok("outliers", "override", "1_a", "2020-06-01", "--set", 7)
    assert "Undone for 5 rows" in planner.undo()
    assert db.sql(OVERRIDES) == [("set", 1)]


def test_a_count_that_is_out_of_date_decides_nothing(db, planner):
    page = planner.get("/all?show=all")
    db.ok("outliers", "override", "1_a", "2020-06-01", "--accept")
    page = confirm(planner, page, "keep", reason="a fair")
    assert "have changed since you looked" in page
    assert field(page, "reason") == "a fair"
    assert db.sql(OVERRIDES) == [("accept", 1)]


def test_rows_whose_quantity_has_changed_are_left_out_and_stale_ones_can_be_cleared(db, planner):
    db.sql("UPDATE demand_actuals SET qty = 90000 WHERE qty = 1000 AND unique_id = '1_a'")
    assert "Kept 4 rows. 2 left out" in confirm(planner, planner.get("/all?where.store=1"), "keep")
    db.sql("DELETE FROM demand_actuals WHERE unique_id = '1_b'")
    assert "Cleared 2 rows." in confirm(planner, planner.get("/all?show=stale"), "clear")
    assert db.sql(OVERRIDES) == [("keep", 2)]


def test_a_group_is_decided_from_the_folded_queue(planner):
    page = planner.get(links(planner.get("/queue?by=series"), "/all")[0])
    assert "5 series" in text(confirm(planner, page, "accept"))


def test_too_many_rows_are_refused(db, planner, monkeypatch):
    page = planner.get("/all?show=all")
    monkeypatch.setattr(bulk, "MOST_ROWS", 11)
    assert "at most 11 rows" in confirm(planner, page, "keep")
    assert db.sql(OVERRIDES) == []


def test_a_crowded_date_offers_an_event(db, planner, config):
    [crowded] = [link for link in links(planner.get("/"), "/queue") if "since=2020-06-01" in link]
    [address] = links(planner.get(crowded + "&where.store=2"), "/event")
    assert "needs a kind" in planner.post(address, {"kind": " "})
    planner.post(address, {"kind": "fair"})
    assert db.sql("SELECT date::text, kind, scope FROM forecastai_events") == [
        ("2020-06-01", "fair", {"store": "2"})
    ]
    assert db.run("--config", config)["points_in_events"] == 3
    assert "already starts" in planner.post(address, {"kind": "fair"})
    assert "Undone: Declared the event fair in store 2 on 1 Jun 2020." in planner.undo()
    assert db.sql("TABLE forecastai_events") == []
