"""The queries that pack a table's rows, and the arrays in their answers.

Each column of many rows becomes one long value, because a Python object for each would cost more than the
whole scan. The server's time goes by the calls and bytes of a row, so numbers share one call.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from psycopg import sql
from psycopg.sql import Composable

from forecastai.core.panel import FIRST_DAY, LAST_DAY, Days, Floats
from forecastai.db.packing import END, ESCAPED_END, NULL_NUMBER, NULL_TEXT, copied_columns
from forecastai.db.schema.column_types import day_number

MOST_MARKS = 4  # of two bits each, which is what a day leaves of 32
_MARK_VALUES = np.array([np.nan, 0, 1])

Stamps = NDArray[np.int32]  # a row's day, and in the lowest bits its marks


@dataclass(frozen=True)
class Whole:
    """A text that is an integer of up to 32 bits, and so can travel among the floats."""

    number: Composable


Text = Composable | Whole  # of any type, to be spelled as text


@dataclass(frozen=True)
class Stream:
    """What to read of each row. All its expressions are on the table's alias `d`."""

    name: str
    day: Composable
    numbers: Mapping[str, Composable] = field(default_factory=dict)
    # Numbers that travel as text. The server spells a decimal in half the time of a cast to a float.
    decimals: Mapping[str, Composable] = field(default_factory=dict)
    marks: Mapping[str, Composable] = field(default_factory=dict)  # booleans, which ride with the day
    only_with: str | None = None  # one of the numbers: rows in which it is NULL are left out
    placed: bool = False  # with each row's ctid
    checksum: Composable | None = None  # an integer to add up

    def days_in(self, stamps: Stamps) -> Days:
        return stamps >> 2 * len(self.marks) if self.marks else stamps

    def marks_in(self, stamps: Stamps) -> dict[str, Floats]:
        """As 0, 1, or NaN for NULL."""
        return {name: _MARK_VALUES.take(stamps >> 2 * at & 3) for at, name in enumerate(self.marks)}


@dataclass(frozen=True)
class Piece:
    """Some rows of one stream."""

    stream: str
    label: list[bytes | Floats]  # for each of its texts, the rows' values: each has an END, or is a `Whole`
    stamps: Stamps  # the day of a NULL is out of range
    numbers: dict[str, np.ndarray]  # a NULL is NaN; `place` is 65,536 times the page, plus the line
    decimals: dict[str, bytes]  # as the texts of `label`
    checksum: int


Kind = Literal["text", "record", "checksum"]
_AGGREGATES: dict[Kind, str] = {
    "text": "textsend(string_agg({}, {{end}}) {})",
    "record": "string_agg({}, NULL) {}",
    "checksum": "sum({}) {}",
}


