"""Exit code 1 means that nothing changed, whatever goes wrong after the commit."""

import contextlib
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from forecastai.cli import invoke
from tests.database import ROOT, wait_until
from tests.samples import panel, steady

pytestmark = pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")

OURS = "FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'forecastai'"
EVENT = "INSERT INTO forecastai_events VALUES ('A', '2020-01-01', '2020-01-01', 'promotion')"
REMOVE = ("events", "remove", "--all")


def into_full_disk(db, *command):
    # Closing fails as well, on what is still unwritten.
    with contextlib.suppress(OSError), open("/dev/full", "w") as full, contextlib.redirect_stdout(full):
        code = invoke([*map(str, command), "--database-url", db.url])
    return code


def test_a_command_that_has_committed_succeeds_though_it_cannot_print(bare, tmp_path, capsys):
    steady(spikes=[5]).to_csv(tmp_path / "demand.csv", index=False)
    (tmp_path / "events.csv").write_text("unique_id,date,kind\nA,2020-02-01,promotion\n")
    for command, table in (
        (("db", "upgrade"), "forecastai_alembic_version"),
        (("db", "load", tmp_path / "demand.csv"), "demand_actuals"),
        (("outliers", "run"), "detected_outliers"),
        (("outliers", "override", "A", "2020-06-01", "--keep"), "forecastai_overrides"),
        (("events", "load", tmp_path / "events.csv"), "forecastai_events"),
    ):
        assert into_full_disk(bare, *command) == 0
        assert bare.sql(f"TABLE {table}")
        assert "No space left on device\nThe command had done its work" in capsys.readouterr().err


@pytest.mark.parametrize(
    "command",
    [
        "outliers run --dry-run",
        "outliers runs",
        "outliers list",
        "outliers list --stale",
        "outliers list --format csv",
        "outliers history --json",
        "events list",
    ],
)
def test_a_command_that_only_prints_fails_when_it_cannot(db, command):
    db.insert(steady(spikes=[5]))
    db.run()
    assert into_full_disk(db, *command.split()) == 1


@pytest.mark.parametrize(
    ("command", "name"),
    [(("db", "export"), "all.csv"), (("outliers", "plot", "A", "--output"), "A.svg")],
    ids=["export", "plot"],
)
def test_a_command_that_has_written_its_file_succeeds_though_it_cannot_print(db, tmp_path, command, name):
    db.insert(steady(spikes=[5]))
    db.run()
    assert into_full_disk(db, *command, tmp_path / name) == 0
    assert (tmp_path / name).stat().st_size


def test_a_run_that_was_held_back_still_exits_3(db):
    db.insert(panel(20, 60))
    db.run()
    db.sql("ALTER TABLE demand_actuals DROP CONSTRAINT demand_actuals_pkey")
    db.insert(panel(20, 60))
    assert into_full_disk(db, "outliers", "run") == 3


@pytest.mark.parametrize("redirection", [">/dev/full 2>&1", ">&- 2>&-", ""], ids=["full", "closed", "pipe"])
def test_the_process_keeps_its_code_to_the_end(db, redirection):
    def code(*command):
        reader, writer = os.pipe()
        os.close(reader)
        with open(writer) as unread:
            shell = ["sh", "-c", f'exec "$@" {redirection}', "sh", sys.executable, "-m", "forecastai"]
            return subprocess.run(
                [*shell, *command, "--database-url", db.url], stdout=unread, cwd=ROOT
            ).returncode

    db.sql(EVENT)
    assert (code("events", "list", "--format", "csv"), code("events", "remove"), code(*REMOVE)) == (1, 2, 0)
    assert db.sql("TABLE forecastai_events") == []


def slow_commit(db, then=""):
    """Make the commit of REMOVE wait until the returned connection closes."""
    db.sql(f"""{EVENT}; CREATE FUNCTION wait() RETURNS trigger LANGUAGE plpgsql
               AS 'BEGIN PERFORM pg_advisory_xact_lock(7); {then} RETURN NULL; END';
               CREATE CONSTRAINT TRIGGER wait AFTER DELETE ON forecastai_events INITIALLY DEFERRED
               FOR EACH ROW EXECUTE FUNCTION wait()""")
    holder = psycopg.connect(db.url)
    holder.execute("SELECT pg_advisory_xact_lock(7)")
    return holder


def committing(db, wait_event):
    return wait_until(lambda: db.one(f"SELECT count(*) {OURS} AND wait_event = %s", (wait_event,)))


@pytest.mark.parametrize(("then", "code"), [("", 0), ("RAISE division_by_zero;", 1)])
def test_from_the_commit_on_only_the_commit_decides(db, then, code):
    with slow_commit(db, then):
        process = db.spawn(*REMOVE)
        assert committing(db, "advisory")
        process.send_signal(signal.SIGINT)
    assert wait_until(lambda: process.terminate() or process.poll() is not None)
    assert "Traceback" not in process.communicate()[1]
    assert (process.returncode, len(db.sql("TABLE forecastai_events"))) == (code, code)


def test_a_connection_lost_before_the_commit_took_effect_fails(db):
    with ThreadPoolExecutor() as pool, slow_commit(db):
        removing = pool.submit(db.cli, *REMOVE)
        assert committing(db, "advisory")
        db.sql(f"SELECT pg_terminate_backend(pid, 10000) {OURS}")
    assert (removing.result().code, len(db.sql("TABLE forecastai_events"))) == (1, 1)


def test_a_connection_lost_after_the_commit_took_effect_succeeds(db):
    db.sql(EVENT)
    with ThreadPoolExecutor() as pool:
        try:
            db.sql("ALTER SYSTEM SET synchronous_standby_names = 'absent'")
            db.sql("SELECT pg_reload_conf()")
            db.sql("CHECKPOINT")  # the checkpointer is who puts that setting into effect
            removing = pool.submit(db.cli, *REMOVE)
            assert committing(db, "SyncRep")
            db.sql(f"SELECT pg_terminate_backend(pid) {OURS}")
            removing.result()
        finally:
            db.sql("ALTER SYSTEM RESET synchronous_standby_names")
            db.sql("SELECT pg_reload_conf()")
    assert (removing.result().code, db.sql("TABLE forecastai_events")) == (0, [])
