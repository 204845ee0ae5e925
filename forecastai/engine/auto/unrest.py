"""Room for a rise, where other series show how unsettled a period was.

A series' own noise is an average of quiet periods and wild ones. Real peaks crowd into the wild ones, while
faults strike any, so the margin follows the period. Unrest is the log of a factor on it.
"""

from typing import NamedTuple

import numpy as np

from forecastai.core.jit import kernel, kernel_part
from forecastai.core.panel import Codes, Flags, Floats, Ints
from forecastai.engine.auto.evidence import Evidence
from forecastai.engine.auto.medians import median3, select

# The shares and slopes here were fitted together, on the tables that docs/accuracy.md names as tuned on.
QUIET = 0.28  # the share of a series' own margin that is left with no unrest at all
# Unrest for each unit of the peers' scatter: of its usual size, and of the period's excess over that.
USUAL_SCATTER, SCATTER = 0.8, 1.8
FEW_PEERS = 4.0  # the excess counts half when it was measured on so many
SURGE = 0.57  # for each unit of the table's surge
AFTERMATH = 0.65  # for each unit by which the log lift has just fallen, since promotions overrun
# For each unit of the series' own deviation, up to the second figure: steady peers do not make it steady.
OWN_UNREST, MOST_NOISE = 2.0, 0.4
UNUSUAL_SURGE = 0.25  # with no peers, only what a surge has beyond the usual one and this is unrest
MOST_UNREST = 3.0  # 20 times the margin
LOCAL_RISE = 0.1  # in roots: a fifth more is common in one place alone, however steady its sales
# A height that 3 sales in 100 reach is no typing error. This share of the way up to it is added.
RECORD, RECORD_RATE = 0.37, 0.03
# A series may go this share of the way with the highest few of its peers. Those may share its feed, so this
# holds only once the faults of groups have been undone.
FOLLOWS = 0.8


class Unrest(NamedTuple):
    """Per slot."""

    times: Floats  # the factor
    heard: Flags  # there are peers
    reach: Floats  # the least margin that their own rises call for, as a share of the expected root


def unrest_of(evidence: Evidence, lift: Floats, offsets: Ints) -> Unrest:
    logs, reach = np.empty(len(lift)), np.zeros(len(lift))
    _measure(evidence.heard, evidence.scatter, evidence.surge, lift, offsets, logs)
    if evidence.grouped:
        reach = np.where(evidence.reach, FOLLOWS / 2 * (evidence.reach - lift), 0)
    return Unrest(np.exp(logs, out=logs), evidence.heard > 0, reach)


@kernel
def _measure(peers: Codes, scatter: Floats, surge: Floats, lift: Floats, offsets: Ints, logs: Floats) -> None:
    for i in range(len(offsets) - 1):
        start, stop = offsets[i], offsets[i + 1]
        usual_scatter, usual_surge = _usual(scatter[start:stop]), _usual(surge[start:stop])
        for t in range(start, stop):
            if peers[t]:
                excess = (scatter[t] - usual_scatter) * peers[t] / (peers[t] + FEW_PEERS)
                fall = max(lift[max(t - 1, start)] - lift[t], 0.0)
                unrest = (
                    USUAL_SCATTER * usual_scatter + SCATTER * excess + SURGE * surge[t] + AFTERMATH * fall
                )
            else:
                unrest = max(surge[t] - usual_surge - UNUSUAL_SURGE, 0.0)
            logs[t] = min(unrest, MOST_UNREST)


@kernel_part
def _usual(sizes: Floats) -> float:
    """The mean of those that are known, and so above 0."""
    total = count = 0.0
    for t in range(len(sizes)):
        total += sizes[t]
        count += sizes[t] > 0
    return total / max(count, 1.0)


@kernel_part
def find_record(roots: Floats, sales: Ints) -> float:
    sold = np.empty(len(sales))
    for i in range(len(sales)):
        sold[i] = roots[sales[i]]
    return select(sold, int((1 - RECORD_RATE) * (len(sales) - 1)))


@kernel_part
def quiet_share(deviation: float) -> float:
    """The share of its own margin that a series with this usual deviation keeps when all its peers agree."""
    return QUIET * np.exp(OWN_UNREST * min(deviation, MOST_NOISE))


@kernel_part
def rise_among_peers(own: float, share: float, size: float, record: float, reach: float) -> float:
    """The margin above `size`, of which this `share` of the series' `own` margin is the first part."""
    rise = share * own + RECORD * median3(0.0, record - size, own)
    return max(rise, reach * size) + LOCAL_RISE * size
