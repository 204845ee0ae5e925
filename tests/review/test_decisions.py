"""Deciding and undoing from the page."""

import re

import pytest

from tests import samples
from tests.database import config_file
from tests.page import Planner, links, text

SPIKE, ORDINARY = "2020-06-01", "2020-01-01"


@pytest.fixture
def config(tmp_path):
    return config_file(tmp_path, detection_method="iqr")


@pytest.fixture
def planner(db, config):
    db.insert(samples.steady(spikes=[5]))
    db.run("--config", config)
    return Planner(db)


def state(db):
    return db.state(), db.sql("SELECT * FROM forecastai_overrides ORDER BY date")


def corrected(db, date=SPIKE):
    return db.one("SELECT corrected_qty FROM demand_actuals WHERE date = %s", (date,))


def test_undo_walks_back_through_every_decision(db, planner):
    suggested, states = corrected(db), []
    decisions = [
        (SPIKE, "set", {"value": "123.5", "reason": "counted"}, 123.5),
        (SPIKE, "accept", {}, suggested),
        (ORDINARY, "set", {"value": "0"}, 0),
        (SPIKE, "keep", {}, 1000),
        (ORDINARY, "clear", {}, 100),
        (SPIKE, "clear", {}, suggested),
    ]
    for date, action, form, value in decisions:
        states.append(state(db))
        planner.decide("A", date, action, **form)
        assert corrected(db, date) == value
    for earlier in reversed(states):
        assert "Undone" in planner.undo()
        assert state(db) == earlier
    assert not links(planner.get("/"), "/undo")
    assert db.sql("SELECT author, count(*) FROM forecastai_override_history GROUP BY 1") == [("pat", 12)]


def test_a_typed_comma_is_a_decimal_mark_unless_in_doubt(db, planner):
    planner.decide("A", SPIKE, "set", value="12,5")
    assert "may mean 1234 or 1.234" in planner.decide("A", SPIKE, "set", value="1,234")
    assert corrected(db) == 12.5


@pytest.mark.parametrize("view", ["/queue", "/series?id=A"])
def test_accept_stores_the_suggestion_that_was_on_view(db, planner, tmp_path, view):
    shown, [address] = corrected(db), links(planner.get(view), "/decide")
    db.run("--config", config_file(tmp_path, detection_method="iqr", correction_method="interpolate"))
    assert corrected(db) != shown
    planner.post(address, {"action": "accept"})
    assert corrected(db) == shown


@pytest.mark.parametrize("earlier", [["--set", 50], ["--accept"], ["--keep"]])
def test_undo_does_not_revive_a_stale_override(db, planner, config, earlier):
    db.ok("outliers", "override", "A", SPIKE, *earlier)
    db.sql("UPDATE demand_actuals SET qty = 2000 WHERE qty = 1000")
    db.run("--config", config)
    before = state(db)
    planner.decide("A", SPIKE, "set", value=70)
    planner.undo()
    assert state(db) == before


def test_undo_leaves_someone_elses_later_decision(db, planner):
    planner.decide("A", SPIKE, "keep")
    db.ok("outliers", "override", "A", SPIKE, "--set", 77)
    assert "their decision stands" in planner.undo()
    assert corrected(db) == 77


def test_an_old_tab_cannot_undo_a_newer_decision(db, planner):
    [old] = links(planner.decide("A", SPIKE, "keep"), "/undo")
    planner.decide("A", SPIKE, "set", value=77)
    assert "nothing was undone" in planner.post(old)
    assert corrected(db) == 77


@pytest.mark.parametrize("correction", ["clip", "none"])
def test_accept_stores_the_value_on_its_button(db, tmp_path, correction):
    db.insert(samples.steady(spikes=[5]))
    db.run("--config", config_file(tmp_path, detection_method="iqr", correction_method=correction))
    planner = Planner(db)
    for page in (planner.get("/series", id="A"), planner.decide("A", SPIKE, "keep")):
        offered = float(re.search(r"Accept ([\d.]+) A", text(page))[1])
        planner.decide("A", SPIKE, "accept")
        assert corrected(db) == pytest.approx(offered, abs=0.05)


def test_refused_decisions_say_why_and_store_nothing(db, planner):
    before = state(db)
    refused = {
        "Type the quantity": (SPIKE, "set", {"value": "ten"}),
        "not a number": (SPIKE, "set", {"value": "inf"}),
        "negative": (SPIKE, "set", {"value": "-3"}),
        "it is 1000 now": (SPIKE, "set", {"value": "3", "seen": 900}),
        "no suggestion": (ORDINARY, "accept", {}),
        "no row on that date": ("2020-06-02", "keep", {}),
        "needs a series, a date and an action": (SPIKE, "drop", {}),
    }
    for why, (date, action, form) in refused.items():
        assert why in text(planner.decide("A", date, action, **form))
    assert state(db) == before
    assert not links(planner.get("/"), "/undo")
