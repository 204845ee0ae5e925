"""Cleaning a file into another file, with no database."""

import datetime as dt
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from forecastai.core.panel import Events, Ints
from forecastai.core.settings import Settings
from forecastai.engine.incidents.watching import clean_table
from forecastai.engine.result import METHODS, Result
from forecastai.engine.summary import add_incidents, summarise
from forecastai.files.demand import Demand
from forecastai.files.formats.cells import as_numbers
from forecastai.files.inference.context import ATTRIBUTE
from forecastai.files.writing import write_batches

BATCH_ROWS = 200_000  # written at a time, so the output never doubles the memory


def clean_to_file(
    demand: Demand, output: Path, settings: Settings, as_of: dt.date, events: Events | None
) -> dict[str, Any]:
    """Returns the summary."""
    panel, order = demand.to_panel()
    result, incidents = clean_table(panel, demand.applied_to(settings), as_of, events)
    write_batches(_in_file_order(demand, result, order, output), output)
    summary = summarise(result.counts)
    add_incidents(summary, incidents)
    return summary


def _in_file_order(demand: Demand, result: Result, order: Ints, output: Path) -> Iterator[pl.DataFrame]:
    in_panel = np.empty_like(order)
    in_panel[order] = np.arange(len(order))
    ids = pl.Series(demand.ids)
    # A code of -1 picks the last entry.
    methods, reasons = (pl.Series([*names, None], dtype=pl.String) for names in (METHODS, result.reasons))
    # A CSV file gets each cell as it was written. Keys and groups are text in any format.
    is_typed = output.suffix.lower() in (".xlsx", ".parquet")
    others = [
        (header, as_numbers(cells) if is_typed and not cells.name.startswith(ATTRIBUTE) else cells)
        for header, cells in demand.others
    ]
    for start in range(0, len(order), BATCH_ROWS):
        rows = slice(start, start + BATCH_ROWS)
        at = in_panel[rows]
        batch = pl.DataFrame(
            {
                "unique_id": ids.gather(demand.series[rows]),
                "date": pl.Series(demand.dates[rows]).cast(pl.Date),
                "qty": demand.values[rows],
                "corrected_qty": result.corrected[at],
                "is_outlier": result.is_outlier[at],
                "expected": result.expected[at],
                "lower_bound": result.lower[at],
                "upper_bound": result.upper[at],
                "z_score": result.z_score[at],
                "detection_method": methods.gather(result.method[at]),
                "reason": reasons.gather(result.reason[at]),
            }
        )
        for header, cells in others:
            # Polars would take the header * or ^a$ for a pattern.
            while header.casefold() in map(str.casefold, batch.columns) or re.fullmatch(
                r"(?s)\*|\^.*\$", header
            ):
                header += "_input"
            batch = batch.with_columns(cells[rows].alias(header))
        yield batch
