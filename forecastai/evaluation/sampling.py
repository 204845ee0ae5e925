"""A seeded sample of series that is the same wherever the data is kept."""

import hashlib
import heapq

from forecastai.core.panel import Panel

# `auto` learns from this many series, the sample among them: enough for its peers, and for most groups.
CONTEXT_SERIES = 2000


def ticket(seed: int, name: str) -> bytes:
    """A series' place in the draw: the lowest are sampled. db/read/sample_series.sql draws the same."""
    return hashlib.sha256(f"{seed}:{name}".encode()).digest()


def draw(panel: Panel, size: int, seed: int) -> Panel:
    """Up to `size` series, in the order of their tickets."""
    chosen = heapq.nsmallest(size, range(len(panel.ids)), key=lambda at: ticket(seed, panel.ids[at]))
    return panel.take(chosen)[0]
