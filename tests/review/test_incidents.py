"""A broken feed on the page."""

import re

import pytest

from forecastai.review.series import read_series
from tests.nightly.nights import Nights, scaled, store
from tests.page import Planner, charts, field, links, queued, text, words_in

DOUBLED = "SELECT count(*) FROM demand_actuals WHERE qty > 1.5 * corrected_qty"


@pytest.fixture
def nights(db, tmp_path):
    return Nights(db, tmp_path)


def opened(planner):
    """The address of the first incident on the overview."""
    return links(planner.get("/"), "/incident")[0]


def decide(planner, address, verdict, **form):
    return planner.post(address, {"verdict": verdict, "mark": field(planner.get(address), "mark"), **form})


def ratios(page):
    found = re.findall(r"([\d,]+) sold against ([\d,]+) expected", text(page))
    return [int(actual.replace(",", "")) / int(expected.replace(",", "")) for actual, expected in found]


def state(db):
    tables = ("overrides", "events", "incidents")
    return db.state(), [db.sql(f"SELECT * FROM forecastai_{name} ORDER BY 1, 2") for name in tables]


def test_an_incident_comes_first_and_shows_its_group_beside_the_others(db, nights):
    nights.night(scaled(2, 3))
    planner = Planner(db)
    overview = text(planner.get("/"))
    assert overview.index("Broken now Store 3 is at 2.0x") < overview.index("to review")
    assert overview.count("Store 3 is at") == 1
    page = planner.get(opened(planner))
    assert ratios(page) == pytest.approx([2, 1], abs=0.08)
    assert len(queued(planner.get(links(page, "/queue")[0]))) == 12
    assert opened(planner) in links(planner.get("/incidents"), "/incident")
    for name, is_struck in (("3/1", True), ("4/1", False)):
        page = planner.get("/series", id=name, date=nights.date)
        assert ("Store 3 is at" in page, "Incident" in words_in(charts(page)[0])) == (is_struck, is_struck)
    planner.get("/incident?incident=99", 404)


@pytest.mark.parametrize("lost", [[3], range(1, 9)])
def test_absent_rows_are_still_expected(db, nights, lost):
    nights.night(lambda rows: rows[~store(rows, *lost)])
    nights.night()
    planner = Planner(db)
    assert ratios(planner.get(opened(planner))) == pytest.approx([0, 1][: 1 + (len(lost) == 1)], abs=0.08)


def test_verdicts_are_undone_one_by_one(db, nights):
    nights.night(scaled(2, 3))
    planner, states = Planner(db), []
    address = opened(planner)
    for verdict, kind, doubled in (
        ("event", "Fair", 0),
        ("event", "fair", 0),
        ("fault", "", 12),
        ("clear", "", 12),
    ):
        states.append(state(db))
        decide(planner, address, verdict, value=kind)
        assert db.one(DOUBLED) == doubled
    for earlier in reversed(states):
        assert "Undone: Incident" in planner.undo()
        assert state(db) == earlier


def test_two_planners_on_one_incident(db, nights):
    nights.night(scaled(2, 3))
    pat, ann = Planner(db), Planner(db, name="ann")
    address = opened(pat)
    seen = field(pat.get(address), "mark")
    decide(ann, address, "real")
    assert "ann has decided it: real" in pat.post(address, {"verdict": "fault", "mark": seen})
    pat.decide("3/1", nights.date, "set", value=777)  # which inherits the incident's note
    nights.night(scaled(2, 3))
    assert "Incident 1: real (24 rows)" in ann.get("/")
    decide(pat, address, "clear")
    assert "their decision stands" in ann.undo()
    assert db.sql("SELECT value FROM forecastai_overrides") == [(777,)]


def test_a_settled_verdict_is_judged_as_the_next_run_will(db, nights):
    old = nights.dates[20].date()
    row = "WHERE (unique_id, date) = ('1/1', %s)"
    db.sql(f"UPDATE demand_actuals SET qty = qty * 5 {row}", (old,))
    nights.run()
    db.sql(f"UPDATE detected_outliers SET corrected_value = corrected_value + 5 {row}", (old,))
    held = db.one(f"SELECT corrected_value FROM detected_outliers {row}", (old,))
    site = Planner(db).client.application.extensions["site"]
    with site.database() as connection:
        series = read_series(connection, site.tables, "1/1", site.bases)
    nights.run()
    assert (
        series.result.corrected[20]
        == held
        == db.one(f"SELECT corrected_qty FROM demand_actuals {row}", (old,))
    )


def test_an_incident_with_no_group_is_shown_and_declared_for_its_own_series(db, tmp_path):
    nights = Nights(db, tmp_path, context={})
    nights.night(scaled(4, 3))
    planner = Planner(db)
    assert ratios(planner.get(opened(planner))) == pytest.approx([4, 1], abs=0.2)
    assert "The table is at" in planner.get("/series", id="3/1", date=nights.date)
    assert "The table is at" not in planner.get("/series", id="4/1", date=nights.date)
    decide(planner, opened(planner), "event", value="fair")
    assert db.sql("SELECT count(*), min(unique_id), max(unique_id) FROM forecastai_events") == [
        (12, "3/1", "3/9")
    ]
