"""What the rest of the table says about each slot of a grid."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from forecastai.core.panel import Flags, Floats

FEWEST_PEERS = 3  # so that their median outvotes a fault


class Evidence(NamedTuple):
    """Per slot. Swings are logs, and 0 where nothing is known."""

    others: Floats  # a row of swings for each kind of related series, the peers' first
    reach: Floats  # the swing that the highest few peers reached
    scatter: Floats  # the peers' mean distance from their middle
    surge: Floats  # how far the highest tenth of the whole table lay above its middle
    stopped: Floats  # the share of the peers that sold nothing, although they mostly sell
    widely: Floats  # the same share of the whole table
    rises: Floats  # how much further than usual the ordinary orders of intermittent series reach
    heard: NDArray[np.int8]  # how many peers have the period
    normal: NDArray[np.int8]  # how many of those were near their own level
    grouped: bool = False  # groups are known, and so their incidents have been undone

    @property
    def calm(self) -> Flags:
        """Most of the peers were normal."""
        return (self.normal >= FEWEST_PEERS) & (2 * self.normal > self.heard)

    @classmethod
    def blank(cls, slots: int, rows: int = 0) -> Evidence:
        reach, scatter, surge, stopped, widely = np.zeros((5, slots))
        heard, normal = np.zeros((2, slots), np.int8)
        return cls(
            np.zeros((rows, slots)), reach, scatter, surge, stopped, widely, np.ones(slots), heard, normal
        )
