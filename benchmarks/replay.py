"""Thirty nights on real catalogs: whether incidents are reported, and whether settled history stays put.

Run with `python -m benchmarks.replay FOLDER/*.csv.gz`. Each catalog has `unique_id`, `date`, `qty` and its
context columns, and beside it a YAML config whose first group is the one that a feed serves.

A night loads one period and publishes. Before that, faults are planted in the period, each seen by a dry run
and then taken out again. Single faults are planted throughout, so that there are corrections to settle.
"""

import argparse
import datetime as dt
import sys
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import psycopg

from benchmarks.database import demand_database
from benchmarks.report import at_least, within
from forecastai.core.config_file import load_settings
from forecastai.core.settings import Database, Settings
from forecastai.db.connection import Target, open_database
from forecastai.nightly.run import RunOptions, run

NIGHTS, FAULTS_A_NIGHT, OLD_DAYS = 30, 2, 60
SINGLE_RATE = 0.01
# Each fault's kind of incident, whom it strikes, and the factor on their rows (None drops them).
FAULTS = {
    "nothing loaded": ("stale", "all", None),
    "half the feeds absent": ("missing", "half", None),
    "every quantity NULL": ("missing", "all", np.nan),
    "one feed absent": ("missing", "one", None),
    "one feed zero": ("zero", "one", 0),
    "one feed doubled": ("scaled", "one", 2),
    "one feed x12": ("scaled", "one", 12),
    "all feeds x12": ("scaled", "all", 12),
    "one feed loaded twice": ("repeated", "one", 1),
}


@dataclass
class Score:
    planted: Counter[str] = field(default_factory=Counter)
    reported: Counter[str] = field(default_factory=Counter)
    alarmed_nights: int = 0
    old: int = 0  # corrections older than OLD_DAYS, summed over the nights
    came_or_went: int = 0
    rewritten: int = 0
    error_over_fresh: float = 0.0


