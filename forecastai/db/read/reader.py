"""Gathering scanned rows into batches of whole series."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress
from typing import BinaryIO

import numpy as np

from forecastai.core.panel import Events, Floats, Ints, Panel, row_keys, to_day
from forecastai.db.connection import Connection
from forecastai.db.packing import Names
from forecastai.db.read.scans import NO_PAGE, Answer, Piece, Shard, plan_scans
from forecastai.db.read.spool import ROW, Rows, Spool
from forecastai.db.schema.catalog import page_counts
from forecastai.db.schema.tables import Tables

BATCH_ROWS = 600_000  # the most in one batch, which then takes about 100 MB to clean
PAGES_PER_BUCKET = 3200  # a page holds at most 185 demand rows, so a bucket is usually one batch
SERIES_PER_BUCKET = 500  # when series are named, and their size is unknown
MAX_BUCKETS = 65_535  # the spool numbers them in 16 bits
KIND = 2**22  # an event's value is its length in days plus this times the number of its kind


@dataclass(frozen=True)
class Batch:
    panel: Panel
    groups: Ints  # per series
    events: Events
    stored: Floats  # per row: corrected_qty where it differs from qty, else NaN
    places: Floats  # for those rows: 65,536 times the page, plus the line
    overridden: Ints  # the rows that have an override


class Reader:
    """Fetch each of `scans` and `park` its answer; then take each of `batches()`, from any thread.

    Series to which `group` gives one number are kept to few batches, so that they are cleaned together.
    """

    def __init__(
        self,
        connection: Connection,
        tables: Tables,
        share: Shard,
        scratch: BinaryIO,
        group: Callable[[Sequence[str]], Ints] = lambda ids: np.zeros(len(ids), np.int64),
    ) -> None:
        self.scans, self._group = list(plan_scans(connection, tables, share)), group
        self.rows_without_key, self.first_bare_page = 0, NO_PAGE
        by_size = sum(page_counts(connection, tables.demand)) // (PAGES_PER_BUCKET * share.of)
        buckets = by_size if share.series is None else len(share.series) // SERIES_PER_BUCKET
        self.buckets = min(buckets + 1, MAX_BUCKETS)
        self._spool, self._names, self._next_bucket = Spool(scratch, self.buckets), Names(), 0
        # By series number:
        self._ids: list[str] = []
        self._groups, self._buckets = np.empty(0, np.int64), np.empty(0, np.uint16)
        self._kinds: dict[str, int] = {}
        for_all = tables.sql("SELECT date, end_date - date, kind FROM {events} WHERE unique_id IS NULL")
        shared = [
            (-1, to_day(day), days + KIND * self._kind(kind))
            for day, days, kind in connection.execute(for_all)
        ]
        self._events_for_all = np.array(shared, ROW)

    def park(self, answer: Answer) -> None:
        self.first_bare_page = min(self.first_bare_page, answer.first_bare_page)
        for piece in answer.pieces:
            if len(piece.days):
                rows = self._rows(piece)
                self._spool.put(piece.stream, rows, self._buckets.take(rows["series"]))

    def batches(self) -> list[Callable[[], Batch]]:
        """A function that loads each batch. A bucket with too many rows gives several."""
        order = np.argsort(self._buckets, kind="stable")
        members = np.split(order, np.searchsorted(self._buckets[order], np.arange(1, self.buckets)))
        self._ranks, loaders = np.empty(len(order), np.int32), []
        for bucket, series in enumerate(members):
            parts = min(-(-int(self._spool.sizes[bucket]) // BATCH_ROWS), len(series))
            self._ranks[series] = np.arange(len(series))
            loaders += [
                partial(self._batch, bucket, series[part::parts], part, parts) for part in range(parts)
            ]
        return list(loaders)

    def _rows(self, piece: Piece) -> Rows:
        rows, keyless = np.empty(len(piece.days), ROW), np.isnan(piece.days)
        rows["series"], rows["value"] = self._names.number(piece.ids, len(rows)), piece.values
        with np.errstate(invalid="ignore"):
            rows["day"] = piece.days
        if piece.kinds:
            kinds, lengths = zip(*piece.kinds, strict=True)
            rows["value"] += KIND * np.repeat([self._kind(kind) for kind in kinds], lengths)
        if new := self._names.texts(len(self._ids)):
            self._deal(new)
        self.rows_without_key += int(np.count_nonzero(keyless))
        return rows[~keyless] if keyless.any() else rows

    def _deal(self, new: list[str]) -> None:
        """Spread new series evenly over the buckets, with those of one group side by side."""
        groups, used = self._group(new), min(self.buckets, len(new))
        buckets = np.empty(len(new), np.uint16)
        places = self._next_bucket + np.arange(len(new)) * used // len(new)
        buckets[np.argsort(groups, kind="stable")] = places % self.buckets
        self._next_bucket += used
        self._ids += new
        self._groups, self._buckets = np.append(self._groups, groups), np.append(self._buckets, buckets)

    def _kind(self, name: str) -> int:
        return self._kinds.setdefault(name, len(self._kinds))

    def _batch(self, bucket: int, members: Ints, part: int, parts: int) -> Batch:
        def load(stream: str) -> tuple[np.ndarray, Rows]:
            """The stream's rows in this batch, and each one's position in `members`."""
            pieces = self._spool.get(stream, bucket)
            if parts > 1:
                whole = (np.frombuffer(piece, ROW) for piece in pieces)
                pieces = (rows[self._ranks[rows["series"]] % parts == part].tobytes() for rows in whole)
            rows = np.frombuffer(b"".join(pieces), ROW)
            return self._ranks.take(rows["series"]) // parts, rows

        ids, (series, demand) = [self._ids[at] for at in members.tolist()], load("demand")
        # Events and overrides may name series that have no rows; those get no place in the panel.
        has_rows = np.bincount(series, minlength=len(ids)) > 0
        positions = np.where(has_rows, np.cumsum(has_rows) - 1, -1)
        present = list(compress(ids, has_rows.tolist()))
        panel, _ = Panel.from_rows(present, positions[series], demand["day"], demand["value"])
        keys = row_keys(np.repeat(np.arange(len(present)), np.diff(panel.offsets)), panel.dates)

        def by_row(stream: str) -> Floats:
            """The stream's value for each row of the panel, or NaN."""
            (series, rows), values = load(stream), np.full(len(keys), np.nan)
            wanted = row_keys(positions[series], rows["day"])
            at = np.searchsorted(keys, wanted)
            found = np.flatnonzero(at < len(keys))
            found = found[keys[at[found]] == wanted[found]]
            values[at[found]] = rows["value"][found]
            return values

        overridden = by_row("overrides") == 0
        overridden[:-1] &= keys[:-1] != keys[1:]  # of two rows for one date, neither is the one meant
        series, own = load("events")
        series = np.append(series, np.full(len(self._events_for_all), len(ids)))
        rows = np.concatenate([own, self._events_for_all])
        kind, days = np.divmod(rows["value"].astype(np.int64), KIND)
        events = Events(
            [*ids, None], series, rows["day"], (rows["day"] + days).astype(np.int32), list(self._kinds), kind
        )
        groups = self._groups[members[has_rows]]
        return Batch(panel, groups, events, by_row("stored"), by_row("places"), np.flatnonzero(overridden))
