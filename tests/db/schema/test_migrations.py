"""Creating our tables, and leaving other people's alone."""

import ast
import os
import subprocess
import sys

import pytest
from alembic.config import Config
from alembic.script import ScriptDirectory

from forecastai.db.schema.tables import REVISION
from tests.database import ROOT, config_file
from tests.samples import steady

TABLES = "SELECT tablename FROM pg_tables WHERE schemaname = 'public' ORDER BY 1"
THEIR_OUTLIERS = """CREATE TABLE detected_outliers (
    id serial PRIMARY KEY, unique_id varchar(5) NOT NULL, date timestamp, original_value numeric(12, 2),
    corrected_value real, detection_method varchar(8), correction_method varchar(8),
    z_score numeric(5, 2) NOT NULL, lower_bound real, upper_bound real,
    created_at timestamptz NOT NULL DEFAULT now())"""


def alembic(database, *arguments):
    environment = os.environ | {"DATABASE_URL": database.url}
    command = [sys.executable, "-m", "alembic", *arguments]
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_code_knows_the_newest_migration():
    assert ScriptDirectory.from_config(Config(ROOT / "alembic.ini")).get_current_head() == REVISION


@pytest.mark.parametrize("path", sorted(ROOT.glob("migrations/versions/*.py")), ids=lambda path: path.stem)
def test_a_migration_imports_nothing_of_ours(path):
    nodes = list(ast.walk(ast.parse(path.read_text())))
    modules = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    modules += ["" if node.level else node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    allowed = (sys.stdlib_module_names - {"importlib"}) | {"alembic", "psycopg", "sqlalchemy"}
    assert {module.partition(".")[0] for module in modules} <= allowed


def test_plain_alembic_builds_the_declared_schema_beside_another_application(bare):
    bare.sql("CREATE TABLE alembic_version (version_num text); INSERT INTO alembic_version VALUES ('theirs')")
    alembic(bare, "upgrade", "head")
    alembic(bare, "check")
    bare.insert(steady(spikes=[3]))
    assert bare.run()["points_changed"] == 1
    assert bare.sql("TABLE alembic_version") == [("theirs",)]


def test_a_downgrade_keeps_what_users_stored_and_an_upgrade_takes_it_back(db):
    db.insert(steady(spikes=[3]))
    db.run()
    db.ok("outliers", "override", "A", "2020-04-01", "--set", "77")
    before = db.state()
    alembic(db, "downgrade", "base")
    assert db.demand().to_csv() == before[0]
    assert "db upgrade" in db.cli("outliers", "run").err
    db.ok("db", "upgrade")
    db.run()
    assert db.state() == before


def test_upgrades_at_once_take_turns(bare):
    processes = [bare.spawn("db", "upgrade") for _ in range(2)]
    assert sorted(process.communicate()[1] for process in processes) == [
        "",
        'Creating the table "public"."demand_actuals".\n',
    ]
    assert bare.sql("TABLE forecastai_alembic_version") == [(REVISION,)]


def test_a_table_that_the_etl_recreated_gets_its_column_again(db):
    db.sql("DROP TABLE demand_actuals; CREATE TABLE demand_actuals (unique_id text, date date, qty int)")
    assert "no column corrected_qty. Run `forecastai db upgrade`" in db.cli("outliers", "run").err
    db.ok("db", "upgrade")
    assert list(db.demand().columns) == ["unique_id", "date", "qty", "corrected_qty"]


def test_a_later_schema_is_refused(db):
    db.sql("UPDATE forecastai_alembic_version SET version_num = '9999'")
    assert "newer than this forecastai" in db.cli("outliers", "run").err
    assert "later forecastai" in db.cli("db", "upgrade").err


def test_an_outlier_table_with_the_specified_columns_is_adopted(bare):
    bare.sql(THEIR_OUTLIERS)
    bare.sql("INSERT INTO detected_outliers (unique_id, date, z_score) VALUES ('A', '2020-04-01', 1)")
    bare.sql("INSERT INTO detected_outliers (unique_id, date, z_score) VALUES ('A', '2020-04-01', 2)")
    bare.ok("db", "upgrade")
    assert len(bare.outliers()) == 2
    bare.insert(steady(spikes=[3]))
    bare.run()
    assert bare.sql("SELECT unique_id, original_value, run_id FROM detected_outliers") == [("A", 1000, 1)]
    assert bare.run()["outliers_updated"] == 0


@pytest.mark.parametrize(
    ("create", "words"),
    [
        ("CREATE TABLE detected_outliers (unique_id text, score float)", "lacks date"),
        (THEIR_OUTLIERS.replace("DEFAULT now()", ""), "created_at needs a value"),
        (THEIR_OUTLIERS.replace("date timestamp", "date text"), "date is text"),
        ("CREATE TABLE forecastai_runs (id int)", "forecastai_runs exists but is not"),
        ("CREATE TABLE forecastai_alembic_version (id int)", "version_num"),
        ("CREATE TABLE demand_actuals (sku text, date date, qty int)", "Set database.id_column"),
        ("CREATE TABLE demand_actuals (unique_id text, date text, qty int)", "must be a date"),
        ("CREATE TABLE demand_actuals (unique_id text, date timestamptz, qty int)", "database.timezone"),
        (
            "CREATE TABLE demand_actuals (unique_id text, date date, qty real, corrected_qty int)",
            "ALTER TABLE",
        ),
        (
            "CREATE VIEW demand_actuals AS SELECT 'a' AS unique_id, current_date AS date, 1 AS qty",
            "not a table",
        ),
    ],
)
def test_a_table_of_another_shape_is_refused_untouched(bare, create, words):
    bare.sql(create)
    shape = """SELECT table_name, column_name, data_type FROM information_schema.columns
               WHERE table_schema = 'public'"""
    before = bare.sql(shape)
    done = bare.cli("db", "upgrade")
    assert (done.code, words in done.err) == (2, True), done.err
    assert sorted(bare.sql(shape)) == sorted(before)


def test_our_tables_can_live_in_a_schema_of_their_own(bare, tmp_path):
    config = config_file(tmp_path, {"own_schema": "cleaning"})
    bare.ok("db", "upgrade", "--config", config)
    bare.insert(steady(spikes=[3]))
    bare.run("--config", config)
    assert bare.sql(TABLES) == [("demand_actuals",)]
    assert bare.one("SELECT count(*) FROM cleaning.detected_outliers") == 1
