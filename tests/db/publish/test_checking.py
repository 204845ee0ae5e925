"""Writes that the server discards or alters, and tables in which a place or a key is not what it seems."""

import pandas as pd
import pytest

from forecastai.nightly import publication
from tests.database import cli
from tests.nightly.test_faults import before
from tests.samples import panel, steady

SPIKE = "2020-06-01"
UNCOPIED = "SELECT count(*) FROM demand_actuals WHERE corrected_qty IS DISTINCT FROM qty"


def trigger(when, body, table="demand_actuals", kind="TRIGGER", timing=""):
    return f"""CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN {body}; END$$;
               CREATE {kind} theirs {when} ON {table} {timing} FOR EACH ROW
               WHEN (pg_trigger_depth() = 0) EXECUTE FUNCTION f()"""


def again(assignments, row="date = new.date"):
    return f"UPDATE demand_actuals SET {assignments} WHERE unique_id = new.unique_id AND {row}; RETURN NULL"


DEFERRED = {"kind": "CONSTRAINT TRIGGER", "timing": "INITIALLY DEFERRED"}
TIMES_TWELVE = "new.qty := new.qty * 12; new.corrected_qty := new.corrected_qty * 12; RETURN new"
POLICIES = "ALTER TABLE demand_actuals ENABLE ROW LEVEL SECURITY;"
MEDDLING = {
    "a policy on updates": (
        f"""{POLICIES} CREATE POLICY seen ON demand_actuals FOR SELECT USING (true);
            CREATE POLICY theirs ON demand_actuals FOR UPDATE USING (date >= '2021-01-01')""",
        "discards or overwrites corrected_qty",
    ),
    "closed periods": (
        trigger("BEFORE UPDATE", "RETURN CASE WHEN new.date >= '2021-01-01' THEN new END"),
        "discards or overwrites corrected_qty",
    ),
    "a reset afterwards": (trigger("AFTER UPDATE", again("corrected_qty = qty")), "overwrites corrected_qty"),
    "a reset at the commit": (
        trigger("AFTER UPDATE", again("corrected_qty = qty"), **DEFERRED),
        "overwrites corrected_qty",
    ),
    "cases to pieces": (trigger("BEFORE UPDATE", TIMES_TWELVE), "change qty"),
    "another row, at the commit": (
        trigger("AFTER UPDATE", again("qty = 1, corrected_qty = 1", "date = '2022-01-01'"), **DEFERRED),
        "change qty",
    ),
    "a moved date": (trigger("BEFORE UPDATE", "new.date := new.date + 1; RETURN new"), "or the rows"),
    "outliers that are dropped": (
        trigger("BEFORE INSERT OR UPDATE", "RETURN NULL", "detected_outliers"),
        "alters rows of public.detected_outliers",
    ),
}


@pytest.fixture
def as_role(db):
    """Runs a command as a role that owns nothing, so that policies apply."""
    db.sql(f"CREATE ROLE {db.name}_role LOGIN; GRANT ALL ON ALL TABLES IN SCHEMA public TO PUBLIC")
    return lambda *arguments: cli("outliers", *arguments, "--database-url", db.url_for(f"{db.name}_role"))


@pytest.mark.parametrize(("stored", "altered"), [(5, -5), (5, 50_000), (0, "NULL")])
def test_a_change_to_a_decimal_qty_is_seen(db, stored, altered):
    """PostgreSQL's own hash of a numeric ignores its sign, and is barely moved by a factor of 10,000."""
    db.sql("ALTER TABLE demand_actuals ALTER qty TYPE numeric, ALTER corrected_qty TYPE numeric")
    db.insert(steady(spikes=[5]))
    db.sql(f"UPDATE demand_actuals SET qty = {stored} WHERE date >= '2022-01-01'")
    body = (
        f"IF new.qty = {stored} THEN new.qty := {altered}; new.corrected_qty := new.qty; END IF; RETURN new"
    )
    db.sql(trigger("BEFORE UPDATE", body))
    state, done = db.state(), db.cli("outliers", "run")
    assert (done.code, "change qty" in done.err, db.state()) == (1, True, state)


