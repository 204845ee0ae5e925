"""How long each view of the review page takes, charts included, on a large synthetic database.

python -m benchmarks.page [--folder DIR]
"""

import contextlib
import re
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from http.cookiejar import CookieJar
from pathlib import Path
from urllib.parse import quote, urljoin

import click
import psycopg
from psycopg.conninfo import conninfo_to_dict

from benchmarks.report import report
from forecastai.cli import invoke
from forecastai.db import embedded

BUDGET = 0.3  # seconds for one view
REPEATS = 7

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
        sizes = "SELECT count(DISTINCT unique_id), count(*) FROM detected_outliers"
        print("{:,} series, {:,} outliers".format(*connection.execute(sizes).fetchall()[0]))
        yield url


class Visitor:
    """Asks for pages over HTTP, as a browser does. The charts are part of each page."""

    def __init__(self, link: str) -> None:
        self.link = link
        self.opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor(CookieJar())
        )
        self.opener.addheaders = [("Origin", urljoin(link, "/").rstrip("/"))]
        self.visit(link)

    def visit(self, path: str, form: str | None = None) -> str:
        with self.opener.open(urljoin(self.link, path), form.encode() if form else None) as response:
            return response.read().decode()

    def time(self, name: str, paths: list[str], charts: int, form: str | None = None) -> bool:
        taken = []
        for path in paths:
            started = time.perf_counter()
            page = self.visit(path, form)
            taken.append(time.perf_counter() - started)
            assert page.count("data:image/svg+xml") >= charts, f"{name} lacks its charts"
        return report(f"{name} (slowest {max(taken):.3f} s)", statistics.median(taken), BUDGET, 1)


def links(page: str, pattern: str) -> list[str]:
    return [found.replace("&amp;", "&") for found in re.findall(f'"({pattern}[^"]*)"', page)]


def time_views(visitor: Visitor) -> list[bool]:
    met = [visitor.time("overview", ["/"] * REPEATS, 2)]
    for query in (
        "",
        "show=all",
        "new=1",
        "direction=up",
        "search=u-10",
        "since=2022-03-01",
        "page=50",
        "show=stale",
    ):
        met.append(visitor.time(f"queue {query}".strip(), [f"/queue?{query}"] * REPEATS, 1))
    queue = visitor.visit("/queue")
    series = links(queue, r"/series\?")[:REPEATS]
    met.append(visitor.time("series", series, 1))
    met.append(visitor.time("next", [links(visitor.visit(path), r"/next\?")[0] for path in series], 1))
    compare = [path.replace("/series", "/compare") for path in series]
    for card in links(visitor.visit(compare[0]), r"/compare/\w+\?"):  # each detector's first use compiles it
        visitor.visit(card)
    met.append(visitor.time("compare", compare, 7))
    met.append(
        visitor.time("keep, and the queue again", links(queue, r"/decide\?")[:REPEATS], 1, "action=keep")
    )
    for _ in range(REPEATS):
        visitor.visit(links(visitor.visit("/"), r"/undo\?")[0], "undo=1")
    return met


@click.command()
@click.option("--series", default=100_000, show_default=True)
@click.option("--weeks", default=156, show_default=True)
@click.option("--folder", type=click.Path(path_type=Path), help="Keep the database here for the next time.")
def main(series: int, weeks: int, folder: Path | None) -> None:
    """Time each view. The "peer" in each line is the budget of 300 ms."""
    with tempfile.TemporaryDirectory() as scratch, database(folder or Path(scratch), series, weeks) as url:
        command = [
            sys.executable,
            "-m",
            "forecastai",
            "outliers",
            "review",
            "--port",
            "0",
            "--database-url",
            url,
        ]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            assert server.stdout
            try:
                met = time_views(Visitor(server.stdout.readline().split()[-1]))
            finally:
                server.terminate()
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
