"""Memory and time per row as the table grows, with and without an index.

Run with `python -m benchmarks.scale`, or add a number of series for one more size: 320513 is 50M rows.
"""

import sys

from benchmarks.database import WEEKS, Database, Timing, demand_database
from benchmarks.report import within

SMALL, LARGE = 10_257, 102_565  # series, for 1.6M and 16M rows
NIGHTS = 3
# 300 daily series of 50 years, to go with the many short ones.
LONG_SERIES = """INSERT INTO demand_actuals SELECT 'LONG-' || s, date '1973-01-01' + day,
                 round(50 + 20 * random())
                 FROM generate_series(0, 18249) day, generate_series(1, 300) s"""


def night(database: Database, name: str) -> tuple[float, float]:
    """Seconds per million rows on the best of a few nights, and the peak memory of any."""
    runs: list[Timing] = []
    for _ in range(NIGHTS):
        database.settle()
        database.add_weeks(1)
        runs.append(database.forecastai("outliers", "run"))
    seconds, peak = min(run.seconds for run in runs), max(run.peak_mib for run in runs)
    print(f"{name}: a night {seconds:.1f} s, peak {peak:.0f} MiB", flush=True)
    return seconds / (database.series * database.weeks / 1e6), peak


def measure(series: int) -> tuple[float, float, float]:
    """A night's time per row, the same with no index, and the peak memory."""
    name = f"{series * WEEKS / 1e6:.1f}M rows"
    with demand_database(series) as database:
        first = database.forecastai("outliers", "run")
        print(f"{name}: the first run {first.seconds:.1f} s, peak {first.peak_mib:.0f} MiB", flush=True)
        keyed, peak = night(database, name)
        database.sql("ALTER TABLE demand_actuals DROP CONSTRAINT demand_actuals_pkey")
        unkeyed, _ = night(database, f"{name}, no index")
    return keyed, unkeyed, max(peak, first.peak_mib)


def main() -> bool:
    with demand_database(SMALL) as database:
        database.forecastai("outliers", "run", "--dry-run")  # compiles
        database.sql(LONG_SERIES)
        skewed = database.forecastai("outliers", "run")
    print(f"7.1M rows, most of them in 300 very long series: the first run {skewed.seconds:.1f} s")
    small, large = measure(SMALL), measure(LARGE)
    peaks = [large[2], skewed.peak_mib, *(measure(int(series))[2] for series in sys.argv[1:])]
    met = [
        within("the highest peak memory, in MiB", max(peaks), 1024),
        within("peak memory at 16M rows over that at 1.6M", large[2] / small[2], 1.5),
        within("time per row at 16M rows over that at 1.6M", large[0] / small[0], 1.3),
        within("the same with no index", large[1] / small[1], 1.3),
    ]
    return all(met)


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
