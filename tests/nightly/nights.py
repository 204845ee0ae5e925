"""A small chain of stores, loaded and cleaned week by week."""

import datetime as dt

import numpy as np
import pandas as pd

from tests.database import config_file

STORES, ITEMS, WEEKS = 8, 12, 90
CONTEXT = {"id_format": "{store}/{item}"}


def chain(freq="W-MON", periods=WEEKS, noise=0.05, seed=0, stores=STORES, items=ITEMS):
    """Synthetic demand with no fault in it, in arrival order."""
    rng, dates = np.random.default_rng(seed), pd.date_range("2022-01-03", periods=periods, freq=freq)
    ids = [f"{store}/{item}" for store in range(1, stores + 1) for item in range(1, items + 1)]
    qty = rng.uniform(200, 900, len(ids)) * rng.lognormal(0, noise, (periods, len(ids)))
    return pd.DataFrame(
        {"unique_id": ids * periods, "date": dates.repeat(len(ids)), "qty": qty.round().ravel()}
    )


def store(rows, *numbers):
    return rows.unique_id.str.partition("/")[0].astype(int).isin(numbers)


def scaled(factor, *stores):
    """A fault that multiplies the rows of these stores, or of all."""
    return lambda rows: rows.assign(qty=rows.qty.mask(store(rows, *stores) | (not stores), rows.qty * factor))


class Nights:
    """All but the last `ahead` periods are loaded and cleaned."""

    def __init__(self, db, folder, rows=None, ahead=12, **settings):
        self.db, self.folder = db, folder
        self.rows = chain() if rows is None else rows
        self.dates = list(self.rows.date.unique())
        self.step, self.at = self.dates[1] - self.dates[0], len(self.dates) - ahead - 1
        self.configure(**settings)
        db.sql("ALTER TABLE demand_actuals DROP CONSTRAINT demand_actuals_pkey")
        db.insert(self.rows[self.rows.date <= self.dates[self.at]])
        self.first = self.run()

    @property
    def date(self):
        return self.dates[self.at].date()

    def configure(self, **settings):
        self.config = config_file(self.folder, **{"context": CONTEXT, **settings})

    def run(self, *arguments):
        as_of = self.date + dt.timedelta(self.step.days)
        return self.db.cli("outliers", "run", "--json", "--as-of", as_of, "--config", self.config, *arguments)

    def night(self, fault=lambda rows: rows):
        self.at += 1
        self.db.insert(fault(self.rows[self.rows.date == self.dates[self.at]]))
        return self.run()

    def resend(self, since):
        self.db.sql("DELETE FROM demand_actuals WHERE date >= %s", (since,))
        self.db.insert(self.rows[self.rows.date.between(pd.Timestamp(since), self.dates[self.at])])

    def incidents(self, *arguments):
        return self.db.ok("incidents", *arguments, "--config", self.config)
