"""Serving the review page."""

import errno
import logging
import socket
from collections.abc import Callable
from pathlib import Path

import waitress

from forecastai.core.errors import ForecastaiError
from forecastai.db.connection import Target
from forecastai.review.series import rehearse
from forecastai.review.web.app import MAX_FORM_BYTES, create_app
from forecastai.review.web.guard import Access
from forecastai.review.web.site import Site

THREADS = 12  # each takes a connection. A compiling detector or a waiting decision holds up only its own.

log = logging.getLogger(__name__)


def open_site(target: Target, config: Path | None) -> Site:
    """Check the database, and make the detectors in use ready."""
    site = Site(target, config)
    tables = site.tables
    if not tables.indexed:
        columns = f"({', '.join(tables.key.names)}, {tables.date.name})"
        log.warning("%s has no index on %s, so each view reads all of it.", tables.demand.label, columns)
    with site.database() as connection:
        basis = site.bases.of(connection, tables, None)
        site.attributes(connection)
    for rules in basis.settings.rule_sets:
        if rules.enabled:
            rehearse(basis, rules)
            site.compiled.add(rules.detection_method)
    return site


def serve(
    target: Target, config: Path | None, access: Access, port: int, announce: Callable[[str, str], None]
) -> None:
    """Once ready, `announce` the page's link and where it listens. Then answer until interrupted."""
    try:
        family = socket.AF_INET6 if ":" in access.host else socket.AF_INET
        listener = socket.create_server((access.host, port), family=family)
    except OSError as error:
        why = "it is in use" if error.errno == errno.EADDRINUSE else error.strerror
        advice = "Choose another with --port, or any free one with --port 0."
        raise ForecastaiError(f"Cannot listen on {access.host}, port {port}: {why}. {advice}") from None
    with listener:
        port = listener.getsockname()[1]
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # it warns whenever a request waits
        server = waitress.create_server(
            create_app(open_site(target, config), access, port),
            sockets=[listener],
            threads=THREADS,
            max_request_body_size=MAX_FORM_BYTES,
            url_prefix=access.prefix,
            ident="forecastai",
        )
        announce(access.link(port), f"{access.host}:{port}")
        server.run()
