"""Periods in which a whole group was lost, or multiplied by one factor.

A group's pulse is the factor that its members have in common in each period. An incident is a jump in it.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from forecastai.core.frequency import DAYS, SEASON, SLACK, YEAR
from forecastai.core.panel import Days, Flags
from forecastai.engine.auto.evidence import FEWEST_PEERS
from forecastai.engine.auto.feasts import Calendar, festive, occasions
from forecastai.engine.auto.noise import DENSE
from forecastai.engine.auto.recurrence import recurring
from forecastai.engine.auto.zeros import FEW_STOPS, LONGEST_GAP, STOP_RATE
from forecastai.engine.catalog.middles import middle_of_others, middles, quantile

PULL = 1.5  # deviations: a member that is further from the rest pulls on the pulse no harder
LOST = 0.05  # a factor under this is a lost feed
# What lasts longer is a new level or a closure. Days get twice as long, and a loss LONGEST_GAP.
LONGEST = 5
SURE = 5.0  # deviations of the pulse
SURE_TWICE = 2.7  # in each of two periods running; a loss needs a third more, as zeros come in runs
STILL = 2.0  # for the periods beside those
LEAST_RISE = 0.5  # as a log: 1.65 times
LEAST_FALL = 0.4  # to two thirds
SMALLEST_OF_ALL = 0.55  # 1.7 times, for the whole table, which has no other group to be compared with
# A faulty load multiplies all members alike, so they scatter around the pulse not much more than usual.
ALIKE = 2.2
ALIKE_OF_ALL = 1.4
ALL_BUT = 0.02  # if more of the table than this still sells, the rest was closed and not lost
GROSS_RISE = 7.0  # times: no feast lifts a whole group so far
# Feeds seldom fail. Where groups surge more often than this, per period and per group and period, they are
# products with promotions and seasons of their own.
SURGES_A_PERIOD = 0.08
SURGES_A_CELL = 0.003
# A few products surge too seldom between them, so each is also judged alone. A season brings a few surges.
FEW_PROMOTIONS, PROMOTIONS_A_PERIOD = 4.0, 0.05
SHOWN = 0.5  # the share of a jump that the members' median swing must show, where the pulse may mislead
FEW_CELLS = 8.5  # a deviation measured on few may be too low by chance, as in Student's t
POOL = 60  # periods: the weight of all groups in the deviation of each
FEW_GROUPS = 5  # of so few, one is much of the table
SHARED_DOUBT = 0.2  # a move of the whole table differs from group to group by this share of it
ECHO = 0.6  # a jump is real if the same occasion brought this share of it at other times


class Pulse(NamedTuple):
    """Per period."""

    move: NDArray  # the log of the factor against the members' usual sizes
    level: NDArray  # how those sizes have moved since the start
    error: NDArray  # of `move`, if the members' noise were independent
    misfit: NDArray  # their mean distance from it, in deviations
    members: NDArray
    selling: NDArray  # the share of them that sold
    swing: NDArray  # their median swing


class Jump(NamedTuple):
    group: int
    start: int
    stop: int
    factor: float


@np.errstate(all="ignore")
def pulse_of(ratio: NDArray, noise: NDArray, level: NDArray, swings: NDArray) -> Pulse:
    """Huber's estimate, which is near the members' median if they are dense, and their mean if sparse."""
    ratio, noise, level = (each.astype(np.float32) for each in (ratio, noise, level))
    known = np.isfinite(ratio + noise + level)
    middling = quantile(np.where(known, noise, np.nan), 0.5)
    say = np.where(known, 1 / np.fmax(noise, middling), 0)  # so that no one steady member decides
    ratio, noise = np.where(known, ratio, 0), np.where(known, noise, np.inf)
    weight, below, above = say / noise, -PULL * noise, PULL * noise * (1 + noise)
    move = np.zeros(ratio.shape[1], np.float32)
    for halving in range(12):
        pull = (weight * np.minimum(np.maximum(ratio * np.exp(-move) - 1, below), above)).sum(0)
        move += np.where(pull > 0, np.float32(2.5), np.float32(-2.5)) / 2**halving
    misfit = (say * np.minimum(np.abs(ratio * np.exp(-move) - 1) / noise, 5)).sum(0) / say.sum(0)
    steps = np.clip(np.nan_to_num(np.diff(level, prepend=level[:, :1])), -0.3, 0.3)
    total, members = weight.sum(0), known.sum(0)
    level = np.nan_to_num((weight * steps).sum(0) / total).cumsum()
    error = np.sqrt((say**2).sum(0)) / total
    move, selling = np.where(members > 1, move, np.nan), np.count_nonzero(ratio, axis=0) / members
    return Pulse(move, level, error, misfit, members, selling, quantile(swings, 0.5))


@np.errstate(all="ignore")
def find_jumps(
    pulses: list[Pulse], frequency: int, days: tuple[Days, Days], shared: NDArray | None
) -> list[Jump]:
    """The incidents of one attribute's groups. `shared` is the table's swing; None if it is the group."""
    pulse = Pulse(*(np.array(each, np.float32).T for each in zip(*pulses, strict=True)))  # a column a group
    lost, daily = pulse.move < np.log(LOST), frequency in DAYS
    move = _against_others(_against_own_level(pulse, LONGEST * (1 + daily)), lost)
    # A fall is measured by its deviance as a count, which stays finite for a lost feed. That understates it
    # for a group whose members always sell, as its log overstates it, so that gets the mean of the two.
    fall = -np.sqrt(2 * np.abs(np.where(lost, 1, 1 + np.exp(move) * (move - 1))) + 0 * move)
    dense = np.nansum(pulse.selling, 0) > DENSE * np.count_nonzero(pulse.selling > 0, axis=0)
    z = (
        np.select([lost, move > 0, dense & (shared is not None)], [fall, move, (fall + move) / 2], fall)
        / pulse.error
    )
    if not np.isfinite(z).any():
        return []
    usual_misfit = ALIKE_OF_ALL if shared is None else ALIKE
    alike = pulse.misfit <= quantile(pulse.misfit, 0.5) * (usual_misfit + 2 / np.sqrt(pulse.members))
    gross, lively = move > np.log(GROSS_RISE), _surge_often(move, z, pulse.error)
    alike = (alike | (gross & (pulse.members > 2))) & (not lively)
    z = _in_own_deviations(z, pulse.error)
    if shared is None:
        possible = _possible_for_table(pulse, move, lost, alike, gross, days, daily)
        # A few members that sell a hundred times the usual can lift the pulse, so most must have risen.
        large = (np.abs(move) > SMALLEST_OF_ALL) & ((move < 0) | (pulse.swing / move > SHOWN))
    else:
        possible = (alike & ~_promoted(pulse, shared)) | lost
        large = (move > LEAST_RISE) | (move < -LEAST_FALL)
        z /= np.where(lost, 1, np.hypot(1, SHARED_DOUBT * shared[:, None] * z / move))
    if 1 < len(pulses) < FEW_GROUPS:  # the others then look wrong beside the one that failed
        large &= pulse.swing / move > SHOWN
    z = np.nan_to_num(np.where(possible, z, 0))
    # A closure may begin or end within a period.
    partial = (move < 0) & _beside_two(lost if daily else lost | np.isnan(pulse.move))
    seeds = _sure(z, lost) & (lost | (large & ~partial))

    jumps, calendar = [], Calendar(SEASON[frequency], YEAR[frequency], SLACK[frequency], *days)
    for g in np.flatnonzero(seeds.any(0)).tolist():
        selling = ~lost[:, g] & (pulse.members[:, g] > 1)
        for start, stop in _runs(seeds[:, g], np.abs(z[:, g]), np.where(lost[:, g], -9, move[:, g])):
            size = np.average(move[start:stop, g], weights=pulse.error[start:stop, g] ** -2.0)
            jump = Jump(g, start, stop, 0.0 if lost[start, g] else float(np.exp(size)))
            closed = not jump.factor and _silence(selling, start) > (LONGEST_GAP if daily else LONGEST)
            if not closed and not _recurs(jump, pulse.move[:, g], calendar):
                jumps.append(jump)
    return jumps


def _possible_for_table(
    pulse: Pulse, move: NDArray, lost: Flags, alike: Flags, gross: Flags, days: tuple[Days, Days], daily: bool
) -> Flags:
    """The periods in which a move of the whole table is no holiday, so far as the calendar shows."""
    closing, rush = festive(*days, "closing")[:, None], festive(*days, "rush")[:, None]
    habit = np.count_nonzero(lost[1:] & ~lost[:-1]) > FEW_STOPS + STOP_RATE * len(lost)
    closed = (closing & daily) | habit | (pulse.selling > ALL_BUT)
    scaled = gross | (alike & ~closing & ~(rush & (move > 0)))
    return np.where(lost, ~closed, scaled) & (pulse.members > FEWEST_PEERS)


def _sure(z: NDArray, lost: Flags) -> Flags:
    sure, twice = np.abs(z) > SURE, np.sign(z) * (np.abs(z) > SURE_TWICE * (1 + lost / 3))
    sure[1:] |= twice[1:] * twice[:-1] > 0
    return sure


def _beside_two(flags: Flags) -> Flags:
    """The periods that come just before or after two flagged ones."""
    beside, two = np.zeros_like(flags), flags[1:] & flags[:-1]
    beside[2:] |= two[:-1]
    beside[:-2] |= two[1:]
    return beside


def _against_own_level(pulse: Pulse, side: int) -> NDArray:
    """The move against the running median of the group's sales, which follows a level that holds."""
    total, periods = pulse.move + pulse.level, len(pulse.move)
    window = min(2 * side + 1, periods)
    usual = np.array([quantile(sliding_window_view(each, window).T, 0.5) for each in total.T]).T
    usual = usual[np.clip(np.arange(periods) - side, 0, periods - window)]
    return np.where(usual - pulse.level > np.log(LOST), total - usual, np.nan)


