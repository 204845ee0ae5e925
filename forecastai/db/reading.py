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
from forecastai.db.spool import ROW, Rows, Spool
from forecastai.db.tables import OWN_TABLES, Tables, statement
from forecastai.panel import Events, Floats, Ints, Panel, row_keys, to_day

PAGES_PER_READ = 2048  # 16 MB of table, and a few MB of reply
# A page holds at most 185 demand rows, so a batch has at most 600,000 and takes about 100 MB to clean.
PAGES_PER_BATCH = 3200
SERIES_PER_BATCH = 500  # when series are named, and their size is unknown
MAX_BATCHES = 65_535  # the spool's batch numbers have 16 bits; past 1.7 TB of table, batches grow
KIND = 2**22  # an event's value is its length in days plus this times the number of its kind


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
            partial(read, place, self.tables.sql(statement(f"read_{role}"), wanted=wanted))
            for role, read in readers.items()
            for place, wanted in enumerate(self._pieces(role))
        ]

    def batch(self, number: int) -> Batch:
        demand, stored, overridden, events = (
            self._spool.get(stream, number) for stream in ("demand", "stored", "overridden", "events")
        )
        ids = self._ids[number :: self.batches]
        # Events and overrides may name series that have no rows; those get no place in the panel.
        series = demand["series"] // self.batches
        has_rows = np.bincount(series, minlength=len(ids)) > 0
        places = np.where(has_rows, np.cumsum(has_rows) - 1, -1)
        present = [name for name, wanted in zip(ids, has_rows.tolist(), strict=True) if wanted]
        panel, _ = Panel.from_rows(present, places[series], demand["day"], demand["value"])
        keys = row_keys(np.repeat(np.arange(len(present)), np.diff(panel.offsets)), panel.dates)

        def locate(rows: Rows) -> tuple[Ints, Floats]:
            wanted = row_keys(places[rows["series"] // self.batches], rows["day"])
            at = np.searchsorted(keys, wanted)
            found = np.flatnonzero(at < len(keys))
            found = found[keys[at[found]] == wanted[found]]
            return at[found], rows["value"][found]

        corrections, (at, values) = np.full(len(keys), np.nan), locate(stored)
        corrections[at] = values
        events = np.concatenate([events, self._for_all])
        series = np.where(events["series"] < 0, len(ids), events["series"] // self.batches)
        kind, days = np.divmod(events["value"].astype(np.int64), KIND)
        starts, ends = events["day"], (events["day"] + days).astype(np.int32)
        return Batch(
            panel,
            Events([*ids, None], series, starts, ends, list(self._kinds), kind),
            corrections,
            locate(overridden)[0],
        )

    @cached_property
    def _ids(self) -> list[str]:
        return self.names.texts()

    def _pieces(self, role: str) -> Iterator[sql.Composable]:
        """Conditions that between them pick each of the share's rows once."""
        tables, share = self.tables, self.share
        mine: sql.Composable = sql.SQL("true")
        if share.of > 1:
            name = tables.sql("coalesce({id}, '')" if role == "demand" else "unique_id")
            hashed = '(hashtext({name} COLLATE "C") & 2147483647) % {of} = {number}'
            mine = tables.sql(hashed, name=name, of=share.of, number=share.number)
        if share.series is not None:
            named = tables.in_series(share.series) if role == "demand" else tables.in_own(share.series)
            yield sql.SQL(" AND ").join([named, mine])
            return
        for first, end in page_ranges(self._pages[role], PAGES_PER_READ * share.of):
            pages = "d.ctid >= {first}::tid AND d.ctid < {end}::tid AND {mine}"
            yield tables.sql(pages, first=f"({first},0)", end=f"({end},0)", mine=mine)

    def _demand(self, place: int, query: sql.Composed, connection: Connection) -> None:
        [(ids, points, stored_ids, stored_points)] = self._fetch(connection, query)
        self._park("demand", place, ids, points)
        self._park("stored", place, stored_ids, stored_points)

    def _events(self, place: int, query: sql.Composed, connection: Connection) -> None:
        groups = self._fetch(connection, query)
        kinds = np.repeat(
            [self._kind(kind) for kind, _, _ in groups], [len(points) // 16 for *_, points in groups]
        )
        ids, points = b"\0".join(group[1] for group in groups), b"".join(group[2] for group in groups)
        self._park("events", place, ids, points, KIND * kinds)

    def _overrides(self, place: int, query: sql.Composed, connection: Connection) -> None:
        [(ids, points)] = self._fetch(connection, query)
        self._park("overridden", place, ids, points)

    def _fetch(self, connection: Connection, query: sql.Composed) -> list[tuple]:
        if self.share.series is None:  # a scan of the whole table for each range would be quadratic
            set_local(connection, enable_seqscan="off", max_parallel_workers_per_gather=0)
        return connection.execute(query, binary=True).fetchall()

    def _park(
        self, stream: str, place: int, ids: bytes, points: bytes | None, add: Ints | None = None
    ) -> None:
        if not points:
            return
        days, values = np.frombuffer(points, ">f8").reshape(-1, 2).T
        rows, keyless = np.empty(len(days), ROW), np.isnan(days)
        rows["series"] = self.names.number(ids + b"\0", len(days))
        with np.errstate(invalid="ignore"):
            rows["day"], rows["value"] = days, values if add is None else values + add
        if keyless.any():
            rows = rows[~keyless]
            with self._lock:
                self.rows_without_key += int(keyless.sum())
        self._spool.put(stream, place, rows)

    def _kind(self, name: str) -> int:
        with self._lock:
            return self._kinds.setdefault(name, len(self._kinds))


def page_ranges(sizes: Sequence[int], pages: int) -> list[tuple[int, int]]:
    """Ranges of page numbers that each cover about `pages` pages, summed over partitions of `sizes`."""
    edges = np.unique([0, *sizes])
    below = np.array([np.minimum(sizes, edge).sum() for edge in edges])
    cuts = np.unique(
        np.interp(np.arange(0, max(below[-1], 1), pages), below, edges).astype(np.int64)
    ).tolist()
    return list(zip(cuts, [*cuts[1:], 2**32 - 2], strict=True))  # the last is open, whatever `sizes` missed
