"""Planners' decisions: at once, across reruns and reloads, and in bulk."""

import io

import pandas as pd
import pytest

from forecastai.db.publish import checking
from forecastai.nightly import run as nightly
from tests.database import config_file
from tests.samples import panel, steady

SPIKE, OTHER_SPIKE, ORDINARY = "2020-06-01", "2021-09-01", "2020-02-01"


@pytest.fixture
def run(db):
    db.insert(steady(spikes=[5, 20]))
    db.run()
    return db


def decide(db, date, *how):
    return db.ok("outliers", "override", "A", date, *how)


def row(db, date):
    """corrected_qty, and what detected_outliers says of the row."""
    query = """SELECT corrected_qty, corrected_value, detection_method, correction_method FROM demand_actuals
               LEFT JOIN detected_outliers USING (unique_id, date) WHERE date = %s"""
    return db.sql(query, (date,))[0]


def test_a_decision_changes_its_own_row_at_once_and_a_rerun_agrees(run):
    others = run.demand().drop([1, 5])
    decide(run, SPIKE, "--keep")
    assert "corrected_qty is 55.5" in decide(run, ORDINARY, "--set", "55.5").out
    assert row(run, SPIKE) == (1000, 1000, "auto", "override_keep")
    assert row(run, ORDINARY) == (55.5, 55.5, "manual", "override_set")
    assert run.demand().drop([1, 5]).equals(others)
    state, summary = run.state(), run.run()
    assert (summary["rows_written"], summary["overrides_applied"], summary["overrides_stale"]) == (0, 2, 0)
    assert run.demand().to_csv() == state[0]


@pytest.mark.parametrize("rerun", [False, True])
def test_clearing_restores_the_cleaners_verdict(run, rerun):
    state = run.state()
    decide(run, SPIKE, "--keep")
    decide(run, SPIKE, "--set", "7")
    decide(run, ORDINARY, "--set", "7")
    if rerun:
        run.run()
    decide(run, SPIKE, "--clear")
    decide(run, ORDINARY, "--clear")
    assert run.state() == state
    assert "Nothing to change" in decide(run, SPIKE, "--clear").out


def test_decisions_and_events_outlive_a_truncate_and_reload(run, tmp_path):
    decide(run, SPIKE, "--keep")
    decide(run, ORDINARY, "--set", "7")
    (tmp_path / "events.csv").write_text(f"unique_id,date,kind\nA,{OTHER_SPIKE},promotion\n")
    run.ok("events", "load", tmp_path / "events.csv")
    run.sql("TRUNCATE demand_actuals")
    run.insert(steady(spikes=[5, 20]))
    run.run()
    assert [row(run, date)[0] for date in (SPIKE, ORDINARY, OTHER_SPIKE)] == [1000, 7, 1000]


def test_when_qty_is_restated_a_keep_goes_on_and_a_set_stops_and_both_are_listed(run):
    decide(run, SPIKE, "--keep")
    decide(run, ORDINARY, "--set", "7")
    decide(run, OTHER_SPIKE, "--accept")
    run.sql(
        "UPDATE demand_actuals SET qty = qty + 1 WHERE date IN (%s, %s, %s)", (SPIKE, ORDINARY, OTHER_SPIKE)
    )
    assert len(run.ok("outliers", "list", "--stale", "--json").json) == 3
    done = run.ok("outliers", "run", "--json")
    assert (done.json["overrides_applied"], done.json["overrides_stale"], "--stale" in done.err) == (
        1,
        3,
        True,
    )
    assert row(run, SPIKE) == (1001, 1001, "auto", "override_keep")
    assert row(run, ORDINARY) == (105, None, None, None)
    assert row(run, OTHER_SPIKE)[3] == "expected"
    decide(run, SPIKE, "--keep")
    stale = run.ok("outliers", "list", "--stale", "--json").json
    assert {(r["date"], r["qty"], r["override_qty"]) for r in stale} == {
        (ORDINARY, 105, 104),
        (OTHER_SPIKE, 1001, 1000),
    }


def test_an_override_whose_row_is_gone_is_listed_and_can_be_cleared(run):
    decide(run, SPIKE, "--keep")
    run.sql("DELETE FROM demand_actuals WHERE date = %s", (SPIKE,))
    assert run.run()["overrides_stale"] == 1
    assert run.ok("outliers", "list", "--stale", "--json").json[0]["qty"] is None
    assert "the row is gone" in decide(run, SPIKE, "--clear").out
    assert run.run()["overrides_stale"] == 0


def test_approve_first_changes_nothing_until_a_planner_accepts(db, tmp_path):
    db.insert(steady(spikes=[5, 20]))
    config = config_file(tmp_path, correction_method="none")
    assert db.run("--config", config)["points_changed"] == 0
    expected = db.outliers().expected[0]
    decide(db, SPIKE, "--accept")
    db.run("--config", config)
    assert expected.is_integer() and 95 < expected < 105
    assert (row(db, SPIKE)[0], row(db, OTHER_SPIKE)[0]) == (expected, 1000)


def test_an_accepted_value_holds_when_the_method_changes(run, tmp_path):
    suggested = row(run, SPIKE)[0]
    decide(run, SPIKE, "--accept")
    run.run("--config", config_file(tmp_path, detection_method="iqr"))
    assert row(run, SPIKE) == (suggested, suggested, "iqr", "override_accept")
    decide(run, SPIKE, "--clear")
    assert row(run, SPIKE) == (*row(run, OTHER_SPIKE)[:2], "iqr", "clip")


