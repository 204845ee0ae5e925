"""Each detector, through `forecastai.clean`, against the tool that people would otherwise loop over.

Run with `python -m benchmarks.kernels`. The demand is synthetic. Times are by the clock: ours uses
every core and includes the frame's handling, while a peer is given bare arrays, one at a time.
"""

import shutil
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from timeit import repeat
from typing import Any

import numpy as np
import pandas as pd
from hampel import hampel
from scikit_posthocs import outliers_gesd
from statsmodels.tsa.seasonal import STL

import forecastai
from benchmarks.report import report
from forecastai.core.panel import Floats

SERIES = 4_000
SAMPLE = 100  # series that a peer is timed on

# Reads one series a line, and prints the seconds that cleaning them took.
TSCLEAN = """
suppressMessages(library(forecast))
series <- lapply(strsplit(readLines("stdin"), " "), function(y) ts(as.numeric(y), frequency = 52))
invisible(tsclean(series[[1]]))
cat(system.time(for (y in series) tsclean(y))[["elapsed"]])
"""


class Demand:
    """Seasonal, drifting counts of mixed lengths, with a spike in one period of a hundred."""

    def __init__(self, frequency: str, period: int, shortest: int, longest: int) -> None:
        rng = np.random.default_rng(period)
        self.period = period
        self.series: list[Floats] = []
        for n in rng.integers(shortest, longest + 1, SERIES):
            t = np.arange(n)
            season = 0.3 * np.sin(2 * np.pi * (t / period + rng.random()))
            level = rng.uniform(20, 200) * (1 + season + rng.uniform(-0.3, 0.3) * t / n)
            self.series.append(rng.poisson(level) * np.where(rng.random(n) < 0.01, 4.0, 1.0))
        dates = pd.date_range(end="2024-12-01", periods=longest, freq=frequency).to_numpy()
        self.frame = pd.DataFrame(
            {
                "unique_id": np.repeat([f"SKU{i:05}" for i in range(SERIES)], [len(y) for y in self.series]),
                "date": np.concatenate([dates[-len(y) :] for y in self.series]),
                "qty": np.concatenate(self.series),
            }
        )

    def ours(self, method: str, **options: Any) -> float:
        """The best of four runs, so that compiling does not count."""
        settings = {"detection_method": method, method: options}
        return min(repeat(lambda: forecastai.clean(self.frame, settings), number=1, repeat=4))

    def looped(self, peer: Callable[[Floats], Any]) -> float:
        peer(self.series[0])
        start = time.perf_counter()
        for values in self.series[:SAMPLE]:
            peer(values)
        return self.scaled(time.perf_counter() - start)

    def scaled(self, sample_seconds: float) -> float:
        return sample_seconds * len(self.frame) / sum(len(y) for y in self.series[:SAMPLE])


def stl(name: str, demand: Demand, target: float) -> bool:
    ours = demand.ours("stl_residuals", seasonal_period=demand.period)
    peer = demand.looped(lambda values: STL(values, period=demand.period, robust=True).fit())
    return report(f"stl_residuals, {name}, against statsmodels", ours, peer, target)


def auto(weekly: Demand) -> bool:
    name = "auto, weekly, against R's tsclean"
    probe = ["Rscript", "-e", "library(forecast)"]
    if not shutil.which("Rscript") or subprocess.run(probe, capture_output=True).returncode:
        print(f"{name}: skipped, as it needs Rscript with the forecast package")
        return True
    lines = "".join(" ".join(map(str, values)) + "\n" for values in weekly.series[:SAMPLE])
    seconds = subprocess.check_output(["Rscript", "-e", TSCLEAN], input=lines, text=True)
    return report(name, weekly.ours("auto"), weekly.scaled(float(seconds)), 150)


def main() -> bool:
    """Print every comparison. True when all that ran meet their targets."""
    print(
        f"{SERIES:,} series of mixed lengths. Peers are timed on {SAMPLE} and scaled by the number of points."
    )
    warnings.filterwarnings("ignore", category=UserWarning)  # advice on the choice of method
    weekly = Demand("W-MON", 52, 130, 260)
    pypi_hampel = partial(hampel, window_size=11, n_sigma=3.0)  # its window is the full width
    gesd = partial(outliers_gesd, outliers=10, hypo=True)
    met = [
        stl("130 to 260 weeks", weekly, 50),
        stl("48 to 120 months", Demand("MS", 12, 48, 120), 30),
        stl("365 to 730 days", Demand("D", 7, 365, 730), 30),
        report(
            "hampel, weekly, against PyPI's hampel", weekly.ours("hampel"), weekly.looped(pypi_hampel), 100
        ),
        report("esd, weekly, against scikit-posthocs", weekly.ours("esd"), weekly.looped(gesd), 10),
        auto(weekly),
    ]
    return all(met)


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
