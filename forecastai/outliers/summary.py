"""A tally as users see it: plain figures, and the warnings that they call for."""

from typing import Any

from forecastai.outliers.tally import Tally
from forecastai.panel import to_date

MANY_FLAGGED = 0.10  # of judged points: real faults are far rarer, so the method does not fit the data
MANY_IN_EVENTS = 0.75  # of judged points: promotions take up to half
# A date is crowded when a fifth of its series are flagged, several times the rate of other dates.
CROWDED_SHARE, CROWDED_RATIO, CROWDED_SERIES = 0.2, 3.0, 5
MAX_NAMED = 20  # series or dates in one list


def crowded_dates(tally: Tally) -> list[dict[str, Any]]:
    """Dates on which many series are flagged together, latest first."""
    crowded = []
    for day, flagged in sorted(tally.flagged_by_day.items(), reverse=True):
        judged = tally.judged_by_day[day]
        elsewhere = (tally.points_flagged - flagged) / max(tally.points_judged - judged, 1)
        if flagged >= max(CROWDED_SERIES, judged * max(CROWDED_SHARE, CROWDED_RATIO * elsewhere)):
            crowded.append({"date": to_date(day).isoformat(), "flagged": flagged, "series": judged})
    return crowded


def summarise(tally: Tally) -> dict[str, Any]:
    """The part of the JSON summary that every entrance shares. docs/operations.md lists the keys."""
    return {
        "series": tally.series,
        "series_judged": tally.series_judged,
        "series_skipped": dict(sorted(tally.series_skipped.items())),
        "series_by_frequency": dict(sorted(tally.series_by_frequency.items())),
        "series_by_segment": dict(tally.series_by_segment),
        "series_fell_back_to_iqr": tally.series_fell_back,
        "series_with_repeated_dates": sorted(tally.series_with_repeated_dates)[:MAX_NAMED],
        "rows": tally.rows,
        "rows_unfinished": tally.rows_unfinished,
        "points_judged": tally.points_judged,
        "points_flagged": tally.points_flagged,
        "points_changed": tally.points_changed,
        "points_in_events": tally.points_in_events,
        "points_by_event_kind": dict(sorted(tally.points_by_event_kind.items())),
        "points_replaced_in_events": tally.points_replaced_in_events,
        "changed_share": tally.changed_share,
        "units_moved": min(tally.units_moved, 1e308),  # JSON has no infinity
        "volume_moved": min(tally.volume_moved, 1e308),
        "crowded_dates": crowded_dates(tally)[:MAX_NAMED],
        "warnings": warnings(tally),
    }


def warnings(tally: Tally) -> list[str]:
    found = []
    detected = tally.points_flagged - tally.points_replaced_in_events
    if detected > MANY_FLAGGED * tally.points_judged:
        found.append(
            f"{detected / tally.points_judged:.0%} of judged points are flagged. Over {MANY_FLAGGED:.0%} "
            "means that the method does not suit this data; `forecastai outliers evaluate` compares them."
        )
    if 2 * tally.points_clipped_in_place > tally.points_flagged:
        found.append(
            f"{tally.points_clipped_in_place:,} of {tally.points_flagged:,} flagged points lie inside their "
            "bounds, so `clip` leaves them as they are. `correction_method: expected` would correct them."
        )
    if tally.series_off_season:
        found.append(
            f"stl_residuals.seasonal_period does not fit the dates of {tally.series_off_season:,} series. "
            "Set it to `auto`."
        )
    if repeated := sorted(tally.series_with_repeated_dates):
        more = f" and {len(repeated) - MAX_NAMED:,} more" if len(repeated) > MAX_NAMED else ""
        names = ", ".join(map(repr, repeated[:MAX_NAMED]))
        found.append(f"Left uncorrected, for having two rows for one date: {names}{more}.")
    if off_calendar := tally.series_skipped["off_calendar"]:
        found.append(f"The dates of {off_calendar:,} series do not fit the `frequency` setting.")
    if empty := [name for name, size in tally.series_by_segment.items() if not size]:
        found.append(f"No series is in these segments: {', '.join(empty)}.")
    if shared := tally.periods_with_several_rows:
        found.append(f"Periods left unjudged, for having rows on several dates: {shared:,}.")
    if tally.events_unmatched:
        found.append(f"Events for a series that is not in the data: {tally.events_unmatched:,}.")
    if unused := sorted(kind for kind, size in tally.points_by_event_kind.items() if not size):
        found.append(
            f"These kinds have a policy, but no event of theirs covers a point: {', '.join(unused)}."
        )
    if tally.points_in_events > MANY_IN_EVENTS * tally.points_judged > 0:
        found.append(
            f"Events cover most periods ({tally.points_in_events:,}), which leaves little to judge by. "
            "An event of one day covers its whole week, month or quarter."
        )
    if tally.rows and not tally.points_judged and tally.series_skipped["disabled"] < tally.series:
        found.append("No point was judged, so nothing is corrected. See why the series were skipped.")
    return found
