"""The one reader of demand: scanned rows are parked on disk, and come back as batches of whole series."""

import tempfile
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import compress, count, pairwise
from typing import BinaryIO

import numpy as np

from forecastai.core.errors import ForecastaiError
from forecastai.core.panel import (
    FIRST_DAY,
    LAST_DAY,
    Events,
    Floats,
    Ints,
    Panel,
    Published,
    by_day,
    counts_of,
)
from forecastai.core.series import latest_values
from forecastai.db.connection import Connection
from forecastai.db.decisions.attributes import LoadedAttributes
from forecastai.db.decisions.events import shared_events
from forecastai.db.packing import read_numbers
from forecastai.db.read.labels import Labels, SeriesIndex, Together
from forecastai.db.read.request import Request, context_columns, plan_scans, unreadable
from forecastai.db.read.scans import NO_PAGE, Ranges, Scan, pieces_of
from forecastai.db.read.spool import BUCKETS, Rows, Spool, taken
from forecastai.db.read.wire import Piece, Stream
from forecastai.db.schema.catalog import Column
from forecastai.db.schema.column_types import TEXT_TYPES
from forecastai.db.schema.tables import Tables
from forecastai.db.threads import in_turns

BATCH_ROWS = 400_000  # about the most in one batch, which then takes 70 MB to clean


@dataclass(frozen=True)
class Batch:
    panel: Panel
    events: Events | None
    corrected: Floats  # per row, as downstream reads it. Empty in a run.
    published: Published | None


@dataclass(frozen=True)
class Standing:
    """What earlier runs and planners have left on the rows of a batch."""

    overridden: Ints  # rows of the panel
    corrected: Ints  # the rows whose corrected_qty differs from qty,
    values: Floats  # what it is,
    places: Ints  # and where in the table they lie


