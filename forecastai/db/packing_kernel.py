"""Loops over the bytes that go to and from PostgreSQL."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from forecastai.core.jit import kernel, kernel_part
from forecastai.core.panel import Flags, Floats, Ints

Bytes = NDArray[np.uint8]
Numbers = NDArray[np.int32]
Words = NDArray[np.uint64]  # a row of them for each label

FNV_BASIS, FNV_PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)
GOLDEN, ONE = np.uint64(0x9E3779B97F4A7C15), np.uint64(1)  # the first is Fibonacci hashing's factor
WORD = np.uint64(8)  # bytes
MINUS, POINT, ZERO, END, NULL = b"-.0\x1f?"  # the last two as packing.py has them


class Dictionary(NamedTuple):
    """Label `i` is `words[i]` and some texts, each with its END. They lie in `pool`, label after label."""

    words: Words
    pool: Bytes
    starts: Ints  # of each text in the pool
    table: Numbers  # a hash table of their numbers, -1 where empty, whose size is a power of two
    follower: Numbers  # per label: the one that came after it the last time


@kernel_part
def _word(text: Bytes, at: np.uint64) -> np.uint64:
    """Eight bytes, of which the first is lowest. This compiles to one load."""
    word = np.uint64(0)
    for byte in range(8):
        word |= np.uint64(text[at + np.uint64(byte)]) << np.uint64(8 * byte)
    return word


@kernel
def number_labels(
    words: Words, text: Bytes, cursors: Ints, known: Dictionary, count: int, codes: Numbers
) -> int:
    """Write the number of each row's label to `codes`, and return the new `count` of labels.

    A label is a row of `words` and of `text`, each column of which begins at its cursor. The dictionary has
    room for every label to be new. Its pool and `text` have a spare word at their ends.
    """
    known_words, pool, starts, table, follower = known
    width, code = len(cursors), 0
    for row in range(len(codes)):
        # Rows lie series by series or period by period, so that this guess spares most of the hashing.
        guess, place = follower[code], -1
        while True:
            same, first = guess < count, np.uint64(guess * width)  # unsigned: no check for wrapping
            for column in range(words.shape[1]):
                same &= words[row, column] == known_words[guess, column]
            for column in range(width if same else 0):
                at = first + np.uint64(column)
                mine, theirs = np.uint64(cursors[column]), np.uint64(starts[at])
                past = np.uint64(starts[at + ONE])
                while past - theirs > WORD and _word(text, mine) == _word(pool, theirs):
                    mine, theirs = mine + WORD, theirs + WORD
                beyond = WORD * (WORD - min(past - theirs, WORD))  # the bits that follow the text
                if (_word(text, mine) ^ _word(pool, theirs)) << beyond:
                    same = False
                    break
            if same:
                break
            if place < 0:
                # The label is spelled out after the last one, where it stays if it proves new.
                end, digest = starts[count * width], FNV_BASIS
                for column, word in enumerate(words[row]):
                    known_words[count, column], digest = word, (digest ^ word) * GOLDEN
                    digest ^= digest >> np.uint64(32)
                for column, cursor in enumerate(cursors):
                    while cursor >= 0:
                        pool[end], digest = text[cursor], (digest ^ text[cursor]) * FNV_PRIME
                        end, cursor = end + 1, cursor + 1 if text[cursor] != END else -1
                    starts[count * width + column + 1] = end
                place = int(np.int64(digest >> np.uint64(24)))
            place = (place + 1) & (len(table) - 1)
            if table[place] < 0:
                table[place], count = count, count + 1
            guess = table[place]
        follower[code] = guess
        code = codes[row] = guess
        for column in range(width):
            at = first + np.uint64(column)
            cursors[column] += starts[at + ONE] - starts[at]
    return count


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


@kernel
def transpose_rows(rows: Bytes, ended: Flags) -> tuple[Bytes, Ints]:
    """The fields of whole rows in COPY's binary format, column after column, and where each column ends.

    A NULL is left out. A value in a column that is `ended` is followed by END.
    """
    out, free = np.empty(len(rows), np.uint8), np.zeros(len(ended), np.int64)
    for writing in (False, True):  # the first pass measures the columns
        at, start = 0, 0
        for column in range(len(ended)):
            free[column], start = start, start + free[column]
        while at < len(rows) and rows[at] != 0xFF:  # the trailer has -1 fields
            at += 2
            for column in range(len(ended)):
                size = 0
                for _ in range(4):
                    size, at = size << 8 | rows[np.uint64(at)], at + 1
                if size == 0xFFFF_FFFF:
                    continue
                to = free[column]
                for byte in range(size if writing else 0):
                    out[np.uint64(to + byte)] = rows[np.uint64(at + byte)]
                if writing and ended[column]:
                    out[to + size] = END
                free[column], at = to + size + ended[column], at + size
    return out, free
