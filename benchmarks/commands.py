"""Every command and the Python API, from one series to 100,000, as a user would meet them.

Run with `python -m benchmarks.commands`. Commands are whole processes on the embedded server.
"""

import sys
import tempfile
import timeit
from pathlib import Path

import numpy as np
import pandas as pd

import forecastai
from benchmarks.database import FORECASTAI, timed
from benchmarks.report import within

SHAPES = [(count, *calendar) for calendar in (("MS", 48), ("D", 120)) for count in (1, 1_000, 100_000)]
METHODS = ("auto", "iqr", "zscore", "stl_residuals", "hampel", "grubbs", "esd")


def demand(count: int, frequency: str, length: int) -> pd.DataFrame:
    """Synthetic counts with a spike in one period of a hundred, and one in the first row."""
    rng = np.random.default_rng(count)
    qty = rng.poisson(rng.uniform(2, 200, (count, 1)), (count, length)) * np.where(
        rng.random((count, length)) < 0.01, 5, 1
    )
    qty[0, 0] = 10_000
    ids = pd.Index([f"S{number}" for number in range(count)]).repeat(length)
    dates = np.tile(pd.date_range("2020-01-01", periods=length, freq=frequency), count)
    return pd.DataFrame({"unique_id": ids, "date": dates, "qty": qty.ravel()})


def seconds_by_command(frame: pd.DataFrame, folder: Path) -> dict[str, float]:
    source, events = folder / "demand.csv", folder / "events.csv"
    frame.to_csv(source, index=False)
    frame[7::97].assign(kind="promotion").drop(columns="qty").to_csv(events, index=False)
    commands = {
        "outliers clean": [source, "--output", folder / "cleaned.csv"],
        "db upgrade": [],
        "db load": [source],
        "events load": [events],
        "outliers run": [],
        "outliers run, again": [],
        "outliers run --series S0": [],
        "outliers list": [],
        "outliers override": ["S0", "2020-01-01", "--keep"],
        "outliers runs": [],
        "outliers plot": ["S0", "--output", folder / "plot.png"],
        "outliers evaluate": [],
        "db export": [folder / "export.csv"],
    }
    home = str(folder / "home")
    seconds = {
        name: timed(
            *FORECASTAI, *name.removesuffix(", again").split(), *more, FORECASTAI_HOME=home, DATABASE_URL=""
        ).seconds
        for name, more in commands.items()
    }
    return seconds | {
        "forecastai.clean": min(timeit.repeat(lambda: forecastai.clean(frame), number=1, repeat=2))
    }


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
    with tempfile.TemporaryDirectory() as folder:
        seconds_by_command(demand(*SHAPES[0]), Path(folder))  # fills the cache
        compile_times = {method: compiling(method, Path(folder)) for method in METHODS}
    table = {}
    for count, frequency, length in SHAPES:
        with tempfile.TemporaryDirectory() as folder:
            name = f"{count:,} x {length} {'days' if frequency == 'D' else 'months'}"
            table[name] = seconds_by_command(demand(count, frequency, length), Path(folder))
    print(pd.DataFrame(table).to_string(float_format="{:.3f}".format))
    met = [within(f"compiling {method}, in seconds", taken, 20) for method, taken in compile_times.items()]
    return all(
        [*met, within("--help, in seconds", min(timed(*FORECASTAI, "--help").seconds for _ in range(5)), 0.2)]
    )


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
