"""forecastai incidents list and decide"""

from pathlib import Path
from typing import Any, get_args

import click

from forecastai.cli import options
from forecastai.cli.listing import Listing, listing_options
from forecastai.cli.overrides import login_name
from forecastai.cli.terminal import plain
from forecastai.core.wording import counted
lazy from forecastai.core.config_file import load_config
lazy from forecastai.core.incident import Status
lazy from forecastai.db.decisions.incident_rows import decide_incident
lazy from forecastai.db.decisions.incidents import list_incidents
lazy from forecastai.engine.events import KEEP, policies

SHOWN = ("id", "kind", "status", "decision", "words")
DECIDED = ("decision", "decided_by", "decided_at", "note")


@click.group()
def incidents() -> None:
    """See what broke in the feed, and say what it was."""


@incidents.command("list")
@options.database_options
@click.option("--all", "closed_too", is_flag=True, help="Those that are over too.")
@listing_options
def list_(config: Path | None, database_url: str | None, closed_too: bool, listing: Listing) -> None:
    """List the open incidents, latest first.

    \b
    Example:  forecastai incidents list --all
    """
    with options.ready_database(config, database_url) as (connection, tables):
        found = list_incidents(
            connection, tables, get_args(Status) if closed_too else ["open"], listing.fetch
        )
    rows = [incident.as_json() | {key: record[key] for key in DECIDED} for incident, record in found]
    if listing.form != "json":
        for row in rows:
            row["scope"] = ", ".join(map("=".join, row["scope"].items()))
    every = (
        "id",
        "kind",
        "first_date",
        "last_date",
        "scope",
        "series",
        "factor",
        "status",
        "words",
        *DECIDED,
    )
    listing.show(rows, SHOWN, every, "incidents")


@incidents.command()
@click.argument("incident_id", metavar="ID", type=click.IntRange(1, 2**63 - 1))
@click.option("--fault", is_flag=True, help="The data was wrong: hold its corrections.")
@click.option("--real", is_flag=True, help="It was real demand: leave its rows as they are.")
@click.option(
    "--event", metavar="KIND", help="It was an event, such as a promotion or `closed`: declare that."
)
@click.option("--clear", is_flag=True, help="Take the decision back.")
@click.option("--reason", metavar="TEXT", help="Why, for whoever looks later.")
@click.option("--author", metavar="NAME", help="Who decided.  [default: your login name]")
@options.database_options
def decide(
    incident_id: int,
    event: str | None,
    reason: str | None,
    author: str | None,
    config: Path | None,
    database_url: str | None,
    **flags: bool,
) -> None:
    """Settle all of an incident's rows at once, and those that it gains while it lasts.

    \b
    Example:  forecastai incidents decide 12 --event closed --reason "Refit"
    """
    event = event and event.strip().lower()
    verdicts: list[Any] = [name for name, given in {**flags, "event": event}.items() if given]
    if len(verdicts) != 1:
        raise click.UsageError("Give one of --fault, --real, --event KIND and --clear.")

    loaded = load_config(config)
    kept = bool(event and policies([event], loaded.outlier_detection)[0] >= KEEP)
    with options.ready_database(loaded, database_url) as (connection, tables):
        incident, rows = decide_incident(
            connection, tables, incident_id, verdicts[0], author or login_name(), reason, event, kept
        )
    done = f"is decided ({incident.decision})" if incident.decision else "is undecided again"
    click.echo(plain(f"Incident {incident_id} {done}, for {counted(rows, 'row')}."))
