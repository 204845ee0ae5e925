"""The bytes that go to and from PostgreSQL in bulk. Nothing here needs a connection.

Kernels are imported on first use, so that numba loads while the server is already reading.
"""

from __future__ import annotations

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from forecastai.core.panel import Days, Floats, offsets_of
from forecastai.db.schema.column_types import LARGEST, SMALLEST

if TYPE_CHECKING:
    from forecastai.db.packing_kernel import Dictionary

COPY_HEADER, COPY_TRAILER = b"PGCOPY\n\xff\r\n\0" + bytes(8), b"\xff\xff"
END, NULL_NUMBER = b"\x1f", b"?"  # what follows each text of a column, and stands for NULL among numbers
# A text can hold anything, so these are drawn afresh. The second stands for an END within a text.
NULL_TEXT, ESCAPED_END = secrets.token_hex(8).encode(), f"<{secrets.token_hex(8)}>".encode()
POSTGRES_EPOCH = 10_957  # 2000-01-01, from which PostgreSQL counts days

Label = tuple[str | None, ...]


class Numbering:
    """Gives each distinct label, such as a series id, a number, so that rows need not carry their text."""

    def __init__(self, width: int) -> None:
        """A label has `width` texts."""
        self.count, self._width = 0, width
        self._known: Dictionary | None = None

    def number(self, columns: Sequence[bytes], rows: int) -> NDArray[np.int32]:
        """The number of each row's label. Every column has `rows` texts, each followed by an END."""
        from forecastai.db.packing_kernel import number_labels

        known, text = self._known, np.frombuffer(b"".join(columns), np.uint8)
        labels, size = self.count + rows, len(text) + (int(known.starts[self.count]) if known else 0)
        if not known or labels >= len(known.follower) or size > len(known.pool):
            self._grow(labels, size)
        codes, cursors = np.empty(rows, np.int32), offsets_of(np.array([*map(len, columns)]))[:-1]
        assert self._known
        self.count = number_labels(text, cursors, self._known, self.count, codes)
        return codes

    def _grow(self, labels: int, size: int) -> None:
        """Moves to a dictionary with room for that many labels and bytes. Known labels keep their numbers."""
        from forecastai.db.packing_kernel import Dictionary

        texts, count, room = self._joined(0).split(END)[:-1], self.count, 1 << (3 * labels // 2).bit_length()
        self.count = 0
        self._known = Dictionary(
            np.empty(2 * size, np.uint8),
            np.zeros(room + 1, np.int64),
            np.full(2 * room, -1, np.int32),
            np.zeros(room, np.int32),
        )
        if count:
            self.number([END.join([*texts[at :: self._width], b""]) for at in range(self._width)], count)

    def labels(self, first: int = 0) -> list[Label]:
        """Those from the number `first` on."""
        joined = self._joined(first).decode(errors="surrogateescape")
        end, escaped, null = (word.decode() for word in (END, ESCAPED_END, NULL_TEXT))
        texts: Sequence[str | None] = (plain := joined.split(end)[:-1])
        if null in joined or escaped in joined:
            texts = [None if text == null else text.replace(escaped, end) for text in plain]
        return list(zip(*(texts[at :: self._width] for at in range(self._width)), strict=True))

    def _joined(self, first: int) -> bytes:
        if self._known is None:
            return b""
        pool, starts = self._known[:2]
        return pool[starts[first] : starts[self.count]].tobytes()


def spell_integers(numbers: Floats) -> bytes:
    """Integers of up to 32 bits as texts that are each followed by an END. NaN is NULL."""
    from forecastai.db.packing_kernel import integer_digits

    return integer_digits(numbers.astype(np.float64)).tobytes().replace(NULL_NUMBER, NULL_TEXT)


def read_numbers(texts: bytes, rows: int) -> Floats:
    """Decimal numbers that are each followed by an END. One that no float can hold is NaN, as NULL is."""
    from forecastai.db.packing_kernel import short_decimals

    values = short_decimals(np.frombuffer(texts, np.uint8), rows)
    if len(others := np.flatnonzero(np.isinf(values))):
        spelled = np.array(texts.split(END), object)[others].astype(float)
        values[others] = np.where((abs(spelled) >= SMALLEST) & (abs(spelled) <= LARGEST), spelled, np.nan)
    return values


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
