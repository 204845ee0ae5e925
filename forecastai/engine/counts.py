"""Counts of what the engine did. Batches are counted apart and added up."""

from collections import Counter
from dataclasses import dataclass, field, fields

from forecastai.core.panel import Scope


@dataclass
class Counts:
    series: int = 0
    series_judged: int = 0
    series_skipped: Counter[str] = field(default_factory=Counter)  # by reason
    series_by_segment: Counter[str] = field(default_factory=Counter)
    series_by_frequency: Counter[str] = field(default_factory=Counter)
    series_with_repeated_dates: list[str] = field(default_factory=list)
    series_with_stray_dates: list[str] = field(default_factory=list)
    series_by_scope: Counter[Scope] = field(default_factory=Counter)  # of events
    series_fell_back: int = 0  # too short for STL
    series_off_season: int = 0  # STL's period does not fit their dates
    rows: int = 0
    rows_unfinished: int = 0
    stray_by_day: Counter[int] = field(default_factory=Counter)  # rows set aside
    periods_with_several_rows: int = 0  # on different dates
    points_judged: int = 0
    points_flagged: int = 0
    points_changed: int = 0
    points_by_event_kind: Counter[str] = field(default_factory=Counter)
    points_replaced_in_events: int = 0
    points_in_doubt: int = 0  # inside an event or not, according to `week_label`
    points_clipped_in_place: int = 0  # flagged, but already inside the bounds that `clip` uses
    events_unmatched: int = 0  # for series that are not in the data
    volume: float = 0.0  # the sum of absolute quantities
    units_moved: float = 0.0
    judged_by_day: Counter[int] = field(default_factory=Counter)
    flagged_by_day: Counter[int] = field(default_factory=Counter)

    def add(self, other: Counts) -> None:
        for name in (item.name for item in fields(self)):
            mine, theirs = getattr(self, name), getattr(other, name)
            if isinstance(mine, Counter):
                mine.update(theirs)  # unlike +, this keeps a count of 0
            elif isinstance(mine, list):
                mine.extend(theirs)
            else:
                setattr(self, name, mine + theirs)

    @property
    def points_in_events(self) -> int:
        return self.points_by_event_kind.total()

    @property
    def changed_share(self) -> float:
        return self.points_changed / self.rows if self.rows else 0.0

    @property
    def volume_moved(self) -> float:
        return self.units_moved / self.volume if 0 < self.volume < float("inf") else 0.0