class Reader:
    """Call `read`. Then `load` each of `parts()`, as often as needed and from any thread."""

    def __init__(
        self,
        connection: Connection,
        tables: Tables,
        request: Request,
        file: BinaryIO,
        together: Together | None,
    ) -> None:
        self.connection, self.tables, self.request = connection, tables, request
        self.index, self._spool = SeriesIndex(tables.key, together), Spool(file)
        self.rows_by_day, self.rows_without_key, self.first_bare_page = Counter[int](), 0, NO_PAGE
        self.checksum = 0  # of the demand, for a request `to_publish`
        self._sizes = np.zeros(0, np.int64)  # the rows of each series
        figures = context_columns(tables, request.context) if request.context else {}
        self._in_words = {name: column for name, column in figures.items() if column.type in TEXT_TYPES}
        self._unreadable: list[Column] = []  # of those, the ones with a word that is no figure
        self._paged: list[tuple[Scan, list[Ranges], int]] = []  # with the number of the table's members
        self._unpaged: list[Scan] = []
        self._streams: dict[str, Stream] = {}
        self._labels: dict[str, Labels] = {}
        for scan, pages in plan_scans(connection, tables, request):
            if pages:
                self._paged.append((scan, pieces_of(pages, request.shards), len(pages)))
            else:
                self._unpaged.append(scan)
            streams = {stream.name: stream for stream in scan.packer.streams}
            width = len(tables.key.columns) if "demand" in streams else 1
            self._labels |= dict.fromkeys(streams, Labels(self.index, width, scan.packer.label))
            self._streams |= streams

    @property
    def useful_connections(self) -> int:
        return sum(len(pieces) for _, pieces, _ in self._paged)

    def read(
        self,
        others: Sequence[Connection] = (),
        progress: Callable[[int, int], None] = lambda done, total: None,
        meanwhile: Callable[[], object] = lambda: None,
    ) -> None:
        """`others` are further connections to read on, which must share the snapshot of the first.

        `meanwhile` is called while the server reads.
        """
        connections, total = [self.connection, *others], self.useful_connections + len(self._unpaged)
        done = count(1)

        def read_on(at: int) -> Generator[list[Piece]]:
            for scan, pieces, members in self._paged:
                yield from scan.by_pages(connections[at], pieces[at :: len(connections)], members)
            # After the pages, as these need numba, and the server would stand idle while it loaded.
            for scan in self._unpaged[len(others) - at :: len(connections)]:  # the last has the fewest pages
                yield from scan.in_chunks(connections[at])

        def take(pieces: list[Piece]) -> None:
            self._park(pieces)
            progress(min(next(done), total), total)

        progress(0, total)
        in_turns({connection: read_on(at) for at, connection in enumerate(connections)}, take, meanwhile)
        progress(total, total)
        if self._unreadable:
            raise unreadable(self.connection, self.tables, self.request, self._unreadable[0])
        if self.request.context:
            self._shared_events = shared_events(self.connection, self.tables)
            self._loaded = LoadedAttributes(self.connection, self.tables, self.request.series)
        # Series are ranked by bucket, so that a run of ranks lies in a run of buckets.
        self._ranked = np.argsort(self.index.buckets, kind="stable")
        self._ranks = np.argsort(self._ranked).astype(np.int32)
        self._sizes = np.pad(self._sizes, (0, len(self._ranked) - len(self._sizes)))

    def parts(self, rows: int | None = None) -> list[range]:
        """The ranks of the series in each batch. There is at least one, and none is much over `rows`."""
        ends = np.cumsum(self._sizes[self._ranked])
        total = int(ends[-1]) if len(ends) else 0
        batches = -(-total // (rows or BATCH_ROWS))
        cuts = np.searchsorted(ends, np.arange(1, batches) * total // max(batches, 1), side="right")
        return [range(*ends) for ends in pairwise(sorted({0, *cuts.tolist(), len(ends)}))] or [range(0)]

    def load(self, part: range) -> Batch:
        (series, rows), positions = self._rows("demand", part), self._positions(part)
        ids = list(compress(self._ids(part), (positions >= 0).tolist()))
        series = series if len(ids) == len(part) else positions[series]
        stream = self._streams["demand"]
        panel, order = Panel.from_rows(ids, series, stream.days_in(rows["stamp"]), rows["qty"])
        columns = {name: rows[name][order] for name in (*stream.numbers, *stream.decimals) if name != "qty"}
        columns |= stream.marks_in(rows["stamp"][order]) if stream.marks else {}
        panel = replace(panel, key=self.tables.key.part_names)

        labels, attributes = self._labels["demand"], {}
        named = enumerate([*self.tables.key.names, *self.request.group_columns(self.tables)])
        if wanted := [(at, name) for at, name in named if panel.key or at]:
            in_order = rows["label"][order]
            # A label seldom changes, so only the last row of each run of one is looked at.
            last = np.flatnonzero(np.diff(in_order, append=-1))
            changes = Panel(
                panel.ids, np.searchsorted(last, panel.offsets), panel.dates[last], panel.values[last]
            )
            attributes = {
                name: latest_values(changes, *labels.column(at, in_order[last])) for at, name in wanted
            }
        panel, corrected = replace(panel, attributes=attributes), columns.get("corrected", np.empty(0))
        if not (context := self.request.context):
            return Batch(panel, None, corrected, None)
        drivers = {name: columns[f"driver {name}"] for name in context.drivers}
        flags = {kind: np.nan_to_num(columns[f"flag {kind}"]) != 0 for kind in context.events}
        panel = self._loaded.added_to(replace(panel, drivers=drivers, flags=flags), context)
        return Batch(panel, self._events(part), corrected, self._published(part, panel))

    def _published(self, part: range, panel: Panel) -> Published:
        first, copies, outliers = self._find("outliers", part, panel)
        rows, at = np.unique(
            np.where((copies == 1) & ~np.isnan(outliers["suggested"]), first, -1), return_index=True
        )
        found = outliers[at[rows >= 0]]
        return Published(rows[rows >= 0], found["qty"], found["suggested"], found["margin"] == 0)

    def standing(self, part: range, panel: Panel) -> Standing:
        """For a request `to_publish`. `panel` is that of the same part."""
        first, copies, _ = self._find("overrides", part, panel)
        overridden = first[copies == 1]  # of two rows for one date, neither is the one meant
        if "stored" not in self._streams:
            return Standing(overridden, overridden[:0], np.empty(0), overridden[:0])
        corrected, _, stored = self._find("stored", part, panel)
        return Standing(overridden, corrected, stored["value"], stored["place"])

    def _find(self, stream: str, part: range, panel: Panel) -> tuple[Ints, Ints, Rows]:
        """For each of a stream's rows: the first row of the panel with its id and date, and how many have."""
        series, rows = self._rows(stream, part)
        if not len(rows):
            return np.empty(0, np.int64), np.empty(0, np.int64), rows
        return *panel.find(self._positions(part)[series], self._streams[stream].days_in(rows["stamp"])), rows

    def _positions(self, part: range) -> Ints:
        """Of each series in the panel. One with events or overrides but no rows has -1."""
        has_rows = self._sizes[self._ranked[part.start : part.stop]] > 0
        return np.where(has_rows, np.cumsum(has_rows) - 1, -1)

    def _park(self, pieces: list[Piece]) -> None:
        for piece in (piece for piece in pieces if len(piece.stamps)):
            stream, labels = self._streams[piece.stream], self._labels[piece.stream]
            codes = labels.number(piece.label, len(piece.stamps))
            rows, series = np.empty(len(codes), _layout(stream)), labels.series.take(codes)
            rows["label"], rows["stamp"] = codes, piece.stamps
            for name, values in piece.numbers.items():
                rows[name] = values
            for name, texts in piece.decimals.items():
                rows[name] = read_numbers(texts, len(rows))
            self.checksum += piece.checksum
            days = stream.days_in(piece.stamps)
            kept = (series >= 0) & (days >= FIRST_DAY) & (days <= LAST_DAY)
            if piece.stream == "stored":  # rows with no corrected_qty can be all, so only their start is kept
                bare = kept & np.isnan(rows["value"])
                self.first_bare_page = int(np.min(rows["place"][bare] >> 16, initial=self.first_bare_page))
                kept &= ~bare
            if not kept.all():
                rows, series, days = rows[kept], series[kept], days[kept]
            if piece.stream == "demand":
                self._unreadable += [
                    column for name, column in self._in_words.items() if np.isinf(rows[name]).any()
                ]
                self.rows_without_key += len(codes) - len(rows)
                self.rows_by_day.update(by_day(days))
                sizes = counts_of(series, len(self.index.ids))
                sizes[: len(self._sizes)] += self._sizes
                self._sizes = sizes
            self._spool.put(piece.stream, rows, self.index.buckets.take(series))

    def _ids(self, part: range) -> list[str]:
        return [self.index.ids[at] for at in self._ranked[part.start : part.stop].tolist()]

    def _rows(self, stream: str, part: range) -> tuple[np.ndarray, Rows]:
        """The stream's rows in this part, and the position of each one's series in it."""
        labels, layout = self._labels[stream], _layout(self._streams[stream])
        buckets = self.index.buckets[self._ranked[part.start : part.stop]]
        rows = self._spool.get(
            stream, layout, range(buckets.min(initial=BUCKETS), buckets.max(initial=0) + 1)
        )
        series = (
            (self._ranks.take(labels.series, mode="clip") - part.start).take(rows["label"])
            if len(rows)
            else rows["label"]
        )
        inside = np.flatnonzero(
            (series >= 0) & (series < len(part))
        )  # the end buckets are shared with others
        return (series, rows) if len(inside) == len(rows) else (series[inside], taken(rows, inside))

    def _events(self, part: range) -> Events:
        series, rows = self._rows("events", part)
        kind, kinds = self._labels["events"].column(1, rows["label"])
        starts = self._streams["events"].days_in(rows["stamp"])
        ends = (starts + rows["days"]).astype(np.int32)
        ids = self._ids(part) if len(rows) else []
        return Events(ids, series, starts, ends, kinds, kind).joined(self._shared_events)


def _layout(stream: Stream) -> np.dtype:
    numbers = [(name, "f8") for name in (*stream.numbers, *stream.decimals)]
    place = [("place", "i8")] if stream.placed else []
    return np.dtype([("label", "i4"), ("stamp", "i4"), *numbers, *place])


@contextmanager
def open_reader(
    connection: Connection, tables: Tables, request: Request, together: Together | None = None
) -> Iterator[Reader]:
    try:
        with tempfile.TemporaryFile() as file:
            yield Reader(connection, tables, request, file, together)
    except OSError as error:
        raise ForecastaiError(
            f"Cannot park rows in {tempfile.gettempdir()}: {error.strerror}. Set TMPDIR to a larger disk."
        ) from None


def read_series(connection: Connection, tables: Tables, request: Request) -> Batch:
    """All that is requested in one batch, for a few series."""
    with open_reader(connection, tables, request) as reader:
        reader.read()
        return reader.load(range(len(reader.index.ids)))
