"""The sampled series that move most like a given one, and what they did in each period."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from forecastai.core.jit import kernel, kernel_part
from forecastai.core.panel import Floats, Ints
from forecastai.engine.auto.evidence import FEWEST_PEERS, Evidence
from forecastai.engine.catalog.middles import surges
from forecastai.engine.catalog.spans import Overlap

Shorts = NDArray[np.int16]

# Swings are stored as whole thousandths, with these two marks above them all.
UNIT = 1000
STOP, UNKNOWN = 32_000, 32_001

MOST_PEERS = 15
CLOSE = 0.7  # a further peer is at least this share as alike as the third best
# The peers for each part of a history are chosen on the other parts, so a chance likeness predicts nothing.
PARTS = 8
CANDIDATES = 40  # the most alike on the whole history, among whom they are sure to be
# Likeness is measured on swings in whole steps, two to the mean swing and at most three. One of more than
# RARE steps counts as none, or series that shared a faulty load would vouch for it.
RARE = 6.0
STEP = 1.7  # their root mean square
BEYOND_LUCK = 1.1  # times the likeness that the third best of unrelated series would have
NORMAL = 0.3  # a peer is called normal within this swing
FEW = 3  # so many peers that went far show how far a series may go
FAR_PEER = 1.0  # as a log: a faulty peer counts as no further than this from the others


class Sample(NamedTuple):
    swings: Shorts  # by series and period
    steps: Shorts  # by period and series
    stopped: Floats  # per period: the share of the series that stopped, if unusually many did
    surge: Floats  # per period: how far the highest tenth of the series lay above the middle


def packed(swings: Floats) -> Shorts:
    marked = np.where(np.isfinite(swings), np.rint(swings * UNIT), np.where(np.isnan(swings), UNKNOWN, STOP))
    return marked.astype(np.int16)


def unpacked(swings: Shorts) -> NDArray[np.float32]:
    """NaN where there was no sale."""
    return np.where(swings < STOP, swings / np.float32(UNIT), np.float32(np.nan))


def sample_of(swings: Shorts) -> Sample:
    steps, logs = np.empty_like(swings), unpacked(swings)
    _in_steps(logs.astype(float).ravel(), np.arange(len(swings) + 1) * swings.shape[1], steps.ravel())
    stops = np.count_nonzero(swings == STOP, axis=0)
    stopped = stops * (stops >= FEWEST_PEERS) / np.maximum(np.count_nonzero(swings <= STOP, axis=0), 1)
    stopped[stopped < 2 * np.median(stopped)] = 0  # no more than on any day
    return Sample(swings, np.ascontiguousarray(steps.T), stopped, surges(logs))


def consult(
    sample: Sample, swings: Floats, overlap: Overlap, own: Ints, theirs: Ints, evidence: Evidence
) -> None:
    """Fill in what the peers say of each series. A sampled one whose label equals its `own` is no peer."""
    places = (overlap.starts, overlap.columns, overlap.lengths)
    steps = np.empty(len(overlap.slots), np.int16)
    _in_steps(swings[overlap.slots], np.append(0, overlap.lengths.cumsum()), steps)
    _consult(sample, steps, *places, own, theirs, evidence)


@kernel
def _in_steps(swings: Floats, offsets: Ints, steps: Shorts) -> None:
    for i in range(len(offsets) - 1):
        own, into = swings[offsets[i] : offsets[i + 1]], steps[offsets[i] : offsets[i + 1]]
        total = count = 0.0
        for t in range(len(own)):
            known = abs(own[t]) < np.inf
            total += min(abs(own[t]), 1.0) if known else 0.0
            count += known
        scale, centre = 2 * count / total, 0.0
        for t in range(len(own)):  # rare peaks raise the slow level, which would make all other swings alike
            centre += own[t] / count if abs(own[t] * scale) < RARE else 0.0
        for t in range(len(own)):
            size = (own[t] - centre) * scale
            into[t] = np.rint(min(max(size, -3.0), 3.0)) if abs(size) < RARE else 0.0


@kernel
def _consult(
    sample: Sample,
    steps: Shorts,
    starts: Ints,
    columns: Ints,
    lengths: Ints,
    own: Ints,
    theirs: Ints,
    evidence: Evidence,
) -> None:
    size, done = len(theirs), 0
    luck = np.sqrt(2 * np.log(max(size / FEWEST_PEERS, 1.0)))  # deviations, for the third best of so many
    scores, total = np.empty((PARTS, size), np.int16), np.empty(size, np.int16)
    candidates, likeness, peers = (
        np.empty(CANDIDATES, np.int64),
        np.empty(CANDIDATES, np.int16),
        np.empty(MOST_PEERS, np.int64),
    )
    for i in range(len(starts)):
        column, n = columns[i], lengths[i]
        for m in range(size):
            total[m] = 0
        for part in range(PARTS):
            score = scores[part]
            for m in range(size):
                score[m] = 0
            for t in range(part * n // PARTS, (part + 1) * n // PARTS):
                step, row = steps[done + t], sample.steps[column + t]
                if step:
                    for m in range(size):
                        score[m] += step * row[m]
            for m in range(size):
                total[m] += score[m]
        squares = 0.0
        for t in range(n):
            squares += steps[done + t] * steps[done + t]
            evidence.stopped[starts[i] + t] = evidence.widely[starts[i] + t] = sample.stopped[column + t]
            evidence.surge[starts[i] + t] = sample.surge[column + t]
        done += n
        for m in range(size):
            total[m] = -STOP if theirs[m] == own[i] else total[m]
        found = _highest(total, candidates)
        if found < FEWEST_PEERS or total[candidates[FEWEST_PEERS - 1]] <= BEYOND_LUCK * luck * STEP * np.sqrt(
            squares
        ):
            continue

        ranked = np.empty((MOST_PEERS, n), np.int16)
        for part in range(PARTS):
            for k in range(found):
                likeness[k] = total[candidates[k]] - scores[part, candidates[k]]
            count = _highest(likeness[:found], peers)
            begin, end = part * n // PARTS, (part + 1) * n // PARTS
            for k in range(MOST_PEERS):
                close = k < count and (
                    k < FEWEST_PEERS or likeness[peers[k]] >= CLOSE * likeness[peers[FEWEST_PEERS - 1]]
                )
                row, into = sample.swings[candidates[peers[k]] if close else 0], ranked[k]
                for t in range(begin, end):
                    into[t] = row[column + t] if close else UNKNOWN
        _sum_up(ranked, starts[i], evidence)


@kernel_part
def _highest(scores: Shorts, chosen: Ints) -> int:
    """Put the positions of the highest scores in `chosen`, best first. Gives how many there are.

    It counts where it could compare and branch, since counting runs in vector lanes.
    """
    least, step = 1 - STOP, 1 << 15
    while step and len(scores) > CANDIDATES:  # raise `least` as far as leaves enough
        trial, count = np.int16(min(least + step, STOP)), np.int16(0)
        for m in range(len(scores)):
            count = np.int16(count + (scores[m] >= trial))
        least, step = int(trial) if count >= len(chosen) else least, step >> 1
    keys, found = np.empty(len(scores) + 1, np.int32), 0
    for m in range(len(scores)):
        keys[found] = (np.int32(scores[m]) << 15) - m  # of equal scores, the first wins
        found += scores[m] >= least
    for k in range(found):
        rank, key = np.int32(0), keys[k]
        for other in range(found):
            rank = np.int32(rank + (keys[other] > key))
        if rank < len(chosen):
            chosen[rank] = -key & 0x7FFF
    return min(found, len(chosen))


@kernel_part
def _sum_up(peers: Shorts, start: int, evidence: Evidence) -> None:
    """Write what the `peers`, one a row, did in each period to the slots from `start` on."""
    n = peers.shape[1]
    sales, heard, normal = np.zeros(n, np.int16), evidence.heard[start:], evidence.normal[start:]
    # A bubble sort has no branches, so all periods are sorted at once in vector lanes.
    for last in range(MOST_PEERS - 1, -1, -1):
        for k in range(last):
            lower, upper = peers[k], peers[k + 1]
            for t in range(n):
                lower[t], upper[t] = min(lower[t], upper[t]), max(lower[t], upper[t])
        row = peers[last]
        for t in range(n):
            sales[t] += row[t] < STOP
            heard[t] += row[t] <= STOP
            normal[t] += -int(NORMAL * UNIT) < row[t] < int(NORMAL * UNIT)
    middles, distances = _middles_and_distances(peers, sales)
    for t in range(n):
        slot, count = start + t, sales[t] + 0
        if heard[t] >= FEWEST_PEERS:
            evidence.stopped[slot] = 1 - count / heard[t]
        if count >= FEWEST_PEERS:
            evidence.others[0, slot] = middles[t] / UNIT
            evidence.reach[slot] = peers[max(count - FEW, count // 2), t] / UNIT
            evidence.scatter[slot] = distances[t] / (UNIT * (count - 1))


@kernel_part
def _middles_and_distances(peers: Shorts, sales: Shorts) -> tuple[Floats, Floats]:
    """Per period, the trimmed mean of the sorted peers that sold, and the sum of their distances from it."""
    n = len(sales)
    cuts, middles, distances = np.empty(n, np.int16), np.zeros(n), np.zeros(n)
    for t in range(n):
        cuts[t] = max(3 * sales[t] // 10, 1)
    for k in range(1, MOST_PEERS - 1):  # a row at a time, for the vector lanes
        row = peers[k]
        for t in range(n):
            middles[t] += row[t] * ((cuts[t] <= k) & (k < sales[t] - cuts[t]))
    for t in range(n):
        middles[t] /= sales[t] - 2 * cuts[t]
    for k in range(MOST_PEERS):
        row = peers[k]
        for t in range(n):
            distances[t] += min(abs(row[t] - middles[t]), FAR_PEER * UNIT) * (k < sales[t])
    return middles, distances