def _against_others(move: NDArray, lost: Flags) -> NDArray:
    """The move without what the other groups did too, as far as they predict it."""
    low, high = middles(move.T, 3)[:, :, None]
    others = middle_of_others(low, high, move)
    move = np.where(others < np.log(LOST), np.nan, move)
    known = ~np.isnan(move) & ~lost
    reach = 3 * np.median(np.abs(move[known])) if known.any() else 0
    theirs, own = (np.clip(each[known], -reach, reach).astype(float) for each in (others, move))
    follows = float(np.clip((theirs * own).sum() / ((theirs**2).sum() + 1e-9), 0, 1))
    return np.where(lost, move, move - follows * others)


def _surge_often(move: NDArray, z: NDArray, error: NDArray) -> bool:
    surges = (move > max(0.35, 4 * quantile(error.ravel()[:, None], 0.5)[0])) & (z > 3)
    allowed = 2 + SURGES_A_PERIOD * len(move) + SURGES_A_CELL * np.count_nonzero(~np.isnan(move))
    return bool(np.count_nonzero(surges[1:] & ~surges[:-1]) > allowed)


def _promoted(pulse: Pulse, shared: NDArray) -> Flags:
    """The groups that often rise far above the table, even if their drivers explain it."""
    high = pulse.swing - shared[:, None] > np.maximum(LEAST_RISE, 2 * quantile(pulse.error, 0.5))
    periods = np.count_nonzero(~np.isnan(pulse.swing), axis=0)
    return np.count_nonzero(high[1:] & ~high[:-1], axis=0) > FEW_PROMOTIONS + PROMOTIONS_A_PERIOD * periods


