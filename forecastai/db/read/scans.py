"""The queries that read demand, events and overrides in bulk, and the arrays in their answers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from psycopg import sql

from forecastai.core.panel import Floats
from forecastai.db.connection import Connection, set_local
from forecastai.db.schema.catalog import find_relation, page_counts
from forecastai.db.schema.tables import OWN_TABLES, Tables, statement

PAGES_PER_RANGE = 256  # the server builds a range's answer a third faster while it fits in cache
RANGES_PER_SCAN = 12  # 24 MB of table, and a few MB of answer
NO_PAGE = 2**32 - 2  # beyond the last page of any table
POINT = np.dtype(">f8, >f8")  # a day and a value
PLACED_POINT = np.dtype(">f8, >f8, >u4, >u2")  # the same, and the row's page and line


@dataclass(frozen=True)
class Shard:
    """The part of the demand table that one process handles: a hash class of the series in scope."""

    series: Sequence[str] | None = None  # None is all
    number: int = 0
    of: int = 1


@dataclass(frozen=True)
class Piece:
    """Some rows of one stream. A row with no id or no date has the day NaN."""

    stream: str
    ids: bytes  # each ends in NUL
    days: Floats
    values: Floats
    kinds: list[tuple[str, int]] = field(
        default_factory=list
    )  # of events: each run of one kind, and its length


@dataclass(frozen=True)
class Answer:
    pieces: list[Piece]
    first_bare_page: int = NO_PAGE  # of a row in which only one of qty and corrected_qty is NULL


@dataclass(frozen=True)
class Scan:
    role: str
    query: sql.Composed
    by_pages: bool

    def fetch(self, connection: Connection) -> Answer:
        if self.by_pages:  # a scan of the whole table for each range would be quadratic
            set_local(connection, enable_seqscan="off", max_parallel_workers_per_gather=0)
        cursor = connection.execute(self.query, binary=True)
        rows, width = cursor.fetchall(), len(cursor.description or ())
        ids, points, *rest = ([row[at] for row in rows if row[at] is not None] for at in range(width))
        kinds = []
        if self.role == "events":
            kinds = [(kind, len(part) // POINT.itemsize) for kind, part in zip(rest[0], points, strict=True)]
        days, values = _unpack(points, POINT)
        pieces = [Piece(self.role, b"\0".join([*ids, b""]), days, values, kinds)]
        if self.role != "demand":
            return Answer(pieces)
        names, (days, stored, pages, lines) = b"\0".join([*rest[0], b""]), _unpack(rest[1], PLACED_POINT)
        pieces += [
            Piece("stored", names, days, stored),
            Piece("places", names, days, pages * 65_536.0 + lines),
        ]
        return Answer(pieces, min((int.from_bytes(place[:4]) for place in rest[2]), default=NO_PAGE))


def plan_scans(connection: Connection, tables: Tables, share: Shard) -> Iterator[Scan]:
    """Scans that between them read each of the share's rows once, on any connections with one snapshot."""
    for role in ("demand", "events", "overrides"):
        read = statement(f"read/read_{role}")
        mine: sql.Composable = sql.SQL("true")
        if share.of > 1:
            name = tables.sql("coalesce({id}, '')" if role == "demand" else "unique_id")
            hashed = '(hashtext({name} COLLATE "C") & 2147483647) % {of} = {number}'
            mine = tables.sql(hashed, name=name, of=share.of, number=share.number)
        if share.series is not None:
            named = tables.in_series(share.series) if role == "demand" else tables.in_own(share.series)
            yield Scan(role, tables.sql(read, wanted=sql.SQL(" AND ").join([named, mine])), by_pages=False)
            continue
        table = (
            tables.demand
            if role == "demand"
            else find_relation(connection, tables.own_schema, OWN_TABLES[role])
        )
        ranges = page_ranges(page_counts(connection, table) if table else [], PAGES_PER_RANGE * share.of)
        in_range = tables.sql("d.ctid >= r.first AND d.ctid < r.past AND {mine}", mine=mine)
        query = "SELECT x.* FROM unnest({firsts}::tid[], {pasts}::tid[]) r(first, past), LATERAL ({each}) x"
        for start in range(0, len(ranges), RANGES_PER_SCAN):
            some = ranges[start : start + RANGES_PER_SCAN]
            firsts, pasts = ([f"({pages[side]},0)" for pages in some] for side in (0, 1))
            each = tables.sql(read, wanted=in_range)
            yield Scan(role, tables.sql(query, firsts=firsts, pasts=pasts, each=each), by_pages=True)


def page_ranges(sizes: Sequence[int], pages: int) -> list[tuple[int, int]]:
    """Ranges of page numbers that each cover about `pages` pages, summed over partitions of `sizes`."""
    edges = sorted({0, *sizes})
    below = np.array([np.minimum(sizes, edge).sum() for edge in edges])
    cuts = sorted(
        set(np.interp(np.arange(0, max(below[-1], 1), pages), below, edges).astype(np.int64).tolist())
    )
    return list(zip(cuts, [*cuts[1:], NO_PAGE], strict=True))  # the last is open, whatever `sizes` missed


def _unpack(parts: list[bytes], layout: np.dtype) -> list[np.ndarray]:
    records = np.frombuffer(b"".join(parts), layout)
    return [records[name] for name in layout.names or ()]
