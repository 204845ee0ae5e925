"""The bytes that go to and from PostgreSQL in bulk. Nothing here needs a connection.

Kernels are imported lazily, so that numba loads while the server is already reading.
"""

import math
import secrets
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from forecastai.core.panel import Days, Floats, offsets_of
from forecastai.db.schema.column_types import LARGEST, SMALLEST
lazy from forecastai.db.packing_kernel import (
    Dictionary,
    copy_rows,
    number_labels,
    short_decimals,
    transpose_rows,
)

COPY_HEADER, COPY_TRAILER = b"PGCOPY\n\xff\r\n\0" + bytes(8), b"\xff\xff"
END, NULL_NUMBER = b"\x1f", b"?"  # what follows each text of a column, and stands for NULL among numbers
# A text can hold anything, so these are drawn afresh. The second stands for an END within a text.
NULL_TEXT, ESCAPED_END = secrets.token_hex(8).encode(), f"<{secrets.token_hex(8)}>".encode()
POSTGRES_EPOCH = 10_957  # 2000-01-01, from which PostgreSQL counts days

Label = tuple[str | None, ...]


class Numbering:
    """Gives each distinct label, such as a series id, a number, so that rows need not carry their text."""

    def __init__(self, wholes: Sequence[bool]) -> None:
        """`wholes` says, for each text of a label, whether it is an integer that comes as a float."""
        self.count, self._wholes, self._width = 0, wholes, wholes.count(False)
        self._known: Dictionary | None = None

    def number(self, columns: Sequence[bytes | Floats], rows: int) -> NDArray[np.int32]:
        """The number of each row's label. A column has `rows` big-endian floats or packed texts."""
        words = np.empty((rows, sum(self._wholes)), np.uint64)
        for at, floats in enumerate(column for column in columns if not isinstance(column, bytes)):
            words[:, at] = floats.view(np.uint64)
        return self._number(words, [column for column in columns if isinstance(column, bytes)])

    def _number(self, words: NDArray[np.uint64], texts: Sequence[bytes]) -> NDArray[np.int32]:
        known, text = self._known, np.frombuffer(b"".join([*texts, bytes(8)]), np.uint8)
        labels, size = self.count + len(words), len(text) + len(self._pooled(0))
        if not known or labels >= len(known.follower) or size > len(known.pool):
            self._grow(labels, size)
        codes, cursors = np.empty(len(words), np.int32), offsets_of(np.array([*map(len, texts)], int))[:-1]
        assert self._known
        self.count = number_labels(words, text, cursors, self._known, self.count, codes)
        return codes

    def _grow(self, labels: int, size: int) -> None:
        """Moves to a dictionary with room for that many labels and bytes. Known labels keep their numbers."""
        old, count, texts = self._known, self.count, self._pooled(0).tobytes().split(END)[:-1]
        self.count, width, room = 0, self._width, 1 << (3 * labels // 2).bit_length()
        self._known = Dictionary(
            np.empty((room, sum(self._wholes)), np.uint64),
            np.empty(2 * size, np.uint8),
            np.zeros(room * width + 1, np.int64),
            np.full(2 * room, -1, np.int32),
            np.zeros(room, np.int32),
        )
        if old:
            self._number(old.words[:count], [END.join([*texts[at::width], b""]) for at in range(width)])

    def _pooled(self, first: int) -> NDArray[np.uint8]:
        """The texts of the labels from the number `first` on."""
        if not (known := self._known):
            return np.empty(0, np.uint8)
        return known.pool[known.starts[first * self._width] : known.starts[self.count * self._width]]

    def labels(self, first: int = 0) -> list[Label]:
        """Those from the number `first` on."""
        if first == self.count:
            return []
        assert self._known
        texts, width = _texts(self._pooled(first).tobytes()), self._width
        spelled = map(_spelled, self._known.words[first : self.count].view(">f8").T)
        others = (texts[at::width] for at in range(width))
        return list(zip(*(next(spelled if whole else others) for whole in self._wholes), strict=True))


def _texts(packed: bytes) -> Sequence[str | None]:
    joined = packed.decode(errors="surrogateescape")
    end, escaped, null = (word.decode() for word in (END, ESCAPED_END, NULL_TEXT))
    texts = joined.split(end)[:-1]
    if null in joined or escaped in joined:
        return [None if text == null else text.replace(escaped, end) for text in texts]
    return texts


def _spelled(integers: Floats) -> Sequence[str | None]:
    distinct, places = np.unique(integers, return_inverse=True)
    texts = [None if math.isnan(number) else str(int(number)) for number in distinct.tolist()]
    return np.array(texts, object)[places].tolist()


def read_numbers(texts: bytes, rows: int) -> Floats:
    """Decimal numbers that are each followed by an END. One that no float can hold is NaN, as NULL is."""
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
    start, size = (np.column_stack(part).ravel() for part in (starts, sizes))
    null = np.column_stack(nulls).ravel()
    out = np.empty(2 * len(nulls[0]) + 4 * len(size) + size.sum(), np.uint8)
    copy_rows(len(columns), np.frombuffer(b"".join(pieces), np.uint8), start, size, null, out)
    return b"".join((COPY_HEADER, out.data, COPY_TRAILER))


def copied_columns(copied: bytes, texts: Sequence[bool]) -> list[bytes]:
    """Each column's values, without its NULLs, in some rows of a binary COPY. `texts` get an END each."""
    rows = np.frombuffer(copied.removeprefix(COPY_HEADER), np.uint8)
    out, ends = transpose_rows(rows, np.array(texts))
    return [column.tobytes() for column in np.split(out, ends)[:-1]]
