"""What one running page knows: its database, its planner, and the decisions that can be undone."""

from collections import deque
from dataclasses import dataclass, field
from itertools import count
from threading import Lock

from flask import current_app

from forecastai.db.connection import Target
from forecastai.db.decisions.undoing import Change
from forecastai.db.schema.tables import Tables
from forecastai.review.series import Bases

UNDO_DEPTH = 1000  # more than a day's decisions


@dataclass(frozen=True)
class Step:
    change: Change
    page: str  # where it was decided
    number: int = field(default_factory=count(1).__next__)


@dataclass
class Site:
    target: Target
    tables: Tables
    bases: Bases
    author: str
    compiled: set[str] = field(default_factory=set)  # detectors that now answer at once
    steps: deque[Step] = field(default_factory=lambda: deque(maxlen=UNDO_DEPTH))
    deciding: Lock = field(default_factory=Lock)  # keeps `steps` in the order of their commits


def site() -> Site:
    return current_app.extensions["site"]
