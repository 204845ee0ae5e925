"""`outliers clean` against pandas, and `db load` against psql's \\copy, on synthetic weekly demand.

    python -m benchmarks.files [--rows N]

Our commands are timed as whole processes with the default settings. pandas is timed already imported.
"""

import argparse
import shutil
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlencode

import numpy as np
import pandas as pd
import psycopg
from psycopg.conninfo import conninfo_to_dict

from benchmarks.database import FORECASTAI, WEEKS, timed
from benchmarks.report import report
from forecastai.db import embedded
from forecastai.files.writing import write_table


def write_demand(path: Path, rows: int) -> None:
    rng, count = np.random.default_rng(0), rows // WEEKS
    season = 1 + 0.3 * np.sin(2 * np.pi * np.arange(WEEKS) / 52)
    qty = rng.poisson(rng.lognormal(4, 1, (count, 1)) * season).ravel()
    qty[rng.random(len(qty)) < 0.005] *= 6
    ids = [name for number in range(count) for name in [f"SKU-{number:06}"] * WEEKS]
    dates = np.tile(np.datetime64("2021-01-04") + 7 * np.arange(WEEKS), count)
    write_table({"unique_id": ids, "date": dates, "qty": qty}, path)


def compare_clean(source: Path) -> bool:
    small, output = source.with_name("small.csv"), source.with_name("cleaned.csv")
    write_demand(small, 100 * WEEKS)
    timed(*FORECASTAI, "outliers", "clean", small, "--output", output)  # compiles the kernels
    ours = timed(*FORECASTAI, "outliers", "clean", source, "--output", output).seconds
    cleaned = pd.read_csv(output, dtype={"reason": str})
    start = time.perf_counter()
    rows = len(pd.read_csv(source))
    cleaned.to_csv(output, index=False)
    peer = time.perf_counter() - start
    assert len(cleaned) == rows
    return report(f"outliers clean, {rows:,} rows, against pandas only reading and writing", ours, peer, 1)


def compare_load(source: Path) -> bool:
    psql = shutil.which("psql") or embedded._binaries() / "psql"
    with (
        embedded.serve(source.with_name("home")) as conninfo,
        psycopg.connect(conninfo, autocommit=True) as connection,
    ):
        url = "postgresql://?" + urlencode(conninfo_to_dict(conninfo), safe="/")
        timed(*FORECASTAI, "db", "upgrade", "--database-url", url)
        copy = f"\\copy demand_actuals (unique_id, date, qty) FROM '{source}' CSV HEADER"
        times, contents = [], set()
        for command in ((*FORECASTAI, "db", "load", source, "--database-url", url), (psql, url, "-Xc", copy)):
            connection.execute("TRUNCATE demand_actuals")
            connection.execute("CHECKPOINT")
            times.append(timed(*command).seconds)
            contents.update(connection.execute("SELECT count(*), sum(qty) FROM demand_actuals"))
    [(rows, _)] = contents
    return report(f"db load, {rows:,} rows, against psql's \\copy", *times, target=0.5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000)
    rows = parser.parse_args().rows
    with TemporaryDirectory() as folder:
        source = Path(folder, "demand.csv")
        write_demand(source, rows)
        met = [compare_clean(source), compare_load(source)]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
