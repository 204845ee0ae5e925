"""The columns that name a series, and the SQL between them and its `unique_id`. `d` is the demand table."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations, pairwise

from psycopg import sql
from psycopg.sql import Composable

from forecastai.core.series import ID_JOINER
from forecastai.db.connection import json_text
from forecastai.db.schema.catalog import Column
from forecastai.db.schema.column_types import INTEGER_BITS, TEXT_TYPES

# How PostgreSQL spells keys that are not text. Any other spelling could make a cast fail.
_PATTERNS = {
    "uuid": r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}",
    "numeric": r"-?[0-9]{1,99}(\.[0-9]{1,99})?",
    **dict.fromkeys(INTEGER_BITS, r"-?[0-9]{1,19}"),
}
_ANY_TEXT = r"[^\x00\ud800-\udfff]*"
MOST_JOINERS = 24  # within the parts of one key: the ways to split its id grow as a power of this

# The values that one column may have in the id `s.unique_id`. There are several if a part holds a joiner.
_CANDIDATES = """ARRAY(
    SELECT {value}
    FROM string_to_array(s.unique_id, {joiner}) pieces,
         generate_series({first}, cardinality(pieces) - {later}) first,
         generate_series(first, cardinality(pieces) - {later}) last,
         array_to_string(pieces[first:last], {joiner}) part)"""


@dataclass(frozen=True)
class Key:
    columns: tuple[Column, ...]
    # The ids that the database holds equal to another, each with the spelling that stands for them all.
    spellings: Mapping[str, str] = field(default_factory=dict)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    @property
    def part_names(self) -> tuple[str, ...]:
        """The attributes that the key gives: its columns, if it has several."""
        return self.names if len(self.columns) > 1 else ()

    @property
    def is_loose(self) -> bool:
        """Whether one key can have two spellings, as under citext, or as 1.0 and 1.00."""
        return any(
            column.type == "citext"
            or not column.deterministic
            or (column.type, column.modifier) == ("numeric", -1)
            for column in self.columns
        )

    @property
    def parts(self) -> list[Composable]:
        return [sql.Identifier("d", name) for name in self.names]

    @property
    def texts(self) -> list[Composable]:
        """The parts as text that compares byte by byte, as our own columns do."""
        return [sql.SQL('{}::text COLLATE "default"').format(part) for part in self.parts]

    @property
    def spelled(self) -> Composable:
        """The id as this row spells it. It is NULL if a part is."""
        return sql.SQL("({})").format(sql.SQL(f" || '{ID_JOINER}' || ").join(self.texts))

    @property
    def id(self) -> Composable:
        return self.respelled(self.spelled)

    def respelled(self, name: Composable) -> Composable:
        if not self.spellings:
            return name
        return sql.SQL("coalesce({1}::jsonb ->> {0}, {0})").format(
            name, json_text(dict(sorted(self.spellings.items())))
        )

    def id_of(self, name: str) -> str:
        """The spelling that stands for `name`."""
        return self.spellings.get(name, name)

    def with_spellings(self, ids: Sequence[str]) -> list[str]:
        wanted = set(ids)
        return [*ids, *(other for other, name in self.spellings.items() if name in wanted)]

    def readings(self, name: str) -> list[tuple[str, ...]]:
        """Each key that the columns could hold and that would have this id."""
        pieces = name.split(ID_JOINER) if self.part_names else [name]
        if len(pieces) - len(self.columns) > MOST_JOINERS:
            return []
        keys = (
            tuple(ID_JOINER.join(pieces[start:end]) for start, end in pairwise((0, *cuts, len(pieces))))
            for cuts in combinations(range(1, len(pieces)), len(self.columns) - 1)
        )
        return [key for key in keys if all(map(_can_hold, self.columns, key, strict=True))]

    def as_rows(self, names: Sequence[str]) -> Composable:
        """A FROM item `k`: each of `names` as `unique_id`, with its readings in the columns' types."""
        rows = [(name, *key) for name in names for key in self.readings(name)]
        types = ["text", *(column.plain for column in self.columns)]
        arrays = (
            sql.SQL("{}::text[]::{}[]").format([row[at] for row in rows], sql.SQL(kind))
            for at, kind in enumerate(types)
        )
        return sql.SQL("unnest({}) k(unique_id, {})").format(sql.SQL(", ").join(arrays), self._numbered(""))

    @property
    def is_row(self) -> Composable:
        """The condition that `d` has the key of the row `k` of `as_rows`."""
        return sql.SQL("({}) = ({})").format(sql.SQL(", ").join(self.parts), self._numbered("k."))

    def among(self, names: Sequence[str]) -> Composable:
        """The condition that `d` is in one of these series."""
        if self.part_names:
            return sql.SQL("EXISTS (SELECT FROM {} WHERE {})").format(self.as_rows(names), self.is_row)
        possible = [name for name in names if self.readings(name)]
        kind = sql.SQL(self.columns[0].plain)
        return sql.SQL("{} = ANY({}::text[]::{}[])").format(self.parts[0], possible, kind)

    def is_named(self, by_index: bool) -> Composable:
        """The condition that `d` is in the series `s.unique_id`, in a form for an index or a hash join."""
        if not self.part_names:
            return sql.SQL("{} = {}").format(self.parts[0], _as_key("s.unique_id", self.columns[0]))
        conditions = [sql.SQL("{} = s.unique_id").format(self.id)]
        for at, (column, part) in enumerate(
            zip(self.columns, self.parts, strict=True) if by_index else (), 1
        ):
            candidates = sql.SQL(_CANDIDATES).format(
                value=_as_key("part", column),
                joiner=ID_JOINER,
                first=at,
                later=len(self.columns) - at,
            )
            conditions.append(sql.SQL("{} = ANY({})").format(part, candidates))
        return sql.SQL(" AND ").join(conditions)

    def _numbered(self, prefix: str) -> Composable:
        return sql.SQL(", ".join(f"{prefix}part_{at}" for at in range(len(self.columns))))


def _as_key(text: str, column: Column) -> Composable:
    """A text as a value to compare with the column, or NULL if it cannot be one, as after a change of key."""
    if column.type in TEXT_TYPES:
        return sql.SQL(f"{text}::{{}}").format(sql.SQL(column.plain))
    fits = sql.SQL(f"{text} ~ {{}}").format(f"^({_PATTERNS[column.type]})$")
    if column.type not in INTEGER_BITS:
        return sql.SQL(f"CASE WHEN {{}} THEN {text}::{{}} END").format(fits, sql.SQL(column.plain))
    in_range = f"CASE WHEN {text}::numeric BETWEEN {-(2**63)} AND {2**63 - 1} THEN {text}::bigint END"
    return sql.SQL(f"CASE WHEN {{}} THEN {in_range} END").format(fits)


def _can_hold(column: Column, text: str) -> bool:
    if not re.fullmatch(_PATTERNS.get(column.type, _ANY_TEXT), text):
        return False
    bits = INTEGER_BITS.get(column.type)
    return not bits or -(2 ** (bits - 1)) <= int(text) < 2 ** (bits - 1)
