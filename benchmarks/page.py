"""How long each view of the review page takes, charts included, on a large synthetic database.

python -m benchmarks.page [--folder DIR]
"""

import contextlib
import os
import re
import secrets
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from http.cookiejar import CookieJar
from pathlib import Path
from urllib.parse import quote, urljoin

import click
import psycopg
from psycopg.conninfo import conninfo_to_dict

from benchmarks.report import report
from forecastai.cli import invoke
from forecastai.db import embedded
from forecastai.review.comparing import DIALS
from forecastai.review.web.guard import SECRET_VARIABLE

BUDGET = 0.3  # seconds for one view
REPEATS, TEAM, ROUNDS = 7, 10, 3
NEEDED = REPEATS + TEAM * ROUNDS
PUBLIC = "http://localhost"
QUERIES = (
    *("", "show=all", "new=1", "direction=up", "search=u-10", "since=2022-03-01", "page=50", "show=stale"),
    *("where.store=17", "by=series", "by=date", "by=where.store"),
)

# Weekly rows in arrival order, five of them spikes in each series. Each series has a kept spike.
DEMAND = """
ALTER TABLE demand_actuals DROP CONSTRAINT demand_actuals_pkey;
INSERT INTO demand_actuals
SELECT 'SKU-' || 1000000 + s, date '2022-01-03' + 7 * w, usual * lift, usual
FROM (SELECT w, generate_series(1, {series}) s FROM generate_series(0, {weeks} - 1) w) grid,
LATERAL (SELECT 20 + s % 997 + abs(hashint4(s * 1000 + w) % 20) AS usual,
                CASE WHEN (w + s) % {weeks} % ({weeks} / 5) = 0 AND (w + s) % {weeks} < {weeks} / 5 * 5
                     THEN 6 ELSE 1 END AS lift) sale;
ALTER TABLE demand_actuals ADD PRIMARY KEY (unique_id, date);
"""
# The one real run's record stands for thirty nights. Outliers lie in no useful order.
FINDINGS = """
INSERT INTO forecastai_runs (started_at, finished_at, status, version, as_of, settings, summary)
SELECT started_at, finished_at, status, version, as_of, settings, summary
FROM forecastai_runs, generate_series(2, 30);
TRUNCATE detected_outliers;
INSERT INTO detected_outliers
SELECT unique_id, date, qty, corrected_qty, 'auto', 'expected', 9, corrected_qty * 0.7, corrected_qty * 1.4,
       corrected_qty, '6x the usual level for the time of year', 1 + abs(hashtext(unique_id || date) % 30)
FROM demand_actuals WHERE qty <> corrected_qty ORDER BY hashtext(date || unique_id);
WITH kept AS (
    INSERT INTO forecastai_overrides
    SELECT DISTINCT ON (unique_id) unique_id, date, 'keep', NULL, original_value, NULL, 'planner', now(),
           corrected_value, correction_method
    FROM detected_outliers ORDER BY unique_id, date
    RETURNING unique_id, date
), marked AS (
    UPDATE detected_outliers SET corrected_value = original_value, correction_method = 'override_keep'
    WHERE (unique_id, date) IN (TABLE kept)
)
UPDATE demand_actuals SET corrected_qty = qty WHERE (unique_id, date) IN (TABLE kept);
UPDATE forecastai_overrides SET original_qty = original_qty + 1, found_stale = true
WHERE unique_id LIKE '%000';
INSERT INTO forecastai_override_history (unique_id, date, action, original_qty, author, decided_at)
SELECT unique_id, date, action, original_qty, author, decided_at FROM forecastai_overrides;
INSERT INTO forecastai_series
SELECT unique_id, jsonb_build_object('store', right(unique_id, 2), 'item', substr(unique_id, 6, 4))
FROM forecastai_overrides;
"""
INCIDENT = """
INSERT INTO forecastai_incidents
    (kind, scope, first_date, last_date, series, members, factor, repaired, current, status, first_run)
SELECT 'scaled', '{"store": "17"}', max(date), max(date), 1000, 1000, 6, true, true, 'open', 1
FROM detected_outliers HAVING NOT EXISTS (TABLE forecastai_incidents)
"""


@contextlib.contextmanager
def database(folder: Path, series: int, weeks: int) -> Iterator[str]:
    """The URL of the database in `folder`, which is filled the first time."""
    with embedded.serve(folder) as conninfo, psycopg.connect(conninfo, autocommit=True) as connection:
        parts = {key: quote(str(value), safe="") for key, value in conninfo_to_dict(conninfo).items()}
        url = "postgresql://{user}@{host}/{dbname}".format_map(parts)
        with contextlib.redirect_stdout(sys.stderr):
            assert invoke(["db", "upgrade", "--database-url", url]) == 0
            if not connection.execute("SELECT 1 FROM demand_actuals LIMIT 1").fetchone():
                connection.execute(DEMAND.format(series=series, weeks=weeks))
                assert invoke(["outliers", "run", "--series", "SKU-1000001", "--database-url", url]) == 0
                connection.execute(FINDINGS)
                connection.execute("VACUUM ANALYZE")
        connection.execute(INCIDENT)
        sizes = "SELECT count(DISTINCT unique_id), count(*) FROM detected_outliers"
        print("{:,} series, {:,} outliers".format(*connection.execute(sizes).fetchall()[0]))
        yield url


