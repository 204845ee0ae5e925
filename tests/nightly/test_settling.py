"""Published verdicts stand from night to night, and the guardrail tells damage from explained change."""

import numpy as np
import pandas as pd
import pytest

from forecastai.db.read import reader
from tests.nightly.nights import Nights, chain, scaled

VERSIONS = "SELECT unique_id, date, xmin::text FROM detected_outliers WHERE date < '2023-04-01' ORDER BY 1, 2"
SPIKE = "(unique_id, date) = ('1/1', '2022-06-06')"


@pytest.fixture
def nights(db, tmp_path):
    """Noisy demand, with faults of every size, so that many lie near their bounds."""
    rows, rng = chain(noise=0.12), np.random.default_rng(1)
    rows["qty"] = (
        rows.qty * np.where(rng.random(len(rows)) < 0.03, rng.uniform(1.3, 2.2, len(rows)), 1)
    ).round()
    rows.loc[(rows.unique_id == "1/1") & (rows.date == "2022-06-06"), "qty"] = 9000
    return Nights(db, tmp_path, rows)


def test_old_corrections_are_neither_rewritten_nor_turned_until_judged_afresh(nights, monkeypatch):
    before = nights.db.sql(VERSIONS)
    monkeypatch.setattr(reader, "BATCH_ROWS", 2000)
    for _ in range(5):
        nights.night()
    # A peak that has come back a year later is clear evidence, and may overturn it. Two do here.
    assert len(before) > 100 and len(set(nights.db.sql(VERSIONS)) ^ set(before)) <= 2
    assert nights.run("--series", "1/1").json["outliers_updated"] == 0

    nights.run("--afresh")
    afresh = nights.db.state()
    assert len({row[:2] for row in nights.db.sql(VERSIONS)} ^ {row[:2] for row in before}) > 1
    nights.db.sql("DELETE FROM forecastai_runs")
    nights.run()
    assert nights.db.state() == afresh


def test_a_memory_that_cannot_be_read_is_judged_afresh(nights):
    for _ in range(3):
        nights.night()
    settled = nights.db.state()
    nights.db.sql("UPDATE forecastai_runs SET memory = substr(memory, 1, 99) WHERE memory IS NOT NULL")
    nights.run()
    without = nights.db.state()
    nights.run("--afresh")
    assert settled != without == nights.db.state()


def test_the_newest_periods_stay_free(nights):
    def rise(rows):
        return rows.assign(qty=rows.qty.mask(rows.unique_id == "2/2", rows.qty * 5))

    flagged, since = (
        "SELECT count(*) FROM detected_outliers WHERE unique_id = '2/2' AND date = %s",
        (nights.dates[nights.at + 2],),
    )
    for _ in range(2):
        nights.night(rise)
    assert nights.db.one(flagged, since) == 1
    for _ in range(5):
        nights.night(rise)
    assert nights.db.one(flagged, since) == 0


@pytest.mark.parametrize("change", ["qty", "event", "settings"])
def test_a_verdict_falls_when_what_it_rests_on_changes_and_others_stand(nights, tmp_path, change):
    db, others = nights.db, VERSIONS.replace("WHERE", "WHERE unique_id <> '1/1' AND")
    nights.night()
    before = db.sql(others)
    if change == "qty":
        db.sql(f"UPDATE demand_actuals SET qty = corrected_qty + 1 WHERE {SPIKE}")
    elif change == "event":
        db.sql("INSERT INTO forecastai_events VALUES ('1/1', '2022-06-06', '2022-06-12', 'tender')")
    else:
        nights.configure(segments=[{"ids": ["1/1"], "correction_method": "none"}])
    nights.run()
    assert db.one(f"SELECT corrected_qty = qty FROM demand_actuals WHERE {SPIKE}")
    assert db.sql(others) == before


def test_clear_evidence_overturns_a_verdict_either_way(nights):
    db = nights.db
    db.sql(f"UPDATE demand_actuals SET qty = qty * 0 + 9000 WHERE unique_id = '1/1' AND NOT {SPIKE}")
    db.sql("UPDATE demand_actuals SET qty = 20 WHERE unique_id = '2/2' AND date <> '2022-06-06'")
    nights.run()
    assert db.sql(
        "SELECT unique_id FROM detected_outliers WHERE date = '2022-06-06' AND unique_id IN ('1/1', '2/2')"
    ) == [("2/2",)]


