"""forecastai demo"""

import shlex
import shutil
import sys
from pathlib import Path

import click

from forecastai.cli.summary import print_summary
from forecastai.cli.terminal import print_table, progress_bars
lazy from forecastai.demo.run import run_demo

SHOWN = ("unique_id", "date", "qty", "corrected_qty", "reason")
LARGEST = 8


@click.command()
def demo() -> None:
    """Clean synthetic demand on a private PostgreSQL, and show what to try next.

    It starts afresh each time, and touches no other database.

    \b
    Example:  forecastai demo
    """
    click.echo(
        "Synthetic weekly demand of 12 stores and 10 items, with planted faults and two broken feeds.\n"
    )
    with progress_bars() as progress:
        done = run_demo(progress)
    print_summary(done.summary, as_json=False)
    others = len(done.outliers) - done.found
    click.echo(f"\nIt found {done.found} of {done.planted} planted faults and flagged {others} other points.")
    click.echo(
        f"Chocolate and eggs peak before Easter, which is real: {done.easter_kept} of the {done.easter_rows} "
        "rows of those weeks were kept."
    )
    click.echo("The largest corrections:\n")
    print_table(SHOWN, [[row[name] for name in SHOWN] for row in done.outliers[:LARGEST]])
    program, first = _program(), done.outliers[0]
    click.echo(f"""
Try next:
  {program} incidents list --database-url demo
  {program} outliers list --where store=07 --database-url demo
  {program} outliers override {first["unique_id"]} {first["date"]} --keep --database-url demo
  {program} outliers clean your-file.csv --output cleaned.csv

See and review these corrections in a browser:
  {program} outliers review --database-url demo""")


def _program() -> str:
    """How to call us again from the user's shell, which may not have our environment on its PATH."""
    called = Path(sys.argv[0])
    if called.name != "forecastai":
        return f"{shlex.quote(sys.executable)} -m forecastai"
    on_path = shutil.which("forecastai")
    return "forecastai" if on_path and called.samefile(on_path) else shlex.quote(sys.argv[0])
