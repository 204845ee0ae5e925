"""Reading a table in bulk: by ranges of its pages, which connections can share, or else in chunks."""

import io
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import batched, chain, islice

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
        each = self.packer.aggregated(rows.format(self.source, self.wanted), escaped)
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
                batches = batched(answers, RANGES_PER_PIECE, strict=False)
                for ranges, read in zip(some, map(self.packer.from_answers, batches), strict=True):
                    if escaped or not any(map(is_spoiled, read)):
                        yield read
                    else:
                        spoiled.append(ranges)
            set_local(connection, enable_seqscan="on", jit="off")
        if spoiled:
            yield from self.by_pages(connection, spoiled, members, escaped=True)

    def in_chunks(self, connection: Connection) -> Iterator[list[Piece]]:
        """The rows of any source."""
        query = self.packer.row_by_row(sql.SQL("{} WHERE {}").format(self.source, self.wanted))
        with connection.cursor().copy(sql.SQL("COPY ({}) TO STDOUT (FORMAT binary)").format(query)) as copy:
            rows = iter(copy)
            for first in rows:
                chunk = io.BytesIO()
                chunk.writelines(chain([first], islice(rows, ROWS_PER_CHUNK - 1)))
                yield self.packer.from_copy(chunk.getvalue())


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