def test_a_reload_an_override_and_a_moving_window_unsettle_nothing_else(nights):
    db, later = nights.db, VERSIONS.replace("WHERE", "WHERE date > '2022-06-06' AND")
    suggested, before = db.one(f"SELECT corrected_qty FROM demand_actuals WHERE {SPIKE}"), db.sql(later)
    db.ok("outliers", "override", "1/1", "2022-06-06", "--keep")
    nights.resend("2022-01-01")
    db.sql("DELETE FROM demand_actuals WHERE date < '2022-01-20'")
    nights.night()
    db.ok("outliers", "override", "1/1", "2022-06-06", "--clear")
    assert (db.one(f"SELECT corrected_qty FROM demand_actuals WHERE {SPIKE}"), db.sql(later)) == (
        suggested,
        before,
    )


def test_corrections_that_were_deleted_by_hand_all_come_back(nights):
    state = nights.db.state()
    nights.db.sql("UPDATE demand_actuals SET corrected_qty = qty; DELETE FROM detected_outliers")
    nights.run()
    assert nights.db.state() == state


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        ("UPDATE demand_actuals SET qty = 0", "has been set to 0"),
        ("UPDATE demand_actuals SET qty = NULL", "is gone or NULL"),
        ("DELETE FROM demand_actuals WHERE date < '2023-03-01'", "is gone or NULL"),
        ("UPDATE demand_actuals SET qty = qty * 12", "is now 12 times"),
        ("UPDATE demand_actuals SET qty = qty * 2 WHERE date > '2022-06-01'", "is now 1.6 times"),
        ("UPDATE demand_actuals SET qty = qty * 1000", "is now 1,000 times"),
        ("UPDATE demand_actuals SET qty = -qty", "is now -1.0 times"),
        ("INSERT INTO demand_actuals SELECT * FROM demand_actuals", "ran twice"),
    ],
)
def test_damaged_history_is_held_back_whatever_the_settings(nights, damage, words):
    nights.db.sql(damage)
    nights.configure(segments=[{"ids": ["1/1"], "auto": {"sensitivity": 2}}])
    state, done = nights.db.state(), nights.run()
    assert (done.code, words in done.err, "--force" in done.err) == (3, True, True), done.err
    assert nights.db.state() == state


def test_a_forced_run_is_the_new_baseline(nights):
    nights.db.sql("UPDATE demand_actuals SET qty = qty * 12")
    assert [nights.run(*more).code for more in ([], [], ["--force"], [])] == [3, 3, 0, 0]


def test_explained_changes_and_growth_are_not_held_back(nights):
    db = nights.db
    db.sql("""INSERT INTO forecastai_events SELECT unique_id, date, date + 6, 'stockout' FROM demand_actuals
              WHERE hashtext(unique_id || date) % 3 = 0""")
    assert (nights.run().json["changed_share"] > 0.1, nights.night().code) == (True, 0)
    db.sql("INSERT INTO demand_actuals SELECT 'new ' || unique_id, date, qty * 5 FROM demand_actuals")
    nights.configure(detection_method="zscore", zscore={"threshold": 0.5})
    assert nights.run().code == 0


def test_series_that_never_sold_do_not_hide_a_zeroed_history(db, tmp_path):
    nights = Nights(db, tmp_path, scaled(0, 1, 2, 3, 4, 5)(chain()))
    db.sql("UPDATE demand_actuals SET qty = 0")
    done = nights.run()
    assert (done.code, "has been set to 0" in done.err) == (3, True)


def test_the_repair_of_one_wild_period_is_not_held_back(db, tmp_path):
    nights = Nights(db, tmp_path)
    assert "is at 100x" in nights.night(scaled(100)).err
    nights.resend(nights.date)
    assert nights.run().code == 0


def test_events_that_are_taken_back_are_not_held_back(db, tmp_path):
    rows = chain()
    lifted = rows.sample(frac=0.12, random_state=0).index
    rows.loc[lifted, "qty"] *= 3
    events = rows.loc[lifted, ["unique_id", "date"]].assign(end=rows.date + pd.Timedelta(days=6), kind="sale")
    db.insert(events, "forecastai_events (unique_id, date, end_date, kind)")
    nights = Nights(db, tmp_path, rows, detection_method="iqr")
    db.sql("DELETE FROM forecastai_events")
    done = nights.run()
    assert (done.code, done.json["changed_share"] > nights.first.json["changed_share"] + 0.08) == (0, True)
