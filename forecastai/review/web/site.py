"""What one running page knows: its database, and its config file as that is now."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import psycopg
from flask import current_app, g, render_template

from forecastai.core.config_file import load_config
from forecastai.core.errors import ForecastaiError, InputError
from forecastai.core.settings import Config
from forecastai.db import runs
from forecastai.db.connection import Connection, Target, connect, explained
from forecastai.db.decisions.bulk import attribute_values
from forecastai.db.decisions.undoing import last_decision
from forecastai.db.pool import Pool
from forecastai.db.schema.tables import inspect_tables
from forecastai.review.series import Bases
from forecastai.review.web.sharing import Sharing

OFFERED_VALUES = 300  # of an attribute; others can be typed


class Site:
    def __init__(self, target: Target, config_path: Path | None) -> None:
        self.target, self._path = target, config_path
        self._stamp, self.bases = self._stamp_now(), Bases(load_config(config_path))
        self.config_problem: str | None = None
        self.compiled: set[str] = set()  # detectors that now answer at once
        self._attributes: tuple[object, dict[str, list[str]]] = ((), {})  # with the run that they are from
        self._pool, self._sharing = Pool(target), Sharing()
        with self._pool.transaction() as connection:
            self.tables = inspect_tables(connection, target.settings)

    def follow_config(self) -> None:
        """Take up an edit to the config file."""
        if (stamp := self._stamp_now()) == self._stamp:
            return
        try:
            self._use(load_config(self._path))
        except InputError as error:
            self.config_problem = (
                f"The page still uses the earlier config, as the edited one has a mistake. {error}"
            )
        self._stamp = stamp

    @contextmanager
    def database(self) -> Iterator[Connection]:
        """A transaction, whose failure is a ForecastaiError that a planner can pass on."""
        try:
            with explained(self.target), self._pool.transaction() as connection:
                yield connection
        except InputError:
            raise
        except ForecastaiError as error:
            raise ForecastaiError(self._diagnosis() or str(error)) from None

    def scan[T](self, read: Callable[..., T], connection: Connection, *arguments: object) -> T:
        """`read(connection, tables, *arguments)`, for a transaction that has written nothing."""
        work = partial(read, connection, self.tables, *arguments)
        return self._sharing.answer(repr((read, arguments)), work)

    def attributes(self, connection: Connection) -> dict[str, list[str]]:
        """Each attribute of the series, with its first values."""
        known, run = self._attributes, runs.last_run_on(connection, self.tables, None)
        if known[0] != run:
            known = self._attributes = (run, attribute_values(connection, self.tables, OFFERED_VALUES))
        return known[1]

    def _use(self, config: Config) -> None:
        self.bases, self.config_problem = Bases(config), None
        if config.database != self.target.settings:
            self.config_problem = "The config's `database` section has changed. Restart the page to use it."

    def _stamp_now(self) -> tuple[int, int] | None:
        try:
            found = self._path and self._path.stat()
        except OSError:
            return None
        return (found.st_mtime_ns, found.st_size) if found else None

    def _diagnosis(self) -> str | None:
        """Why the database fails, if it is away or its tables are not as they were."""
        try:
            with connect(self.target) as connection:
                try:
                    self.tables = inspect_tables(connection, self.target.settings)
                except ForecastaiError as error:
                    return f"The tables have changed since this page was started. {error}"
        except ForecastaiError, psycopg.OperationalError:
            return (
                f"The database does not answer: {self.target.name}. Decisions that were stored are safe. "
                "Reload this page when it is running again."
            )
        except psycopg.Error:
            pass
        return None


def site() -> Site:
    return current_app.extensions["site"]


def page(connection: Connection, template: str, **values: Any) -> str:
    """A whole view, with this person's last decision to undo."""
    return render_template(template, undoable=last_decision(connection, site().tables, g.person), **values)
