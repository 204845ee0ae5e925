"""Small synthetic demand for tests."""

import numpy as np
import pandas as pd


def series(values, name="A", start="2020-01-01", freq="MS"):
    dates = pd.date_range(start, periods=len(values), freq=freq)
    return pd.DataFrame({"unique_id": name, "date": dates, "qty": np.array(values, float)})


def steady(length=36, spikes=(), **options):
    """Sales of about 100, and 1,000 at the positions `spikes`."""
    values = np.resize([100, 104, 98, 101, 97, 103, 99, 102, 96, 105, 100], length)
    values[list(spikes)] = 1000
    return series(values, **options)


def panel(count=20, length=60, seed=0, freq="W-MON"):
    """Series S000, S001... in arrival order, each with one spike."""
    rng = np.random.default_rng(seed)
    values = rng.poisson(rng.uniform(30, 200, count), (length, count)).astype(float)
    values[rng.integers(0, length, count), np.arange(count)] *= 8
    dates = pd.date_range("2020-01-01", periods=length, freq=freq)
    ids = [f"S{number:03}" for number in range(count)]
    return pd.DataFrame({"unique_id": ids * length, "date": dates.repeat(count), "qty": values.ravel()})


def sales(stores=3, items=("tea", "1/2 loaf", "jam"), length=60):
    """A warehouse table of store x item, whose every series has one spike. Tea is the one drink."""
    rows = panel(stores * len(items), length)
    number = rows.pop("unique_id").str[1:].astype(int)
    rows.insert(0, "item", np.array(items)[number % len(items)])
    rows.insert(0, "store", number // len(items) + 1)
    category = np.where(rows.item == "tea", "drinks", "food")
    return rows.assign(
        category=category, price=np.resize([2.0, 2.1, np.nan, 1.9, 2.0], len(rows)), sold_out=False
    )
