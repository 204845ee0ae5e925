"""The Flask application of the review page."""

import base64
import re

from flask import Flask, render_template
from markupsafe import Markup, escape
from werkzeug.exceptions import HTTPException

from forecastai.core.errors import ForecastaiError, InputError
from forecastai.core.wording import counted
from forecastai.review.web import bulk, compare, decisions, incidents, links, overview, queue, series, words
from forecastai.review.web.guard import Access, guard
from forecastai.review.web.picture import Picture
from forecastai.review.web.site import Site

MAX_FORM_BYTES = 64_000  # a decision and its note


def create_app(site: Site, access: Access, port: int) -> Flask:
    app = Flask(__name__)
    app.extensions["site"] = site
    app.config.update(DEBUG=False)
    guard(app, access, port)
    app.before_request(site.follow_config)
    for module in (overview, incidents, queue, bulk, series, compare, decisions):
        app.register_blueprint(module.views)

    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    formats = (words.number, words.rough, words.percent, words.day, words.moment, counted, image, with_code)
    app.jinja_env.filters.update({function.__name__: function for function in formats})
    app.jinja_env.globals.update(
        site=site, links=links, decided=words.decided, told=decisions.told, draft_for=decisions.draft_for
    )
    for name in app.jinja_env.list_templates():  # now, and not during the first view
        app.jinja_env.get_template(name)

    @app.errorhandler(HTTPException)
    def refused(error: HTTPException) -> tuple[str, int]:
        return render_template("problem.html", problem=error.description), error.code or 500

    @app.errorhandler(ForecastaiError)
    def failed(error: ForecastaiError) -> tuple[str, int]:
        status = 400 if isinstance(error, InputError) else 503
        return render_template("problem.html", problem=str(error), passing=status == 503), status

    return app


def image(chart: Picture) -> str:
    """A chart as the `src` of an image, so that a view is whole after one request."""
    return Markup("data:image/svg+xml;base64," + base64.b64encode(chart.svg()).decode())


def with_code(message: str) -> Markup:
    """A message of ours, whose commands are in backquotes."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(message))))
