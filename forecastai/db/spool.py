"""Rows that arrive in any order, parked on disk and handed back as whole series.

A table in arrival order has a piece of every series on every stretch of pages, so no series is whole
until the scan ends. Spooling keeps that to one scan, in flat memory, with no sort on the server.
"""

import os
from collections import defaultdict
from threading import Lock
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

ROW = np.dtype([("series", np.int32), ("day", np.int32), ("value", np.float64)])
Rows = NDArray[np.void]


class Spool:
    """Series number `n` goes to batch `n % batches`. Each stream of rows is kept apart."""

    def __init__(self, file: BinaryIO, batches: int) -> None:
        self.batches, self._file, self._size, self._lock = batches, file.fileno(), 0, Lock()
        # For each stream and piece: where it starts in the file, and where each batch starts within it.
        self._pieces: dict[str, list[tuple[int, int, NDArray[np.int32]]]] = defaultdict(list)

    def put(self, stream: str, order: int, rows: Rows) -> None:
        """Park a piece. Pieces come back in order of `order`, whichever thread was first."""
        batch = (rows["series"] % self.batches).astype(np.uint16)
        bounds = np.zeros(self.batches + 1, np.int32)
        np.cumsum(np.bincount(batch, minlength=self.batches), out=bounds[1:])
        data = _plain(rows)[np.argsort(batch, kind="stable")].view(np.uint8).data
        with self._lock:
            start, self._size = self._size, self._size + rows.nbytes
            self._pieces[stream].append((order, start, bounds))
        while data:  # a nearly full disk takes part of a write before it fails
            written = os.pwrite(self._file, data, start)
            data, start = data[written:], start + written

    def get(self, stream: str, batch: int) -> Rows:
        pieces = sorted(self._pieces.get(stream, []), key=lambda piece: piece[:2])
        spans = [(start, *bounds[batch : batch + 2].tolist()) for _, start, bounds in pieces]
        size = ROW.itemsize
        parts = [os.pread(self._file, (end - first) * size, at + first * size) for at, first, end in spans]
        return np.frombuffer(b"".join(parts), ROW)


def _plain(rows: Rows) -> NDArray[np.complex128]:
    """The same 16 bytes a row, in a type that numpy moves several times faster."""
    return rows.view(np.complex128)
