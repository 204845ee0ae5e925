"""Inserting and updating demand rows that arrive as chunks of CSV."""

import datetime as dt
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from psycopg import errors, sql

from forecastai.core.errors import InputError
from forecastai.db import locks
from forecastai.db.connection import Connection
from forecastai.db.schema import column_types as types
from forecastai.db.schema.catalog import Column
from forecastai.db.schema.tables import Tables, statement

_FLOAT = Column("qty", "float8", "double precision", "double precision", -1, False, False, False)


@dataclass(frozen=True)
class Loaded:
    inserted: int
    updated: int = 0
    unchanged: int = 0


class Load:
    """The steps of one load, inside the caller's transaction: `append`, or else `stage` and `merge`."""

    def __init__(self, connection: Connection, tables: Tables) -> None:
        self.connection, self.tables, self.staged = connection, tables, 0
        new_qty = types.copy_of(sql.SQL("s.qty"), _FLOAT, tables.qty)
        copy = types.copy_of(new_qty, tables.qty, tables.corrected)
        self.values = {
            "new_qty": new_qty,
            "new_float": types.as_float(new_qty, tables.qty),
            "uncorrected": copy if tables.corrected.not_null else sql.NULL,
        }
        # With no unique key, only this keeps two loads from inserting the same row.
        locks.wait_for(connection, locks.WRITING, tables.own_schema)

    def can_append(self, ids: Sequence[str], dates: Sequence[dt.date]) -> bool:
        """Whether these sample rows are all new, and the table itself would refuse any that is not."""
        tables, corrected = self.tables, self.tables.corrected
        as_created = tables.id.type in types.TEXT_TYPES and (tables.date.type, tables.qty.type) == (
            "date",
            "float8",
        )
        if not as_created or tables.qty.not_null or corrected.not_null or corrected.has_default:
            return False
        key = [tables.id.name, tables.date.name]
        query = tables.sql(statement("load/can_append"), oid=tables.demand.oid, key=key, ids=ids, dates=dates)
        [(can,)] = self.connection.execute(query)
        return bool(can)

    def append(self, chunks: Iterable[bytes]) -> Loaded | None:
        """Copy id, date and quantity straight in, twice as fast as a merge. None if a row was not new."""
        try:
            with self.connection.transaction():
                return Loaded(self._copy("{demand} ({id_column}, {date_column}, {qty_column})", chunks))
        except errors.UniqueViolation:
            return None

    def stage(self, chunks: Iterable[bytes]) -> None:
        """Take in row number, id, date and quantity."""
        columns = "file_row bigint, qty float8, date date, unique_id {declared}"
        create = f"CREATE TEMP TABLE forecastai_loaded ({columns}) ON COMMIT DROP"
        self.connection.execute(self.tables.sql(create, declared=sql.SQL(self.tables.id.declared)))
        self.staged = self._copy("forecastai_loaded (file_row, unique_id, date, qty)", chunks)
        self.connection.execute("ANALYZE forecastai_loaded (unique_id, date)")

    def first_duplicate(self) -> tuple | None:
        """A staged id and date that repeat, their row numbers, and how many such pairs there are."""
        return self.connection.execute(statement("load/duplicates")).fetchone()

    def first_misfit(self) -> tuple | None:
        """The row number and quantity of a staged row that the quantity column would round or refuse."""
        column = self.tables.qty
        if column.type == "float8" and not column.not_null:
            return None
        query = self.tables.sql(
            statement("load/misfit"),
            required=column.not_null,
            largest=types.largest(column),
            stored=types.as_stored(sql.SQL("qty"), column),
            # Sums of order lines carry float noise, and a `real` column is meant to keep six digits.
            noise=1e-6 if column.type == "float4" else 1e-12,
        )
        return self.connection.execute(query).fetchone()

    def merge(self) -> Loaded:
        self._run("load/changes")
        self.connection.execute("ANALYZE forecastai_changes (unique_id, date, is_new)")
        [(inserted, updated)] = self._run("load/merge")
        return Loaded(inserted, updated, self.staged - inserted - updated)

    def forget_outliers(self, first: dt.date, last: dt.date) -> None:
        """Drop the flags between these dates that belonged to an earlier quantity."""
        self._run("load/forget_outliers", first=first, last=last)

    def _run(self, name: str, **values: object) -> Iterable[tuple]:
        return self.connection.execute(self.tables.sql(statement(name), **self.values, **values))

    def _copy(self, table: str, chunks: Iterable[bytes]) -> int:
        cursor, rows = self.connection.cursor(), 0
        try:
            for chunk in chunks:  # one COPY each, since the server's errors arrive only at its end
                with cursor.copy(self.tables.sql(f"COPY {table} FROM STDIN CSV")) as copy:
                    copy.write(chunk)
                rows += cursor.rowcount
        except errors.DataError as error:
            raise InputError(
                f"An id does not fit {self.tables.demand.label}.{self.tables.id.name}: "
                f"{error.diag.message_primary}. Correct the file, or change the column's type."
            ) from None
        return rows
