"""What version 0.1.0 stored opens whole in this one."""

from pathlib import Path

import pytest

from tests.database import config_file
from tests.page import Planner, charts, text

STORED = Path(__file__).with_name("stored_by_0.1.0.sql")
KEPT = (
    "demand_actuals",
    "detected_outliers",
    "forecastai_overrides",
    "forecastai_override_history",
    "forecastai_events",
    "forecastai_runs",
)
CORRECTED = "SELECT corrected_qty FROM demand_actuals WHERE (unique_id, date) = ('A', %s::date)"


@pytest.fixture
def released(bare):
    bare.sql(STORED.read_text(encoding="utf-8"))
    return bare


@pytest.fixture
def upgraded(released):
    released.ok("db", "upgrade")
    return released


def test_an_upgrade_keeps_every_stored_value(released):
    def rows(table, columns):
        return released.sql(f"SELECT ROW({columns})::text FROM {table} ORDER BY 1")

    columns = {table: ", ".join(released.frame(f"TABLE {table}").columns) for table in KEPT}
    before = {table: rows(table, columns[table]) for table in KEPT}
    assert [len(found) for found in before.values()] == [52, 8, 5, 7, 3, 3]
    released.ok("db", "upgrade")
    assert {table: rows(table, columns[table]) for table in KEPT} == before


def test_an_upgrade_gives_the_columns_of_a_new_database(upgraded, db):
    columns = """SELECT table_name, column_name, data_type, is_nullable, column_default
                 FROM information_schema.columns WHERE table_schema = 'public' ORDER BY 1, 2"""
    assert upgraded.sql(columns) == db.sql(columns)


def test_what_was_stored_is_listed(upgraded):
    def listed(key, *command):
        return [row[key] for row in upgraded.ok(*command, "--json").json]

    assert len(listed("date", "outliers", "list")) == 8
    assert listed("unique_id", "outliers", "list", "--stale") == ["NEW"]
    assert listed("action", "outliers", "history", "NEW") == ["set", "clear", "set"]
    assert listed("kind", "events", "list") == ["stock-out", "holiday", "promotion"]
    assert listed("status", "outliers", "runs") == ["published", "failed", "published"]
    assert "published" in upgraded.ok("outliers", "runs").out


def test_a_run_with_the_same_settings_keeps_the_corrections(upgraded, tmp_path):
    before = upgraded.demand()
    config = config_file(tmp_path, detection_method="iqr", correction_method="clip")
    summary = upgraded.run("--config", config)
    assert (summary["run_id"], summary["overrides_applied"], summary["overrides_stale"]) == (4, 4, 1)
    assert upgraded.demand().equals(before)
    assert upgraded.run()["overrides_applied"] == 4


def test_clearing_an_override_brings_back_what_was_suggested(upgraded):
    for date, overridden, suggested in (("2020-04-01", 1000, 111.125), ("2020-02-01", 90, 104)):
        assert upgraded.one(CORRECTED, (date,)) == overridden
        upgraded.ok("outliers", "override", "A", date, "--clear")
        assert upgraded.one(CORRECTED, (date,)) == suggested


def test_the_page_shows_it_before_any_new_run(upgraded):
    planner = Planner(upgraded)
    assert "Müller's/7" in text(planner.get("/queue"))
    series = planner.get("/series", id="A")
    assert "A real contract" in text(series)
    assert charts(series)
