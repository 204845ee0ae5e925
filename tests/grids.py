"""Plain lists of numbers in, a detector's verdict out."""

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st

from forecastai.core.frequency import YEAR, Frequency
from forecastai.core.panel import offsets_of
from forecastai.core.settings import Rules
from forecastai.engine.detectors.methods import detect
from forecastai.engine.grid import Grid

NAMED = ["iqr", "zscore", "stl_residuals", "hampel", "grubbs", "esd"]

seeded = settings(derandomize=True, deadline=None, max_examples=40)


def grid_of(series, frequency=Frequency.MONTHLY):
    offsets = offsets_of([len(values) for values in series])
    codes = np.full(len(series), frequency, np.int8)
    step = np.repeat([round(365.25 / (YEAR[code] or 365)) for code in codes], np.diff(offsets)).astype(
        np.int32
    )
    days = 18_000 + step * np.concatenate([np.arange(len(values), dtype=np.int32) for values in series])
    return Grid(np.concatenate(series, dtype=float), offsets, days, codes, days + (step - 1))


def rules_of(method, transform="none", detrend=False, **options):
    return Rules(detection_method=method, transform=transform, detrend=detrend, **{method: options})


def judge(series, method, **options):
    return detect(grid_of(series), rules_of(method, **options))


def flags(values, method, **options):
    return np.flatnonzero(judge([values], method, **options).flagged).tolist()


def lines(found):
    """A Detection as a matrix with the rows that a twin gives."""
    return np.array([found.flagged, found.expected, found.lower, found.upper])


@st.composite
def awkward_series(draw):
    """Tiny, constant, tied, intermittent or spiky, with returns and unknown values."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n = draw(st.integers(1, 5) | st.integers(6, 60))
    values = draw(
        st.sampled_from(
            [
                np.full(n, 7.0),
                rng.integers(3, 6, n).astype(float),
                rng.poisson(9, n) * (rng.random(n) < 0.22) * 1.0,
                rng.normal(100, 10, n),
                rng.normal(0, 10, n),
            ]
        )
    )
    spikes = rng.random(n) < draw(st.sampled_from([0, 0.05, 0.2]))
    values = np.where(spikes, rng.uniform(-50, 500, n), values)
    unknown = rng.random(n) < draw(st.sampled_from([0, 0.1, 0.6]))
    unknown[rng.integers(n)] = False
    return np.where(unknown, np.nan, values)


awkward_panels = st.lists(awkward_series(), min_size=1, max_size=4)
