"""Which segment each series belongs to."""

import fnmatch
import re
from collections.abc import Sequence

import numpy as np

from forecastai.core.panel import Flags, Ints
from forecastai.core.series import Attributes, matching, parse_ids
from forecastai.core.settings import Segment, Settings


def assign_segments(ids: Sequence[str], settings: Settings, attributes: Attributes | None = None) -> Ints:
    """Each id's position in `settings.rule_sets`: the first segment that picks it, else the last."""
    assigned = np.full(len(ids), len(settings.segments))
    if not settings.segments:
        return assigned
    attributes = {**(attributes or {}), **parse_ids(ids, settings.context.id_format)}
    places = {name: at for at, name in enumerate(ids)}
    for at, segment in reversed(list(enumerate(settings.segments))):
        picked = _named(ids, places, segment)
        if segment.where:
            picked &= matching(attributes, segment.where, f"The segment `{settings.segment_names[at]}`")
        assigned[picked] = at
    return assigned


def _named(ids: Sequence[str], places: dict[str, int], segment: Segment) -> Flags:
    """The series that the segment lists or matches; all of them if it picks by attributes alone."""
    if segment.match:
        pattern = re.compile("|".join(map(fnmatch.translate, segment.match)))
        named = np.fromiter(map(bool, map(pattern.match, ids)), np.bool_, len(ids))
    else:
        named = np.full(len(ids), not segment.ids)
    named[[places[name] for name in segment.ids if name in places]] = True
    return named
