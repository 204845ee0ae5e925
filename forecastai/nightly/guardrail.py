"""Deciding whether a run looks too different from the last one to publish."""

import datetime as dt

from forecastai.core.settings import Guardrail
from forecastai.db.runs import Summary

# A jump is both large against the baseline and large in itself, on enough rows not to be chance.
JUMP_RATIO, JUMP_POINTS, JUMP_ROWS = 2.0, 0.05, 1000


def shrinkage(now: Summary, last: Summary | None) -> str | None:
    if last and 2 * now["rows"] <= last["rows"]:
        return f"The table has shrunk from {last['rows']:,} rows at run {last['run_id']} to {now['rows']:,}."
    return None


def _mostly_repeated(summary: Summary) -> bool:
    # Runs of 0.1.0 skipped every such series, and stored no total.
    skipped = summary["series_skipped"].get("repeated_dates", 0)
    return 2 * summary.get("series_with_repeated_dates_total", skipped) > summary["series"]


def objections(now: Summary, baseline: Summary | None, last: Summary | None, limits: Guardrail) -> list[str]:
    """Reasons to hold the run back.

    `last` is the last published run on the same scope, and `baseline` the last with the same settings too.
    """
    found, share = [], now["changed_share"]
    if baseline and now["rows"] >= JUMP_ROWS:
        before = baseline["changed_share"]
        if share > JUMP_RATIO * before and share > before + JUMP_POINTS:
            found.append(
                f"{share:.1%} of rows would be corrected, against {before:.1%} at run {baseline['run_id']}."
            )
        # A load that ran twice repeats a date in every series, and doubles its demand downstream.
        if _mostly_repeated(now) and not _mostly_repeated(baseline):
            found.append("Most series now have two rows for one date, as after a load that ran twice.")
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
