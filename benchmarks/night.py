"""The nightly run as a whole process, against hand-written SQL and a pandas loop.

Run with `python -m benchmarks.night`. A night adds one week to every series, on a busy server.
The targets guard what has been reached. docs/performance.md has the goals, and why they are missed.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from statistics import median

import yaml

from benchmarks import peers
from benchmarks.database import Database, demand_database
from benchmarks.report import report

SERIES, NIGHTS, LOOPED = 30_000, 5, 1_000
IQR = {"detection_method": "iqr", "correction_method": "clip"}
SEGMENTS = [{"match": f"SKU-*{number:02}", "iqr": {"multiplier": 1.5 + number / 100}} for number in range(50)]
Clean = Callable[[Database], float]  # gives its seconds

PLANNERS_KNOWLEDGE = [
    """INSERT INTO forecastai_events SELECT unique_id, date, date + 6, 'promotion' FROM demand_actuals
       ORDER BY hashtext(unique_id || date) LIMIT 1000000""",
    """INSERT INTO forecastai_overrides (unique_id, date, action, value, original_qty, author, decided_at)
       SELECT unique_id, date, CASE WHEN qty::int % 2 = 0 THEN 'keep' ELSE 'set' END,
              CASE WHEN qty::int % 2 = 1 THEN qty + 1 END, qty, 'benchmark', now()
       FROM demand_actuals ORDER BY hashtext(date || unique_id) LIMIT 100000""",
]


def statement(text: str) -> Clean:
    def seconds(database: Database) -> float:
        start = time.perf_counter()
        database.sql(text)
        return time.perf_counter() - start

    return seconds


def stage(settings: dict) -> Clean:
    def seconds(database: Database) -> float:
        with tempfile.TemporaryDirectory() as folder:
            config = Path(folder, "config.yaml")
            config.write_text(yaml.safe_dump({"outlier_detection": settings}))
            return database.forecastai("outliers", "run", "--config", config).seconds

    return seconds


def nights(cleaners: dict[str, tuple[Database, Clean]]) -> dict[str, list[float]]:
    """The seconds of each one's first run and later nights. They take turns, so that drift hits all alike."""
    seconds: dict[str, list[float]] = {name: [] for name in cleaners}
    for night in range(1 + NIGHTS):
        for name, (database, clean) in cleaners.items():
            database.settle()
            database.add_weeks(min(night, 1))
            with database.busy():
                seconds[name].append(clean(database))
    return seconds


def main() -> bool:
    with demand_database(50) as small:  # compile every kernel first
        stage({})(small)
        small.sql(*PLANNERS_KNOWLEDGE)
        stage(IQR)(small)
    with demand_database(SERIES) as base, ExitStack() as stack:
        print(f"{SERIES:,} series x {base.weeks} weeks in arrival order; the median of {NIGHTS} nights.")
        with base.copy("bare") as database:
            database.settle()
            bare = statement("UPDATE demand_actuals SET corrected_qty = qty")(database)
        cleans = {
            "sql": statement(peers.SQL),
            "iqr": stage(IQR),
            "auto": stage({}),
            "planned": stage(IQR | {"segments": SEGMENTS}),
        }
        copies = {name: stack.enter_context(base.copy(name)) for name in cleans}
        copies["planned"].sql(*PLANNERS_KNOWLEDGE)
        seconds = nights({name: (copies[name], clean) for name, clean in cleans.items()})
        copies["sql"].add_weeks(1)
        ids = [f"SKU-{number:07}" for number in range(1, SERIES + 1, SERIES // LOOPED)]
        loop, sparing = (
            peers.pandas_loop(copies["sql"].url, ids, only) * SERIES / LOOPED for only in (False, True)
        )
    for name, taken in seconds.items():
        print(f"{name}:", *(f"{each:.2f}" for each in taken))
    sql, night, auto, planned = (median(taken[1:]) for taken in seconds.values())
    first = seconds["iqr"][0]
    met = [
        report(f"a night, against a pandas loop (timed on {LOOPED:,} series and scaled)", auto, loop, 20),
        report("a night, against one SQL statement", auto, sql, 0.6),
        report("a night with iqr, against that SQL statement", night, sql, 0.7),
        report("the first run with iqr, against a bare UPDATE plus a night", first, bare + night, 1 / 1.5),
        report(
            "a night with iqr, 1M events, 100,000 overrides and 50 segments, against one without",
            planned,
            night,
            1 / 2,
        ),
    ]
    print(f"a night, against a pandas loop that writes changed rows only: {sparing / auto:.1f}x (no target)")
    return all(met)


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
