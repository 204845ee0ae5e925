"""The bytes that go to and from PostgreSQL in bulk. Nothing here needs a connection.

Kernels are imported on first use, so that numba loads while the server is already reading.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from forecastai.core.panel import Days, offsets_of

COPY_HEADER, COPY_TRAILER = b"PGCOPY\n\xff\r\n\0" + bytes(8), b"\xff\xff"
# Neither byte occurs in UTF-8.
NULL_TEXT, BETWEEN_TEXTS = b"\xff", b"\xfe"
POSTGRES_EPOCH = 10_957  # 2000-01-01, from which PostgreSQL counts days

Label = tuple[str | None, ...]


class Names:
    """Gives each distinct label, such as a series id, a number, so that rows need not carry their text."""

    def __init__(self) -> None:
        self.count = 0
        self._table, self._pool, self._starts = (
            np.empty(0, np.int32),
            np.empty(0, np.uint8),
            np.zeros(1, np.int64),
        )

    def number(self, columns: Sequence[bytes], rows: int) -> NDArray[np.int32]:
        """The number of each row's label. Every column has `rows` texts, each of which ends in a NUL byte."""
        text = np.frombuffer(b"".join(columns), np.uint8)
        if len(columns) > 1:
            from forecastai.db.packing_kernel import interleave

            text = interleave(text, offsets_of(np.array([*map(len, columns)]))[:-1], BETWEEN_TEXTS[0])
        text.flags.writeable = False  # one kind of array, and so one compilation
        used = int(self._starts[self.count])
        if 2 * (self.count + rows) > len(self._table) or used + len(text) > len(self._pool):
            known, count = np.frombuffer(self._pool[:used].tobytes(), np.uint8), self.count
            size = 1 << (3 * (count + rows)).bit_length()
            self._table, self._starts = np.full(size, -1, np.int32), np.zeros(size // 2 + 1, np.int64)
            self._pool, self.count = np.empty(2 * (used + len(text)), np.uint8), 0
            self._add(known, count)
        return self._add(text, rows)

    def _add(self, text: NDArray[np.uint8], rows: int) -> NDArray[np.int32]:
        from forecastai.db.packing_kernel import number_names

        codes, state = np.empty(rows, np.int32), (self._table, self._pool, self._starts)
        self.count = number_names(text, *state, self.count, codes)
        return codes

    def labels(self, first: int = 0) -> list[Label]:
        """Those from the number `first` on."""
        pool = self._pool[self._starts[first] : self._starts[self.count]].tobytes()
        text, null, between = (
            each.decode(errors="surrogateescape") for each in (pool, NULL_TEXT, BETWEEN_TEXTS)
        )
        labels: list[Label] = [tuple(name.split(between)) for name in text.split("\0")[:-1]]
        if null in text:
            return [tuple(None if part == null else part for part in label) for label in labels]
        return labels


@dataclass(frozen=True)
class Coded:
    """A text column as its distinct texts and each row's position among them, or -1 for NULL."""

    texts: Sequence[str]
    codes: NDArray[np.integer]


def postgres_days(days: Days) -> Days:
    """Our days as a column of `date` for `copy_binary`."""
    return (days - POSTGRES_EPOCH).astype(np.int32)


def copy_binary(columns: Sequence[NDArray | Coded]) -> bytes:
    """Rows for `COPY ... FROM STDIN (FORMAT binary)`. An array keeps its width, and NaN is NULL."""
    from forecastai.db.packing_kernel import copy_rows

    pieces, starts, sizes, nulls, used = [], [], [], [], 0
    for column in columns:
        if isinstance(column, Coded):
            encoded = [text.encode() for text in column.texts]
            lengths = np.array([*map(len, encoded), 0], np.int64)
            piece, null = b"".join(encoded), column.codes < 0
            start, size = offsets_of(lengths[:-1])[column.codes], lengths[column.codes]
        else:
            piece, null = column.astype(column.dtype.newbyteorder(">")).tobytes(), np.isnan(column)
            start, size = np.arange(len(column)) * column.itemsize, np.where(null, 0, column.itemsize)
        pieces.append(piece)
        starts.append(start + used)
        sizes.append(size)
        nulls.append(null)
        used += len(piece)
    start, size, null = (np.column_stack(part).ravel() for part in (starts, sizes, nulls))
    out = np.empty(2 * len(nulls[0]) + 4 * len(size) + size.sum(), np.uint8)
    copy_rows(len(columns), np.frombuffer(b"".join(pieces), np.uint8), start, size, null, out)
    return b"".join((COPY_HEADER, out.data, COPY_TRAILER))
