"""Writing to the terminal: results on stdout, progress on stderr, and users' text only as text."""

import datetime as dt
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click
lazy from rich.console import Console
lazy from rich.progress import Progress, TaskID


def plain(text: str, lines: bool = False) -> str:
    """`text` with control characters spelled out, so that an id cannot drive the terminal."""
    return "".join(c if c.isprintable() or (lines and c == "\n") else ascii(c)[1:-1] for c in text)


def tell(remark: str) -> None:
    click.echo(plain(remark), err=True)


def print_json(value: Any) -> None:
    click.echo(json.dumps(value, indent=2, allow_nan=False, default=lambda moment: moment.isoformat()))


def print_table(headers: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    """Aligned columns that are never cut short, with numbers to the right."""
    numeric = [any(isinstance(row[at], int | float) for row in rows) for at in range(len(headers))]
    lines = [list(headers), *([cell(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for number, line in enumerate(lines):
        cells = (
            t.rjust(w) if right else t.ljust(w) for t, w, right in zip(line, widths, numeric, strict=True)
        )
        click.secho("  ".join(cells).rstrip(), bold=number == 0)


def cell(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, dt.datetime):
        return value.astimezone().strftime("%Y-%m-%d %H:%M")
    if isinstance(value, float):
        return f"{value:,.2f}".rstrip("0").rstrip(".") if 1 <= abs(value) < 1e15 else f"{value:.3g}"
    return f"{value:,}" if isinstance(value, int) else plain(str(value))


@contextmanager
def progress_bars() -> Iterator[Callable[[str, int, int], None]]:
    """A function of (phase, done, total) that draws one bar for each phase, on a terminal only."""
    if not sys.stderr.isatty():
        yield lambda phase, done, total: None
        return
    tasks: dict[str, TaskID] = {}
    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bars:

        def show(phase: str, done: int, total: int) -> None:
            if phase not in tasks:
                tasks[phase] = bars.add_task(phase.capitalize())
            bars.update(tasks[phase], completed=done, total=total)

        yield show
