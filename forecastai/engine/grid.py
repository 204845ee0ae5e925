"""What a detector is given, and what it gives back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from forecastai.core.panel import Codes, Days, Flags, Floats, Ints
from forecastai.engine.ranks import per_slot


@dataclass(frozen=True)
class Grid:
    """Series laid on their calendars, one slot a period: series `i` is `offsets[i]:offsets[i + 1]`.

    A slot is NaN when its period is absent, NULL or inside an event. No value is infinite, and every
    series has at least one that is known.
    """

    values: Floats
    offsets: Ints
    dates: Days  # per slot: the first day of its period
    frequency: Codes  # per series
    # The rest is context, which only `auto` may use.
    last_days: Days = field(default_factory=lambda: np.zeros(0, np.int32))  # per slot
    series: Ints = field(default_factory=lambda: np.zeros(0, np.int64))  # each one's position in the panel
    actual: Floats = field(default_factory=lambda: np.zeros(0))  # `values`, with those inside events too
    drivers: Mapping[str, Floats] = field(default_factory=dict)  # per slot; NaN is unknown
    event: Ints | None = None  # per slot: the position in `event_kinds` of the one that governs it, or -1
    event_kinds: Sequence[str] = ()
    # Per slot: a number for the holiday's name, the same in every batch, or -1. For days and weeks only.
    holiday: Ints | None = None


@dataclass(frozen=True)
class Detection:
    """A detector's verdict on each slot of a Grid, in the units of the data.

    `expected` and the bounds are given for unknown slots too, since events are measured against them.
    Bounds are NaN where a point was not judged.
    """

    flagged: Flags
    expected: Floats
    lower: Floats
    upper: Floats
    seasonal: Flags  # per series: `expected` follows a season
    fell_back: Flags  # per series: too short for the method asked for, so judged by IQR
    notes: dict[int, str] = field(default_factory=dict)  # by slot: the evidence that its reason is to name


def band(values: Floats, offsets: Ints, centre: Floats, lower: Floats, upper: Floats) -> Detection:
    """Flag the values outside the bounds. The centre and the bounds are given per slot."""
    no = np.zeros(len(offsets) - 1, np.bool_)
    return Detection((values < lower) | (values > upper), centre, lower, upper, no, no)


def level_band(values: Floats, offsets: Ints, centre: Floats, lower: Floats, upper: Floats) -> Detection:
    """As `band`, with the centre and the bounds given per series."""
    return band(values, offsets, *(per_slot(line, offsets) for line in (centre, lower, upper)))