class Packer:
    """A stream travels as each of its texts, its other columns as records of one width, and its checksum."""

    def __init__(self, label: Sequence[Text], streams: Sequence[Stream]) -> None:
        """`label` is that of a row in any stream. It begins with the row's series."""
        self.label, self.streams = label, streams
        self._wholes = [text.number for text in label if isinstance(text, Whole)]
        self._values: list[Composable] = []
        self._kinds = [kind for kind, _, _ in self._fields(escaped=False)]

    def aggregated(self, rows: Composable, escaped: bool) -> sql.Composed:
        """A query whose one answer has all the rows. `rows` is what follows FROM.

        Unless texts are `escaped`, which is slower, one that holds an END spoils the answer.
        """
        fields = (
            _AGGREGATES[kind].format(value, only and f"FILTER (WHERE {only})")
            for kind, value, only in self._fields(escaped)
        )
        return self._select(", ".join(fields), rows)

    def from_answers(self, answers: Sequence[tuple]) -> list[Piece]:
        """A piece for each stream, out of some answers of `aggregated`."""
        columns = ([part for part in column if part is not None] for column in zip(*answers, strict=True))
        return self._pieces(map(_together, self._kinds, columns, strict=True))

    def row_by_row(self, rows: Composable) -> sql.Composed:
        """A query to COPY in binary, for rows that the server could not aggregate without sorting them."""
        fields = (
            f"CASE WHEN {only or True} THEN {value} END" for _, value, only in self._fields(escaped=True)
        )
        return self._select(", ".join(fields), rows)

    def from_copy(self, copied: bytes) -> list[Piece]:
        """A piece for each stream, out of some rows of `row_by_row`."""
        columns = copied_columns(copied, [kind == "text" for kind in self._kinds])
        return self._pieces(
            sum(np.frombuffer(column, ">i8").tolist()) if kind == "checksum" else column
            for kind, column in zip(self._kinds, columns, strict=True)
        )

    def _fields(self, escaped: bool) -> Iterator[tuple[Kind, str, str]]:
        """The kind of each, its value in a row, and any condition on the rows that have one."""
        named, form = self._named, 'replace({} COLLATE "C", {{end}}, {{escape}})' if escaped else "{}"

        def spelled(value: Composable) -> str:
            # Not in the scan, which would then have memory to clear after each row: a twentieth of the time.
            return f"{named(value)}::text"

        for stream in self.streams:
            only = f"{named(stream.numbers[stream.only_with])} IS NOT NULL" if stream.only_with else ""
            for text in self.label:
                if not isinstance(text, Whole):
                    yield "text", f"coalesce({form.format(spelled(text))}, {{null_text}})", only
            for text in stream.decimals.values():
                yield "text", f"coalesce({spelled(text)}, {{null_number}})", only
            stamp = named(day_number(stream.day))
            for at, mark in enumerate(map(named, stream.marks.values())):
                unit = 4.0 ** (at - len(stream.marks))
                stamp += f" + CASE WHEN NOT {mark} THEN {unit}::float8 WHEN {mark} THEN {2 * unit} ELSE 0 END"
            floats = [stamp, *map(named, (*self._wholes, *stream.numbers.values()))]
            record = _sent([f"coalesce(({each})::float8, 'NaN')" for each in floats])
            record += [f"tidsend({named(sql.SQL('d.ctid'))})"] if stream.placed else []
            yield "record", " || ".join(record), only
            if stream.checksum:
                yield "checksum", named(stream.checksum), only

    def _named(self, value: Composable) -> str:
        if value not in self._values:
            self._values.append(value)
        return f"v{self._values.index(value)}"

    def _select(self, fields: str, rows: Composable) -> sql.Composed:
        words = {"end": END, "escape": ESCAPED_END, "null_text": NULL_TEXT, "null_number": NULL_NUMBER}
        values = (sql.SQL("{} AS v{}").format(value, at) for at, value in enumerate(self._values))
        # OFFSET has each value worked out once, however many streams use it.
        return sql.SQL("SELECT {} FROM (SELECT {} FROM {} OFFSET 0) d").format(
            sql.SQL(fields).format(**{name: word.decode() for name, word in words.items()}),
            sql.SQL(", ").join(values),
            rows,
        )

    def _pieces(self, columns: Iterator[Any]) -> list[Piece]:
        """`columns` has one for each field: all its rows' bytes, or the sum of a checksum."""
        pieces = []
        for stream in self.streams:
            texts = [None if isinstance(text, Whole) else next(columns) for text in self.label]
            decimals = {name: next(columns) for name in stream.decimals}
            place = [("page", ">u4"), ("line", ">u2")] if stream.placed else []
            layout = np.dtype([("floats", ">f8", (1 + len(self._wholes) + len(stream.numbers),)), *place])
            records = np.frombuffer(next(columns), layout)
            floats = iter(records["floats"].T)
            stamps = np.fmax(next(floats), FIRST_DAY - 1)
            if stream.marks:
                stamps = np.minimum(stamps, LAST_DAY + 1) * 4 ** len(stream.marks)
            label = [next(floats) if text is None else text for text in texts]
            numbers = dict(zip(stream.numbers, floats, strict=True))
            if stream.placed:
                numbers["place"] = records["page"].astype(np.int64) << 16 | records["line"]
            checksum = next(columns) if stream.checksum else 0
            pieces.append(Piece(stream.name, label, stamps.astype(np.int32), numbers, decimals, checksum))
        return pieces


def _together(kind: Kind, parts: list[Any]) -> bytes | int:
    if kind == "checksum":
        return sum(map(int, parts))
    return END.join([*parts, b""]) if kind == "text" else b"".join(parts)


def is_spoiled(piece: Piece) -> bool:
    """Whether a text of its labels holds an END."""
    columns = (np.frombuffer(text, np.uint8) for text in piece.label if isinstance(text, bytes))
    return any(np.count_nonzero(column == END[0]) != len(piece.stamps) for column in columns)


def _sent(floats: Sequence[str]) -> list[str]:
    """Expressions for the bytes of these floats. One call sends four in little more time than one."""
    forms = (
        "float8send({})",
        "point_send(point({}, {}))",
        "circle_send(circle(point({}, {}), {}))",
        "lseg_send(lseg(point({}, {}), point({}, {})))",
    )
    fours = (floats[at : at + len(forms)] for at in range(0, len(floats), len(forms)))
    return [forms[len(some) - 1].format(*some) for some in fours]
