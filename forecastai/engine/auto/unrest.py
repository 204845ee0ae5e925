"""Room for a rise, where other series show how unsettled a period was.

A series' own noise is an average of quiet periods and wild ones. Real peaks crowd into the wild ones, while
faults strike any, so the margin follows the period.
"""

from typing import NamedTuple

import numpy as np

from forecastai.core.jit import kernel_part
from forecastai.core.panel import Flags, Floats, Ints
from forecastai.engine.auto.evidence import Evidence
from forecastai.engine.auto.medians import median3, select

# The shares below were fitted together, on the catalogs that docs/accuracy.md names as tuned on.
QUIET = 0.31  # of a series' own margin, in a period with no unrest at all; an ordinary one has about 0.5
# Zeros hide how the peers of an intermittent series scatter, so less is taken from its margin.
QUIET_SPARSE, MOSTLY_SELLS = 0.5, 0.8
AFTERMATH = 0.65  # unrest for each unit by which the log lift has just fallen: promotions overrun
MOST_UNREST = 3.0  # as a log: 20 times the margin
LOCAL_RISE = 0.1  # in roots: a fifth more is common in one place alone, however steady its sales
# A height that 3 sales in 100 reach is no typing error. This share of the way up to it is added.
RECORD, RECORD_RATE = 0.42, 0.03
# A series may go this share of the way with the highest few of its peers. Those may share its feed, so it
# holds only once the faults of groups have been undone.
FOLLOWS = 0.8


class Unrest(NamedTuple):
    """Per slot."""

    times: Floats  # a factor on the margin, at least 1
    heard: Flags  # there are peers
    reach: Floats  # how far the highest few of them exceeded the lift, in roots


def unrest_of(evidence: Evidence, lift: Floats, offsets: Ints) -> Unrest:
    heard, logs = evidence.heard > 0, np.zeros(len(lift))
    np.maximum(lift[:-1] - lift[1:], 0, out=logs[1:])
    logs[offsets[:-1]] = 0
    logs *= AFTERMATH * heard
    logs += evidence.unrest
    reach = np.where(evidence.reach, evidence.reach - lift, 0) / 2 if evidence.grouped else np.zeros(len(lift))
    return Unrest(np.exp(np.minimum(logs, MOST_UNREST, out=logs), out=logs), heard, reach)


@kernel_part
def find_record(roots: Floats, sales: Ints) -> float:
    sold = np.empty(len(sales))
    for i in range(len(sales)):
        sold[i] = roots[sales[i]]
    return select(sold, int((1 - RECORD_RATE) * (len(sales) - 1)))


@kernel_part
def rise_among_peers(
    own: float, size: float, record: float, share: float, times: float, reach: float
) -> float:
    """The margin above `size`, from the series' `own`. It sells in this `share` of its periods."""
    rise = (QUIET if share > MOSTLY_SELLS else QUIET_SPARSE) * times * own
    rise += RECORD * median3(0.0, record - size, own)
    return max(rise, FOLLOWS * reach * size) + LOCAL_RISE * size
