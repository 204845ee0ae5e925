"""Reading a warehouse table with its context, against the same rows with one id and no context.

The table has a key of two columns, three groups and two drivers. It is also read through a view.

Run with `python -m benchmarks.context`. A number after it replaces the 30,000 series.
"""

import json
import sys
import tempfile
from pathlib import Path
from statistics import median

import yaml

from benchmarks.database import WEEKS, Timing, demand_database
from benchmarks.report import within

SERIES, NIGHTS = 30_000, 9
FEW_SERIES = 7_500  # enough for two whole batches, and so for the memory that a run should never pass
CONTEXT = {"groups": ["store", "item", "category"], "drivers": ["price", "promo"]}
SOURCES = {
    "plain": {},
    "table": {"table": "sales", "id_column": ["store", "item"], "own_schema": "of_table"},
    "view": {
        "table": "sold",
        "id_column": ["store", "item"],
        "own_schema": "of_view",
        "corrected_column": None,
    },
}

# The rows of demand_actuals in the same order, as 500 items in each store, and as full of room as it is.
SALES = """
CREATE TABLE sales WITH (fillfactor = 45) AS
SELECT s / 500 AS store, 'SKU-' || lpad((s % 500)::text, 5, '0') AS item, date, qty,
       'Category ' || s % 20 AS category, (2 + s % 500 / 50.0 + random())::numeric(8, 2) AS price,
       random() < 0.1 AS promo, qty AS corrected_qty
FROM (SELECT substr(unique_id, 5)::int AS s, date, qty FROM demand_actuals) d;
CREATE VIEW sold AS SELECT * FROM sales
"""


def measure(series: int, nights: int) -> dict[str, list[Timing]]:
    """For each of SOURCES, a first run and then the later ones."""
    with demand_database(series) as database, tempfile.TemporaryDirectory() as folder:
        database.sql(SALES)
        configs = {name: Path(folder, f"{name}.yaml") for name in SOURCES}
        for name, source in SOURCES.items():
            rules = {"context": CONTEXT} if source else {}
            configs[name].write_text(yaml.safe_dump({"database": source, "outlier_detection": rules}))
            database.forecastai("db", "upgrade", "--config", configs[name])
        runs: dict[str, list[Timing]] = {name: [] for name in SOURCES}
        with database.busy():
            for _ in range(1 + nights):
                for name, config in configs.items():
                    database.settle()  # or a run would write out the pages that the one before it changed
                    runs[name].append(database.forecastai("outliers", "run", "--json", "--config", config))
    return runs


def seconds_reading(run: Timing) -> float:
    summary, _ = json.JSONDecoder().raw_decode(run.output, run.output.index('{\n  "status"'))
    return summary["seconds"]["read"]


def main() -> bool:
    series = int(sys.argv[1]) if sys.argv[1:] else SERIES
    small, large = measure(FEW_SERIES, 1), measure(series, NIGHTS)
    read = {name: median(map(seconds_reading, runs[1:])) for name, runs in large.items()}
    print(f"{series:,} series x {WEEKS} weeks in arrival order; the medians of {NIGHTS} nights.")
    print("Seconds to read: " + ", ".join(f"{name} {seconds:.2f}" for name, seconds in read.items()))
    # Each night is compared with itself, since the machine's speed drifts.
    nights = zip(large["table"][1:], large["plain"][1:], strict=True)
    ratio = median(seconds_reading(table) / seconds_reading(plain) for table, plain in nights)
    met = [within("reading the table with context, over the plain one", ratio, 1.5)]
    for name in ("table", "view"):
        few, many = (max(run.peak_mib for run in runs[name][1:]) for runs in (small, large))
        figure = f"the {name}'s peak memory, {many:.0f} MiB, over that at {FEW_SERIES:,} series"
        met.append(within(figure, many / few, 1.5))
    return all(met)


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
