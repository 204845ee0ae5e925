"""The Flask application of the review page."""

import base64

import psycopg
from flask import Flask, render_template
from werkzeug.exceptions import HTTPException

from forecastai.core.errors import ForecastaiError, InputError
from forecastai.core.wording import counted
from forecastai.db.connection import explained
from forecastai.review.web import decisions, links, queue, series, words
from forecastai.review.web.canvas import Canvas
from forecastai.review.web.guard import guard
from forecastai.review.web.site import Site

MAX_FORM_BYTES = 64_000  # a decision and its note


def create_app(site: Site, token: str, port: int) -> Flask:
    app = Flask(__name__)
    app.extensions["site"] = site
    # Browsers share cookies between ports, so each page needs a name of its own.
    app.config.update(SESSION_COOKIE_NAME=f"forecastai-{port}", SESSION_COOKIE_SAMESITE="Lax", DEBUG=False)
    guard(app, token)
    for module in (queue, series, decisions):
        app.register_blueprint(module.views)

    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    formats = (words.number, words.rough, words.percent, words.day, words.moment, counted, image)
    app.jinja_env.filters.update({function.__name__: function for function in formats})
    app.jinja_env.globals.update(
        site=site, link=links.link, series_link=links.series_link, row_link=links.row_link
    )

    for name in app.jinja_env.list_templates():  # now, and not during the first view
        app.jinja_env.get_template(name)

    @app.errorhandler(HTTPException)
    def refused(error: HTTPException) -> tuple[str, int]:
        return render_template("problem.html", problem=error.description), error.code or 500

    @app.errorhandler(ForecastaiError)
    def failed(error: ForecastaiError) -> tuple[str, int]:
        return render_template("problem.html", problem=error), 400 if isinstance(error, InputError) else 503

    @app.errorhandler(psycopg.Error)
    def database_failed(error: psycopg.Error) -> tuple[str, int]:
        try:
            with explained(site.target):
                raise error
        except ForecastaiError as explanation:
            return failed(explanation)

    return app


def image(chart: Canvas) -> str:
    """A chart as the `src` of an image, so that a view is whole after one request."""
    return "data:image/svg+xml;base64," + base64.b64encode(chart.svg()).decode()
