"""How much of the error of planted faults `auto` leaves, on any folder of demand files.

    python -m benchmarks.scoring FOLDER [--seeds 1 2 3] [--bare]

Each CSV file is one table. A config beside it, with the same name and the ending .yaml, gives its context;
`--bare` ignores that. The file as it is counts as the truth. docs/accuracy.md defines the figures.
"""

import argparse
import datetime as dt
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from forecastai.core.config_file import load_settings
from forecastai.core.panel import Flags, Floats, Panel, offsets_of
from forecastai.core.series import described, group_names
from forecastai.core.settings import Settings
from forecastai.engine.cleaning import clean_panel
from forecastai.files.demand import read_demand
from forecastai.files.options import ReadOptions

HISTORIES = (500, 1200)  # days: a young business and an older one
MORNINGS = 3  # histories whose faults all lie in the last period
FAULTY_ROWS = 0.01
INCIDENTS_A_PERIOD = 0.04
LONGEST_INCIDENT = 4
MOST_SERIES = 1500


@dataclass(frozen=True)
class Table:
    name: str
    panel: Panel
    settings: Settings


def read_table(path: Path) -> Table:
    name = path.name.partition(".")[0]
    config = path.with_name(f"{name}.yaml")
    settings = load_settings(config) if config.exists() else Settings()
    panel, _ = read_demand(path, ReadOptions(), settings.context).to_panel()
    panel = described(panel, settings.context)
    return Table(name, panel.between(0, min(len(panel.ids), MOST_SERIES)), settings)


def read_tables(folder: Path) -> list[Table]:
    return list(map(read_table, sorted(folder.glob("*.csv*"))))


def weights(panel: Panel) -> Floats:
    """Per row. A series counts by the root of its size, so that neither large nor small ones decide alone."""
    series = np.repeat(np.arange(len(panel.ids)), panel.lengths)
    size = (np.bincount(series, np.abs(panel.values), len(panel.ids)) / np.maximum(panel.lengths, 1))[series]
    return np.where(size > 0, size, np.inf) ** -0.5


def window(panel: Panel, last_day: int, days: int) -> Panel:
    rows = (panel.dates <= last_day) & (panel.dates > last_day - days) & ~np.isnan(panel.values)
    return replace(
        panel,
        offsets=offsets_of(rows.astype(np.int64))[panel.offsets],
        dates=panel.dates[rows],
        values=panel.values[rows],
        drivers={name: column[rows] for name, column in panel.drivers.items()},
        flags={kind: column[rows] for kind, column in panel.flags.items()},
    )


def fault_factors(count: int, largest: float, rng: np.random.Generator) -> Floats:
    """A quarter are lost and a quarter loaded in part. The rest are from 1.8 to `largest` times too large."""
    luck, part = rng.random(count), rng.uniform(0.15, 0.6, count)
    too_large = np.exp(rng.uniform(np.log(1.8), np.log(largest), count))
    return np.select([luck < 0.25, luck < 0.5], [0.0, part], too_large)


def with_faults(
    panel: Panel, feeds: Sequence[str | None] | None, newest: bool, rng: np.random.Generator
) -> tuple[Floats, Flags]:
    """The faulty quantities, and the rows inside incidents. Each incident strikes the series of one feed."""
    dates, period = np.unique(panel.dates, return_inverse=True)
    rate = np.where(period == len(dates) - 1, 3 * FAULTY_ROWS, 0) if newest else FAULTY_ROWS
    factor = np.where(rng.random(len(period)) < rate, fault_factors(len(period), 9, rng), 1)
    inside = np.zeros(len(period), np.bool_)
    if feeds is not None:
        feed = np.repeat(pd.factorize(np.array(feeds, object))[0], panel.lengths)
        count = int(np.ceil(INCIDENTS_A_PERIOD * len(dates)))
        starts = [len(dates) - 1] if newest else rng.choice(len(dates), count, replace=False)
        for start, size in zip(starts, fault_factors(len(starts), 3, rng), strict=True):
            stop = start + min(rng.geometric(0.55), LONGEST_INCIDENT)
            struck = (feed == rng.choice(feed[period == start])) & (period >= start) & (period < stop)
            factor[struck], inside[struck] = size, True
    faulty = panel.values * np.where(panel.values > 0, factor, 1)
    return (np.rint(faulty) if (panel.values % 1 == 0).all() else faulty), inside


def distances(table: Table, bare: bool, seed: int) -> Iterator[tuple[str, float, float]]:
    """The name, numerator and denominator of a figure, for each history that adds to it."""
    rng, dates = np.random.default_rng(seed), np.unique(table.panel.dates)
    groups = group_names(table.settings.context, table.panel.key)
    for days, newest in [*((days, False) for days in HISTORIES), *[(800, True)] * MORNINGS]:
        panel = window(table.panel, rng.choice(dates[3 * len(dates) // 4 :]), days)
        faulty, inside = with_faults(panel, panel.attributes[groups[0]] if groups else None, newest, rng)
        given = Panel(panel.ids, panel.offsets, panel.dates, panel.values) if bare else panel
        settings, truth = Settings() if bare else table.settings, panel.values
        weight = weights(panel)
        cleaned = clean_panel(replace(given, values=faulty), settings, dt.date.max).corrected
        left, planted = weight * np.abs(cleaned - truth), weight * np.abs(faulty - truth)
        if newest:
            last = panel.dates == panel.dates.max()
            yield "newest_left", left[last].sum(), planted[last].sum()
        else:
            yield "error_left", left.sum(), planted.sum()
            yield "incidents_left", left[inside].sum(), planted[inside].sum()
            moved = np.abs(clean_panel(given, settings, dt.date.max).corrected - truth)
            yield "volume_moved", weight @ moved, weight @ np.abs(truth)


def score(tables: list[Table], bare: bool, seeds: Sequence[int]) -> pd.DataFrame:
    """A row for each table, pooled over the seeds. `all` has the geometric mean of each error left."""
    rows = {}
    for table in tables:
        over, under = Counter[str](), Counter[str]()
        for seed in seeds:
            for figure, numerator, denominator in distances(table, bare, seed):
                over.update({figure: numerator})
                under.update({figure: denominator})
        rows[table.name] = {figure: over[figure] / under[figure] for figure in over if under[figure]}
    figures = pd.DataFrame(rows).T
    errors = figures.drop(columns="volume_moved")
    figures.loc["all"] = {**np.exp(np.log(errors).mean()), "volume_moved": figures.volume_moved.mean()}
    return figures


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--bare", action="store_true", help="withhold the groups, drivers and config")
    return parser


if __name__ == "__main__":
    given = arguments(__doc__).parse_args()
    print(score(read_tables(given.folder), given.bare, given.seeds).round(4).to_string())
