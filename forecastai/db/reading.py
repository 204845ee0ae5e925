"""Reading demand, events and overrides in bulk, and handing them on in batches of whole series."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from threading import Lock
from typing import BinaryIO

import numpy as np
from psycopg import sql

from forecastai.db.catalog import find_relation, page_counts
from forecastai.db.connection import Connection, set_local
from forecastai.db.packing import Names
from forecastai.db.spool import ROW, Spool
from forecastai.db.tables import OWN_TABLES, Tables, statement
from forecastai.panel import Events, Floats, Ints, Panel, row_keys, to_day

PAGES_PER_RANGE = 256  # the server builds a range's answer a third faster while it fits in cache
RANGES_PER_READ = 12  # 24 MB of table, and a few MB of answer
# A page holds at most 185 demand rows, so a batch has at most 600,000 and takes about 100 MB to clean.
PAGES_PER_BATCH = 3200
SERIES_PER_BATCH = 500  # when series are named, and their size is unknown
MAX_BATCHES = 65_535  # the spool's batch numbers have 16 bits; past 1.7 TB of table, batches grow
KIND = 2**22  # an event's value is its length in days plus this times the number of its kind
POINT = np.dtype(">f8, >f8")  # a day and a value
PLACED_POINT = np.dtype(">f8, >f8, >u4, >u2")  # the same, and the row's page and line


@dataclass(frozen=True)
class Share:
    """The part of the demand table that one process handles: a hash class of the series in scope."""

    series: Sequence[str] | None = None  # None is all
    number: int = 0
    of: int = 1


@dataclass(frozen=True)
class Batch:
    panel: Panel
    events: Events
    stored: Floats  # per row: corrected_qty where it differs from qty, else NaN
    places: Floats  # for those rows: 65,536 times the page, plus the line
    overridden: Ints  # the rows that have an override


class Reader:
    """Run each of `tasks()` on any connection that sees the right snapshot, then take each `batch`."""

    def __init__(self, connection: Connection, tables: Tables, share: Share, scratch: BinaryIO) -> None:
        self.tables, self.share, self.names, self.rows_without_key = tables, share, Names(), 0
        self._kinds: dict[str, int] = {}
        self._lock = Lock()
        self._pages = {"demand": page_counts(connection, tables.demand)}
        for role in ("events", "overrides"):
            table = find_relation(connection, tables.own_schema, OWN_TABLES[role])
            self._pages[role] = page_counts(connection, table) if table else []
        by_size = sum(self._pages["demand"]) // (PAGES_PER_BATCH * share.of)
        batches = by_size if share.series is None else len(share.series) // SERIES_PER_BATCH
        self.batches = min(batches + 1, MAX_BATCHES)
        self._spool = Spool(scratch, self.batches)
        shared = connection.execute(
            tables.sql("SELECT date, end_date, kind FROM {events} WHERE unique_id IS NULL")
        )
        self._for_all = np.array(
            [
                (-1, to_day(start), (end - start).days + KIND * self._kind(kind))
                for start, end, kind in shared
            ],
            ROW,
        )

    def tasks(self) -> list[Callable[[Connection], None]]:
        readers = {"demand": self._demand, "events": self._events, "overrides": self._overrides}
        return [
            partial(read, order, query)
            for role, read in readers.items()
            for order, query in enumerate(self._queries(role))
        ]

    def batch(self, number: int) -> Batch:
        demand, events = self._spool.get("demand", number), self._spool.get("events", number)
        ids = self._ids[number :: self.batches]
        # Events and overrides may name series that have no rows; those get no place in the panel.
        series = demand["series"] // self.batches
        has_rows = np.bincount(series, minlength=len(ids)) > 0
        positions = np.where(has_rows, np.cumsum(has_rows) - 1, -1)
        present = [name for name, wanted in zip(ids, has_rows.tolist(), strict=True) if wanted]
        panel, _ = Panel.from_rows(present, positions[series], demand["day"], demand["value"])
        keys = row_keys(np.repeat(np.arange(len(present)), np.diff(panel.offsets)), panel.dates)

        def by_row(stream: str) -> Floats:
            """The stream's value for each row of the panel, or NaN."""
            rows, values = self._spool.get(stream, number), np.full(len(keys), np.nan)
            wanted = row_keys(positions[rows["series"] // self.batches], rows["day"])
            at = np.searchsorted(keys, wanted)
            found = np.flatnonzero(at < len(keys))
            found = found[keys[at[found]] == wanted[found]]
            values[at[found]] = rows["value"][found]
            return values

        overridden = by_row("overridden") == 0
        overridden[:-1] &= keys[:-1] != keys[1:]  # of two rows for one date, neither is the one meant
        events = np.concatenate([events, self._for_all])
        series = np.where(events["series"] < 0, len(ids), events["series"] // self.batches)
        kind, days = np.divmod(events["value"].astype(np.int64), KIND)
        starts, ends = events["day"], (events["day"] + days).astype(np.int32)
        return Batch(
            panel,
            Events([*ids, None], series, starts, ends, list(self._kinds), kind),
            by_row("stored"),
            by_row("places"),
            np.flatnonzero(overridden),
        )

    @cached_property
    def _ids(self) -> list[str]:
        return self.names.texts()

    def _queries(self, role: str) -> Iterator[sql.Composed]:
        """Queries that between them read each of the share's rows once."""
        tables, share, read = self.tables, self.share, statement(f"read_{role}")
        mine: sql.Composable = sql.SQL("true")
        if share.of > 1:
            name = tables.sql("coalesce({id}, '')" if role == "demand" else "unique_id")
            hashed = '(hashtext({name} COLLATE "C") & 2147483647) % {of} = {number}'
            mine = tables.sql(hashed, name=name, of=share.of, number=share.number)
        if share.series is not None:
            named = tables.in_series(share.series) if role == "demand" else tables.in_own(share.series)
            yield tables.sql(read, wanted=sql.SQL(" AND ").join([named, mine]))
            return
        each = tables.sql(
            read, wanted=tables.sql("d.ctid >= r.first AND d.ctid < r.past AND {mine}", mine=mine)
        )
        query = "SELECT x.* FROM unnest({firsts}::tid[], {pasts}::tid[]) r(first, past), LATERAL ({each}) x"
        ranges = page_ranges(self._pages[role], PAGES_PER_RANGE * share.of)
        for start in range(0, len(ranges), RANGES_PER_READ):
            firsts, pasts = np.char.mod("(%d,0)", ranges[start : start + RANGES_PER_READ]).T.tolist()
            yield tables.sql(query, firsts=firsts, pasts=pasts, each=each)

    def _demand(self, order: int, query: sql.Composed, connection: Connection) -> None:
        ids, points, stored_ids, stored = self._fetch(connection, query, 4)
        self._park("demand", order, ids, *_unpack(points, POINT))
        days, values, pages, lines = _unpack(stored, PLACED_POINT)
        self._park("stored", order, stored_ids, days, values)
        self._park("places", order, stored_ids, days, pages * 65_536.0 + lines)

    def _events(self, order: int, query: sql.Composed, connection: Connection) -> None:
        kinds, ids, points = self._fetch(connection, query, 3)
        counts = [len(part) // POINT.itemsize for part in points]
        starts, lengths = _unpack(points, POINT)
        kind = np.repeat([self._kind(name) for name in kinds], counts)
        self._park("events", order, ids, starts, lengths + KIND * kind)

    def _overrides(self, order: int, query: sql.Composed, connection: Connection) -> None:
        ids, points = self._fetch(connection, query, 2)
        self._park("overridden", order, ids, *_unpack(points, POINT))

    def _fetch(self, connection: Connection, query: sql.Composed, columns: int) -> list[list]:
        """The values in each column of the answer, without its NULLs."""
        if self.share.series is None:  # a scan of the whole table for each range would be quadratic
            set_local(connection, enable_seqscan="off", max_parallel_workers_per_gather=0)
        rows = connection.execute(query, binary=True).fetchall()
        return [[row[at] for row in rows if row[at] is not None] for at in range(columns)]

    def _park(self, stream: str, order: int, ids: list[bytes], days: Floats, values: Floats) -> None:
        if not ids:
            return
        rows, keyless = np.empty(len(days), ROW), np.isnan(days)
        rows["series"] = self.names.number(b"\0".join([*ids, b""]), len(days))
        with np.errstate(invalid="ignore"):
            rows["day"], rows["value"] = days, values
        if keyless.any():
            rows = rows[~keyless]
            with self._lock:
                self.rows_without_key += int(keyless.sum())
        self._spool.put(stream, order, rows)

    def _kind(self, name: str) -> int:
        with self._lock:
            return self._kinds.setdefault(name, len(self._kinds))


def _unpack(parts: list[bytes], layout: np.dtype) -> list[np.ndarray]:
    records = np.frombuffer(b"".join(parts), layout)
    return [records[name] for name in layout.names or ()]


def page_ranges(sizes: Sequence[int], pages: int) -> list[tuple[int, int]]:
    """Ranges of page numbers that each cover about `pages` pages, summed over partitions of `sizes`."""
    edges = np.unique([0, *sizes])
    below = np.array([np.minimum(sizes, edge).sum() for edge in edges])
    cuts = np.unique(
        np.interp(np.arange(0, max(below[-1], 1), pages), below, edges).astype(np.int64)
    ).tolist()
    return list(zip(cuts, [*cuts[1:], 2**32 - 2], strict=True))  # the last is open, whatever `sizes` missed
