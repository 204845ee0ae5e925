"""forecastai outliers run, and runs"""

import datetime as dt
from pathlib import Path

import click

from forecastai.cli import options
from forecastai.cli.summary import print_summary
from forecastai.cli.terminal import print_json, print_table, progress_bars
from forecastai.core.errors import HeldBackError, IncidentError
lazy from forecastai.core.config_file import load_config
lazy from forecastai.db.connection import open_database
lazy from forecastai.db.runs import list_runs
lazy from forecastai.nightly import run as pipeline


@click.command()
@options.database_options
@click.option("--dry-run", is_flag=True, help="Say what would be flagged, and write nothing.")
@click.option("--series", multiple=True, metavar="ID", help="Only this series. Repeat it for more.")
@options.as_of_option
@click.option("--force", is_flag=True, help="Publish even if a guardrail objects.")
@click.option("--afresh", is_flag=True, help="Judge with no regard to what earlier runs settled.")
@options.workers_option
@click.option("--scheduler", metavar="ADDRESS", help="Read and clean on this Dask cluster.")
@options.json_option
def run(
    config: Path | None,
    database_url: str | None,
    dry_run: bool,
    series: tuple[str, ...],
    as_of: dt.date | None,
    force: bool,
    afresh: bool,
    workers: int | None,
    scheduler: str | None,
    as_json: bool,
) -> None:
    """Clean the demand table: write corrected_qty and detected_outliers, and never qty.

    Exits 0 when done, 1 on failure, 2 on bad usage or config, 3 when a guardrail holds the run back, 4
    when another run is under way, and 5 when it has published a new incident under fail_on_incident.

    \b
    Example:  forecastai outliers run --config config/config.yaml
    """
    loaded = load_config(config)
    if not any(rules.enabled for rules in loaded.outlier_detection.rule_sets):
        if as_json:
            print_json({"status": "disabled"})
        else:
            click.echo("Outlier detection is disabled (enabled: false). Nothing was touched.")
        return

    chosen = pipeline.RunOptions(
        as_of, sorted(set(series)) or None, dry_run, force, workers, scheduler, afresh
    )
    with open_database(database_url, loaded.database) as target, progress_bars() as progress:
        summary = pipeline.run(target, loaded.outlier_detection, chosen, progress)
    print_summary(summary, as_json)
    if because := " ".join(summary["held_back_because"]):
        held = "A real run would be held back" if dry_run else "Held back"
        raise HeldBackError(
            f"{held}: {because} The last run's results stand, and new rows have no corrected_qty yet. "
            "Put the cause right and run again. If all is as you mean it, run again with --force."
        )
    if pipeline.exit_code(summary, loaded.outlier_detection):
        raise IncidentError("The run is published, but has a new incident: see `forecastai incidents list`.")


@click.command()
@options.database_options
@click.option(
    "--limit", type=click.IntRange(1, 10**6), default=20, show_default=True, help="How many to list."
)
@options.json_option
def runs(config: Path | None, database_url: str | None, limit: int, as_json: bool) -> None:
    """List the latest runs, failed and held-back ones too.

    \b
    Example:  forecastai outliers runs --limit 5
    """
    with options.ready_database(config, database_url) as (connection, tables):
        found = list_runs(connection, tables, limit)
    if as_json:
        print_json(found)
        return
    rows = []
    for record in found:
        summary = record["summary"] or {}
        seconds = record["finished_at"] and (record["finished_at"] - record["started_at"]).total_seconds()
        counts = [summary.get(key) for key in ("series", "points_flagged", "points_changed", "rows_written")]
        moved = f"{summary['volume_moved']:.2%}" if summary else None
        about = [record["run_id"], record["started_at"], seconds, record["status"]]
        rows.append([*about, record["settings"]["detection_method"], *counts, moved, record["error"]])
    headers = "run started seconds status method series flagged changed written moved error"
    print_table(headers.split(), rows)
