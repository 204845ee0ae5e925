"""Random interleavings of a run with an ETL and with planners. Each must end in "published", or in no change.

FORECASTAI_INTERLEAVINGS sets how many there are.
"""

import os
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, suppress

import psycopg
import pytest

from forecastai.core.errors import ForecastaiError
from forecastai.core.settings import Database, Settings
from forecastai.db.connection import open_database, transaction
from forecastai.db.decisions.overrides import apply_overrides
from forecastai.db.publish.publishing import Publisher
from forecastai.db.schema.tables import inspect_tables
from forecastai.decisions.override import Override
from forecastai.nightly import publication, run, shard
from tests.samples import panel

ROUNDS = int(os.environ.get("FORECASTAI_INTERLEAVINGS", "24"))
MOMENTS = [
    (run, "take_snapshot"),
    (run, "read_shard"),
    (shard, "_judged_rows"),
    (publication, "collect"),
    (Publisher, "_write_corrections"),
    (publication, "record_series"),
    (publication, "check"),
]
SOME = "abs(hashtext(unique_id || date || {seed})) % 100 < {percent}"
CORRECTED = "corrected_qty <> qty AND abs(hashtext(unique_id || date || {seed})) % 3 = 0"
ETL = [
    """INSERT INTO demand_actuals SELECT unique_id, max(date) + 7,
              round(avg(qty)) * CASE WHEN hashtext(unique_id || {seed}) % 5 = 0 THEN 9 ELSE 1 END
       FROM demand_actuals GROUP BY unique_id""",
    f"UPDATE demand_actuals SET qty = qty + 1 WHERE {SOME}",
    f"UPDATE demand_actuals SET qty = qty + 1, corrected_qty = NULL WHERE {SOME}",
    f"UPDATE demand_actuals SET qty = corrected_qty WHERE {CORRECTED}",
    f"UPDATE demand_actuals SET qty = qty * 9 WHERE {SOME} AND hashtext(date || unique_id) % 50 = 0",
    f"DELETE FROM demand_actuals WHERE {CORRECTED}",
    f"""WITH old AS (DELETE FROM demand_actuals WHERE {SOME} RETURNING *)
        INSERT INTO demand_actuals SELECT unique_id, date, qty FROM old""",
]
DISAGREEMENTS = """
    SELECT count(*) FROM demand_actuals d FULL JOIN detected_outliers x USING (unique_id, date)
    LEFT JOIN forecastai_overrides o USING (unique_id, date)
    WHERE d.corrected_qty IS DISTINCT FROM coalesce(x.corrected_value, d.qty) OR x.original_value <> d.qty
       OR (o.action = 'keep' AND d.corrected_qty <> d.qty)
       OR (o.original_qty = d.qty AND d.corrected_qty <> o.value)"""
PUBLISHED = "SELECT unique_id, date, corrected_value FROM detected_outliers ORDER BY 1, 2"
RUN_WAITS = """SELECT EXISTS (SELECT FROM pg_stat_activity
               WHERE %s = ANY(pg_blocking_pids(pid)) AND application_name = 'forecastai')"""
MARKED = "SELECT count(*) FROM detected_outliers WHERE run_id = (SELECT max(run_id) FROM forecastai_runs)"


class Others:
    """An ETL and a planner, who act at chosen moments of a run. One who would have to wait gives up."""

    def __init__(self, db, rng):
        self.db, self.rng, self.etl, self.steps = db, rng, psycopg.connect(db.url), {}
        for _ in range(rng.randint(1, 4)):
            step = rng.choice([self.load, self.load_and_stay_open, self.decide])
            # A moment comes once in each try.
            self.steps.setdefault((rng.choice([0, 0, 0, 1, 2]), rng.choice(MOMENTS)), []).append(step)
        self.seen = Counter()

    def act(self, moment):
        self.seen[moment] += 1
        for step in self.steps.pop((self.seen[moment] - 1, moment), []):
            step()

    def load_and_stay_open(self):
        statement = self.rng.choice(ETL).format(
            seed=self.rng.randrange(999), percent=self.rng.choice([3, 100])
        )
        try:
            self.etl.execute("SET LOCAL lock_timeout = 30")
            self.etl.execute(statement)
        except psycopg.errors.LockNotAvailable:
            self.etl.rollback()

    def load(self):
        self.load_and_stay_open()
        self.etl.commit()

    def decide(self):
        rows = self.db.sql(
            "SELECT unique_id, date FROM demand_actuals ORDER BY corrected_qty = qty, 1, 2 LIMIT 30"
        )
        action = self.rng.choice(["keep", "set", "accept", "clear"])
        override = Override(*self.rng.choice(rows), action, 7 if action == "set" else None)
        with (
            suppress(ForecastaiError),
            open_database(self.db.url, Database(lock_timeout=0.03)) as target,
            transaction(target) as connection,
        ):
            apply_overrides(connection, inspect_tables(connection, target.settings), [override], "planner")


def clean(db):
    """The summary of a run, or None if it failed."""
    with suppress(ForecastaiError), open_database(db.url, Database()) as target:
        return run.run(target, Settings(detection_method="iqr"), run.RunOptions(force=True))


def interleave(db, others):
    """Run beside the others. An open load commits once we wait for it, and otherwise never."""
    with ThreadPoolExecutor() as pool, closing(others.etl):
        running, pid = pool.submit(clean, db), others.etl.info.backend_pid
        while not wait([running], 0.01).done:
            if db.one(RUN_WAITS, (pid,)):
                others.etl.commit()
    return running.result()


@pytest.mark.parametrize("keyed", [True, False], ids=["with a key", "with no index"])
def test_every_interleaving_publishes_whole_or_changes_nothing(db, monkeypatch, keyed):
    db.sql("SELECT" if keyed else "ALTER TABLE demand_actuals DROP CONSTRAINT demand_actuals_pkey")
    acting, endings = [], Counter()

    def hook(owner, name):
        original = getattr(owner, name)

        def hooked(*given, **named):
            for others in acting:
                others.act((owner, name))
            return original(*given, **named)

        monkeypatch.setattr(owner, name, hooked)

    for moment in MOMENTS:
        hook(*moment)
    for seed in range(keyed, ROUNDS, 2):
        rng, demand = random.Random(seed), panel(12, 40, seed)
        db.sql("DELETE FROM demand_actuals; DELETE FROM detected_outliers; DELETE FROM forecastai_overrides")
        db.insert(demand[:-12])
        assert rng.random() < 0.3 or clean(db)
        db.insert(demand[-12:])
        acting.append(Others(db, rng))
        summary = interleave(db, acting[0])
        tries_were_used_up = acting.pop().seen[MOMENTS[0]] == run.TRIES
        if summary is None:
            endings["failed"] += 1
            assert "changed each time" in db.one(
                "SELECT error FROM forecastai_runs ORDER BY -run_id LIMIT 1"
            ), seed
            assert db.one(MARKED) == 0, seed
            continue
        endings["again" if "judged again" in " ".join(summary["warnings"]) else "at once"] += 1
        assert db.one(DISAGREEMENTS) == 0, seed
        if not tries_were_used_up:  # then all of it was judged
            published = db.sql(PUBLISHED)
            assert clean(db) and db.sql(PUBLISHED) == published, seed
    print(endings)
    assert endings["again"] and endings["at once"]
