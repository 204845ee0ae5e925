"""The tables of docs/accuracy.md: `outliers evaluate` on each panel, with R's tsclean as one more candidate.

    python -m benchmarks.accuracy panels/*.csv.gz [--sample 200] [--seed 1] [--events FOLDER] [--methods iqr]

tsclean is left out, with a note, unless Rscript has the forecast package.
"""

import argparse
import datetime as dt
import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from forecastai.cli.evaluation_report import COLUMNS, interval_text, value_text
from forecastai.core.panel import Floats, Panel
from forecastai.core.settings import Settings
from forecastai.evaluation.advice import ALL, Group
from forecastai.evaluation.candidates import CURRENT, NONE, cleaners
from forecastai.evaluation.comparison import compare
from forecastai.evaluation.evaluate import forecasting
from forecastai.evaluation.histories import lay_out
from forecastai.evaluation.sampling import draw
from forecastai.files.demand import read_demand
from forecastai.files.events import read_events
from forecastai.files.options import ReadOptions

# A line in is a season and a series, and a line out is that series cleaned. Hexadecimal floats are exact,
# so a value that tsclean leaves alone does not count as changed.
TSCLEAN = """
for (line in strsplit(readLines("stdin"), " ")) {
  numbers <- as.numeric(line)
  y <- ts(numbers[-1], frequency = numbers[1])
  cat(sprintf("%a", tryCatch(forecast::tsclean(y), error = function(e) y)), "\\n")
}
"""
ROUNDING = 1e-9  # tsclean rebuilds a seasonal series from its parts, which can move the last digits
TABLES = {
    "error_vs_none": "Forecast error against no cleaning",
    "bias": "Forecast bias",
    "error_left": "Error left of planted faults",
    "precision": "Precision",
    "recall": "Recall",
    "volume_moved": "Volume moved in the history as it is",
}


def has_tsclean() -> bool:
    command = ["Rscript", "-e", "library(forecast)"]
    return bool(shutil.which("Rscript")) and subprocess.run(command, capture_output=True).returncode == 0


def tsclean(panel: Panel, as_of: dt.date) -> Floats:
    """R's forecast::tsclean with its defaults, on the calendars and seasons that our methods use."""
    histories, _ = lay_out(panel, Settings(), as_of)
    lines = [" ".join([str(past.season), *map(float.hex, past.values.tolist())]) for past in histories]
    given = "\n".join(lines).replace("nan", "NA") + "\n"
    reply = subprocess.run(
        ["Rscript", "-e", TSCLEAN], input=given, capture_output=True, text=True, check=True
    )
    corrected = panel.values.copy()
    for past, line in zip(histories, reply.stdout.splitlines(), strict=True):
        cleaned = np.array([float.fromhex(word) for word in line.replace("NA", "nan").split()])
        changed = np.abs(cleaned - past.values) > ROUNDING * np.nanmean(np.abs(past.values))
        corrected[panel.offsets[past.series] + past.rows[changed]] = cleaned[changed]
    return corrected


def markdown(measure: str, groups: Mapping[str, Group]) -> str:
    """One row a group and one column a candidate. Only differences in error get their intervals."""
    versus, spec = measure == "error_vs_none", COLUMNS[measure][1]
    hidden = (CURRENT,) if measure == "bias" else (CURRENT, NONE)  # the current config is auto here
    names = [name for name in next(iter(groups.values()))["candidates"] if name not in hidden]
    rows = [["Panel", "Series", *(f"`{name}`" for name in names)], ["---", *["---:"] * (len(names) + 1)]]
    for title, group in groups.items():
        figures = [group["candidates"][name][measure] for name in names]
        cells = [f"{value_text(one, spec)} {interval_text(one, spec) if versus else ''}" for one in figures]
        rows.append([title, str(group["series"]), *map(str.strip, cells)])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("panels", nargs="+", type=Path)
    parser.add_argument("--sample", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--workers", type=int)
    parser.add_argument("--events", type=Path, help="a folder of event files, each named as its panel is")
    parser.add_argument("--methods", nargs="*", help="the textbook methods to compare; all by default")
    given = parser.parse_args(arguments)
    peers = {"tsclean": tsclean} if has_tsclean() else {}
    if not peers:
        print("tsclean is left out: it needs Rscript and the forecast package.", file=sys.stderr)

    overall, by_class, settings = {}, {}, Settings()
    with forecasting(given.sample, given.workers) as mapper:
        for path in given.panels:
            name, rows = path.name.partition(".")[0], read_demand(path, ReadOptions())
            print(name, file=sys.stderr, flush=True)
            panel, _ = Panel.from_rows(rows.ids, rows.series, rows.dates, rows.values)
            has_events = given.events and (given.events / path.name).exists()
            events = read_events(given.events / path.name, ReadOptions()) if has_events else None
            candidates = cleaners(settings, events, given.workers)
            if given.methods is not None:
                candidates = {key: candidates[key] for key in (NONE, CURRENT, "auto", *given.methods)}
            candidates |= peers
            sample = draw(panel, given.sample, given.seed)
            groups = compare(sample, candidates, settings, dt.date.today(), given.seed, mapper).groups
            overall[name] = groups.pop(ALL)
            by_class |= {f"{name}, {kind}": group for kind, group in groups.items()}
    for measure, title in TABLES.items():
        print(f"### {title}\n\n{markdown(measure, overall)}\n")
    print(f"### {TABLES['error_vs_none']}, by demand class\n\n{markdown('error_vs_none', by_class)}")


if __name__ == "__main__":
    main()
