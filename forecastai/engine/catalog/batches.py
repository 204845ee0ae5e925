"""A table as the engine meets it: batches of whole series, whose results are added up."""

from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from typing import Protocol, Self

import numpy as np

from forecastai.core.panel import Events, Panel, by_day

ROWS_FOR_A_THREAD = 50_000  # fewer are done sooner than a thread is set up


class Addable(Protocol):
    def add(self, other: Self) -> None:
        """Take in another batch's result. The outcome may not depend on order or grouping."""


class Batches(Protocol):
    """A table, as batches of whole series. There is at least one, which may be empty."""

    def rows_by_day(self) -> Counter[int]:
        """How many rows have each date. This is cheap."""

    def gather[A: Addable](self, work: Callable[[Panel, Events | None], A]) -> A:
        """The sum of the picklable `work` over every batch. Each call is a pass over all rows."""


@dataclass(frozen=True)
class OnePanel:
    """The Batches of a table that is in memory: one for each thread."""

    panel: Panel
    events: Events | None = None
    threads: int = 1

    def rows_by_day(self) -> Counter[int]:
        return by_day(self.panel.dates)

    def gather[A: Addable](self, work: Callable[[Panel, Events | None], A]) -> A:
        threads = min(self.threads, len(self.panel.values) // ROWS_FOR_A_THREAD)
        if threads <= 1:
            return work(self.panel, self.events)
        cuts = pairwise(np.linspace(0, len(self.panel.ids), threads + 1).astype(int).tolist())
        with ThreadPoolExecutor(threads) as pool:
            total, *others = pool.map(lambda cut: work(self.panel.between(*cut), self.events), cuts)
        for other in others:
            total.add(other)
        return total
