"""The report of `outliers evaluate`, for a terminal of 100 columns."""

import textwrap
from collections.abc import Sequence

import click

from forecastai.cli.terminal import plain, print_table
from forecastai.evaluation.advice import ALL, Group
from forecastai.evaluation.candidates import CURRENT, NONE
from forecastai.evaluation.comparison import describe_skips
from forecastai.evaluation.evaluate import Report
from forecastai.evaluation.intervals import Figure

WIDTH = 100
# Each measure's heading and format.
COLUMNS = {
    "error": ("error", ".3f"),
    "error_vs_none": ("vs none", "+.1%"),
    "error_vs_current": ("vs current", "+.1%"),
    "bias": ("bias", "+.1%"),
    "precision": ("precision", ".2f"),
    "recall": ("recall", ".2f"),
    "error_left": ("error left", ".2f"),
    "volume_moved": ("moved", ".1%"),
}
FORECASTS, CLEANING = list(COLUMNS)[:4], list(COLUMNS)[4:]


def print_report(report: Report) -> None:
    groups, advice = report["groups"], report["recommendation"]
    left_out = f" Left out: {describe_skips(report['skipped'])}." if report["skipped"] else ""
    click.echo(f"{plain(report['source'])}, as of {report['as_of']}, seed {report['seed']}")
    for paragraph in report["outlook"]:
        click.echo()
        _say(plain(paragraph))
    click.echo()
    _say(
        f"Compared {groups[ALL]['series']:,} series on {report['forecasts_scored']:,} forecast periods."
        f"{left_out} Brackets are {report['confidence']:.0%} intervals."
    )
    _heading("Forecasts from the cleaned history, against raw actuals (lower error is better)")
    _table(groups[ALL], FORECASTS, with_intervals=FORECASTS[1:])
    _heading("Recovery of planted faults, and volume moved in the real history")
    _table(groups[ALL], CLEANING, with_intervals=CLEANING)
    for kind, group in groups.items():
        if kind != ALL and len(groups) > 2:
            _heading(f"{kind.capitalize()} demand: {group['series']:,} series")
            _table(group, [key for key in COLUMNS if key != "error_vs_current"], ["error_vs_none"])
        elif kind != ALL:
            click.echo(f"\nAll of these series have {kind} demand.")
    if advice["ruled_out"]:
        _heading("Ruled out")
        for name, why in advice["ruled_out"].items():
            click.echo(f"{name} {why}.")
    action = {NONE: "correct nothing", CURRENT: "keep the current config"}
    _heading("Recommendation: " + action.get(advice["candidate"], f"use {advice['candidate']}"))
    _say(advice["explanation"])
    click.echo(f"\n{advice['yaml']}", nl=False)


def _table(group: Group, keys: Sequence[str], with_intervals: Sequence[str]) -> None:
    figures = group["candidates"]
    columns = []
    for key in keys:
        heading, spec = COLUMNS[key]
        # A baseline is not compared with itself.
        column = [None if key == f"error_vs_{name}" else own[key] for name, own in figures.items()]
        values = [value_text(figure, spec) for figure in column]
        spans = [interval_text(figure, spec) if key in with_intervals else "" for figure in column]
        if any(spans):
            columns.append([heading, *map(" ".join, zip(_to_the_right(values), spans, strict=True))])
        else:
            columns.append(_to_the_right([heading, *values]))
    headers, *rows = zip(["cleaning", *figures], *columns, strict=True)
    print_table(headers, rows)


def value_text(figure: Figure | None, spec: str) -> str:
    return "-" if figure is None or figure["value"] is None else format(figure["value"], spec)


def interval_text(figure: Figure | None, spec: str) -> str:
    if figure is None or figure["low"] == figure["high"]:
        return ""
    return f"[{figure['low']:{spec}}, {figure['high']:{spec}}]".replace("%", "")


def _to_the_right(cells: list[str]) -> list[str]:
    return [cell.rjust(max(map(len, cells))) for cell in cells]


def _heading(text: str) -> None:
    click.secho(f"\n{text}", bold=True)


def _say(text: str) -> None:
    click.echo(textwrap.fill(text, WIDTH, break_on_hyphens=False))
