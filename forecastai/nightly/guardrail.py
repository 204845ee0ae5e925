"""Deciding whether publishing a run would destroy good work."""

import datetime as dt

import numpy as np

from forecastai.core.settings import Guardrail
from forecastai.core.wording import two_figures
from forecastai.db.runs import Summary
from forecastai.engine.memory import ENTRY, Ledger, Memory

FEWEST_ROWS = 1000  # in a smaller table, a large change may well be meant
RESCALED = 1.3  # times a series' geometric mean, up or down: no ordinary restatement moves it so far
# A jump in the share of corrected rows is both large against the last run's and large in itself.
JUMP_RATIO, JUMP_POINTS = 2.0, 0.05


def shrinkage(now: Summary, last: Summary | None) -> str | None:
    if last and 2 * now["rows"] <= last["rows"]:
        return f"The table has shrunk from {last['rows']:,} rows at run {last['run_id']} to {now['rows']:,}."
    return None


def vanished(memory: Memory, history: Ledger, series: int) -> int:
    """About how many of the last run's `series` had a quantity in its newest period, and now have no row."""
    gone = (memory.ledger["current"] > 0) & ~np.isin(memory.ledger["mark"], history["mark"])
    return round(series * np.count_nonzero(gone) / len(gone))


def damage(memory: Memory, history: Ledger, whole: bool) -> str | None:
    """What has happened to the history that the last run saw. `history` is its sample as it is now.

    Events, overrides and settings change no quantity, so they cannot be taken for damage.
    """
    then = memory.ledger if whole else memory.ledger[np.isin(memory.ledger["mark"], history["mark"])]
    now = np.zeros(len(then), ENTRY)
    now[np.searchsorted(then["mark"], history["mark"])] = history
    with np.errstate(all="ignore"):
        size = np.exp(now["logs"] / now["sales"] - then["logs"] / then["sales"])
    negated = (np.sign(now["signs"]) == -np.sign(then["signs"])) & (2 * np.abs(then["signs"]) > then["sales"])
    wiped = 2 * now["rows"] < then["rows"]
    lost = 2 * now["sales"] < then["sales"]
    scaled = ~lost & (negated | (size > RESCALED) | (size < 1 / RESCALED))
    # Series weigh by their sales, or those that never sold would outvote the rest.
    sales = [int(then["sales"][struck].sum()) for struck in (lost & wiped, lost & ~wiped, scaled)]
    if 2 * sum(sales) > then["sales"].sum():
        factor = two_figures(np.median(np.where(negated, -size, size)[scaled])) if scaled.any() else ""
        what = ("is gone or NULL", "has been set to 0", f"is now {factor} times what it was")
        return f"Most of the history {what[int(np.argmax(sales))]} since run {memory.run_id}."

    # Fewer rows in events are more rows to judge.
    same = (then["rules"] == now["rules"]) & (then["in_events"] <= now["in_events"])
    before, after = (
        ledger["changed"][same].sum() / max(ledger["rows"][same].sum(), 1) for ledger in (then, now)
    )
    if 2 * same.sum() > len(same) and after > JUMP_RATIO * before and after > before + JUMP_POINTS:
        return f"{after:.1%} of the history would be corrected, against {before:.1%} at run {memory.run_id}."
    return None


def objections(now: Summary, last: Summary | None, damaged: str | None, limits: Guardrail) -> list[str]:
    """Reasons to hold the run back. `last` is the last published run on the same series."""
    found, share = [], now["changed_share"]
    if max(now["rows"], last["rows"] if last else 0) >= FEWEST_ROWS:
        if last and _mostly_repeated(now) and not _mostly_repeated(last):
            found.append("Most series now have two rows for one date, as after a load that ran twice.")
        elif damaged:
            found.append(damaged)
    if limits.max_changed_share is not None and share > limits.max_changed_share:
        found.append(f"{share:.2%} of rows would be corrected, over guardrail.max_changed_share.")
    if limits.max_volume_moved is not None and now["volume_moved"] > limits.max_volume_moved:
        found.append(f"{now['volume_moved']:.2%} of volume would be moved, over guardrail.max_volume_moved.")
    if limits.hold_on_shrink and (shrunk := shrinkage(now, last)):
        found.append(shrunk)
    if limits.hold_on_crowded_dates:
        # A date that was published once has been seen, and must not stop every later night.
        seen = {crowd["date"] for crowd in last["crowded_dates"]} if last else set()
        if new := [crowd["date"] for crowd in now["crowded_dates"] if crowd["date"] not in seen]:
            found.append(f"Many series are flagged together on {', '.join(new)}.")
    return found


def look_back(as_of: dt.date, published_until: dt.date | None, today: dt.date) -> str | None:
    if published_until and as_of < min(published_until, today):
        return (
            f"The last run was as of {published_until}, so periods after {as_of} would lose their "
            "corrections. --dry-run looks back without publishing."
        )
    return None


def _mostly_repeated(summary: Summary) -> bool:
    # Runs of 0.1.0 skipped every such series, and stored no total.
    skipped = summary["series_skipped"].get("repeated_dates", 0)
    return 2 * summary.get("series_with_repeated_dates_total", skipped) > summary["series"]
