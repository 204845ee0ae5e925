"""Planting the faults that real feeds suffer in a copy of a series."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from forecastai.core.panel import Floats

PERIODS_PER_FAULT = 60  # a fault lasts one to three periods, so about 2.5% of them are wrong
LONGEST_FAULT = 3

# Given the next LONGEST_FAULT quantities and a typical sale, the wrong values of the first few.
Fault = Callable[[Floats, float, Generator], Floats]


def _one_off_order(true: Floats, typical: float, rng: Generator) -> Floats:
    return true[:1] + typical * 2 ** rng.uniform(0, 3.5)


def _loaded_twice(true: Floats, typical: float, rng: Generator) -> Floats:
    return 2 * true[: rng.integers(1, LONGEST_FAULT + 1)]


def _wrong_unit(true: Floats, typical: float, rng: Generator) -> Floats:
    return true[:1] * rng.choice([6, 10, 12, 24])


def _panic_buying(true: Floats, typical: float, rng: Generator) -> Floats:
    return true + typical * rng.uniform(1.5, 4) * 0.6 ** np.arange(len(true))


def _outage(true: Floats, typical: float, rng: Generator) -> Floats:
    return np.zeros(rng.integers(1, LONGEST_FAULT + 1))


def _partial_load(true: Floats, typical: float, rng: Generator) -> Floats:
    return true[:1] * rng.uniform(0.05, 0.5)


def _booked_late(true: Floats, typical: float, rng: Generator) -> Floats:
    return np.array([0.0, true[0] + true[1]])


EXCESSES: tuple[Fault, ...] = (_one_off_order, _loaded_twice, _wrong_unit, _panic_buying)
SHORTFALLS: tuple[Fault, ...] = (_outage, _partial_load, _booked_late)


def plant(quantities: Floats, intermittent: bool, rng: Generator) -> Floats:
    """A copy with faults that do not overlap. Unknown quantities stay so, and whole numbers stay whole."""
    faulty, known = quantities.copy(), np.flatnonzero(np.isfinite(quantities))
    true = quantities[known]
    if len(true) < LONGEST_FAULT or not true.any():
        return faulty
    typical, whole = float(np.median(np.abs(true[true != 0]))), (true == np.rint(true)).all()
    # Among many zeros, nothing could tell a lost sale from a quiet period.
    kinds = EXCESSES if intermittent else EXCESSES + SHORTFALLS
    for stretch in np.array_split(known, max(round(len(known) / PERIODS_PER_FAULT), 1)):
        rows = stretch[rng.integers(len(stretch) - LONGEST_FAULT + 1) :][:LONGEST_FAULT]
        wrong = kinds[rng.integers(len(kinds))](quantities[rows], typical, rng)
        faulty[rows[: len(wrong)]] = np.rint(wrong) if whole else wrong
    return faulty
