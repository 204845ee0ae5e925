"""Rows that arrive in any order, parked on disk and handed back by bucket.

A table in arrival order has a piece of every series on every stretch of pages, so no series is whole
until the scan ends. Spooling keeps that to one scan, in flat memory, with no sort on the server.
"""

import os
from collections import defaultdict
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

ROW = np.dtype([("series", np.int32), ("day", np.int32), ("value", np.float64)])
Rows = NDArray[np.void]
Buckets = NDArray[np.uint16]


class Spool:
    """One thread puts; then any number get. Each stream of rows is kept apart."""

    def __init__(self, file: BinaryIO, buckets: int) -> None:
        self.sizes, self._file = np.zeros(buckets, np.int64), file  # the rows in each bucket
        # For each stream and piece: where it starts in the file, and where each bucket starts within it.
        self._pieces: dict[str, list[tuple[int, NDArray[np.int32]]]] = defaultdict(list)

    def put(self, stream: str, rows: Rows, buckets: Buckets) -> None:
        sizes, bounds = (
            np.bincount(buckets, minlength=len(self.sizes)),
            np.zeros(len(self.sizes) + 1, np.int32),
        )
        np.cumsum(sizes, out=bounds[1:])
        self.sizes += sizes
        self._pieces[stream].append((self._file.tell(), bounds))
        # numpy moves the same 16 bytes several times faster as a complex number than as a record.
        self._file.write(rows.view(np.complex128)[np.argsort(buckets, kind="stable")].view(np.uint8).data)
        self._file.flush()

    def get(self, stream: str, bucket: int) -> Iterator[bytes]:
        """The bucket's rows, piece by piece in the order that they were put."""
        for start, bounds in self._pieces.get(stream, []):
            first, end = (ROW.itemsize * at for at in bounds[bucket : bucket + 2].tolist())
            if end > first:
                yield os.pread(self._file.fileno(), end - first, start + first)
