"""Every command, the page and the Python API, from one series to 100,000, as a user would meet them.

Run with `python -m benchmarks.commands`. Commands are whole processes on the embedded server.
"""

import sys
import tempfile
import timeit
import warnings
from itertools import product
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
import yaml

import forecastai
from benchmarks.database import FORECASTAI, timed
from benchmarks.page import Planner, review_page
from benchmarks.report import within

SIZES, STORES = (1, 1_000, 100_000), 50
METHODS = ("auto", "iqr", "zscore", "stl_residuals", "hampel", "grubbs", "esd")
CONTEXT = {"context": {"groups": ["store", "item", "category"], "drivers": ["price"]}, "holidays": "GB"}


def demand(count: int, context: bool) -> pd.DataFrame:
    """Synthetic counts with a spike in one period of a hundred: 48 months, or with context 84 days."""
    rng, (frequency, length) = np.random.default_rng(count), ("D", 84) if context else ("MS", 48)
    spikes = np.where(rng.random((count, length)) < 0.01, 5, 1)
    qty = rng.poisson(rng.uniform(2, 200, (count, 1)), (count, length)) * spikes
    qty[1::STORES, -1] *= 3  # an incident
    series = np.arange(count).repeat(length)
    frame = pd.DataFrame(
        {"date": np.tile(pd.date_range("2020-01-01", periods=length, freq=frequency), count)}
    )
    frame = frame.assign(qty=qty.ravel(), store=series % STORES, item=series // STORES)
    if context:
        return frame.assign(category=frame.item % 12, price=rng.uniform(2, 3, len(frame)).round(2))
    return frame[["date", "qty"]].assign(unique_id=[f"{s % STORES}/{s // STORES}" for s in series.tolist()])


def seconds_by_command(count: int, context: bool, folder: Path) -> dict[str, float]:
    frame, key = demand(count, context), ["store", "item"] if context else ["unique_id"]
    source, events, series, config = (folder / name for name in ("d.csv", "e.csv", "s.csv", "config.yaml"))
    frame.to_csv(source, index=False)
    frame.loc[7::97, [*key, "date"]].assign(kind="promotion").to_csv(events, index=False)
    frame[key].drop_duplicates().assign(brand="own").to_csv(series, index=False)
    rules = CONTEXT if context else {}
    config.write_text(yaml.safe_dump({"database": {"id_column": key}, "outlier_detection": rules}))
    commands = {
        "outliers clean": [source, "--output", folder / "cleaned.csv"],
        "db load": [source],
        "db upgrade": [],
        "events load": [events],
        "events list": [],
        "series load": [series],
        "outliers run": [],
        "outliers run, again": [],
        "outliers run --series 0/0": [],
        "outliers list": [],
        "outliers override": ["0/0", "2020-01-01", "--keep"],
        "outliers history": [],
        "outliers runs": [],
        "incidents list": [],
        "incidents decide": ["1", "--fault"],
        "outliers plot": ["0/0", "--output", folder / "plot.png"],
        "outliers evaluate": [],
        "db export": [folder / "export.csv"],
    }
    home = {"FORECASTAI_HOME": str(folder / "home"), "DATABASE_URL": ""}
    seconds = {
        name: timed(
            *FORECASTAI, *name.removesuffix(", again").split(), *more, "--config", config, **home
        ).seconds
        for name, more in commands.items()
        if count > 1 or name != "incidents decide"
    }
    with review_page("--config", str(config), **home) as (address, secret):
        planner = Planner(address, secret, "planner")
        for name, path in {"overview": "/", "queue": "/queue", "series": "/series?id=0/0"}.items():
            seconds[f"the page: {name}"] = median(planner.time([path] * 3, 0, None))
    calls = timeit.repeat(lambda: forecastai.clean(frame, rules, id_column=key), number=1, repeat=2)
    return seconds | {"forecastai.clean": min(calls)}


def compiling(method: str, folder: Path) -> float:
    """How much longer a first run takes with an empty cache."""
    config = folder / f"{method}.yaml"
    config.write_text(f"outlier_detection: {{detection_method: {method}}}")
    places = {
        "FORECASTAI_HOME": str(folder / "home"),
        "XDG_CACHE_HOME": str(folder / method),
        "DATABASE_URL": "",
    }
    cold, warm = (
        timed(*FORECASTAI, "outliers", "run", "--config", config, **places).seconds for _ in range(2)
    )
    return cold - warm


def main() -> bool:
    warnings.simplefilter("ignore")  # of the incident
    with tempfile.TemporaryDirectory() as folder:
        seconds_by_command(SIZES[1], True, Path(folder))  # fills the cache
    with tempfile.TemporaryDirectory() as folder:
        seconds_by_command(SIZES[0], False, Path(folder))
        compile_times = {method: compiling(method, Path(folder)) for method in METHODS}
    table = {}
    for context, count in product((False, True), SIZES):
        with tempfile.TemporaryDirectory() as folder:
            table[f"{count:,}{' with context' * context}"] = seconds_by_command(count, context, Path(folder))
    print(pd.DataFrame(table).to_string(float_format="{:.3f}".format))
    met = [within(f"compiling {method}, in seconds", taken, 20) for method, taken in compile_times.items()]
    return all(
        [*met, within("--help, in seconds", min(timed(*FORECASTAI, "--help").seconds for _ in range(5)), 0.2)]
    )


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