@pytest.mark.parametrize("command", [["run"], ["override", "A", SPIKE, "--set", "7"]], ids=lambda c: c[0])
@pytest.mark.parametrize(("theirs", "words"), MEDDLING.values(), ids=MEDDLING)
def test_a_write_that_does_not_land_as_meant_changes_nothing(db, as_role, theirs, words, command):
    db.insert(steady(spikes=[5]))
    db.sql(theirs)
    state, done = db.state(), as_role(*command)
    assert (done.code, words in done.err, " theirs" in done.err) == (1, True, True), done.err
    assert (db.state(), db.one("SELECT count(*) FROM forecastai_overrides")) == (state, 0)


@pytest.mark.parametrize("name", ["closed periods", "a reset at the commit", "another row, at the commit"])
def test_rows_that_keep_arriving_do_not_excuse_a_trigger(db, monkeypatch, name):
    db.insert(steady(spikes=[20]))
    db.sql(MEDDLING[name][0])
    sale = "INSERT INTO demand_actuals SELECT 'new ' || count(*), '2024-01-01', 1 FROM demand_actuals"
    before(monkeypatch, publication, "check", lambda: db.sql(sale), times=99)
    assert db.cli("outliers", "run").code == 1
    assert db.sql("SELECT count(corrected_qty), sum(qty) FROM demand_actuals WHERE unique_id = 'A'") == [
        (0, steady(spikes=[20]).qty.sum())
    ]


@pytest.mark.parametrize(
    "theirs",
    [
        trigger("BEFORE UPDATE", "new.touched := now(); RETURN new"),
        trigger("AFTER UPDATE", again("touched = now()"), **DEFERRED),
        f"{POLICIES} CREATE POLICY everyone ON demand_actuals USING (true)",
    ],
)
def test_a_harmless_trigger_or_policy_is_no_obstacle(db, as_role, theirs):
    db.insert(pd.concat([steady(spikes=[5]), steady(spikes=[5], name="B")]))
    db.sql(f"ALTER TABLE demand_actuals ADD touched timestamptz; {theirs}")
    assert (
        as_role("run", "--as-of", "2023-01-01").err,
        as_role("override", "A", SPIKE, "--set", "7").code,
    ) == ("", 0)
    db.sql("DELETE FROM demand_actuals WHERE unique_id = 'B'")
    assert (as_role("run").code, list(db.outliers().corrected_value), db.one(UNCOPIED)) == (0, [7], 1)


def test_series_that_a_policy_hides_keep_their_outliers(db, as_role):
    db.insert(pd.concat([steady(spikes=[5]), steady(spikes=[5], name="B")]))
    db.run()
    db.sql(f"{POLICIES} CREATE POLICY theirs ON demand_actuals USING (unique_id = 'A')")
    state, done = db.state(), as_role("run")
    assert (done.code, "those of 'B'" in done.err, db.state()) == (1, True, state)
    assert "may hide rows" in as_role("run", "--series", "A").err
    db.sql("DELETE FROM demand_actuals WHERE unique_id = 'B'")
    assert (as_role("run", "--force").code, list(db.outliers().unique_id)) == (0, ["A"])


@pytest.mark.parametrize("table", ["demand_actuals", "detected_outliers"])
def test_children_that_repeat_each_others_places_get_their_own_values(db, table):
    db.insert(panel())
    db.run()
    db.sql(f"""CREATE TABLE child () INHERITS ({table});
               WITH moved AS (DELETE FROM {table} WHERE unique_id >= 'S010' RETURNING *)
               INSERT INTO child TABLE moved""")
    db.sql(f"VACUUM FULL {table}")
    db.sql("UPDATE demand_actuals SET qty = 100 WHERE unique_id IN ('S002', 'S015')")
    db.sql(
        "UPDATE demand_actuals SET qty = qty + 9 WHERE unique_id IN ('S004', 'S017') AND qty = corrected_qty"
    )
    db.run("--afresh")
    night = db.state()
    db.sql("UPDATE demand_actuals SET corrected_qty = NULL; DELETE FROM detected_outliers")
    db.run()
    assert db.state() == night
