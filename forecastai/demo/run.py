"""The demo: synthetic demand through the real stage, on an embedded server of its own."""

import datetime as dt
from dataclasses import dataclass
from typing import Any

import numpy as np

from forecastai.core.panel import to_date
from forecastai.core.settings import Database
from forecastai.db import locks
from forecastai.db.connection import DEMO, open_database, transaction
from forecastai.db.decisions.events import store_events
from forecastai.db.decisions.listing import Filters, list_outliers
from forecastai.db.packing import Coded, copy_binary, postgres_days
from forecastai.db.runs import Summary
from forecastai.db.schema import migrating
from forecastai.db.schema.tables import inspect_tables
from forecastai.demo.sample import SETTINGS, synthetic_demand
from forecastai.nightly.run import RunOptions, run
from forecastai.nightly.shard import Progress


@dataclass(frozen=True)
class Demo:
    summary: Summary
    outliers: list[dict[str, Any]]  # ranked
    planted: int
    found: int  # of those planted
    easter_rows: int
    easter_kept: int


def run_demo(progress: Progress) -> Demo:
    """Start the demo's database afresh, and run the stage on it."""
    sample, database = synthetic_demand(dt.date.today()), Database()
    panel = sample.panel
    series = panel.series_of(np.arange(len(panel.values)))
    with open_database(DEMO, database, create=True) as target:
        migrating.upgrade(target)
        with transaction(target) as connection:
            tables = inspect_tables(connection, database)
            locks.take_run_lock(connection, tables.own_schema)
            empty = """TRUNCATE {demand}, {outliers}, {runs}, {overrides}, {history}, {decisions},
                       {events}, {attributes},
                       {incidents} RESTART IDENTITY"""
            connection.execute(tables.sql(empty))
            fill = tables.sql("COPY {demand} (unique_id, date, qty) FROM STDIN (FORMAT binary)")
            with connection.cursor().copy(fill) as copy:
                copy.write(copy_binary([Coded(panel.ids, series), postgres_days(panel.dates), panel.values]))
            store_events(connection, tables, sample.events)
        summary = run(target, SETTINGS, RunOptions(), progress)
        with transaction(target) as connection:
            outliers = list_outliers(connection, tables, Filters())
    flagged = {(row["unique_id"], row["date"]) for row in outliers}
    planted, easter = (
        {(panel.ids[series[row]], to_date(panel.dates[row])) for row in np.flatnonzero(rows)}
        for rows in (sample.planted, sample.easter & ~sample.planted)
    )
    return Demo(summary, outliers, len(planted), len(planted & flagged), len(easter), len(easter - flagged))
