"""The private server, and the demo that runs on one."""

import os
import shlex
import signal
import stat
import subprocess
from pathlib import Path

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict

from forecastai.db import embedded
from tests.database import cli, wait_until
from tests.samples import steady


def test_a_run_never_creates_it(tmp_path):
    done = cli("outliers", "run")
    assert (done.code, "no embedded one" in done.err) == (1, True)
    assert not (tmp_path / "home").exists()


def test_it_is_private_shared_while_in_use_and_recovers_from_a_kill(tmp_path):
    folder = tmp_path / ("a $home with 'quotes' and a long name " * 4)
    pid_file = folder / "postgres" / "data" / "postmaster.pid"
    with embedded.serve(folder) as conninfo:
        with embedded.serve(folder) as again:
            assert again == conninfo
        sockets = Path(conninfo_to_dict(conninfo)["host"])
        with psycopg.connect(conninfo) as connection:
            assert connection.execute("SHOW listen_addresses").fetchone() == ("",)
            connection.execute("CREATE TABLE kept AS SELECT 7")
        for private in (sockets, folder / "postgres"):
            assert (stat.S_IMODE(private.stat().st_mode), private.stat().st_uid) == (0o700, os.geteuid())
        if os.geteuid() == 0:  # not even the user that the server runs as
            assert subprocess.run(["ls", sockets], user="nobody", capture_output=True).returncode
        os.killpg(int(pid_file.read_text().split()[0]), signal.SIGKILL)
    assert wait_until(lambda: not sockets.exists())
    with embedded.serve(folder) as conninfo, psycopg.connect(conninfo) as connection:
        assert connection.execute("TABLE kept").fetchone() == (7,)
    assert not pid_file.exists()


def test_a_pid_left_by_a_crash_is_not_trusted(tmp_path):
    pid_file = tmp_path / "postgres" / "data" / "postmaster.pid"
    with embedded.serve(tmp_path):
        lines = pid_file.read_text().splitlines()
    with subprocess.Popen([*embedded.unprivileged(), "cat"], stdin=subprocess.PIPE) as bystander:
        pid_file.write_text("\n".join([str(bystander.pid), *lines[1:]]))
        with embedded.serve(tmp_path) as conninfo:
            psycopg.connect(conninfo).close()
        assert bystander.poll() is None


@pytest.mark.filterwarnings("ignore")
def test_the_demo_keeps_apart_from_users_data_and_its_suggestions_work(db, tmp_path, monkeypatch):
    steady(name="mine").to_csv(tmp_path / "mine.csv", index=False)
    assert cli("db", "load", tmp_path / "mine.csv").code == 0
    monkeypatch.setenv("DATABASE_URL", db.url)
    done = cli("demo")
    assert (done.code, "Synthetic" in done.out) == (0, True)
    assert "Store 07 is at" in done.err
    assert done.out.rstrip().endswith("outliers review --database-url demo")
    for line in done.out.splitlines():
        if "outliers list" in line or "outliers override" in line:
            assert cli(*shlex.split(line[line.index("outliers") :])).code == 0
    assert cli("demo").out.partition("It found")[2] == done.out.partition("It found")[2]
    assert db.one("SELECT count(*) FROM demand_actuals") == 0
    monkeypatch.delenv("DATABASE_URL")
    assert cli("outliers", "run", "--json").json["series"] == 1


def test_variables_meant_for_another_server_do_not_reach_it(monkeypatch):
    theirs = {
        "PGSERVICE": "warehouse",
        "PGGSSENCMODE": "require",
        "PGREQUIREAUTH": "scram-sha-256",
        "PGTARGETSESSIONATTRS": "standby",
        "PGTZ": "Nowhere/Town",
    }
    for name, value in theirs.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(embedded, "START_SECONDS", 20)
    assert cli("db", "upgrade").code == 0
    assert theirs.items() <= os.environ.items()


@pytest.mark.parametrize("sleeps", [1, 10], ids=["at once", "once it listens"])
def test_ctrl_c_while_it_starts_leaves_nothing_running(tmp_path, monkeypatch, sleeps):
    started, spawn = [], embedded._Server._spawn
    monkeypatch.setattr(
        embedded._Server, "_spawn", lambda *given: started.append(spawn(*given)) or started[-1]
    )
    answers = iter([None] * sleeps)

    def reachable(server):
        if next(answers, "interrupt"):
            assert sleeps == 1 or wait_until(server._socket_folder)
            raise KeyboardInterrupt

    monkeypatch.setattr(embedded._Server, "reachable", reachable)
    with pytest.raises(KeyboardInterrupt), embedded.serve(tmp_path):
        pass
    assert [process.poll() is None for process in started] == [False, False]


def test_a_failure_to_stop_it_is_only_a_warning(monkeypatch, caplog):
    shut_down = embedded._Server._shut_down

    def fail(server):
        shut_down(server)
        raise PermissionError("not permitted")

    with monkeypatch.context() as patch:
        patch.setattr(embedded._Server, "_shut_down", fail)
        assert cli("db", "upgrade").code == 0
    assert "did not stop cleanly" in caplog.text
    assert cli("outliers", "runs").code == 0
