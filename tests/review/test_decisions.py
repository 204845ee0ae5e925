"""Deciding and undoing from the page."""

import re

import pytest

from tests import samples
from tests.database import config_file
from tests.page import ORIGIN, Planner, field, links, text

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
        "a note goes with a decision": (SPIKE, "note", {"reason": "why"}),
        "no suggestion": (ORDINARY, "accept", {}),
        "needs an action": (SPIKE, "drop", {}),
    }
    for why, (date, action, form) in refused.items():
        assert why in text(planner.decide("A", date, action, **form))
    assert "no row on that date" in planner.post("/decide?id=A&date=2020-06-02", {"action": "keep"})
    assert state(db) == before
    assert not links(planner.get("/"), "/undo")


@pytest.mark.parametrize("view", ["/queue?show=all", "/series?id=A"])
@pytest.mark.parametrize("action", ["keep", "accept", "set", "clear", "note"])
@pytest.mark.parametrize("earlier", [False, True])
def test_nobody_decides_over_a_decision_that_they_have_not_seen(db, planner, view, action, earlier):
    if earlier:
        planner.decide("A", SPIKE, "accept")
    [address] = links(planner.get(view), "/decide")
    db.ok("outliers", "override", "A", SPIKE, "--set", 450, "--author", "ann", "--reason", "counted")
    before = state(db)
    page = planner.post(address, {"action": action, "value": 7, "reason": "mine"})
    assert "since you looked, ann has set it to 450. ann noted: counted." in text(page)
    assert state(db) == before


def test_a_cleared_decision_is_news_too(db, planner):
    [address] = links(planner.decide("A", SPIKE, "keep"), "/decide")
    db.ok("outliers", "override", "A", SPIKE, "--clear")
    assert "has been cleared" in planner.post(address, {"action": "set", "value": 5})


@pytest.mark.parametrize("view", ["/queue", "/series?id=A&date=2020-06-01"])
@pytest.mark.parametrize("action", ["keep", "accept", "set"])
def test_nobody_decides_on_a_quantity_that_they_have_not_seen(db, planner, view, action):
    [address] = links(planner.get(view), "/decide")
    db.sql("UPDATE demand_actuals SET qty = 90000 WHERE qty = 1000")
    page = planner.post(address, {"action": action, "value": 7})
    assert "you saw was 1,000, but it is 90,000 now" in text(page)
    assert db.one("SELECT count(*) FROM forecastai_overrides") == 0
    page = planner.get(view)
    assert "90,000" in text(page)
    assert re.search(r'value="accept"[^>]*disabled', page)
    planner.post(links(page, "/decide")[0], {"action": "keep"})
    assert corrected(db) == 90000


def test_a_note_keeps_its_author_and_outlives_later_decisions(db, planner):
    planner.decide("A", SPIKE, "keep")
    planner.decide("A", SPIKE, "note", reason="a contract")
    ann = Planner(db, name="ann")
    assert field(ann.get("/series", id="A"), "reason") == ""
    page = ann.post(links(ann.get("/queue", show="all"), "/decide")[0], {"action": "accept"})
    assert "a contract pat" in text(page)
    [row] = db.ok("outliers", "list", "--json").json
    assert (row["override_by"], row["override_reason"], row["override_reason_by"]) == (
        "ann",
        "a contract",
        "pat",
    )
    history = [
        (row["author"], row["action"], row["reason"]) for row in db.ok("outliers", "history", "--json").json
    ]
    assert history == [("ann", "accept", None), ("pat", "note", "a contract"), ("pat", "keep", None)]


def test_a_refusal_gives_back_what_was_typed(db, planner):
    page = planner.decide("A", SPIKE, "set", value="-3", reason="a long story")
    assert (field(page, "value"), field(page, "reason")) == ("-3", "a long story")
    assert field(planner.get("/series", id="A"), "reason") == ""


def test_a_huge_value_is_asked_about_once(db, planner):
    page = planner.decide("A", SPIKE, "set", value="1e300")
    assert "Do you mean 1e+300? This series has never been above 1,000" in page
    assert "Do you mean" in planner.decide("A", SPIKE, "set", value="2e300", sure=field(page, "sure"))
    assert corrected(db) < 1000
    planner.decide("A", SPIKE, "set", value="1e300", sure=field(page, "sure"))
    assert corrected(db) == 1e300


def test_each_person_undoes_their_own_even_after_a_restart(db, planner):
    planner.decide("A", SPIKE, "set", value=450)
    [theirs] = links(Planner(db, name="ann").decide("A", ORDINARY, "set", value=7), "/undo")
    assert "nothing was undone" in planner.post(theirs)
    assert "Undone: A, 1 Jun 2020: Set to 450." in text(Planner(db).undo())
    assert db.sql("SELECT author, value FROM forecastai_overrides") == [("ann", 7)]
    assert "Undo, back to no decision pat" in text(planner.get("/series", id="A"))
    db.sql("UPDATE forecastai_decisions SET decided_at = now() - interval '8 days'")
    assert not links(Planner(db, name="ann").get("/"), "/undo")


def test_undo_goes_back_to_the_row_in_the_same_kind_of_view(db, planner):
    for view, wanted in (("series", "/series?id=A"), ("queue", "/queue?at=")):
        db.ok("outliers", "override", "A", SPIKE, "--keep", "--author", "pat")
        number = db.one("SELECT max(decision_id) FROM forecastai_decisions")
        answer = planner.client.post(f"/undo?decision={number}&from={view}", headers=ORIGIN)
        assert answer.location.startswith(wanted)