def _in_own_deviations(z: NDArray, error: NDArray) -> NDArray:
    """Members' noise is not independent, so the unit is how far a group's pulse really strays."""
    size, count = np.abs(z), np.count_nonzero(~np.isnan(z), axis=0)
    own, pooled = (quantile(each, 0.6) / 0.84 for each in (size, size.ravel()[:, None]))
    deviation = np.sqrt((count * own**2 + POOL * pooled**2) / (count + POOL))
    # A few sparse members have a far longer tail than their usual periods show.
    z = z / np.maximum(deviation, np.clip(2.5 * error, 0.7, 1.4))
    z /= 1 + FEW_CELLS / count.sum()
    # On a day when the groups all scatter, it takes more to stand out.
    return z / np.maximum(quantile(np.abs(z).T, 0.5) / 0.675, 1)[:, None] if z.shape[1] > FEW_GROUPS else z


def _runs(seeds: Flags, sureness: NDArray, move: NDArray) -> list[tuple[int, int]]:
    """Each seed, surest first, with the periods around it that moved much as it did."""
    runs, free = [], sureness > STILL
    for t in sorted(np.flatnonzero(seeds).tolist(), key=lambda t: -sureness[t]):
        if free[t]:
            unlike = np.flatnonzero(~(free & (np.abs(move - move[t]) < 0.45 * abs(move[t]))))
            start, stop = (
                int(unlike[unlike < t].max(initial=-1)) + 1,
                int(unlike[unlike > t].min(initial=len(move))),
            )
            free[start:stop] = False
            runs.append((start, stop))
    return sorted(runs)


def _silence(selling: Flags, t: int) -> float:
    """For how many periods around `t` a group sold nothing."""
    sales = np.flatnonzero(selling)
    before, after = sales[sales < t], sales[sales > t]
    return after.min(initial=len(selling)) - before[-1] - 1 if len(before) else np.inf


def _recurs(jump: Jump, move: NDArray, calendar: Calendar) -> bool:
    ratios, size = np.exp(move.astype(float)), np.log(max(jump.factor, LOST))
    echoes = [
        recurring(ratios, t, calendar, occasions(), np.sign(size))[0] for t in range(jump.start, jump.stop)
    ]
    return all(0 < echo < np.inf and np.log(echo) / size > ECHO for echo in echoes)
