"""What a published run leaves for the next: which verdicts are settled, and how some series stood."""

import io
import zipfile
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from forecastai.core.panel import Ints
from forecastai.engine.result import METHODS, Result
lazy from forecastai.engine.settling import Settling

SAMPLED = 512  # series, by the hash of their ids: enough to tell what has happened to most of a table
# Of one series up to some date.
ENTRY = np.dtype(
    [
        ("mark", "<i8"),
        ("rules", "<i8"),
        ("rows", "<i8"),  # with a quantity
        ("sales", "<i8"),  # of those, the ones that are not 0
        ("signs", "<i8"),  # the positive less the negative
        ("logs", "<f8"),  # the sum of the logs of their sizes, which one wild period barely moves
        ("in_events", "<i8"),
        ("changed", "<i8"),  # by a detector
        ("current", "<i8"),  # quantities of that very date
        ("first", "<i8"),  # the date of its first row
    ]
)
Ledger = NDArray[np.void]


@dataclass(frozen=True)
class Memory:
    run_id: int
    newest: int  # the last date that the run judged
    hashes: Ints  # sorted; see engine.settling
    ledger: Ledger  # sorted by mark

    def to_bytes(self) -> bytes:
        np.savez(stored := io.BytesIO(), newest=self.newest, hashes=self.hashes, ledger=self.ledger)
        return stored.getvalue()

    @classmethod
    def from_bytes(cls, run_id: int, stored: bytes) -> Memory | None:
        """None for bytes that this version cannot read. The run then judges afresh."""
        try:
            arrays = np.load(io.BytesIO(stored))
            return cls(run_id, int(arrays["newest"]), arrays["hashes"], arrays["ledger"].astype(ENTRY))
        except ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile:
            return None


@dataclass
class Traces:
    """The parts of a Memory, from one batch or many."""

    hashes: list[Ints] = field(default_factory=list)
    ledger: Ledger = field(default_factory=lambda: np.empty(0, ENTRY))
    # The series of the last run's ledger as they are now, over the dates that it saw.
    history: Ledger = field(default_factory=lambda: np.empty(0, ENTRY))

    @classmethod
    def of(cls, settling: Settling, result: Result, newest: int, last: Memory | None) -> Traces:
        sample = np.argsort(settling.marks)[:SAMPLED]
        traces = cls([settling.remember(result, newest)], _entries(settling, result, sample, newest))
        if last:
            known = np.flatnonzero(np.isin(settling.marks, last.ledger["mark"]))
            traces.history = _entries(settling, result, known, last.newest)
        return traces

    def add(self, other: Traces) -> None:
        self.hashes += other.hashes
        both = np.append(self.ledger, other.ledger)
        self.ledger = both[np.argsort(both["mark"])[:SAMPLED]]
        self.history = np.append(self.history, other.history)

    def memory(self, run_id: int, newest: int) -> Memory:
        return Memory(run_id, newest, np.sort(np.concatenate(self.hashes)), self.ledger)


def _entries(settling: Settling, result: Result, series: Ints, newest: int) -> Ledger:
    panel, rows = settling.panel.take(series.tolist())
    counted = (panel.dates <= newest) & np.isfinite(panel.values)
    changed = (result.corrected[rows] != panel.values) & (result.method[rows] != METHODS.index("event"))
    entries, starts = np.empty(len(series), ENTRY), panel.offsets[:-1]
    entries["mark"], entries["rules"] = settling.marks[series], settling.rules[series]
    entries["first"], qty = panel.dates[starts], np.where(counted, panel.values, 0)
    for name, terms in (
        ("rows", counted),
        ("sales", qty != 0),
        ("signs", np.sign(qty)),
        ("logs", np.log(np.abs(qty) + (qty == 0))),
        ("in_events", counted & (result.event[rows] >= 0)),
        ("changed", counted & changed),
        ("current", counted & (panel.dates == newest)),
    ):
        entries[name] = np.add.reduceat(terms, starts, dtype=float)
    return entries
