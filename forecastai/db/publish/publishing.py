"""Turning staged rows into corrected_qty and detected_outliers, inside the caller's transaction."""

from collections.abc import Sequence
from dataclasses import dataclass

from psycopg import Cursor, errors, sql

from forecastai.core.errors import ForecastaiError
from forecastai.db import locks
from forecastai.db.connection import Connection, set_local
from forecastai.db.publish.snapshots import Snapshot
from forecastai.db.schema.column_types import as_stored
from forecastai.db.schema.tables import Tables, statement

DEADLOCK_TRIES = 3  # an ETL that updates rows in another order than ours can deadlock with us
# `s` is staged by this run. Said three times in a way that the planner cannot see through, it expects a
# handful of rows, whatever its statistics. It then always hashes the staged rows, or loops over them,
# rather than the demand table.
OURS = "(s.run_id + 0, s.run_id + 1, s.run_id + 2) = ({run}, {run} + 1, {run} + 2)"


@dataclass(frozen=True)
class Published:
    rows_written: int = 0
    outliers_added: int = 0
    outliers_updated: int = 0
    outliers_removed: int = 0
    overrides_applied: int = 0
    overrides_stale: int = 0


class Publisher:
    """The steps of publishing the rows staged under `run_id`, which lie within `series` (None is all)."""

    def __init__(
        self, connection: Connection, tables: Tables, run_id: int, series: Sequence[str] | None
    ) -> None:
        self.connection, self.tables, self.run_id, self.series = connection, tables, run_id, series
        chosen = as_stored(sql.SQL("chosen.value"), tables.corrected)
        self.undisturbed = False
        self.ours = tables.sql(OURS, run=run_id)
        self.decided = tables.sql(
            statement("publish/decided"), ours=self.ours, own=tables.in_own(series), chosen_as_stored=chosen
        )

    def publish_run(self, snapshot: Snapshot, shares: int, first_bare_page: int | None) -> Published:
        """Make both tables whole for the scope of a run that read `snapshot` and staged `shares`.

        `first_bare_page` is where rows with no corrected_qty start, or None if lapsed rows were not staged.
        """
        locks.wait_for(self.connection, locks.WRITING, self.tables.own_schema)
        # If nobody but our shares has written, the table is as we read it and need not be searched again.
        self.undisturbed = first_bare_page is not None and snapshot.writers_since(self.connection) == shares
        for _ in range(DEADLOCK_TRIES - 1):
            try:
                with self.connection.transaction():
                    return self._publish_run(first_bare_page)
            except errors.DeadlockDetected:
                self.undisturbed = False
        return self._publish_run(first_bare_page)

    def _publish_run(self, first_bare_page: int | None) -> Published:
        own, scope = self.tables.in_own(self.series), self.tables.in_series(self.series)
        if self.undisturbed:
            written = self.write_rows()
            if first_bare_page:
                place = f"({first_bare_page},0)"
                scope = self.tables.sql("{scope} AND d.ctid >= {place}::tid", scope=scope, place=place)
            written += self._execute("copy_to_bare_rows", scope).rowcount
        else:
            self._stage_late_overrides(own)
            written = self.step("reset_rows", scope)[0] + self.write_rows()
        outliers, overrides = self.record_outliers(own), self.step("review_overrides", own)
        self.connection.execute(self.tables.sql("DELETE FROM {staging}"))  # with what killed runs left
        return Published(written, *outliers, *overrides)

    def write_rows(self) -> int:
        scope = None if self.tables.indexed else self.series
        written, undone = self.step("write_rows", self.tables.in_series(scope), lookups=self.tables.indexed)
        if undone:
            table, column = self.tables.demand.label, self.tables.corrected.name
            raise ForecastaiError(
                f"A trigger on {table} overwrites {column}, so corrections cannot be stored."
            )
        return written

    def record_outliers(self, scope: sql.Composable, lookups: bool = False) -> tuple[int, int, int]:
        """The rows added to, updated in and removed from detected_outliers."""
        (repeated,) = self.step("drop_repeated_outliers", scope, lookups)
        added, updated, removed = self.step("record_outliers", scope, lookups)
        return added, updated, removed + repeated

    def step(self, name: str, scope: sql.Composable, lookups: bool = False) -> tuple:
        """Run db/sql/NAME.sql and return its one row."""
        return self._execute(name, scope, lookups).fetchall()[0]

    def _execute(self, name: str, scope: sql.Composable, lookups: bool = False) -> Cursor:
        self.plan(lookups)
        query = self.tables.sql(
            statement(f"publish/{name}"),
            run=self.run_id,
            ours=self.ours,
            decided=self.decided,
            scope=scope,
            lookups=lookups,
            undisturbed=self.undisturbed,
            # A NULL qty cannot be copied to a column that refuses NULL.
            storable=self.tables.sql("{d_qty} IS NOT NULL" if self.tables.corrected.not_null else "true"),
        )
        return self.connection.execute(query)

    def plan(self, lookups: bool) -> None:
        """Allow only joins that stay linear however wrong the planner is about the staging table's size.

        Those are hash joins and, with `lookups`, loops over an index.
        """
        set_local(self.connection, enable_nestloop="on" if lookups else "off", enable_mergejoin="off")

    def _stage_late_overrides(self, own: sql.Composable) -> None:
        unstaged = """SELECT unique_id, date FROM {overrides} d WHERE {own}
                      EXCEPT SELECT unique_id, date FROM {staging} WHERE run_id = {run}"""
        query = self.tables.sql(unstaged, own=own, run=self.run_id)
        if keys := self.connection.execute(query).fetchall():
            ids, dates = map(list, zip(*keys, strict=True))
            self.plan(self.tables.indexed)
            stage = statement("publish/stage_late_overrides")
            self.connection.execute(self.tables.sql(stage, run=self.run_id, ids=ids, dates=dates))


def unstage(connection: Connection, tables: Tables, run_id: int) -> None:
    connection.execute(tables.sql("DELETE FROM {staging} WHERE run_id = {run}", run=run_id))
