"""Reading a table in bulk: by ranges of its pages, which connections can share, or else in chunks."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
from psycopg import sql
from psycopg.sql import Composable

from forecastai.db.connection import Connection, allow_compiling, set_local
from forecastai.db.read.wire import Packer, Piece, is_spoiled

PAGES_PER_RANGE = 128  # enough for the server to read ahead, while the answer still fits in cache
RANGES_PER_PIECE = 24  # 24 MB of table, and a few MB of answer
PIECES_PER_QUERY = 64  # a few seconds, to stay inside a statement_timeout
# Compiled, a query packs rows a fifth faster. Compiling takes 50 ms, and more with each partition.
PIECES_TO_COMPILE = 6
ROWS_PER_CHUNK = 100_000  # of a source that has no pages
NO_PAGE = 2**32 - 2  # beyond the last page of any table
# Until it has once freed a large block, glibc's malloc returns each range's memory and faults it in again.
_KEEP_MEMORY = "SELECT octet_length(repeat(repeat(' ', 1000), 4000))"

Ranges = Sequence[tuple[int, int]]  # of pages: the first, and the one past the last


@dataclass(frozen=True)
class Scan:
    """One pass over the rows of `source` that are `wanted`."""

    source: Composable
    wanted: Composable
    packer: Packer

    def by_pages(
        self, connection: Connection, pieces: Sequence[Ranges], members: int, escaped: bool = False
    ) -> Iterator[list[Piece]]:
        """The rows in some of the `pieces_of` a table that has so many partitions and children."""
        rows = sql.SQL("{} WHERE {} AND d.ctid >= r.first AND d.ctid < r.past")
        each = self.packer.query(rows.format(self.source, self.wanted), sql.SQL("0"), escaped)
        query = sql.SQL("SELECT x.* FROM unnest({}::tid[], {}::tid[]) r(first, past), LATERAL ({}) x")
        if len(pieces) > 1:
            connection.execute(_KEEP_MEMORY)
        spoiled = []
        for start in range(0, len(pieces), PIECES_PER_QUERY):
            some = pieces[start : start + PIECES_PER_QUERY]
            firsts, pasts = ([f"({ends[side]},0)" for ends in chain(*some)] for side in (0, 1))
            set_local(connection, enable_seqscan="off")  # a whole scan for each range would be quadratic
            if len(some) >= PIECES_TO_COMPILE * members:
                allow_compiling(connection)
            answers = connection.cursor(binary=True).stream(query.format(firsts, pasts, each))
            with closing(answers):  # type: ignore[type-var]  # a generator, which then cancels its query
                batches = iter(lambda: list(islice(answers, RANGES_PER_PIECE)), [])  # noqa: B023
                for ranges, read in zip(some, map(self.packer.pieces, batches), strict=True):
                    if escaped or not any(map(is_spoiled, read)):
                        yield read
                    else:
                        spoiled.append(ranges)
            set_local(connection, enable_seqscan="on", jit="off")
        if spoiled:
            yield from self.by_pages(connection, spoiled, members, escaped=True)

    def in_chunks(self, connection: Connection) -> Iterator[list[Piece]]:
        """The rows of any source, through a cursor."""
        set_local(connection, cursor_tuple_fraction=1)  # plan for reading everything
        with connection.cursor("forecastai_rows", binary=True) as cursor:
            cursor.execute(self.chunked())
            while answers := cursor.fetchmany(1):
                yield self.packer.pieces(answers)

    def chunked(self) -> sql.Composed:
        # The server cannot hash money, so it sorts rows that are already in order. Hashing them takes a
        # fifth longer, and turning that off would also change the plan of a view.
        chunk = sql.SQL("(row_number() OVER () / {})::money").format(ROWS_PER_CHUNK)
        rows = sql.SQL("{} WHERE {}").format(self.source, self.wanted)
        return self.packer.query(rows, chunk, escaped=True) + sql.SQL(" GROUP BY chunk")


def pieces_of(sizes: Sequence[int], shards: int) -> list[Ranges]:
    """Between them they have each row once, and can be read on any connections with one snapshot."""
    ranges = page_ranges(sizes, PAGES_PER_RANGE * shards)
    return [ranges[at : at + RANGES_PER_PIECE] for at in range(0, len(ranges), RANGES_PER_PIECE)]


def page_ranges(sizes: Sequence[int], pages: int) -> list[tuple[int, int]]:
    """Ranges of page numbers that each cover about `pages` pages, summed over partitions of `sizes`."""
    edges = sorted({0, *sizes})
    below = np.array([np.minimum(sizes, edge).sum() for edge in edges])
    cuts = sorted(
        set(np.interp(np.arange(0, max(below[-1], 1), pages), below, edges).astype(np.int64).tolist())
    )
    return list(zip(cuts, [*cuts[1:], NO_PAGE], strict=True))  # the last is open, whatever `sizes` missed
