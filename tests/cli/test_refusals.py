"""Bad input of many small kinds, each of which gets one message that names its cause."""

import pandas as pd
import pytest

import forecastai
from forecastai.db.read import labels
from forecastai.files import demand
from tests.database import cli
from tests.samples import steady
from tests.warehouse import Warehouse

LONG = "sku,date,qty\nA,2024-01-01,1\nA,2024-02-01,2\n"
ACROSS = "sku,Jan 2024,Feb 2024\nA,1,2\n"
ITEMS = "date,bolts,bolts\n2024-01-01,1,2\n2024-02-01,2,3\n"


@pytest.mark.parametrize(
    ("name", "text", "options", "words"),
    [
        ("in.csv", LONG, ["--encoding", "klingon"], "klingon is unknown"),
        ("in.xls", LONG, [], "Save the table as .xlsx"),
        ("in.csv", LONG, ["--series-name", "B", "--id-column", "sku"], "for a file without ids"),
        ("in.csv", LONG, ["--qty-column", "units"], "units"),
        ("in.csv", ACROSS, ["--qty-column", "Jan 2024"], "--qty-column does not apply"),
        ("in.csv", ITEMS, [], "a header of its own"),
        ("in.csv", "sku,date,qty\n", ["--aggregate", "week"], "no "),
    ],
)
def test_a_file_that_cannot_be_read(tmp_path, name, text, options, words):
    (tmp_path / name).write_text(text)
    done = cli("outliers", "clean", tmp_path / name, "--output", tmp_path / "out.csv", *options)
    assert (done.code, words in done.err, (tmp_path / "out.csv").exists()) == (2, True, False), done.err


def test_a_file_over_the_limit_of_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(demand, "MAX_ROWS_IN_MEMORY", 1)
    (tmp_path / "in.csv").write_text(LONG)
    done = cli("outliers", "clean", tmp_path / "in.csv", "--output", tmp_path / "out.csv")
    assert (done.code, "db load" in done.err) == (2, True), done.err


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (b"outlier_detection: \xff\x00", "is not YAML text"),
        (b"outlier_detection: {[a]: 1}", "a plain name"),
        (b"database: {url: $DATABASE_URL}", "with braces"),
        (b"#" * 10**7 + b"\n", "over the limit"),
    ],
    ids=["bytes", "key", "variable", "size"],
)
def test_a_config_that_cannot_be_used(tmp_path, text, words):
    (tmp_path / "config.yaml").write_bytes(text)
    done = cli("outliers", "run", "--config", tmp_path / "config.yaml")
    assert (done.code, words in done.err) == (2, True), done.err


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("outliers evaluate --decimal comma", "need a FILE"),
        ("outliers list --json --output list.csv", "For JSON, drop it"),
        ("outliers list --where store", "NAME=VALUE"),
        ("outliers override A --file list.csv", "Give nothing else"),
    ],
)
def test_options_that_do_not_go_together(command, words):
    done = cli(*command.split())
    assert (done.code, words in done.err) == (2, True), done.err


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        (lambda rows: rows, {"as_of": "yesterday"}, "as_of should be a date"),
        (lambda rows: rows, {"settings": 3}, "settings should be a mapping"),
        (lambda rows: rows, {"settings": {"iqr": {"multiplier": True}}}, "should be a number"),
        (lambda rows: pd.concat([rows, rows.qty], axis=1), {}, "two columns named qty"),
        (lambda rows: rows.assign(qty=rows.date), {}, "not quantities"),
    ],
)
def test_a_call_that_cannot_be_served(change, options, words):
    with pytest.raises(forecastai.InputError, match=words):
        forecastai.clean(change(steady()), **options)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("DROP TABLE forecastai_events", "no table public.forecastai_events"),
        (
            "ALTER TABLE demand_actuals DROP corrected_qty, "
            "ADD corrected_qty float8 GENERATED ALWAYS AS (qty) STORED",
            "is generated",
        ),
    ],
)
def test_tables_that_will_not_do(db, change, words):
    db.sql(change)
    done = db.cli("outliers", "run")
    assert (done.code in (1, 2), words in done.err) == (True, True), done.err


def test_a_group_that_changes_every_period(bare, tmp_path, monkeypatch):
    monkeypatch.setattr(labels, "SPARE_LABELS", 0)
    warehouse = Warehouse(bare, tmp_path, "table")
    warehouse.configure(context={"groups": ["category"]})
    bare.sql("UPDATE sales SET category = date")
    done = warehouse.cli("outliers", "run")
    assert (done.code, "belongs in context.drivers" in done.err) == (2, True), done.err


def test_a_view_of_ours_that_others_depend_on_when_the_source_changes_type(bare, tmp_path):
    warehouse = Warehouse(bare, tmp_path, "read-only table")
    bare.sql("CREATE VIEW theirs AS TABLE corrected_demand; ALTER TABLE sales ALTER store TYPE text")
    done = warehouse.cli("outliers", "run")
    assert (done.code, "view theirs depends" in done.err, len(bare.outliers())) == (1, True, 0), done.err


def test_no_room_to_park_rows(db, monkeypatch):
    db.insert(steady())
    monkeypatch.setattr("tempfile.tempdir", "/no/such/folder")
    done = db.cli("outliers", "run")
    assert (done.code, "Set TMPDIR" in done.err) == (1, True), done.err
