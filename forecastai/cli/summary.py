"""The summary of a run or of a cleaned file, for people."""

from collections.abc import Iterator, Mapping
from typing import Any

import click

from forecastai.cli.terminal import cell, plain, print_json

SHOWN_DATES = 5


def print_summary(summary: dict[str, Any], as_json: bool) -> None:
    """Print what `outliers.summary.summarise` gave, with whatever of a run's keys were added to it."""
    if as_json:
        print_json(summary)
    else:
        for label, text in _lines(summary):
            click.echo(f"{click.style(label.ljust(10), bold=True)}{plain(text)}")
    for warning in summary["warnings"]:
        click.secho(f"Warning: {plain(warning)}", err=True, fg="yellow")


def _lines(summary: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    def counts(by_name: Mapping[str, int]) -> str:
        return ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in by_name.items())

    def line(label: str, template: str, when: object = True) -> Iterator[tuple[str, str]]:
        if when:
            yield label, template.format_map(summary)

    status = summary.get("status")
    outcomes = {"published": "published", "held_back": "held back, and nothing was published"}
    yield from line("Run", "{run_id}: " + outcomes.get(status or "", ""), status in outcomes)
    yield from line("Run", "a dry run, which wrote nothing", status == "dry_run")
    yield from line("Database", "{database}, table {table}", "database" in summary)
    yield from line("Method", "{detection_method}, corrected by {correction_method}, as of {as_of}", "as_of" in summary)
    judged, skipped = summary["series_by_frequency"], summary["series_skipped"]
    yield "Series", (
        f"{summary['series_judged']:,} judged{f' ({counts(judged)})' if judged else ''}, "
        f"{sum(skipped.values()):,} skipped{f' ({counts(skipped)})' if skipped else ''}"
    )
    yield from line("", "{series_fell_back_to_iqr:,} too short for STL, so judged by IQR", summary["series_fell_back_to_iqr"])
    if segments := summary["series_by_segment"]:
        yield "Segments", ", ".join(f"{name}: {size:,}" for name, size in segments.items())
    yield from line("Points", "{points_flagged:,} flagged and {points_changed:,} changed, of {rows:,} rows")
    yield from line("", "{rows_unfinished:,} left out, as their periods have not ended", summary["rows_unfinished"])
    yield from line("", "{rows_without_key:,} more rows have no id or date, and were left", summary.get("rows_without_key"))
    yield from line("Events", "{points_in_events:,} points, {points_replaced_in_events:,} of them to replace", summary["points_in_events"])
    yield "Volume", f"{summary['volume_moved']:.2%} moved ({cell(float(summary['units_moved']))} units)"
    for at, crowd in enumerate(summary["crowded_dates"][:SHOWN_DATES]):
        yield "" if at else "Together", "{date}: {flagged:,} of {series:,} series flagged".format_map(crowd)
    if len(summary["crowded_dates"]) > SHOWN_DATES:
        yield "", "and earlier dates, which --json lists"
    overrides = summary.get("overrides_applied") or summary.get("overrides_stale")
    yield from line("Overrides", "{overrides_applied:,} applied, {overrides_stale:,} to review", overrides)
    written = "{rows_written:,} rows; outliers: {outliers_added:,} new, {outliers_updated:,} updated, {outliers_removed:,} gone"
    yield from line("Written", written, status == "published")
    if seconds := summary.get("seconds"):
        yield "Time", ", ".join(f"{phase} {taken:.2f} s" for phase, taken in seconds.items())
