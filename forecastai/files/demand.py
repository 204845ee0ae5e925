"""A whole demand file in memory, for the commands that need no database."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from forecastai.core.errors import InputError
from forecastai.core.panel import Days, Floats, Ints, Panel, row_keys, to_date
from forecastai.core.series import id_parts, latest_values
from forecastai.core.settings import Context, Settings
from forecastai.files.formats.cells import stacked, unmixed
from forecastai.files.inference.context import ATTRIBUTE, DRIVER, FLAG, OTHER, Wanted
from forecastai.files.inference.table import coded
from forecastai.files.options import ReadOptions
from forecastai.files.stream import DemandFile

MAX_ROWS_IN_MEMORY = 100_000_000  # about 15 GB while they are cleaned; the database has no such limit


@dataclass(frozen=True)
class Demand:
    """All rows in the file's order, as `Panel.from_rows` takes them."""

    ids: list[str]
    series: Ints
    dates: Days
    values: Floats
    understood: str
    beside: pl.DataFrame  # attributes, drivers, flags and other columns, each under its prefix
    others: list[tuple[str, pl.Series]]  # the columns to give back, with their headers
    key: tuple[str, ...]
    frequency: str | None  # of the periods that were summed

    def to_panel(self) -> tuple[Panel, Ints]:
        """Also returns, for each row of the panel, its position among these rows."""
        panel, order = Panel.from_rows(self.ids, self.series, self.dates, self.values)
        drivers = {name: cells.to_numpy()[order] for name, cells in self.columns(DRIVER).items()}
        flags = {kind: cells.to_numpy()[order] for kind, cells in self.columns(FLAG).items()}
        attributes = {}
        for name, cells in self.columns(ATTRIBUTE).items():
            texts, codes = coded(cells)
            attributes[name] = latest_values(panel, codes[order], texts)
        return replace(panel, drivers=drivers, flags=flags, attributes=attributes, key=self.key), order

    def attribute_names(self, context: Context) -> list[str]:
        return [*self.columns(ATTRIBUTE), *id_parts(context)]

    def columns(self, prefix: str) -> dict[str, pl.Series]:
        return {c.name.removeprefix(prefix): c for c in self.beside if c.name.startswith(prefix)}

    def applied_to(self, settings: Settings) -> Settings:
        """What was summed into months is monthly, however few of them a series has."""
        if not self.frequency:
            return settings
        known = {"week_label": "start"}
        if settings.frequency == "auto":
            known["frequency"] = self.frequency
        return Settings.model_validate(settings.model_dump(exclude_unset=True) | known)


def read_demand(
    path: Path, options: ReadOptions, context: Context | None = None, key: Sequence[str] = ()
) -> Demand:
    """`key` is `database.id_column`, so that one config names a series alike in a file and in a table."""
    file = DemandFile(path, options, Wanted(context or Context(), key))
    batches, count = [], 0
    for batch in file.batches():
        batches.append(batch)
        if (count := count + batch.height) > MAX_ROWS_IN_MEMORY:
            raise InputError(
                f"{path} has over {MAX_ROWS_IN_MEMORY:,} rows. Use `db load` and `outliers run`."
            )
    rows = pl.DataFrame({name: stacked([batch[name] for batch in batches]) for name in batches[0].columns})
    del batches
    ids, series = coded(rows["unique_id"])
    dates = rows["date"].to_physical().to_numpy(writable=True)
    keys = row_keys(series, dates)
    in_order = np.sort(keys)
    if len(repeated := in_order[1:][in_order[1:] == in_order[:-1]]):
        twins = np.flatnonzero(keys == repeated[0])
        raise file.duplicate_error(
            ids[int(series[twins[0]])], to_date(dates[twins[0]]), rows["row"][twins], len(np.unique(repeated))
        )
    values, beside = rows["qty"].to_numpy(writable=True), rows.drop("row", "unique_id", "date", "qty")
    others = [(file.table.names[c] or f"#{c + 1}", beside[name]) for c, name in file.given_back.items()]
    if file.sheet.typed_by_hand:
        others = [
            (header, unmixed(cells) if cells.name.startswith(OTHER) else cells) for header, cells in others
        ]
    frequency = file.summing.frequency() if file.summing else None
    return Demand(ids, series, dates, values, file.understood(), beside, others, tuple(file.key), frequency)
