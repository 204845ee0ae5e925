"""Which segment each series belongs to."""

import fnmatch
import re
from collections.abc import Sequence

import numpy as np

from forecastai.core.panel import Ints
from forecastai.core.series import Attributes, matching, parse_ids
from forecastai.core.settings import Segment, Settings


def assign_segments(ids: Sequence[str], settings: Settings, attributes: Attributes | None = None) -> Ints:
    """Each id's position in `settings.rule_sets`: the first segment that picks it, else the last."""
    if not settings.segments:
        return np.zeros(len(ids), np.int64)
    attributes = {**(attributes or {}), **parse_ids(ids, settings.context.id_format)}
    places = {name: at for at, name in enumerate(ids)}
    # Segments that pick by id alone are tried together, which is several times quicker than each in turn.
    by_id = {at: segment for at, segment in enumerate(settings.segments) if not segment.where}
    first = _first_naming(ids, places, list(by_id.values()))
    assigned = np.array([*by_id, len(settings.segments)])[first]
    for at, segment in enumerate(settings.segments):
        if segment.where:
            picked = matching(attributes, segment.where, f"The segment `{settings.segment_names[at]}`")
            if segment.match or segment.ids:
                picked &= _first_naming(ids, places, [segment]) == 0
            assigned[picked & (assigned > at)] = at
    return assigned


def _first_naming(ids: Sequence[str], places: dict[str, int], segments: Sequence[Segment]) -> Ints:
    """For each id, the position of the first segment that lists or matches it, or else their number."""
    # The empty group after a segment's patterns tells which of them matched.
    choices = [f"(?:{'|'.join(map(fnmatch.translate, one.match)) or '(?!)'})()" for one in segments]
    found = map(re.compile("|".join([*choices, "()"])).match, ids)
    first = np.array([match.lastindex for match in found if match], np.int64) - 1
    for at, segment in enumerate(segments):
        listed = [places[name] for name in segment.ids if name in places]
        first[listed] = np.minimum(first[listed], at)
    return first