@contextlib.contextmanager
def review_page(*options: str, **environment: str) -> Iterator[tuple[str, str]]:
    """The address of a page that runs as if behind a proxy, and that proxy's secret."""
    secret, shared = secrets.token_hex(32), ["--port", "0", "--public-url", PUBLIC]
    with subprocess.Popen(
        [sys.executable, "-m", "forecastai", "outliers", "review", *shared, *options],
        env={**os.environ, **environment, SECRET_VARIABLE: secret},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    ) as server:
        assert server.stderr
        try:
            [address] = re.findall(
                r"proxy at ([\d.:]+)", next(line for line in server.stderr if "proxy" in line)
            )
            yield f"http://{address}", secret
        finally:
            server.terminate()


class Planner:
    """Asks for pages over HTTP, as the proxy does for one person. The charts are part of each page."""

    def __init__(self, address: str, secret: str, name: str) -> None:
        self.address = address
        self.opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor(CookieJar())
        )
        self.opener.addheaders = [("Origin", PUBLIC), ("X-Proxy-Secret", secret), ("X-Forwarded-User", name)]

    def visit(self, path: str, form: str | None = None) -> str:
        with self.opener.open(urljoin(self.address, path), form.encode() if form else None) as response:
            page = response.read().decode()
        assert 'class="problem"' not in page, f"{path} was refused"
        return page

    def time(self, paths: list[str], charts: int, form: str | None) -> list[float]:
        taken = []
        for path in paths:
            started = time.perf_counter()
            page = self.visit(path, form)
            taken.append(time.perf_counter() - started)
            assert page.count("data:image/svg+xml") >= charts, f"{path} lacks its charts"
        return taken


def links(page: str, pattern: str) -> list[str]:
    return [found.replace("&amp;", "&") for found in re.findall(f'"({pattern}[^"]*)"', page)]


def time_view(team: list[Planner], name: str, paths: list[str], charts: int, form: str | None = None) -> bool:
    """One planner alone, and then all of them at once, with no pause between their requests."""
    paths = paths if len(paths) > 1 else paths * NEEDED
    alone, rest = team[0].time(paths[:REPEATS], charts, form), paths[REPEATS:]
    with ThreadPoolExecutor(TEAM) as pool:
        each = pool.map(lambda at: team[at].time(rest[at::TEAM][:ROUNDS], charts, form), range(TEAM))
        together = [seconds for own in each for seconds in own]
    met = [
        report(f"{title} (slowest {max(taken):.3f} s)", statistics.median(taken), budget, 1)
        for title, taken, budget in ((name, alone, BUDGET), (f"  {TEAM} at once", together, 2 * BUDGET))
    ]
    return all(met)


def time_views(team: list[Planner]) -> list[bool]:
    visit = team[0].visit
    met = [time_view(team, "overview", ["/"], 2)]
    met += [time_view(team, f"queue {query}", [f"/queue?{query}"], "by=" not in query) for query in QUERIES]
    # Planners on one view share its scans. Here no two are on the same.
    mixed = [f"/queue?{query}" for query in QUERIES] * 4
    met.append(time_view(team, "queue, each planner under another filter", mixed, 0))
    met.append(time_view(team, "incident", links(visit("/"), r"/incident\?"), 2))
    met.append(time_view(team, "count for a decision on many", ["/all?where.store=17"], 0))
    queue = "".join(visit(f"/queue?page={number}") for number in (1, 2, 3))
    series = list(dict.fromkeys(links(queue, r"/series\?")))[:NEEDED]
    met.append(time_view(team, "series", series, 1))
    met.append(time_view(team, "next", [path.replace("/series", "/next") for path in series], 1))
    compare = [path.replace("/series", "/compare") for path in series]
    for method in DIALS:  # each detector's first use compiles it
        visit(compare[0].replace("/compare", "/compare/card") + f"&method={method}")
    met.append(time_view(team, "compare", compare, len(DIALS)))
    met.append(time_view(team, "keep, and the queue again", links(queue, r"/decide\?"), 1, "action=keep"))

    [mark] = re.findall('name="mark" value="([^"]*)"', visit("/all?where.store=17"))
    [deciding] = team[0].time(["/all?where.store=17"], 0, f"action=keep&mark={mark}")
    [undoing] = team[0].time(links(visit("/"), r"/undo\?"), 0, "undo=1")
    print(f"keeping all in one store: {deciding:.2f} s, and undoing that: {undoing:.2f} s")
    for planner in team:
        page = planner.visit("/queue?series=none")
        while undo := links(page, r"/undo\?"):
            page = planner.visit(undo[0], "undo=1")
    return met


@click.command()
@click.option("--series", default=100_000, show_default=True)
@click.option("--weeks", default=156, show_default=True)
@click.option("--folder", type=click.Path(path_type=Path), help="Keep the database here for the next time.")
def main(series: int, weeks: int, folder: Path | None) -> None:
    """Time each view. The "peer" in each line is the budget: 300 ms, and twice that for a team."""
    with (
        tempfile.TemporaryDirectory() as scratch,
        database(folder or Path(scratch), series, weeks) as url,
        review_page("--database-url", url) as (address, secret),
    ):
        met = time_views([Planner(address, secret, f"planner {n}") for n in range(TEAM)])
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
