"""Synthetic demand for the demo: a small catalogue with faults planted in it. None of it is real."""

from dataclasses import dataclass

import numpy as np

from forecastai.core.panel import Events, Flags, Floats, Panel, offsets_of

SEED = 7
FAULT_SHARE = 0.012


@dataclass(frozen=True)
class Sample:
    panel: Panel
    planted: Flags  # per row
    events: Events


def synthetic_demand(last_year: int) -> Sample:
    """Seasonal, trending, intermittent, new, short and promoted series, ending with `last_year`."""
    rng = np.random.default_rng(SEED)
    end = np.datetime64(f"{last_year + 1}-01", "M")
    months = (end - np.arange(60, 0, -1)).astype("datetime64[D]")
    weeks = np.busday_offset(end.astype("datetime64[D]"), -2, "forward", "Mon") - 7 * np.arange(155, -1, -1)
    t, w = np.arange(len(months)), np.arange(len(weeks))

    def sales(mean: Floats, noise: float) -> Floats:
        return rng.poisson(mean * rng.lognormal(0, noise, len(mean))).astype(np.float64)

    catalogue: dict[str, tuple[np.ndarray, Floats]] = {}
    promotions: list[tuple[int, np.datetime64]] = []
    for number in range(1, 21):
        level = rng.uniform(80, 600)
        wave = 1 + 0.35 * np.sin(2 * np.pi * (t / 12 + rng.random())) + rng.uniform(0, 1.2) * (t % 12 == 11)
        catalogue[f"SEASONAL-{number:02}"] = months, sales(level * wave, 0.06)
        catalogue[f"TRENDING-{number:02}"] = (
            months,
            sales(level * (1 + rng.uniform(-0.6, 2) * t / len(t)), 0.06),
        )
        catalogue[f"SPARE-{number:02}"] = (
            months,
            (rng.random(len(t)) < 0.3) * (1 + sales(np.full(len(t), 3.0), 0.3)),
        )
        promoted = rng.random(len(w)) < 0.06
        promotions += [(len(catalogue), week) for week in weeks[promoted]]
        summer = 1 + 0.3 * np.sin(2 * np.pi * (w / 52.18 - 0.25))
        catalogue[f"WEEKLY-{number:02}"] = weeks, sales(level / 4 * summer * (1 + 1.5 * promoted), 0.08)
        if number <= 8:
            catalogue[f"NEW-{number:02}"] = (
                months,
                sales(level * np.clip((t - rng.integers(38, 48)) / 3, 0, 1), 0.08),
            )
            catalogue[f"SHORT-{number:02}"] = months[-4:], sales(np.full(4, level), 0.1)

    offsets = offsets_of(np.array([len(dates) for dates, _ in catalogue.values()]))
    dates, values = (np.concatenate(part) for part in zip(*catalogue.values(), strict=True))
    steady = np.repeat([not name.startswith(("SPARE", "SHORT")) for name in catalogue], np.diff(offsets))
    spare = np.repeat([name.startswith("SPARE") for name in catalogue], np.diff(offsets))
    planted = (rng.random(len(values)) < FAULT_SHARE) & (values > 0) & (steady | spare)
    # Rows loaded twice, bulk orders, slipped decimals and lost feeds.
    factor = np.where(spare, 30, rng.choice([2, 4, 10, 0], len(values), p=[0.3, 0.35, 0.1, 0.25]))
    series, starts = (np.array(part) for part in zip(*promotions, strict=True))
    panel = Panel(
        list(catalogue), offsets, dates.astype(np.int32), np.where(planted, values * factor, values)
    )
    days = starts.astype(np.int32)
    return Sample(
        panel, planted, Events(panel.ids, series, days, days + 6, ["promotion"], np.zeros_like(series))
    )
