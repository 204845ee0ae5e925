"""Inserting and updating demand rows that arrive as chunks of CSV."""

import datetime as dt
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from psycopg import Cursor, errors, sql

from forecastai.core.errors import InputError
from forecastai.db import locks
from forecastai.db.connection import Connection
from forecastai.db.load.columns import Beside, fragments, staged_columns
from forecastai.db.schema import column_types as types
from forecastai.db.schema.tables import Tables, statement


@dataclass(frozen=True)
class Loaded:
    inserted: int
    updated: int = 0
    unchanged: int = 0


class Overwritten(NamedTuple):
    """The first of `rows` stored quantities that a load would replace."""

    row: int
    name: str
    date: dt.date
    old: float
    new: float | None
    rows: int


class Load:
    """The steps of one load, in the caller's transaction: `append`, or `stage`, `compare` and `merge`.

    A row of CSV has its number in the file, the key's parts, the date, the quantity and what is `beside`.
    """

    def __init__(self, connection: Connection, tables: Tables, beside: list[Beside]) -> None:
        if tables.demand.kind not in ("r", "p"):
            raise InputError(
                f"{tables.demand.label} is not a plain table, so no file can be loaded into it. "
                "Set database.table to the table that it reads."
            )
        self.connection, self.tables, self.beside, self.staged = connection, tables, beside, 0
        self.values = fragments(tables, beside)
        # With no unique key, only this keeps two loads from inserting the same row.
        locks.wait_for(connection, locks.WRITING, tables.own_schema)

    def can_append(self, sample: bytes) -> bool:
        """Whether these rows are all new, and the table itself would refuse an old or unfit one."""
        tables, corrected = self.tables, self.tables.corrected
        would_round = tables.qty.type != "float8" or any(
            part.type == "numeric" for part in tables.key.columns
        )
        needs_values = tables.qty.not_null or corrected.not_null or corrected.has_default
        needs_casts = any(other.arrives_as not in ("text", other.column.type) for other in self.beside)
        if would_round or needs_values or needs_casts or not self._is_unique:
            return False
        # COPY is not allowed under row security.
        query = """SELECT NOT row_security_active({oid}::oid)
                      AND NOT EXISTS (SELECT FROM forecastai_loaded s JOIN {demand} d ON {same_row})"""
        with self.connection.transaction(force_rollback=True):
            self.stage([sample])
            [(can,)] = self._run(query, oid=tables.demand.oid)
        return bool(can)

    def append(self, chunks: Iterable[bytes]) -> Loaded | None:
        """Copy rows without their numbers straight in, twice as fast as a merge. None if one was not new."""
        names = [*self.tables.key.names, self.tables.date.name, self.tables.qty.name]
        names += [other.column.name for other in self.beside]
        try:
            with self.connection.transaction():
                return Loaded(self._copy(self.tables.demand.identifier, names, chunks))
        except errors.UniqueViolation:
            return None

    def stage(self, chunks: Iterable[bytes]) -> None:
        columns = staged_columns(self.tables, self.beside)
        declared = sql.SQL(", ".join(f"{name} {kind}" for name, kind in columns.items()))
        self._run("CREATE TEMP TABLE forecastai_loaded ({declared}) ON COMMIT DROP", declared=declared)
        self.staged = self._copy(sql.Identifier("forecastai_loaded"), columns, chunks)
        self._run("ANALYZE forecastai_loaded ({key}, date)")

    def first_duplicate(self) -> tuple | None:
        """A staged id and date that repeat, their row numbers, and how many such pairs there are."""
        return self._run(statement("load/duplicates")).fetchone()

    def first_misfit(self) -> tuple[int, str, object] | None:
        """The row number, column and value of a staged key or quantity that would be rounded or refused."""
        for at, column in enumerate(self.tables.key.columns):
            if column.type == "numeric":
                part = sql.Identifier(f"part_{at}")
                query = "SELECT file_row, {part} FROM forecastai_loaded WHERE {part} <> {stored} LIMIT 1"
                if found := self._run(query, part=part, stored=types.cast(part, column.declared)).fetchone():
                    return found[0], column.name, found[1]
        column = self.tables.qty
        if column.type == "float8" and not column.not_null:
            return None
        found = self._run(
            statement("load/misfit"),
            required=column.not_null,
            largest=types.largest(column),
            stored=types.as_stored(sql.SQL("qty"), column),
            # Sums of order lines carry float noise, and a `real` column is meant to keep six digits.
            noise=1e-6 if column.type == "float4" else 1e-12,
        ).fetchone()
        return (found[0], column.name, found[1]) if found else None

    def compare(self) -> None:
        """Work out what the staged rows would change. The steps below tell of that."""
        self._run(statement("load/changes"))
        self._run("ANALYZE forecastai_changes ({key}, date, is_new)")

    def first_shared(self) -> tuple | None:
        return None if self._is_unique else self._run(statement("load/shared_rows")).fetchone()

    def first_erased(self) -> Overwritten | None:
        return self._overwritten(sql.SQL("qty IS NULL"))

    def last_lowered(self, row: int) -> Overwritten | None:
        """In this row of the file, the last quantity if it is smaller than the stored one."""
        last = "(SELECT max(date) FROM forecastai_changes WHERE file_row = {0})"
        return self._overwritten(
            sql.SQL(f"file_row = {{0}} AND abs(qty) < abs(old_qty) AND date = {last}").format(row)
        )

    def first_lowered(self, dates: list[dt.date]) -> Overwritten | None:
        return self._overwritten(sql.SQL("qty < old_qty AND date = ANY({}::date[])").format(dates))

    def changes_by_date(self) -> dict[dt.date, list[int]]:
        """How many quantities meet a stored one, how many differ from it, and how many are lower."""
        return {date: counts for date, *counts in self._run(statement("load/changes_by_date"))}

    def most_changed(self, count: int) -> list[tuple]:
        return self._run(statement("load/most_changed"), count=count).fetchall()

    def merge(self) -> Loaded:
        [(inserted, updated)] = self._run(statement("load/merge"))
        return Loaded(inserted, updated, self.staged - inserted - updated)

    def forget_outliers(self, first: dt.date, last: dt.date) -> None:
        """Drop the flags between these dates that belonged to an earlier quantity."""
        self._run(statement("load/forget_outliers"), first=first, last=last)

    @cached_property
    def _is_unique(self) -> bool:
        tables = self.tables
        names = [*tables.key.names, tables.date.name]
        [(is_unique,)] = self._run(statement("load/is_unique"), oid=tables.demand.oid, names=names)
        return is_unique and tables.date.type == "date"

    def _overwritten(self, condition: sql.Composable) -> Overwritten | None:
        found = self._run(statement("load/overwritten"), condition=condition).fetchone()
        return Overwritten(*found) if found else None

    def _run(self, template: str, **values: Any) -> Cursor:
        try:
            return self.connection.execute(self.tables.sql(template, **self.values, **values))
        except errors.DataError as error:
            raise self._misfit(error) from None

    def _copy(self, table: sql.Identifier, names: Iterable[str], chunks: Iterable[bytes]) -> int:
        query = sql.SQL("COPY {} ({}) FROM STDIN CSV").format(
            table, sql.SQL(", ").join(map(sql.Identifier, names))
        )
        cursor, rows = self.connection.cursor(), 0
        try:
            for chunk in chunks:  # one COPY each, since the server's errors arrive only at its end
                with cursor.copy(query) as copy:
                    copy.write(chunk)
                rows += cursor.rowcount
        except errors.DataError as error:
            raise self._misfit(error) from None
        return rows

    def _misfit(self, error: errors.DataError) -> InputError:
        names = [*self.tables.key.names, *(other.column.name for other in self.beside)]
        what = "A value" if self.beside else "An id"
        return InputError(
            f"{what} does not fit {self.tables.demand.label}.{' or '.join(names)}: "
            f"{error.diag.message_primary}. Correct the file, or change the column's type."
        )
