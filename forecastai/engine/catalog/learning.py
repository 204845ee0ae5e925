"""Learning a Catalog from batches of series, in one pass over them, or two where groups are known."""

import datetime as dt
from collections import Counter
from collections.abc import Iterable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from forecastai.core.panel import Days, Scope, to_day
from forecastai.core.settings import Settings
from forecastai.engine.auto.evidence import FEWEST_PEERS
from forecastai.engine.calendar import table_calendar
from forecastai.engine.catalog.batches import Batches
from forecastai.engine.catalog.catalog import Catalog, Incident, Sheet
from forecastai.engine.catalog.incidents import Jump, find_jumps, pulse_of
from forecastai.engine.catalog.middles import middles
from forecastai.engine.catalog.peers import STOP, UNIT, UNKNOWN, Shorts, sample_of, unpacked
from forecastai.engine.catalog.spans import MOST_PERIODS, Span
from forecastai.engine.catalog.witnesses import Passes, Rows, Survey, Testimony, related

# The peers are drawn from this many series, or from fewer when the histories are long. A cell is one period
# of one series.
MOST_SAMPLED = 1024
SAMPLE_CELLS = 600_000
# Each group is heard through members that have this many sales a period between them. An attribute gets
# fewer, down to the second figure, to keep to QUICK_CELLS or a share of the table. With 6, three chance
# spikes make a false incident in about one of 50,000 group-periods.
MOST_MEMBERS, FEWEST_MEMBERS = 128, 12
QUICK_CELLS, QUICK_SHARE = 500_000, 0.1
MEMBER_CELLS = 16_000_000  # of all attributes, at 8 bytes each. Past it, the smallest groups are not heard.
PROFILE_CELLS = 500_000  # past it, the smallest groups have no profile
PROFILE_MEMBERS = 5  # fewer have no median that one fault cannot move
# The mean upward swing of intermittent series is 0.2 to 0.27 for counts, and 0.4 for wholesale orders.
LUMPY = 0.27
LUMPY_ROOM, MOST_ROOM = 4.8, 1.65  # times the margin, for each further unit of swing, and at most
FEWEST_SALES = 200


