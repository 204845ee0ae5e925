"""Holding a run back, and the record of runs."""

import numpy as np
import pytest

from forecastai.engine.memory import ENTRY, Memory
from forecastai.nightly.guardrail import damage
from forecastai.version import __version__
from tests.database import ROOT, config_file
from tests.samples import panel

# One row in ten, spread over series and dates.
BREAK_FEED = """UPDATE demand_actuals SET qty = qty * 50
                WHERE (right(unique_id, 2)::int + (date - '2020-01-06') / 7) % 10 = 0"""
IQR = ("--config", ROOT / "config" / "classic.yaml")


@pytest.mark.parametrize(("before", "now", "held"), [(10, 61, True), (10, 59, False), (200, 390, False)])
def test_a_jump_must_both_double_and_rise_five_points(before, now, held):
    then, history = (
        np.array([(1, 7, 1000, 1000, 1000, 5000.0, 0, changed, 1, 0)], ENTRY) for changed in (before, now)
    )
    assert bool(damage(Memory(1, 0, np.empty(0, int), then), history, True)) == held


def test_a_small_table_is_never_held_back(db):
    db.insert(panel(16))
    db.run(*IQR)
    db.sql(BREAK_FEED)
    assert db.run(*IQR)["status"] == "published"


def test_a_jump_is_held_back_until_forced_and_every_run_is_listed(db):
    db.insert(panel())
    db.run(*IQR)
    db.sql(BREAK_FEED)
    state = db.state()
    assert db.cli("outliers", "run", "--dry-run", *IQR).code == 3
    held = db.cli("outliers", "run", "--json", *IQR)
    assert (held.code, held.json["status"], "--force" in held.err) == (3, "held_back", True)
    assert (db.state(), db.one("SELECT count(*) FROM forecastai_staging")) == (state, 0)
    assert db.run("--force", *IQR)["points_changed"] > 120
    assert db.run(*IQR)["status"] == "published"
    listed = db.ok("outliers", "runs", "--json").json
    assert [run["status"] for run in listed] == ["published", "published", "held_back", "published"]
    assert "times what it was" in listed[2]["error"]
    assert (listed[2]["version"], listed[2]["settings"]["detection_method"]) == (__version__, "iqr")
    assert "held_back" in db.ok("outliers", "runs").out


def test_a_load_that_ran_twice_does_not_take_back_every_correction(db):
    db.sql("ALTER TABLE demand_actuals DROP CONSTRAINT demand_actuals_pkey")
    db.insert(panel())
    db.run()
    db.insert(panel()[-20:])
    held = db.cli("outliers", "run")
    assert (held.code, "two rows for one date" in held.err, len(db.outliers()) >= 20) == (3, True, True)


def test_a_run_on_some_series_is_compared_on_those(db):
    db.insert(panel(40))
    db.run(*IQR)
    db.sql(f"{BREAK_FEED} AND unique_id < 'S019'")
    broken, sound = (
        [word for n in numbers for word in ("--series", f"S{n:03}")] for numbers in (range(19), range(20, 39))
    )
    assert (db.cli("outliers", "run", *IQR, *broken).code, db.cli("outliers", "run", *IQR, *sound).code) == (
        3,
        0,
    )


@pytest.mark.parametrize("cap", ["max_changed_share", "max_volume_moved"])
def test_an_absolute_cap_holds_even_a_first_run(db, tmp_path, cap):
    db.insert(panel())
    held = db.cli("outliers", "run", "--config", config_file(tmp_path, guardrail={cap: 0.01}))
    assert (held.code, cap in held.err) == (3, True)
    assert db.run("--config", config_file(tmp_path, guardrail={cap: 0.5}))["status"] == "published"


def test_a_closed_day_is_named_and_stops_a_run_only_on_request_and_only_once(db, tmp_path):
    strict = ("--config", config_file(tmp_path, guardrail={"hold_on_crowded_dates": True}))
    db.insert(panel())
    assert db.run(*strict)["crowded_dates"] == []
    db.sql("UPDATE demand_actuals SET qty = 0 WHERE date = '2020-12-21'")
    assert db.cli("outliers", "run", *strict).code == 3
    assert "2020-12-21: 20 of 20 series flagged" in db.ok("outliers", "run").out
    assert db.run(*strict)["status"] == "published"


def test_a_table_that_shrank_by_half_warns_and_stops_a_run_only_on_request(db, tmp_path):
    db.insert(panel())
    db.run()
    db.sql("DELETE FROM demand_actuals WHERE unique_id >= 'S010'")
    assert (
        db.cli("outliers", "run", "--config", config_file(tmp_path, guardrail={"hold_on_shrink": True})).code
        == 3
    )
    assert "shrunk from 1,200 rows at run 1 to 600" in db.ok("outliers", "run").err


def test_a_look_back_changes_nothing_unless_forced_and_is_no_baseline(db):
    db.insert(panel())
    db.sql(BREAK_FEED)
    db.run(*IQR)
    state, past = db.state(), ("--as-of", "2020-02-20", *IQR)
    for scope in ([], ["--series", "S001"]):
        held = db.cli("outliers", "run", *past, *scope)
        assert (held.code, "--dry-run looks back" in held.err, db.state()) == (3, True, state)
    assert db.run("--dry-run", *past)["points_flagged"] < 20
    db.run("--force", *past)
    assert len(db.outliers()) < 20
    db.run("--as-of", "2020-02-21", *IQR)
    db.run(*IQR)
    assert db.state() == state


def test_a_run_on_one_series_guards_it_alone_and_a_future_date_guards_nothing(db):
    db.insert(panel())
    db.run("--as-of", "2020-09-01")
    db.run("--series", "S001", "--as-of", "2999-01-01")
    assert db.cli("outliers", "run", "--as-of", "2020-10-01").code == 3
    db.run("--series", "S002", "--as-of", "2020-10-01")
    assert db.run()["status"] == "published"
