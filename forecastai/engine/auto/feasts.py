"""The days on which demand may recur: turns of the month and quarter, and feasts that move."""

from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np
from dateutil.easter import EASTER_ORTHODOX, easter

from forecastai.core.panel import Days, Flags, Floats, Ints, offsets_of, to_day

YEARS = np.arange(1900, 2200)
ANY_PERIOD = 99  # days


class Calendar(NamedTuple):
    """That of one series."""

    cycle: int  # periods in the season that is fitted; 1 for none
    year: float  # periods in a year; 0 for none
    slack: int  # periods by which a yearly peak may move
    first_days: Days
    last_days: Days


class Occasions(NamedTuple):
    """Occasion `i` falls on `days[offsets[i]:offsets[i + 1]]`."""

    days: Days
    offsets: Ints
    before: Ints  # days before it that it may touch
    after: Ints
    lunar: Flags  # its date depends on a sighting, and its weekday changes, so it may be a period off
    longest: Ints  # days in the longest period in which it stands out


@lru_cache(maxsize=1)
def occasions() -> Occasions:
    months = np.arange(f"{YEARS[0]}-01", f"{YEARS[-1] + 1}-01", dtype="datetime64[M]").astype("datetime64[D]")
    # The last day of the month before, and two common paydays.
    ends, fifteenths, twenty_fifths = (months + np.timedelta64(days, "D") for days in (-1, 14, 24))
    table = [
        (months, 0, 30, False, 16),
        (ends, 3, 0, False, 16),
        (np.busday_offset(months, 0, "forward"), 0, 1, False, 1),  # the first working day
        (np.busday_offset(ends, 0, "backward"), 2, 0, False, 7),  # the last
        (np.busday_offset(fifteenths, 0, "backward"), 0, 1, False, 1),  # or the Friday before
        (np.busday_offset(twenty_fifths, 0, "backward"), 0, 1, False, 1),
        (ends[::3], 7, 7, False, 16),
        (np.busday_offset(ends[::3], 0, "backward"), 2, 0, False, 7),
        (feasts()["Easter"][0], 52, 61, False, 1),  # from Carnival to Corpus Christi
        *((days, before, after, lunar, ANY_PERIOD) for days, before, after, lunar in feasts().values()),
    ]
    days, *columns = zip(*table, strict=True)
    offsets = offsets_of(np.array([len(each) for each in days]))
    joined = np.concatenate([each.astype(np.int32) for each in days])
    return Occasions(joined, offsets, *map(np.array, columns))


@lru_cache(maxsize=1)
def feasts() -> dict[str, tuple[Ints, int, int, bool]]:
    """By name: the days, how many before and after belong to it, and whether it is lunar."""
    moons = _new_moons(np.arange(-1240, 2480))
    november = _on(11, 1).astype("datetime64[D]")

    def first_moon(earliest: Ints, hours_east: float) -> Ints:
        local = np.floor(moons + hours_east / 24).astype(np.int64)
        return local[np.searchsorted(local, earliest)]

    return {
        "Easter": (np.array([to_day(easter(year)) for year in YEARS.tolist()]), 21, 0, False),
        "Orthodox Easter": (
            np.array([to_day(easter(y, EASTER_ORTHODOX)) for y in YEARS.tolist()]),
            7,
            0,
            False,
        ),
        "Black Friday": (np.busday_offset(november, 3, "forward", "Thu").astype(np.int64) + 1, 7, 7, False),
        "Lunar New Year": (first_moon(_on(1, 21), 8), 21, 21, True),
        "Diwali": (first_moon(_on(10, 17), 0), 14, 5, True),
        # The Islamic year is twelve moons, and a month begins a day or two after the new one.
        "Eid al-Fitr": (np.floor(moons[4::12] + 1.5).astype(np.int64), 31, 7, True),
        "Eid al-Adha": (np.floor(moons[6::12] + 10.5).astype(np.int64), 10, 5, True),
    }


def festive(first_days: Days, last_days: Days, kind: Literal["regional", "closing", "rush"]) -> Flags:
    """The periods in which, in many countries, some regions close, all close, or shops sell far more."""
    days = {name: feast[0] for name, feast in feasts().items()}
    moons = [days[name] for name in ("Lunar New Year", "Diwali", "Eid al-Fitr", "Eid al-Adha")]
    # Each is its days, and how many before and after.
    spells = [(_on(*date), 0, 0) for date in ((1, 6), (5, 1), (8, 15), (10, 31), (11, 1))]
    spells += [(days["Easter"] + later, 0, 0) for later in (-2, -1, 0, 1, 39, 50, 60)]  # to Corpus Christi
    spells += [(_on(12, 24), 0, 9)]
    if kind == "closing":
        spells += [(days["Black Friday"], 1, 0), *((each, 1, 3) for each in moons)]
    elif kind == "rush":
        spells = [(days["Black Friday"], 4, 38), *((each, 10, 0) for each in (days["Easter"], *moons))]
    touched = [
        np.searchsorted(each - before, last_days, side="right") > np.searchsorted(each + after, first_days)
        for each, before, after in spells
    ]
    return np.any(touched, axis=0)


def _on(month: int, day: int) -> Ints:
    months = ((YEARS - 1970) * 12 + month - 1).astype("datetime64[M]")
    return months.astype("datetime64[D]").astype(np.int64) + day - 1


def _new_moons(count: Ints) -> Floats:
    """In days since 1970, UTC, counted from that of 6 January 2000. The main terms of Meeus, chapter 49."""
    sun, moon = np.radians(2.5534 + 29.1053567 * count), np.radians(201.5643 + 385.81693528 * count)
    mean = 10962.59766 + 29.530588861 * count
    return mean - 0.4072 * np.sin(moon) + 0.1724 * np.sin(sun) + 0.0161 * np.sin(2 * moon)