def learn(batches: Batches, settings: Settings, as_of: dt.date) -> Catalog:
    rows_by_day = batches.rows_by_day()
    calendar = table_calendar(rows_by_day, settings, to_day(as_of))
    days = [day for day, rows in rows_by_day.items() if rows > FEWEST_PEERS and day <= to_day(as_of)]
    if not days or not any(map(related, settings.rule_sets)):
        return Catalog(calendar)
    sampled = min(MOST_SAMPLED, SAMPLE_CELLS // min(len(days), MOST_PERIODS))
    passes = Passes(settings, as_of, calendar, (min(days), max(days)), max(rows_by_day.values()), sampled)
    survey = batches.gather(passes.survey)
    drafts = [_Draft(span, survey, rows_by_day) for span, _ in sorted(survey.sample.pieces)]
    drafts = [draft for draft in drafts if len(draft.sample["marks"]) > FEWEST_PEERS]
    for draft in drafts:
        draft.hear_table()
    shares = _shares_to_hear(survey, len(days), rows_by_day.total()) if drafts else {}
    if shares:
        samples = {draft.span: (sample_of(draft.sample["swings"]), draft.labels()) for draft in drafts}
        heard = batches.gather(partial(passes.hear_groups, shares, samples))
        for draft in drafts:
            draft.hear_groups(heard, {name: list(share) for name, share in shares.items()})
    return Catalog(calendar, tuple(shares), tuple(draft.sheet() for draft in drafts))


def _shares_to_hear(survey: Survey, periods: int, rows: int) -> dict[str, dict[str, float]]:
    """By attribute and value, largest group first, the share of the members that is to testify."""
    shares = {}
    for name, members in sorted(survey.members.items()):
        values = sorted(
            (value for value in members if 1 < members[value] < survey.series),
            key=lambda value: (-members[value], value),
        )
        sizes = np.array([members[value] for value in values]) * min(periods, MOST_PERIODS)
        sales = np.array([max(survey.sales[name][value], 1) for value in values]) / periods
        room = MEMBER_CELLS / len(survey.members)
        for wanted in np.geomspace(MOST_MEMBERS, FEWEST_MEMBERS, 12):
            share = np.minimum(wanted / sales, 1)
            if (share * sizes).sum() <= min(max(QUICK_CELLS, QUICK_SHARE * rows), room):
                break
        if fitting := np.count_nonzero((share * sizes).cumsum() <= room):
            shares[name] = dict(zip(values[:fitting], share.tolist(), strict=False))
    return shares


class _Draft:
    """A Sheet while it is being learned."""

    def __init__(self, span: Span, survey: Survey, rows_by_day: Counter[int]) -> None:
        self.span, self.survey, self.rows_by_day = span, survey, rows_by_day
        self.sample, self.table = survey.sample.take(span, ""), survey.table.take(span, "")
        self.incidents: list[Incident] = []
        self.profiles: dict[Scope, Shorts] = {}

    def labels(self) -> Testimony:
        return {name: column for name, column in self.sample.items() if name.startswith("of ")}

    def hear_table(self) -> None:
        if len(self.table.get("marks", ())) > FEWEST_PEERS:
            self.days = self.span.days(self.table["days"])
            ratio = self.table["ratio"]
            swings = np.log(np.where(ratio > 0, ratio, np.nan), dtype=np.float32)
            pulse = pulse_of(ratio, self.table["noise"], self.table["level"], swings)
            jumps = find_jumps([pulse], self.span.frequency, self.days, None)
            self.incidents += [self._incident((), self.survey.series, jump) for jump in jumps]
            _repair(self.sample, self.incidents)

    def hear_groups(self, heard: Rows, values: dict[str, list[str]]) -> None:
        if len(self.table.get("marks", ())) <= FEWEST_PEERS:
            return
        found: list[Incident] = []
        shared, groups = _profile(self.sample["swings"]).mean(0) / UNIT, []
        for name in values:
            if not (members := heard.take(self.span, name)):
                continue
            order = np.argsort(members["group"], kind="stable")
            codes, starts = np.unique(members["group"][order], return_index=True)
            rows, scopes = np.split(order, starts[1:]), [((name, values[name][code]),) for code in codes]
            ratio, noise, level = [members.pop(figure) for figure in ("ratio", "noise", "level")]
            for incident in self.incidents:  # what struck the whole table is not laid to each group again
                ratio[:, incident.start : incident.stop] = np.nan
            pulses = [
                pulse_of(ratio[at], noise[at], level[at], unpacked(members["swings"][at])) for at in rows
            ]
            for jump in find_jumps(pulses, self.span.frequency, self.days, shared):
                scope = scopes[jump.group]
                found.append(self._incident(scope, self.survey.members[name][scope[0][1]], jump))
            groups.append((members, scopes, rows))
        self.incidents += found
        _repair(self.sample, found)
        for members, scopes, rows in groups:
            _repair(members, self.incidents)
            room = PROFILE_CELLS // len(groups) // self.span.periods
            for scope, at in zip(scopes[:room], rows, strict=False):
                if len(at) >= PROFILE_MEMBERS:
                    self.profiles[scope] = _profile(members["swings"][at])

    def sheet(self) -> Sheet:
        swings = self.sample["swings"]
        profiles = {(): _profile(swings)} | self.profiles
        stacked = np.stack(list(profiles.values()), axis=1)
        return Sheet(
            self.span, _rises(swings), self.incidents, list(profiles), stacked, self.sample["marks"], swings
        )

    def _incident(self, scope: Scope, series: int, jump: Jump) -> Incident:
        dates = (_date_of(self.days, column, self.rows_by_day) for column in (jump.start, jump.stop - 1))
        return Incident(scope, next(dates), next(dates), jump.factor, series, jump.start, jump.stop)


def _date_of(days: tuple[Days, Days], column: int, rows_by_day: Counter[int]) -> int:
    """The date that most rows of this period have."""
    return max(range(days[0][column], days[1][column] + 1), key=rows_by_day.__getitem__)


def _repair(testimony: Testimony, incidents: Iterable[Incident]) -> None:
    """Take incidents out of the swings, so that a fault is never a peer's evidence."""
    for incident in incidents:
        rows: NDArray | slice = slice(None)
        for name, value in incident.scope:
            rows = testimony[f"of {name}"] == value
        struck = testimony["swings"][rows, incident.start : incident.stop]
        size = round(UNIT * np.log(incident.factor or 1))
        repaired = np.where(struck < STOP, struck - size, struck) if incident.factor else UNKNOWN
        testimony["swings"][rows, incident.start : incident.stop] = repaired


def _profile(swings: Shorts) -> Shorts:
    return np.rint(UNIT * middles(unpacked(swings), PROFILE_MEMBERS)).astype(np.int16)


def _rises(swings: Shorts) -> float:
    """How much heavier than that of counts the tail of the intermittent series' orders is."""
    sold = swings < STOP
    life = sold.shape[1] - sold.argmax(1) - sold[:, ::-1].argmax(1)
    intermittent = sold.sum(1) < 0.8 * life
    sizes = swings[sold & intermittent[:, None]]
    if len(sizes) < FEWEST_SALES or intermittent.mean() < 0.25:  # a few say nothing of the table
        return 1.0
    # Cut off at 7 times, so that faults have little say.
    upward = float(np.clip(sizes, 0, 2 * UNIT).mean()) / UNIT
    return min(1 + LUMPY_ROOM * max(upward - LUMPY, 0.0), MOST_ROOM)
