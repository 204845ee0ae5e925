"""Driving the product as a user does, against one test database."""

import contextlib
import io
import json
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import pandas as pd
import psycopg
import yaml

from forecastai.cli import invoke

ROOT = Path(__file__).parents[1]


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def cli(*arguments):
    """Run a command in this process. An error that would show a traceback fails the test."""
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        code = invoke([str(argument) for argument in arguments])
    return Outcome(code, out.getvalue(), err.getvalue())


def spawn(*arguments, **options):
    """Start a command as its own process."""
    command = [sys.executable, "-m", "forecastai", *map(str, arguments)]
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, cwd=ROOT, **options
    )


def wait_until(condition, seconds=60):
    """Whether `condition()` came true in time."""
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True


def config_file(folder, database=None, **outlier_detection):
    path = folder / f"config_{len(list(folder.glob('config_*')))}.yaml"
    path.write_text(yaml.safe_dump({"outlier_detection": outlier_detection, "database": database or {}}))
    return path


class Database:
    def __init__(self, host, name):
        self.host, self.name = host, name
        self.url = self.url_for("forecastai")
        self.connection = psycopg.connect(self.url, autocommit=True)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.connection.close()

    def url_for(self, role):
        return f"postgresql://{role}@{quote(self.host, safe='')}:5432/{self.name}"

    def cli(self, *arguments):
        return cli(*arguments, "--database-url", self.url)

    def ok(self, *arguments):
        outcome = self.cli(*arguments)
        assert outcome.code == 0, outcome.err
        return outcome

    def run(self, *arguments):
        """The JSON summary of a run that must succeed."""
        return self.ok("outliers", "run", "--json", *arguments).json

    def spawn(self, *arguments):
        return spawn(*arguments, "--database-url", self.url)

    def sql(self, query, parameters=None):
        cursor = self.connection.execute(query, parameters)
        return cursor.fetchall() if cursor.description else None

    def one(self, query, parameters=None):
        [(value,)] = self.sql(query, parameters)
        return value

    def frame(self, query):
        cursor = self.connection.execute(query)
        return pd.DataFrame(cursor.fetchall(), columns=[column.name for column in cursor.description])

    def insert(self, frame, table="demand_actuals (unique_id, date, qty)"):
        """Add rows as an ETL would."""
        with self.connection.cursor().copy(f"COPY {table} FROM STDIN (FORMAT csv)") as copy:
            copy.write(frame.to_csv(index=False, header=False))

    def demand(self):
        return self.frame('SELECT * FROM demand_actuals ORDER BY unique_id::text COLLATE "C", date, qty')

    def outliers(self):
        return self.frame('SELECT * FROM detected_outliers ORDER BY unique_id COLLATE "C", date')

    def state(self):
        """Both tables, to compare as a whole."""
        return self.demand().to_csv(), self.outliers().drop(columns="run_id").to_csv()
