"""What the overview says of the runs and of how things stand."""

import pandas as pd
import pytest

from forecastai.db import locks
from forecastai.db.decisions import listing
from tests import samples
from tests.database import config_file
from tests.page import Planner, charts, links, queued, text


def test_overview(db, iqr, tmp_path):
    db.insert(pd.concat([samples.steady(spikes=[5], name=f"S{n}") for n in range(6)]))
    db.run("--config", iqr)
    db.ok("outliers", "override", "S1", "2020-06-01", "--set", 7)
    db.sql("UPDATE demand_actuals SET qty = 900 WHERE unique_id = 'S1' AND qty = 1000")
    strict = config_file(tmp_path, detection_method="zscore", guardrail={"max_changed_share": 0})
    assert db.cli("outliers", "run", "--config", strict).code == 3
    planner = Planner(db)
    page = planner.get("/")
    for said in (
        "Run 2 was held back",
        "run --force",
        "5 outliers to review",
        "6 of 6 series",
        "was 1,000, now 900",
    ):
        assert said in text(page)
    assert len(charts(page)) == 2
    [crowded] = [link for link in links(page, "/queue") if "since=2020-06-01" in link]
    assert len(queued(planner.get(crowded))) == 6
    assert queued(planner.get("/queue", show="stale")) == [("S1", "2020-06-01")]


@pytest.fixture
def planner(db, iqr):
    db.insert(pd.concat([samples.steady(spikes=[5], name=name) for name in "AB"]))
    db.run("--config", iqr)
    return Planner(db)


def test_a_run_is_under_way_only_while_it_lives(db, planner):
    db.sql("""INSERT INTO forecastai_runs (started_at, status, version, as_of, settings)
              VALUES (now(), 'running', '0', current_date, '{}')""")
    with db.connection.transaction():
        locks.take_run_lock(db.connection, "public")
        assert db.cli("outliers", "run").code == 4
        assert "Run 2 is under way" in planner.get("/")
    page = planner.get("/")
    assert "Run 2 was killed" in page
    assert "Running" not in page


@pytest.mark.parametrize(
    "days_ago, warned",
    [([1], False), ([9], True), ([2, 3, 4, 14], True), ([6, 13, 20], False), ([3, 4, 7, 8, 11], False)],
)
def test_a_run_that_is_later_than_usual_is_a_warning(db, planner, days_ago, warned):
    for days in reversed(days_ago):
        copy = """INSERT INTO forecastai_runs (started_at, status, version, as_of, settings, summary)
                  SELECT started_at - %s * interval '1 day', status, version, as_of, settings, summary
                  FROM forecastai_runs WHERE run_id = 1"""
        db.sql(copy, (days,))
    db.sql("DELETE FROM forecastai_runs WHERE run_id = 1")
    assert (f"The last published run is {days_ago[0]} day" in planner.get("/")) == warned


def test_a_run_on_one_series_hides_nothing(db, planner, iqr, tmp_path):
    strict = config_file(tmp_path, detection_method="zscore", guardrail={"max_changed_share": 0})
    assert db.cli("outliers", "run", "--config", strict).code == 3
    db.run("--config", iqr, "--series", "A")
    page = text(planner.get("/"))
    assert "Run 2 was held back" in page
    assert "New and unreviewed 2" in page


def test_the_figures_follow_the_decisions(db, planner):
    planner.decide("A", "2020-06-01", "keep")
    planner.decide("B", "2020-06-01", "set", value=500)
    page, volume = text(planner.get("/")), db.one("SELECT sum(qty) FROM demand_actuals")
    assert "Flagged 2 1 changed" in page
    assert f"Volume moved {500 / volume:.2%} 500 units" in page


@pytest.mark.parametrize("many", [0, listing.MANY_OVERRIDES])
def test_stale_overrides_are_counted_as_they_stand(db, planner, iqr, monkeypatch, many):
    monkeypatch.setattr(listing, "MANY_OVERRIDES", many)
    planner.decide("A", "2020-06-01", "set", value=5)
    db.sql("UPDATE demand_actuals SET qty = 900 WHERE qty = 1000")
    page = text(planner.get("/"))
    assert ("was 1,000, now 900" if many else "only those that the last run found stale") in page
    assert any("Overrides made for a qty" in warning for warning in db.run("--config", iqr)["warnings"])
    assert "was 1,000, now 900" in text(planner.get("/"))
    planner.decide("A", "2020-06-01", "keep")
    page = text(planner.get("/"))
    assert "Stale overrides None" in page
    assert "Overrides made for" not in page
    planner.undo()
    assert queued(planner.get("/queue", show="stale")) == [("A", "2020-06-01")]
