"""Serving the review page on loopback."""

import errno
import logging
import secrets
import socket
from collections.abc import Callable

import waitress

from forecastai.core.errors import ForecastaiError
from forecastai.core.settings import Config
from forecastai.db.connection import Target, transaction
from forecastai.db.schema.tables import inspect_tables
from forecastai.review.series import Bases, rehearse
from forecastai.review.web.app import MAX_FORM_BYTES, create_app
from forecastai.review.web.charts import runs_chart
from forecastai.review.web.site import Site

HOST = "127.0.0.1"
THREADS = 6  # a browser's connections to one host, so a compiling detector holds up no other view

log = logging.getLogger(__name__)


def open_site(target: Target, config: Config, author: str) -> Site:
    """Check the database, and make the detectors in use ready."""
    bases = Bases(config)
    with transaction(target) as connection:
        tables = inspect_tables(connection, target.settings)
        settings = bases.of(connection, tables, None).settings
    if not tables.indexed:
        columns = f"({', '.join(tables.key.names)}, {tables.date.name})"
        log.warning("%s has no index on %s, so each view reads all of it.", tables.demand.label, columns)
    in_use = [rules for rules in settings.rule_sets if rules.enabled]
    for rules in in_use:
        rehearse(rules)
    runs_chart(["Run 1"], [1]).svg()  # the first chart loads the fonts
    return Site(target, tables, bases, author, compiled={rules.detection_method for rules in in_use})


def serve(target: Target, config: Config, author: str, port: int, announce: Callable[[str], None]) -> None:
    """Call `announce` with the page's link once it is ready, and answer until interrupted."""
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        why = "it is in use" if error.errno == errno.EADDRINUSE else error.strerror
        advice = "Choose another with --port, or any free one with --port 0."
        raise ForecastaiError(f"Cannot listen on port {port}: {why}. {advice}") from None
    with listener:
        port, token = listener.getsockname()[1], secrets.token_urlsafe(32)
        app = create_app(open_site(target, config, author), token, port)
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # it warns whenever a request waits
        server = waitress.create_server(
            app, sockets=[listener], threads=THREADS, max_request_body_size=MAX_FORM_BYTES, ident="forecastai"
        )
        announce(f"http://{HOST}:{port}/?token={token}")
        server.run()
