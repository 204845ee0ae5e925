"""A throwaway PostgreSQL with synthetic weekly demand, and commands timed against it."""

import compileall
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import psycopg

import forecastai
from forecastai.db import embedded

# As pip does on installing. In a checkout, PYTHONDONTWRITEBYTECODE would have every timed command compile it.
compileall.compile_dir(Path(forecastai.__file__).parent, quiet=1)

FORECASTAI = [sys.executable, "-m", "forecastai"]
WEEKS = 156

# Seasonal counts of 20 to 200 a week, with 15% noise and a spike in one week of a hundred.
ADD_WEEK = """
INSERT INTO demand_actuals (unique_id, date, qty)
SELECT 'SKU-' || lpad(s::text, 7, '0'), date '2020-01-06' + 7 * %(week)s,
       round((20 + s::bigint * 7919 %% 181) * (1 + 0.2 * sin(%(week)s * 2 * pi() / 52.18 + s))
             * exp(0.3 * (random() + random() + random() - 1.5))
             * CASE WHEN random() < 0.01 THEN 4 ELSE 1 END)
FROM generate_series(1, %(series)s) s
"""


@dataclass(frozen=True)
class Timing:
    seconds: float
    peak_mib: float
    output: str


def timed(*command: str | Path, **environment: str) -> Timing:
    """The whole process, from its start to its exit."""
    start = time.perf_counter()
    pipes: dict = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, env=os.environ | environment, **pipes) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"Failed: {command}\n{output}")
    unit = 2**20 if sys.platform == "darwin" else 2**10
    return Timing(time.perf_counter() - start, usage.ru_maxrss / unit, output)


class Database:
    def __init__(self, admin: psycopg.Connection, name: str, series: int, weeks: int) -> None:
        self.admin, self.name, self.series, self.weeks = admin, name, series, weeks
        self.url = f"postgresql://{admin.info.user}@{quote(admin.info.host, safe='')}:5432/{name}"

    def sql(self, *statements: str) -> None:
        with psycopg.connect(self.url, autocommit=True) as connection:
            for statement in statements:
                connection.execute(statement)

    def add_weeks(self, count: int) -> None:
        """In arrival order: every series' row for one week, then the next week."""
        with psycopg.connect(self.url) as connection:
            for week in range(self.weeks, self.weeks + count):
                connection.execute("SELECT setseed(%s)", (week / 10_000,))
                connection.execute(ADD_WEEK, {"week": week, "series": self.series})
        self.weeks += count

    def settle(self) -> None:
        """What autovacuum and the checkpointer would do in the course of a day."""
        self.sql("VACUUM ANALYZE", "CHECKPOINT")

    def forecastai(self, *arguments: str | Path) -> Timing:
        return timed(*FORECASTAI, *arguments, "--database-url", self.url)

    @contextmanager
    def busy(self) -> Iterator[None]:
        """Another application commits to a table of its own, ten times a second."""
        self.sql("CREATE TABLE IF NOT EXISTS other_application (at timestamptz)")
        stop = threading.Event()

        def write() -> None:
            with psycopg.connect(self.url, autocommit=True) as connection:
                while not stop.wait(0.1):
                    connection.execute("INSERT INTO other_application VALUES (now())")

        writer = threading.Thread(target=write)
        writer.start()
        try:
            yield
        finally:
            stop.set()
            writer.join()

    @contextmanager
    def copy(self, name: str) -> Iterator[Database]:
        self.admin.execute(f"CREATE DATABASE {name} TEMPLATE {self.name} STRATEGY file_copy")
        yield Database(self.admin, name, self.series, self.weeks)
        self.admin.execute(f"DROP DATABASE {name}")


@contextmanager
def demand_database(series: int, weeks: int = WEEKS) -> Iterator[Database]:
    """On the embedded server's binaries, or on those that FORECASTAI_TEST_BINARIES names."""
    binaries = os.environ.get("FORECASTAI_TEST_BINARIES")
    with (
        tempfile.TemporaryDirectory() as folder,
        embedded.serve(Path(folder), Path(binaries) if binaries else None) as conninfo,
        psycopg.connect(conninfo, autocommit=True) as admin,
    ):
        admin.execute("CREATE DATABASE demand")
        database = Database(admin, "demand", series, 0)
        database.forecastai("db", "upgrade")
        # The key is built after the rows are in, which is several times quicker.
        database.sql("ALTER TABLE demand_actuals DROP CONSTRAINT demand_actuals_pkey")
        database.add_weeks(weeks)
        database.sql("ALTER TABLE demand_actuals ADD PRIMARY KEY (unique_id, date)")
        database.settle()
        yield database
