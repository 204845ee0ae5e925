"""The summary of a run or of a cleaned file, for people."""

from collections.abc import Iterator, Mapping
from typing import Any

import click

from forecastai.cli.terminal import cell, plain, print_json

SHOWN_DATES = 5
STATUSES = {
    "published": "{run_id}, published",
    "held_back": "{run_id}, held back: nothing was published",
    "dry_run": "a dry run, which wrote nothing",
}


def print_summary(summary: dict[str, Any], as_json: bool) -> None:
    """Print what `engine.summary.summarise` gave, with whatever of a run's keys were added to it."""
    if as_json:
        print_json(summary)
    else:
        for label, text in _lines(summary):
            click.echo(f"{click.style(label.ljust(10), bold=True)}{plain(text)}")
    for warning in summary["warnings"]:
        click.secho(f"Warning: {plain(warning)}", err=True, fg="yellow")


def _lines(summary: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    def by(key: str) -> str:
        parts = [f"{count:,} {name.replace('_', ' ')}" for name, count in summary[key].items()]
        return f" ({', '.join(parts)})" if parts else ""

    def line(label: str, template: str, *needs: str) -> Iterator[tuple[str, str]]:
        """A line that is shown if any of the keys that it `needs` has something to say."""
        if any(summary.get(key) for key in needs):
            yield label, template.format_map(summary)

    yield from line("Run", STATUSES.get(summary.get("status", ""), ""), "status")
    yield from line("Database", "{database}, table {table}", "database")
    yield from line("Method", "{detection_method}, corrected by {correction_method}, as of {as_of}", "as_of")
    judged = f"{summary['series_judged']:,} judged{by('series_by_frequency')}"
    yield "Series", f"{judged}, {sum(summary['series_skipped'].values()):,} skipped{by('series_skipped')}"
    yield from line("", "{series_fell_back_to_iqr:,} judged by IQR, not STL", "series_fell_back_to_iqr")
    if segments := summary["series_by_segment"]:
        yield "Segments", ", ".join(f"{name}: {size:,}" for name, size in segments.items())
    yield from line(
        "Points", "{points_flagged:,} flagged and {points_changed:,} changed, out of {rows:,}", "rows"
    )
    yield from line("", "{rows_unfinished:,} left out, as their periods have not ended", "rows_unfinished")
    yield from line("", "{rows_with_stray_dates:,} set aside, for their stray dates", "rows_with_stray_dates")
    yield from line("", "{rows_without_key:,} more rows have no id or date", "rows_without_key")
    if in_events := summary["points_in_events"]:
        replaced = summary["points_replaced_in_events"]
        yield "Events", f"{in_events:,} points{by('points_by_event_kind')}, {replaced:,} to replace"
    yield "Volume", f"{summary['volume_moved']:.2%} moved ({cell(float(summary['units_moved']))} units)"
    for at, crowd in enumerate(summary["crowded_dates"][:SHOWN_DATES]):
        yield "" if at else "Together", "{date}: {flagged:,} of {series:,} series flagged".format_map(crowd)
    if len(summary["crowded_dates"]) > SHOWN_DATES:
        yield "", "and earlier dates, which --json lists"
    for at, incident in enumerate(summary["incidents"][:SHOWN_DATES]):
        yield "" if at else "Incidents", incident["words"]
    if (more := len(summary["incidents"]) - SHOWN_DATES) > 0:
        yield "", f"and {more:,} earlier, which --json lists"
    overrides = "{overrides_applied:,} applied, {overrides_stale:,} to review"
    yield from line("Overrides", overrides, "overrides_applied", "overrides_stale")
    if summary.get("status") == "published":
        outliers = "{outliers_added:,} new, {outliers_updated:,} updated, {outliers_removed:,} gone"
        yield "Written", f"{summary['rows_written']:,} rows; outliers: {outliers.format_map(summary)}"
    if seconds := summary.get("seconds"):
        yield "Time", ", ".join(f"{phase} {taken:.2f} s" for phase, taken in seconds.items())
