"""The query that packs many rows into one answer, and the arrays in that answer.

Each column comes as one long value, because a Python object for each row would cost more than the whole scan.
The server's time goes by the calls and bytes of a row, so texts are joined and numbers share one call.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from psycopg import sql
from psycopg.sql import Composable

from forecastai.core.panel import FIRST_DAY, LAST_DAY, Days, Floats
from forecastai.db.packing import END, ESCAPED_END, NULL_NUMBER, NULL_TEXT
from forecastai.db.schema.column_types import day_number

MOST_MARKS = 4  # of two bits each, which is what a day leaves of 32
_MARK_VALUES = np.array([np.nan, 0, 1])

Stamps = NDArray[np.int32]  # a row's day, and in the lowest bits its marks


@dataclass(frozen=True)
class Whole:
    """A text that is an integer of up to 32 bits, and so can travel among the floats."""

    number: Composable


Text = Composable | Whole


@dataclass(frozen=True)
class Stream:
    """What to read of each row. All its expressions are on the table's alias `d`."""

    name: str
    day: Composable
    numbers: Mapping[str, Composable] = field(default_factory=dict)
    # Numbers as text. The server spells a decimal in half the time that it takes to cast one to a float.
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


@dataclass(frozen=True)
class Packer:
    label: Sequence[Text]  # of a row in any stream. It begins with the row's series.
    streams: Sequence[Stream]

    def query(self, rows: Composable, chunk: Composable, escaped: bool) -> sql.Composed:
        """For each stream: each of its texts, its other columns as records of one width, and its checksum.

        `rows` is what follows FROM. Unless texts are `escaped`, which is slower, one that holds an END
        spoils the answer.
        """
        values: list[Composable] = []
        packed: list[str] = []

        def named(value: Composable) -> str:
            if value not in values:
                values.append(value)
            return f"v{values.index(value)}"

        for stream in self.streams:
            needed = stream.only_with and named(stream.numbers[stream.only_with])
            only = f"FILTER (WHERE {needed} IS NOT NULL)" if needed else ""
            label = [named(text) for text in self.label if not isinstance(text, Whole)]
            label = (
                [f'replace({text} COLLATE "C", {{end}}, {{escape}})' for text in label] if escaped else label
            )
            texts = [f"coalesce({text}, {{null_text}})" for text in label]
            texts += [f"coalesce({named(text)}, {{null_number}})" for text in stream.decimals.values()]
            packed += [f"textsend(string_agg({text}, {{end}}) {only})" for text in texts]

            stamp = named(day_number(stream.day))
            for at, mark in enumerate(map(named, stream.marks.values())):
                unit = 4.0 ** (at - len(stream.marks))
                stamp += f" + CASE WHEN NOT {mark} THEN {unit}::float8 WHEN {mark} THEN {2 * unit} ELSE 0 END"
            floats = [stamp, *map(named, (*self._wholes, *stream.numbers.values()))]
            record = _sent([f"coalesce(({each})::float8, 'NaN')" for each in floats])
            record += [f"tidsend({named(sql.SQL('d.ctid'))})"] if stream.placed else []
            packed.append(f"string_agg({' || '.join(record)}, NULL) {only}")
            packed += [f"sum({named(stream.checksum)})"] if stream.checksum else []

        words = {"end": END, "escape": ESCAPED_END, "null_text": NULL_TEXT, "null_number": NULL_NUMBER}
        # OFFSET has each value worked out once, however many streams use it.
        return sql.SQL("SELECT {} FROM (SELECT {}, {} AS chunk FROM {} OFFSET 0) d").format(
            sql.SQL(", ".join(packed)).format(**{name: word.decode() for name, word in words.items()}),
            sql.SQL(", ").join(sql.SQL("{} AS v{}").format(value, at) for at, value in enumerate(values)),
            chunk,
            rows,
        )

    def pieces(self, answers: Sequence[tuple]) -> list[Piece]:
        """One for each stream, out of some rows of the query."""
        columns = ([part for part in column if part is not None] for column in zip(*answers, strict=True))
        pieces = []
        for stream in self.streams:
            texts = [
                None if isinstance(text, Whole) else END.join([*next(columns), b""]) for text in self.label
            ]
            decimals = {name: END.join([*next(columns), b""]) for name in stream.decimals}
            place = [("page", ">u4"), ("line", ">u2")] if stream.placed else []
            layout = np.dtype([("floats", ">f8", (1 + len(self._wholes) + len(stream.numbers),)), *place])
            records = np.frombuffer(b"".join(next(columns)), layout)
            floats = iter(records["floats"].T)
            stamps = np.fmax(next(floats), FIRST_DAY - 1)
            if stream.marks:
                stamps = np.minimum(stamps, LAST_DAY + 1) * 4 ** len(stream.marks)
            label = [next(floats) if text is None else text for text in texts]
            numbers = dict(zip(stream.numbers, floats, strict=True))
            if stream.placed:
                numbers["place"] = records["page"].astype(np.int64) << 16 | records["line"]
            checksum = sum(map(int, next(columns))) if stream.checksum else 0
            pieces.append(Piece(stream.name, label, stamps.astype(np.int32), numbers, decimals, checksum))
        return pieces

    @property
    def _wholes(self) -> list[Composable]:
        return [text.number for text in self.label if isinstance(text, Whole)]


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
