"""A seeded sample of series that is the same wherever the data is kept."""

import hashlib
import heapq
from collections.abc import Sequence

import numpy as np

from forecastai.panel import Ints, Panel, offsets_of


def ticket(seed: int, name: str) -> bytes:
    """A series' place in the draw: the lowest are sampled. db/sql/sample_series.sql draws the same."""
    return hashlib.sha256(f"{seed}:{name}".encode()).digest()


def draw(panel: Panel, size: int, seed: int) -> Panel:
    """Up to `size` series, in the order of their tickets."""
    chosen = heapq.nsmallest(size, range(len(panel.ids)), key=lambda at: ticket(seed, panel.ids[at]))
    return leading_rows(panel, chosen, np.diff(panel.offsets)[chosen])[0]


def leading_rows(panel: Panel, series: Sequence[int], counts: Ints) -> tuple[Panel, Ints]:
    """A copy of the first `counts` rows of each of `series`, and where in `panel` those rows are."""
    offsets = offsets_of(counts)
    rows = np.arange(offsets[-1]) + np.repeat(panel.offsets[list(series)] - offsets[:-1], counts)
    return Panel([panel.ids[at] for at in series], offsets, panel.dates[rows], panel.values[rows]), rows