class Replay:
    def __init__(
        self, target: Target, connection: psycopg.Connection, path: Path, options: argparse.Namespace
    ) -> None:
        self.target, self.connection, self.rng = target, connection, np.random.default_rng(options.seed)
        self.settings = load_settings(path.with_name(path.name.split(".")[0] + ".yaml"))
        groups, drivers = self.settings.context.groups or [], self.settings.context.drivers
        self.feed, self.bare = groups[0], options.bare
        rows = pd.read_csv(path, dtype=dict.fromkeys(["unique_id", *groups], str), parse_dates=["date"])
        rows = rows[rows.date <= np.unique(rows.date)[-1 - options.earlier]]
        self.truth = rows[["unique_id", "date", "qty", *groups, *drivers]].astype({"qty": float})
        factor = self.rng.choice([0, 0.3, 3, 10], len(rows), p=[0.25, 0.2, 0.5, 0.05])
        self.rows = self.truth.assign(
            qty=self.truth.qty * np.where(self.rng.random(len(rows)) < SINGLE_RATE, factor, 1)
        )
        columns = [*(f"{name} text" for name in groups), *(f"{name} float8" for name in drivers)]
        connection.execute(f"""TRUNCATE detected_outliers, forecastai_runs, forecastai_incidents;
            DROP TABLE demand_actuals;
            CREATE TABLE demand_actuals (
                unique_id text, date date, qty float8, {", ".join(columns)}, corrected_qty float8);
            CREATE INDEX ON demand_actuals (date, unique_id)""")
        if self.bare:
            self.settings = Settings(week_label=self.settings.week_label)

    def score(self) -> Score:
        dates, score = sorted(self.rows.date.unique()), Score()
        if len(dates) < NIGHTS + 2:
            sys.exit(f"Only {len(dates)} periods are left, and a replay needs {NIGHTS + 2}.")
        self.load(self.rows[self.rows.date < dates[-NIGHTS - 1]])
        self.clean(self.morning(dates, -NIGHTS - 2))
        for night in range(NIGHTS):
            date, as_of = dates[night - NIGHTS - 1], self.morning(dates, night - NIGHTS - 1)
            period = self.rows[self.rows.date == date]
            for turn in range(FAULTS_A_NIGHT):
                self.try_fault(
                    list(FAULTS)[(night * FAULTS_A_NIGHT + turn) % len(FAULTS)], period, as_of, score
                )
            before = self.old_corrections(as_of)
            self.load(period)
            summary = self.clean(as_of)
            if summary["incidents_warned"]:
                score.alarmed_nights += 1
                print(f"  {as_of}: {summary['warnings'][0]}", flush=True)
            after = self.old_corrections(as_of)
            score.old += len(before)
            score.came_or_went += len(before.keys() ^ after.keys())
            score.rewritten += sum(after.get(key, version) != version for key, version in before.items())
        settled = self.error()
        self.clean(as_of, afresh=True)
        score.error_over_fresh = settled / self.error()
        return score

    def try_fault(self, name: str, period: pd.DataFrame, as_of: dt.date, score: Score) -> None:
        kind, whom, factor = FAULTS[name]
        selling = (period.qty > 0).groupby(period[self.feed]).mean()
        feeds = self.rng.permutation(selling.index[selling > 0.5])
        if len(feeds) < len(selling) / 2:  # a closing day, on which there is next to nothing to lose
            return
        struck = period[self.feed].isin(
            {"all": selling.index, "half": feeds[: len(selling) // 2], "one": feeds[:1]}[whom]
        )
        faulty = period[:0] if factor is None else period[struck].assign(qty=period.qty * factor)
        self.load(pd.concat([period if kind == "repeated" else period[~struck], faulty]))
        scope = {self.feed: feeds[0]} if whom == "one" and not self.bare else {}
        incidents = self.clean(as_of, dry_run=True)["incidents"]
        score.planted[name] += 1
        score.reported[name] += any(
            (one["new"], one["kind"], one["scope"]) == (True, kind, scope) for one in incidents
        )
        self.connection.execute("DELETE FROM demand_actuals WHERE date = %s", (period.date.iloc[0],))

    def morning(self, dates: list[pd.Timestamp], at: int) -> dt.date:
        """The first day on which this period is over."""
        return (
            dates[at] + pd.Timedelta(days=1) if self.settings.week_label == "end" else dates[at + 1]
        ).date()

    def load(self, rows: pd.DataFrame) -> None:
        with self.connection.cursor().copy(f"COPY demand_actuals ({', '.join(rows)}) FROM STDIN CSV") as copy:
            copy.write(rows.to_csv(index=False, header=False))

    def clean(self, as_of: dt.date, **options: bool) -> dict:
        return run(self.target, self.settings, RunOptions(as_of, **options))

    def old_corrections(self, as_of: dt.date) -> dict[tuple, str]:
        query = "SELECT unique_id, date, xmin::text FROM detected_outliers WHERE date < %s::date - %s::int"
        return {
            (name, date): version for name, date, version in self.connection.execute(query, (as_of, OLD_DAYS))
        }

    def error(self) -> float:
        """The distance from the catalog as published. Each series counts by the root of its size."""
        found = self.connection.execute(
            "SELECT unique_id, date::timestamp, corrected_qty FROM demand_actuals"
        )
        both = self.truth.merge(pd.DataFrame(found.fetchall(), columns=["unique_id", "date", "corrected"]))
        size = both.qty.abs().groupby(both.unique_id).transform("mean")
        return float(((both.corrected - both.qty).abs() / np.sqrt(size))[size > 0].sum())


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("catalogs", nargs="+", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--earlier", type=int, default=0, help="end so many periods before the catalog does")
    parser.add_argument("--bare", action="store_true", help="withhold the groups, drivers and holidays")
    options, scores = parser.parse_args(), []
    with (
        demand_database(0) as database,
        open_database(database.url, Database()) as target,
        psycopg.connect(database.url, autocommit=True) as connection,
    ):
        for path in options.catalogs:
            print(path.name, flush=True)
            scores.append(score := Replay(target, connection, path, options).score())
            print(
                f"  reported {score.reported.total()} of {score.planted.total()}, "
                f"missed {dict(score.planted - score.reported)}; "
                f"alarms on {score.alarmed_nights} of {NIGHTS} sound nights; of old corrections "
                f"{score.came_or_went / score.old:.2%} came or went and {score.rewritten / score.old:.2%} "
                f"were rewritten a night; error {score.error_over_fresh:.3f} times a fresh run's",
                flush=True,
            )
    old, planted = sum(score.old for score in scores), sum(score.planted.total() for score in scores)
    met = [
        at_least(
            "incidents reported on their first morning, %",
            100 * sum(s.reported.total() for s in scores) / planted,
            85,
        ),
        within("sound nights in 30 with an alarm", np.mean([score.alarmed_nights for score in scores]), 1),
        within(
            "old corrections that come or go in a night, %",
            100 * sum(s.came_or_went for s in scores) / old,
            0.5,
        ),
        within("old corrections rewritten in a night, %", 100 * sum(s.rewritten for s in scores) / old, 3),
        within("error over a fresh run's, at worst", max(score.error_over_fresh for score in scores), 1.05),
    ]
    return all(met)


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
