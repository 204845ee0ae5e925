"""From the text in each row to the number of its series."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from forecastai.core.errors import InputError
from forecastai.core.panel import Floats, Ints
from forecastai.core.series import ID_JOINER, join_keys
from forecastai.db.packing import Label, Numbering
from forecastai.db.read.spool import BUCKETS
from forecastai.db.read.wire import Text, Whole
from forecastai.db.schema.keys import Key

# A series' groups change now and then. Past this, a group column holds a value for each row, such as a price.
LABELS_PER_SERIES, SPARE_LABELS = 50, 100_000

Together = Callable[[Sequence[str]], Ints]  # gives one number to the ids that are best cleaned together


class SeriesIndex:
    """Numbers series as they are met, and gives each a bucket of the spool."""

    def __init__(self, key: Key, together: Together | None) -> None:
        self.key, self._together = key, together
        self.ids: list[str] = []
        self.buckets = np.empty(0, np.int32)
        self._numbers: dict[str, int] = {}
        self._keys: dict[str, tuple[str, ...]] = {}

    def number(self, ids: Sequence[str]) -> list[int]:
        if new := [name for name in dict.fromkeys(ids) if name not in self._numbers]:
            self._deal(new)
        return [self._numbers[name] for name in ids]

    def ids_of(self, keys: Sequence[tuple[str, ...]]) -> list[str]:
        """Raises if one is also the id of another key, which it can be only if a part holds the joiner."""
        names = list(map(ID_JOINER.join, keys))
        for name, parts in zip(names, keys, strict=True):
            if (
                1 < len(parts) <= name.count(ID_JOINER)
                and (other := self._keys.setdefault(name, parts)) != parts
            ):
                join_keys(dict(zip(self.key.names, zip(other, parts, strict=True), strict=True)))
        return list(map(self.key.id_of, names)) if self.key.spellings else names

    def _deal(self, new: list[str]) -> None:
        """Spread new series evenly over the buckets, in their order or with those that belong together."""
        order = np.argsort(self._together(new), kind="stable") if self._together else np.arange(len(new))
        buckets = np.empty(len(new), np.int32)
        buckets[order] = (len(self.ids) + np.arange(len(new)) * min(BUCKETS, len(new)) // len(new)) % BUCKETS
        self._numbers.update(zip(new, range(len(self.ids), len(self.ids) + len(new)), strict=True))
        self.ids += new
        self.buckets = np.append(self.buckets, buckets)


class Labels:
    """The distinct labels of one stream. Of the texts in each, the first `width` name a series."""

    def __init__(self, index: SeriesIndex, width: int, label: Sequence[Text]) -> None:
        self._index, self._width = index, width
        self._numbering = Numbering([isinstance(text, Whole) for text in label])
        self.texts: list[Label] = []
        self.series = np.empty(0, np.int32)  # per label; -1 where a part of the key is NULL

    def number(self, columns: Sequence[bytes | Floats], rows: int) -> NDArray[np.int32]:
        codes = self._numbering.number(columns, rows)
        if new := self._numbering.labels(len(self.texts)):
            keys = [label[: self._width] for label in new]
            named = [at for at, key in enumerate(keys) if None not in key]
            series = np.full(len(new), -1, np.int32)
            series[named] = self._index.number(self._index.ids_of([keys[at] for at in named]))  # type: ignore[misc]
            self.texts += new
            self.series = np.append(self.series, series)
            if len(self.texts) > LABELS_PER_SERIES * len(self._index.ids) + SPARE_LABELS:
                raise InputError(
                    f"The columns in context.groups, or the kinds of events, take over {LABELS_PER_SERIES} "
                    "values in each series. A column that changes every period belongs in context.drivers."
                )
        return codes

    def column(self, at: int, labels: NDArray[np.int32]) -> tuple[Ints, list[str]]:
        """The texts at one place of these labels, as positions (-1 for NULL) among the distinct ones."""
        used, places = np.flatnonzero(np.bincount(labels)), {None: -1}
        codes = np.empty(len(self.texts), np.int64)
        codes[used] = [places.setdefault(self.texts[label][at], len(places) - 1) for label in used.tolist()]  # type: ignore[arg-type]
        return codes[labels], list(places)[1:]  # type: ignore[return-value]
