"""Draws methods.png: every detector on one synthetic series. Run with `python docs/images/methods.py`."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import forecastai

METHODS = ["auto", "iqr", "zscore", "stl_residuals", "hampel", "grubbs", "esd"]
FAULTS = {17: 2.0, 31: 0.15, 50: 3.2}  # month: what its demand is multiplied by
MONTHS = 72
INK, BLUE, GREEN, RED = "#30363d", "#2f6fb3", "#1a7f37", "#cf222e"


def demand() -> pd.DataFrame:
    """Growing monthly demand with a real peak each December."""
    t = np.arange(MONTHS)
    level = (100 + t) * (1 + 0.15 * np.sin(2 * np.pi * t / 12) + 0.9 * (t % 12 == 11))
    qty = level * np.random.default_rng(0).normal(1, 0.05, MONTHS)
    qty[list(FAULTS)] *= list(FAULTS.values())
    dates = pd.date_range("2019-01-01", periods=MONTHS, freq="MS")
    return pd.DataFrame({"unique_id": "sample", "date": dates, "qty": qty.round()})


def main() -> None:
    plt.rcParams.update({"font.size": 9, "axes.spines.top": False, "axes.spines.right": False})
    figure, axes = plt.subplots(4, 2, figsize=(10, 8.5), sharey=True, layout="constrained")
    frame = demand()
    fault = frame.index.isin(list(FAULTS))
    for method, ax in zip(METHODS, axes.flat, strict=False):
        rows = forecastai.clean(frame, {"detection_method": method})
        found, alarms = rows[rows.is_outlier & fault], rows[rows.is_outlier & ~fault]
        missed = rows[~rows.is_outlier & fault]
        ax.plot(rows.date, rows.qty, color=INK, lw=0.9, label="Demand, with a real peak each December")
        ax.plot(rows.date, rows.expected, color=BLUE, lw=0.9, label="Expected")
        ax.fill_between(
            rows.date, rows.lower_bound, rows.upper_bound, color=BLUE, alpha=0.15, lw=0, label="Bounds"
        )
        ax.plot(found.date, found.qty, "o", color=GREEN, label="Planted fault, found")
        ax.plot(missed.date, missed.qty, "o", color=INK, mfc="white", label="Planted fault, missed")
        ax.plot(alarms.date, alarms.qty, "x", color=RED, mew=1.5, label="Real demand, flagged")
        ax.set_title(method, loc="left", weight="bold")
        ax.set_title(f"found {len(found)} of {len(FAULTS)}, false alarms {len(alarms)}", loc="right", size=9)
    key = axes.flat[-1]
    key.axis("off")
    key.legend(*axes.flat[0].get_legend_handles_labels(), loc="center", frameon=False)
    figure.supylabel("Units a month (synthetic)", size=9)
    figure.savefig(Path(__file__).with_suffix(".png"), dpi=110)


if __name__ == "__main__":
    main()
