"""Loops over the bytes that go to and from PostgreSQL."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from forecastai.core.jit import kernel
from forecastai.core.panel import Flags, Floats, Ints

Bytes = NDArray[np.uint8]
Numbers = NDArray[np.int32]

FNV_BASIS, FNV_PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)
ONE, TEN = np.uint64(1), np.uint64(10)
MINUS, POINT, ZERO, END, NULL = b"-.0\x1f?"  # the last two as packing.py has them


class Dictionary(NamedTuple):
    """Label `i` is `pool[starts[i]:starts[i + 1]]`, in which each of its texts is followed by END."""

    pool: Bytes
    starts: Ints
    table: Numbers  # a hash table of their numbers, -1 where empty, whose size is a power of two
    follower: Numbers  # per label: the one that came after it the last time


@kernel
def number_labels(text: Bytes, cursors: Ints, known: Dictionary, count: int, codes: Numbers) -> int:
    """Write the number of each row's label to `codes`, and return the new `count` of labels.

    Each column of `text` begins at its cursor. The dictionary has room for every label to be new.
    """
    pool, starts, table, follower = known
    ends, code = cursors.copy(), 0
    for row in range(len(codes)):
        # Rows lie series by series or period by period, so that this guess spares most of the hashing.
        guess, place = follower[code], -1
        while True:
            same, theirs = guess < count, np.uint64(starts[guess])  # unsigned: no check for wrapping
            for column in range(len(cursors) if same else 0):
                mine = np.uint64(cursors[column])
                while text[mine] == pool[theirs] and text[mine] != END:
                    mine, theirs = mine + ONE, theirs + ONE
                if text[mine] != pool[theirs]:
                    same = False
                    break
                ends[column], theirs = mine + ONE, theirs + ONE
            if same:
                break
            if place < 0:
                # The label is spelled out after the last one, where it stays if it proves new.
                end, digest = starts[count], FNV_BASIS
                for at in cursors:
                    while at >= 0:
                        pool[end], digest = text[at], (digest ^ text[at]) * FNV_PRIME
                        end, at = end + 1, at + 1 if text[at] != END else -1
                starts[count + 1], place = end, int(np.int64(digest >> np.uint64(24)))
            place = (place + 1) & (len(table) - 1)
            if table[place] < 0:
                table[place], count = count, count + 1
            guess = table[place]
        follower[code] = guess
        code = codes[row] = guess
        for column in range(len(cursors)):
            cursors[column] = ends[column]
    return count


@kernel
def integer_digits(numbers: Floats) -> Bytes:
    """The digits of each integer, or NULL for NaN, and END."""
    text = np.empty(len(numbers) * (len("-2147483648") + 1), np.uint8)
    at = len(text)  # it is written from the end, where a number's digits are known first
    for number in numbers[::-1]:
        at -= 2
        text[at], text[at + 1] = NULL, END
        if not np.isnan(number):
            rest = np.uint64(abs(number))
            while rest >= TEN:
                text[at], rest, at = ZERO + rest % TEN, rest // TEN, at - 1
            text[at] = ZERO + rest
            if number < 0:
                text[at - 1], at = MINUS, at - 1
    return text[at:]


@kernel
def short_decimals(text: Bytes, rows: int) -> Floats:
    """Each number if one division of exact floats gives it, NaN for NULL, else infinity."""
    values, at = np.empty(rows), np.uint64(0)
    for row in range(rows):
        first, digits, scale, step = text[at], 0.0, 1.0, 1.0
        at += np.uint64(first == MINUS)
        while text[at] != END:
            if text[at] == POINT:
                step = 10.0
            else:
                digits = 10 * digits + (text[at] - ZERO) if ZERO <= text[at] <= ZERO + 9 else np.inf
                scale *= step
            at += ONE
        value = 0.0 if not digits else digits / scale if digits < 2.0**53 and scale <= 1e22 else np.inf
        values[row], at = np.nan if first == NULL else -value if first == MINUS else value, at + ONE
    return values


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