def test_decisions_made_while_a_run_is_under_way_are_not_lost(run, monkeypatch):
    suggested, publish = row(run, OTHER_SPIKE), nightly.publish
    decide(run, OTHER_SPIKE, "--keep")

    def decide_first(*given, **named):
        decide(run, SPIKE, "--keep")
        decide(run, ORDINARY, "--set", "7")
        decide(run, OTHER_SPIKE, "--clear")
        return publish(*given, **named)

    monkeypatch.setattr(nightly, "publish", decide_first)
    run.run()
    assert row(run, SPIKE) == (1000, 1000, "auto", "override_keep")
    assert row(run, ORDINARY) == (7, 7, "manual", "override_set")
    assert row(run, OTHER_SPIKE) == suggested


def test_the_history_says_who_when_and_why(run):
    decide(run, SPIKE, "--keep", "--reason", "A real contract", "--author", "planning")
    decide(run, SPIKE, "--keep")
    decide(run, SPIKE, "--clear")
    cleared, kept = run.ok("outliers", "history", "A", "--json").json
    assert (kept["action"], kept["author"], kept["reason"], kept["qty"]) == (
        "keep",
        "planning",
        "A real contract",
        1000,
    )
    assert cleared["action"] == "clear" and cleared["decided_at"] > kept["decided_at"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["B", SPIKE, "--keep"], "'B' on 2020-06-01: there is no such series"),
        (["A", "2020-06-02", "--keep"], "2020-06-02: the series has no row"),
        (["A", "2030-01-01", "--set", "1"], "has no quantity"),
        (["A", ORDINARY, "--accept"], "no suggestion"),
        (["A", SPIKE, "--set", "nan"], "not a number"),
        (["A", SPIKE, "--set", "-1"], "negative"),
        (["A", SPIKE, "--keep", "--set", "1"], "one of"),
        (["A", SPIKE], "one of"),
    ],
)
def test_a_bad_decision_is_named_and_nothing_is_stored(run, arguments, words):
    run.sql("INSERT INTO demand_actuals VALUES ('A', '2030-01-01', NULL)")
    done = run.cli("outliers", "override", *arguments)
    assert (done.code, words in done.err) == (2, True), done.err
    assert run.one("SELECT count(*) FROM forecastai_override_history") == 0


def test_the_list_is_ranked_by_units_moved_and_can_be_filtered(db):
    demand = pd.concat(
        [steady(spikes=[5]), steady(name="b-2"), steady(spikes=[30], name="C")], ignore_index=True
    )
    demand.loc[[5, 46], "qty"] = 5000, 0
    db.insert(demand[:72])
    db.run()
    db.insert(demand[72:])
    db.run()

    def listed(*filters):
        return [found["unique_id"] for found in db.ok("outliers", "list", "--json", *filters).json]

    assert listed() == ["A", "C", "b-2"]
    assert (listed("--direction", "down"), listed("--search", "B-"), listed("--new")) == (
        ["b-2"],
        ["b-2"],
        ["C"],
    )
    assert (listed("--from", "2020-07-01", "--to", "2021-01-01"), listed("--series", "C")) == (["b-2"], ["C"])
    assert (listed("--min-units", "500"), listed("--limit", "1")) == (["A", "C"], ["A"])
    decide(db, SPIKE, "--accept")
    assert listed("--unreviewed") == ["C", "b-2"]
    assert list(pd.read_csv(io.StringIO(db.ok("outliers", "list", "--format", "csv").out)).qty) == [
        5000,
        1000,
        0,
    ]


def fill_in(db, path, decisions):
    db.ok("outliers", "list", "--output", path)
    sheet = pd.read_csv(path, dtype=str)
    sheet.loc[: len(decisions) - 1, "decision"] = decisions
    sheet.loc[0, "note"] = "=checked"
    sheet.to_csv(path, index=False, sep=";")
    return sheet


@pytest.mark.parametrize("few", [1000, 1], ids=["by index", "by hashing"])
def test_a_filled_in_list_loads_back(db, tmp_path, monkeypatch, few):
    monkeypatch.setattr(checking, "FEW", few)
    db.insert(panel(6))
    db.run()
    sheet = fill_in(db, tmp_path / "review.csv", ["Keep", " accept", "42"])
    assert "3 decisions stored" in db.ok("outliers", "override", "--file", tmp_path / "review.csv").out
    stored = db.outliers().astype({"date": str}).set_index(["unique_id", "date"]).corrected_value
    wanted = [float(sheet.qty[0]), float(sheet.corrected_qty[1]), 42, float(sheet.corrected_qty[3])]
    assert list(stored[list(zip(sheet.unique_id, sheet.date, strict=True))[:4]]) == wanted
    assert "0 decisions stored" in db.ok("outliers", "override", "--file", tmp_path / "review.csv").out
    assert "'=checked" in db.ok("outliers", "list", "--format", "csv").out
    db.ok("outliers", "list", "--output", tmp_path / "review.xlsx")
    assert "No row" in db.cli("outliers", "override", "--file", tmp_path / "review.xlsx").err


def test_one_bad_row_in_a_file_stores_none_of_it(run, tmp_path):
    sheet = fill_in(run, tmp_path / "review.csv", ["keep", "42"])
    run.sql("UPDATE demand_actuals SET qty = 990 WHERE date = %s", (sheet.date[1],))
    state, done = run.state(), run.cli("outliers", "override", "--file", tmp_path / "review.csv")
    assert (done.code, "row 3" in done.err, "it is 990 now" in done.err) == (2, True, True)
    assert (run.state(), run.one("SELECT count(*) FROM forecastai_overrides")) == (state, 0)
