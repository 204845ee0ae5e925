"""forecastai outliers review, and plot"""

import os
from contextlib import suppress
from pathlib import Path

import click

from forecastai.cli import options
from forecastai.cli.overrides import login_name
from forecastai.cli.terminal import plain
from forecastai.core.ending import settling
from forecastai.core.errors import InputError
lazy from forecastai.core.config_file import load_config
lazy from forecastai.db.connection import open_database
lazy from forecastai.review.evidence import evidence_of
lazy from forecastai.review.series import Bases, read_series
lazy from forecastai.review.web.charts import series_chart
lazy from forecastai.review.web.guard import SECRET_VARIABLE, PrivateLink, SharedAddress
lazy from forecastai.review.web.server import serve

PORT = 8642  # clear of Jupyter's 8888, Dask's 8787 and Airflow's 8080


@click.command()
@options.database_options
@click.option(
    "--port", type=click.IntRange(0, 65_535), default=PORT, show_default=True, help="0 is any free port."
)
@click.option("--author", metavar="NAME", help="Who decides.  [default: your login name]")
@click.option(
    "--public-url", metavar="URL", help="Serve a team at this address, behind a proxy that signs people in."
)
@click.option("--host", metavar="ADDRESS", help="With --public-url, where to listen.  [default: 127.0.0.1]")
def review(
    config: Path | None,
    database_url: str | None,
    port: int,
    author: str | None,
    public_url: str | None,
    host: str | None,
) -> None:
    """Serve a page on which to see the corrections, and keep, accept or change them.

    It prints a private link, listens on this machine only, and runs until Ctrl-C. With --public-url it serves
    whoever the proxy names in X-Forwarded-User, and needs the proxy's secret in FORECASTAI_PROXY_SECRET.

    \b
    Example:  forecastai outliers review --port 9000
    """
    if public_url is not None and author:
        raise click.UsageError("With --public-url, the proxy says who decides. Leave out --author.")
    if host and public_url is None:
        raise click.UsageError("A private link works on this machine only. --host needs --public-url.")

    access = (
        PrivateLink(author or login_name())
        if public_url is None
        else SharedAddress.at(public_url, host, os.environ.get(SECRET_VARIABLE, ""))
    )
    with suppress(KeyboardInterrupt), open_database(database_url, load_config(config).database) as target:

        def announce(link: str, listening: str) -> None:
            advice = f"Point the proxy at {listening}" if public_url else "Open this link"
            click.echo(f"Reviewing {plain(target.name)}. {advice}, and press Ctrl-C to stop:", err=True)
            click.echo(link)

        serve(target, config, access, port, announce)


@click.command()
@click.argument("unique_id", metavar="ID")
@click.option("--output", type=options.FILE, required=True, help="The picture to write: a .png or .svg file.")
@options.database_options
def plot(unique_id: str, output: Path, config: Path | None, database_url: str | None) -> None:
    """Draw one series with its expected range, corrections, events and overrides.

    \b
    Example:  forecastai outliers plot SKU-1042 --output SKU-1042.png
    """
    kind = output.suffix.lower()
    if kind not in (".png", ".svg"):
        raise InputError(f"Cannot tell what to write to {output}. End its name with .png or .svg.")

    loaded = load_config(config)
    with options.ready_database(loaded, database_url) as (connection, tables):
        series = read_series(connection, tables, unique_id, Bases(loaded))
    chart, _ = series_chart(series, evidence_of(series), slice(None), width=1100, title=series.unique_id)
    picture = chart.png() if kind == ".png" else chart.svg()
    try:
        with settling(0):
            output.write_bytes(picture)
    except OSError as error:
        raise InputError(f"Cannot write {output}: {error.strerror}.") from None
    click.echo(f"Drew {plain(unique_id)} in {plain(str(output))}.")
