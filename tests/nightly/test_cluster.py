"""Runs on a real Dask cluster of two processes, and the limit on cores."""

import os
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import psycopg
import pytest
from distributed import Client, LocalCluster

from forecastai.core import cores
from forecastai.nightly import cluster, run
from forecastai.nightly.shard import Shard
from tests.database import config_file, wait_until
from tests.samples import panel
from tests.warehouse import LOAF, WEEK, Warehouse

WAITING = "SELECT count(*) FROM pg_locks WHERE NOT granted"


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as local, Client(local, set_as_default=False) as client:
        yield client


@pytest.fixture
def on_cluster(db, client):
    db.insert(panel(40))
    client.wait_for_workers(2)
    return lambda *more: db.cli("outliers", "run", "--json", "--scheduler", client.scheduler.address, *more)


def assert_as_a_local_run(db):
    state, local = db.state(), db.run()
    assert [
        local[key] for key in ("rows_written", "outliers_added", "outliers_updated", "outliers_removed")
    ] == [0] * 4
    assert db.state() == state
    return local


def test_a_worker_killed_midway_changes_nothing_in_the_result(db, client, on_cluster):
    db.sql("INSERT INTO forecastai_events VALUES ('S001', '2020-03-02', '2020-04-06', 'stockout')")
    db.sql("INSERT INTO forecastai_events VALUES (NULL, '2020-06-01', '2020-06-01', 'fair')")
    db.ok("outliers", "override", "S002", "2020-03-02", "--set", "1")
    pids = client.run(os.getpid)
    with ThreadPoolExecutor() as pool, psycopg.connect(db.url) as other:
        other.execute("LOCK forecastai_staging")
        running = pool.submit(on_cluster)
        assert wait_until(lambda: db.one(WAITING) == 2)  # each worker has read its own shard
        os.kill(next(iter(pids.values())), signal.SIGKILL)
    summary, local = running.result().json, assert_as_a_local_run(db)
    for key in ("series", "rows", "points_flagged", "points_in_events", "overrides_applied"):
        assert summary[key] == local[key]
    assert summary["warnings"][summary["incidents_warned"] :] == local["warnings"]


@pytest.mark.parametrize("source", ["keyed table", "view"])
def test_a_warehouse_table_gives_what_it_gives_locally(bare, tmp_path, client, source):
    warehouse = Warehouse(bare, tmp_path, source)
    bare.sql("UPDATE sales SET (qty, sold_out) = (1, true) WHERE date = '2020-06-01' AND item = 'jam'")
    warehouse.load("events", "store,item,date,kind\n2,,2020-04-06,closed\n3,jam,2020-05-04,promotion")
    warehouse.load("series", "item,aisle\njam,4")
    warehouse.ok("outliers", "override", LOAF, WEEK, "--set", "7")
    client.wait_for_workers(2)
    summary, results = warehouse.run("--scheduler", client.scheduler.address), warehouse.results()
    assert summary["points_by_event_kind"] == {"closed": 3, "promotion": 1, "stockout": 3}
    assert bare.one("SELECT count(*) FROM forecastai_series WHERE attributes ->> 'aisle' = '4'") == 3
    local = warehouse.run()
    assert (
        (local["outliers_updated"], local["overrides_applied"]) == (0, summary["overrides_applied"]) == (0, 1)
    )
    assert warehouse.results().equals(results)


def test_each_worker_reads_once_for_all_passes_and_then_keeps_nothing(db, client, tmp_path):
    db.insert(panel(40))
    db.sql("""CREATE SEQUENCE rows_read;
              CREATE VIEW counted AS SELECT *, nextval('rows_read') FROM demand_actuals""")
    config = config_file(tmp_path, {"table": "counted", "corrected_column": None})
    db.ok("db", "upgrade", "--config", config)
    client.wait_for_workers(2)
    db.run("--config", config, "--scheduler", client.scheduler.address)
    # Two workers, and the count of rows by date.
    assert db.one("SELECT last_value FROM rows_read") == 3 * len(db.demand())
    assert not any(client.run(lambda: len(cluster._waiting)).values())


def test_a_shard_that_is_done_twice_doubles_nothing(db, monkeypatch):
    db.insert(panel(40))
    clean = Shard.clean
    monkeypatch.setattr(Shard, "clean", lambda *given: [clean(*given) for _ in range(2)][1])
    assert db.run()["outliers_added"] == len(db.outliers()) >= 40


def test_another_version_on_the_workers_is_named(db, on_cluster, monkeypatch):
    monkeypatch.setattr(cluster, "__version__", "9.9")
    done = on_cluster()
    assert (done.code, "but this is 9.9" in done.err, len(db.outliers())) == (1, True, 0)


def test_workers_with_no_way_to_the_database_say_so(on_cluster, monkeypatch):
    job = run.Job
    monkeypatch.setattr(
        run, "Job", lambda target, *rest: job(replace(target, conninfo="host=/no/such"), *rest)
    )
    done = on_cluster()
    assert (done.code, "A Dask worker failed: Cannot connect" in done.err) == (1, True)


def test_an_unreachable_scheduler_is_named(db, tmp_path):
    db.insert(panel(1))
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        done = db.cli(
            "outliers",
            "run",
            "--scheduler",
            address,
            "--config",
            config_file(tmp_path, {"connect_timeout": 2}),
        )
    assert (done.code, f"Cannot reach a Dask scheduler at {address}" in done.err) == (1, True)


@pytest.mark.parametrize(
    ("files", "wanted"),
    [
        ({"cpu.max": "150000 100000"}, 2),
        ({"cpu.max": "max 100000"}, 16),
        ({"cpu/cpu.cfs_quota_us": "300000", "cpu/cpu.cfs_period_us": "100000"}, 3),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 16),
    ],
)
def test_a_containers_cpu_limit_is_respected(tmp_path, monkeypatch, files, wanted):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(cores, "CGROUPS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    assert cores.available_cores() == wanted
