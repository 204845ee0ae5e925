"""Loops over the bytes that go to and from PostgreSQL."""

import numpy as np
from numpy.typing import NDArray

from forecastai.core.jit import kernel
from forecastai.core.panel import Flags, Ints

Bytes = NDArray[np.uint8]
Numbers = NDArray[np.int32]

FNV_BASIS, FNV_PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)
ONE = np.uint64(1)


@kernel
def interleave(text: Bytes, starts: Ints, between: int) -> Bytes:
    """Columns of NUL-terminated texts, which begin at `starts`, as rows of texts joined by `between`."""
    rows, to = np.empty(len(text), np.uint8), np.uint64(0)
    while to < len(text):
        for column in range(len(starts)):
            at = np.uint64(starts[column])
            while text[at]:
                rows[to] = text[at]
                at, to = at + ONE, to + ONE
            rows[to] = between if column < len(starts) - 1 else 0
            starts[column], to = at + ONE, to + ONE
    return rows


@kernel
def number_names(text: Bytes, table: Numbers, pool: Bytes, starts: Ints, count: int, codes: Numbers) -> int:
    """Write the number of each NUL-terminated name in `text` to `codes`, and return the new `count`.

    Name `i` is `pool[starts[i]:starts[i + 1]]`. `table` is a hash table of numbers, -1 where empty,
    whose size is a power of two. All three have room for every name to be new.
    """
    at = end = code = step = 0
    for row in range(len(codes)):
        # Rows lie series by series or period by period, so the last step usually repeats.
        guess, place = code + step, -1
        while True:
            if guess < count:
                mine, theirs = np.uint64(at), np.uint64(starts[guess])  # unsigned: no check for wrapping
                while text[mine] == pool[theirs] and text[mine]:
                    mine, theirs = mine + ONE, theirs + ONE
                if text[mine] == pool[theirs]:
                    break
            if place < 0:
                end, digest = at, FNV_BASIS
                while text[end]:
                    digest = (digest ^ text[end]) * FNV_PRIME
                    end += 1
                place = int(np.int64(digest >> np.uint64(24)))
            place = (place + 1) & (len(table) - 1)
            if table[place] < 0:
                table[place], starts[count + 1] = count, starts[count] + end + 1 - at
                for byte in range(end + 1 - at):
                    pool[starts[count] + byte] = text[at + byte]
                count += 1
            guess = table[place]
        step = 0 if guess == code else 1
        code = codes[row] = guess
        at += starts[code + 1] - starts[code]
    return count


@kernel
def copy_rows(width: int, source: Bytes, starts: Ints, sizes: Ints, nulls: Flags, out: Bytes) -> None:
    """Write rows of `width` fields in COPY's binary format. Field `i` is `sizes[i]` bytes at `starts[i]`."""
    at = 0
    for field in range(len(starts)):
        if field % width == 0:
            out[at], out[at + 1] = 0, width
            at += 2
        size = -1 if nulls[field] else sizes[field]
        for byte in range(4):
            out[at + byte] = (size >> (24 - 8 * byte)) & 0xFF
        at += 4
        for byte in range(size):
            out[np.uint64(at + byte)] = source[np.uint64(starts[field] + byte)]
        at += max(size, 0)
