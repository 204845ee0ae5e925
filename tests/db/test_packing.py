"""Bytes to and from PostgreSQL, the spool, and page ranges, with no connection."""

import struct
import tempfile
from itertools import product

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from forecastai.db.packing import (
    COPY_HEADER,
    COPY_TRAILER,
    END,
    ESCAPED_END,
    NULL_NUMBER,
    NULL_TEXT,
    Coded,
    Numbering,
    copied_columns,
    copy_binary,
    read_numbers,
)
from forecastai.db.read.scans import page_ranges
from forecastai.db.read.spool import Spool

ROW = np.dtype([("series", "i4"), ("day", "i4"), ("value", "f8")])
SHORT = st.text("ab é\x1f", max_size=3)
# Labels are compared eight bytes at a time, so some differ only before or after a long stretch in common.
NAMES = SHORT | st.tuples(SHORT, st.sampled_from(["x" * n for n in (6, 7, 8, 15)]), SHORT).map("".join)


def packed(column, whole):
    if whole:
        return np.array(column, float).astype(">f8")
    texts = (NULL_TEXT if text is None else text.encode().replace(END, ESCAPED_END) for text in column)
    return b"".join(text + END for text in texts)


@given(st.data(), st.lists(st.booleans(), min_size=1, max_size=3))
def test_labels_are_numbered_as_a_dict_would(data, wholes):
    integers = (st.integers(-2, 2) | st.integers(-(2**31), 2**31 - 1)).map(str)
    labels = st.tuples(*(st.none() | (integers if whole else NAMES) for whole in wholes))
    names, twin = Numbering(wholes), {}
    for piece in data.draw(st.lists(st.lists(labels, min_size=1, max_size=40), min_size=1, max_size=6)):
        columns = list(map(packed, zip(*piece, strict=True), wholes, strict=True))
        assert list(names.number(columns, len(piece))) == [twin.setdefault(row, len(twin)) for row in piece]
    assert names.labels() == list(twin)


@given(st.lists(st.tuples(st.none() | NAMES, st.integers(-(2**31), 2**31 - 1), st.floats()), max_size=10))
def test_copy_rows_are_those_that_struct_would_pack_and_unpack(rows):
    def field(data):
        return struct.pack(">i", -1) if data is None else struct.pack(">i", len(data)) + data

    wanted = b"".join(
        b"\0\3"
        + field(None if text is None else text.encode())
        + field(struct.pack(">i", day))
        + field(None if np.isnan(value) else struct.pack(">d", value))
        for text, day, value in rows
    )
    texts = Coded(
        [text or "" for text, _, _ in rows],
        np.array([-1 if row[0] is None else at for at, row in enumerate(rows)], int),
    )
    days, values = np.array([row[1] for row in rows], np.int32), np.array([row[2] for row in rows], float)
    assert copy_binary([texts, days, values]) == COPY_HEADER + wanted + COPY_TRAILER

    columns = [
        b"".join(text.encode() + END for text, _, _ in rows if text is not None),
        days.astype(">i4").tobytes(),
        values[~np.isnan(values)].astype(">f8").tobytes(),
    ]
    for header, trailer in product([COPY_HEADER, b""], [COPY_TRAILER, b""]):
        assert copied_columns(header + wanted + trailer, [True, False, False]) == columns


@given(
    st.lists(st.lists(st.tuples(st.integers(0, 9), st.integers(-9, 9), st.floats(allow_nan=False)))),
    st.integers(1, 5),
)
def test_the_spool_returns_each_row_once_in_its_batch_and_order(pieces, batches):
    with tempfile.TemporaryFile() as file:
        spool = Spool(file)
        for piece in pieces:
            rows = np.array(piece, ROW)
            spool.put("demand", rows, (rows["series"] % batches).astype(np.int32))
        for batch in range(batches):
            wanted = [row for piece in pieces for row in piece if row[0] % batches == batch]
            assert spool.get("demand", ROW, range(batch, batch + 1)).tolist() == wanted


@given(st.lists(st.integers(0, 500), max_size=5), st.integers(1, 100))
def test_page_ranges_cover_every_page_once_in_bounded_pieces(sizes, pages):
    ranges = page_ranges(sizes, pages)
    covered = [sum(max(min(size, end) - first, 0) for size in sizes) for first, end in ranges]
    assert sum(covered) == sum(sizes)
    assert max(covered) <= pages + len(sizes)


def test_decimal_numbers_are_read_as_the_server_casts_them():
    texts = [
        b"0.1",
        b"-12.50",
        b"0.000",
        b"0.1",
        NULL_NUMBER,
        b"NaN",
        b"1" + b"0" * 400,
        b"0." + b"0" * 400 + b"1",
    ]
    numbers = read_numbers(END.join([*texts, b""]), len(texts))
    np.testing.assert_array_equal(numbers, [0.1, -12.5, 0, 0.1, np.nan, np.nan, np.nan, np.nan])


@given(st.lists(st.decimals(-(10**20), 10**20) | st.decimals(-999, 999, places=3)))
def test_decimals_are_rounded_as_python_rounds_them(numbers):
    texts = [f"{number:f}" for number in numbers if not number or abs(number) > 1e-300]
    read = read_numbers(b"".join(text.encode() + END for text in texts), len(texts))
    assert read.tolist() == list(map(float, texts))


def test_labels_that_differ_in_any_one_byte_get_other_numbers():
    for size in range(1, 26):
        same = "x" * size
        for other in [same[1:], *(f"{same[:at]}y{same[at + 1 :]}" for at in range(size))]:
            codes = Numbering([False]).number([packed([same, same, other, other, same], False)], 5)
            assert codes.tolist() == [0, 0, 1, 1, 0]
