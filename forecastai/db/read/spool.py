"""Rows that arrive in any order, parked on disk and handed back by bucket.

A table in arrival order has a piece of every series on every stretch of pages, so no series is whole
until the scan ends. Spooling keeps that to one scan, in flat memory, with no sort on the server.
"""

import os
from collections import defaultdict
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from forecastai.core.panel import grouped

BUCKETS = 1024  # a bucket is well under a batch, up to about a billion rows
Rows = NDArray[np.void]  # records, each a whole number of 8-byte words
Buckets = NDArray[np.int32]


class Spool:
    """One thread puts; then any number get. Each stream of rows is kept apart."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        # For each stream and piece: where it starts in the file, and where each bucket starts within it.
        self._pieces: dict[str, list[tuple[int, NDArray[np.int32]]]] = defaultdict(list)

    def put(self, stream: str, rows: Rows, buckets: Buckets) -> None:
        order, bounds = grouped(buckets, BUCKETS)
        self._pieces[stream].append((self._file.tell(), bounds.astype(np.int32)))
        self._file.write(taken(rows, order).view(np.uint8).data)
        self._file.flush()

    def get(self, stream: str, layout: np.dtype, buckets: range) -> Rows:
        """The rows of these buckets. Those of one bucket are in the order in which they were put."""
        spans = [
            (
                start + layout.itemsize * int(bounds[buckets.start]),
                layout.itemsize * int(bounds[buckets.stop] - bounds[buckets.start]),
            )
            for start, bounds in self._pieces.get(stream, [])
        ]
        return np.frombuffer(
            b"".join(os.pread(self._file.fileno(), size, at) for at, size in spans if size), layout
        )


def taken(rows: Rows, at: NDArray[np.intp]) -> Rows:
    """`rows[at]`, which numpy does several times faster on plain words than on records."""
    return rows.view(np.int64).reshape(-1, rows.itemsize // 8).take(at, axis=0).reshape(-1).view(rows.dtype)
