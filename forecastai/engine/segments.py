"""Which segment each series belongs to."""

import fnmatch
import re
from collections.abc import Sequence

import numpy as np

from forecastai.core.panel import Ints
from forecastai.core.settings import Settings


def assign_segments(ids: Sequence[str], settings: Settings) -> Ints:
    """Each id's position in `settings.rule_sets`: the first segment that matches it, else the last."""
    segments, none = settings.segments, len(settings.segments)
    if not segments:
        return np.full(len(ids), none)
    listed = {name: at for at, segment in reversed(list(enumerate(segments))) for name in segment.ids}
    # One pattern for all segments: the first alternative that matches names the segment.
    patterns = (
        f"(?:{'|'.join(map(fnmatch.translate, segment.match))})(?P<s{at}>)"
        for at, segment in enumerate(segments)
        if segment.match
    )
    match = re.compile("|".join([*patterns, f"(?P<s{none}>)"])).match
    found = (min(listed.get(name, none), int(match(name).lastgroup[1:])) for name in ids)  # type: ignore[index, union-attr]
    return np.fromiter(found, np.int64, len(ids))
