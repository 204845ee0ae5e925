"""Our tables and the demand table as they are in one database, and SQL written against them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import resources
from typing import Any

from psycopg import sql
from psycopg.sql import Composable

from forecastai.core.errors import ForecastaiError, InputError, nearest
from forecastai.core.settings import Database
from forecastai.db.connection import Connection
from forecastai.db.schema import column_types as types
from forecastai.db.schema.catalog import Column, Relation, find_relation, is_indexed, schemas_with

REVISION = "0001"  # the newest migration
OWN_TABLES = {
    "outliers": "detected_outliers",
    "runs": "forecastai_runs",
    "staging": "forecastai_staging",
    "overrides": "forecastai_overrides",
    "history": "forecastai_override_history",
    "events": "forecastai_events",
    "version": "forecastai_alembic_version",
}


@cache
def statement(name: str) -> str:
    """The text of db/NAME.sql, where NAME is such as `read/demand`."""
    return resources.files("forecastai.db").joinpath(f"{name}.sql").read_text(encoding="utf-8")


@dataclass(frozen=True)
class Tables:
    demand: Relation
    id: Column
    date: Column
    qty: Column
    corrected: Column
    indexed: bool  # one row can be found by id and date without a scan
    own_schema: str

    def sql(self, template: str, **values: Any) -> sql.Composed:
        """Fill in a statement. `values` that are not SQL become literals; pass no parameters with it.

        {demand} and each key of OWN_TABLES is a table. With the demand table aliased `d`:
        {id}, {day}, {qty}, {corrected}   the row as text, date and two floats
        {d_id}, {d_date}, {d_qty}, {d_corrected}   its own columns; {id_column} etc. are their bare names
        {id_type}, {date_type}, {qty_type}, {corrected_type}   their types, to cast to
        {keyed}   the row has an id and a date
        {copy}    its qty in the type of its corrected_qty
        {match}   it is the row that `s.unique_id` and `s.date` name
        """
        return sql.SQL(template).format(**{**self._names, **values})

    def in_series(self, series: Sequence[str] | None) -> Composable:
        """The condition that `d` is in one of `series`, which must be valid ids. None is every series."""
        if series is None:
            return sql.SQL("true")
        return self.sql("{d_id} = ANY({series}::text[]::{id_type}[])", series=list(series))

    def in_own(self, series: Sequence[str] | None, alias: str = "d") -> Composable:
        """The same for one of our own tables."""
        if series is None:
            return sql.SQL("true")
        return sql.SQL("{} = ANY({}::text[])").format(sql.Identifier(alias, "unique_id"), list(series))

    @cached_property
    def _names(self) -> dict[str, Composable]:
        names: dict[str, Composable] = {"demand": self.demand.identifier}
        names |= {key: sql.Identifier(self.own_schema, name) for key, name in OWN_TABLES.items()}
        for role in ("id", "date", "qty", "corrected"):
            column: Column = getattr(self, role)
            names[f"d_{role}"] = sql.Identifier("d", column.name)
            names[f"{role}_column"] = sql.Identifier(column.name)
            names[f"{role}_type"] = sql.SQL(column.plain if role == "id" else column.declared)
        names["id"], names["day"] = types.cast(names["d_id"], "text"), types.cast(names["d_date"], "date")
        names["qty"] = types.as_float(names["d_qty"], self.qty)
        names["corrected"] = types.as_float(names["d_corrected"], self.corrected)
        names["copy"] = types.copy_of(names["d_qty"], self.qty, self.corrected)
        keyed = "({d_id} IS NOT NULL AND {day} BETWEEN '0001-01-01' AND '9999-12-31')"
        match = "{d_id} = s.unique_id::{id_type} AND {day} = s.date"
        if self.date.type != "date":  # the range lets an index on the timestamp be used
            match += " AND {d_date} >= s.date - 1 AND {d_date} < s.date + 2"
        return names | {"keyed": sql.SQL(keyed).format(**names), "match": sql.SQL(match).format(**names)}


def inspect_tables(connection: Connection, settings: Database) -> Tables:
    """The tables, checked to be ready for use."""
    demand = find_relation(connection, settings.schema_name, settings.table)
    if demand is None:
        if elsewhere := schemas_with(connection, settings.table):
            raise InputError(
                f"{settings.table} is in the schema {elsewhere[0]!r}. Set database.schema to it."
            )
        raise _needs_upgrade(f"There is no table {settings.table}")
    id_, date, qty, corrected = demand_columns(demand, settings)
    if corrected is None:
        raise _needs_upgrade(f"{demand.label} has no column {settings.corrected_column}")
    own_schema = settings.own_schema or demand.schema
    found = connection.execute(
        "SELECT tablename FROM pg_tables WHERE schemaname = %s AND tablename = ANY(%s)",
        (own_schema, list(OWN_TABLES.values())),
    )
    if missing := sorted(set(OWN_TABLES.values()) - {name for (name,) in found}):
        raise _needs_upgrade(f"There is no table {own_schema}.{missing[0]}")
    # A day is a range of timestamps, so an index that starts with one cannot go on to the id.
    orders = [(id_.name, date.name)] + [(date.name, id_.name)] * (date.type == "date")
    indexed = any(is_indexed(connection, demand, *order) for order in orders)
    tables = Tables(demand, id_, date, qty, corrected, indexed, own_schema)
    [(revision,)] = connection.execute(tables.sql("SELECT coalesce(max(version_num), '') FROM {version}"))
    if revision > REVISION:
        raise ForecastaiError(f"The schema ({revision}) is newer than this forecastai. Install a later one.")
    if revision != REVISION:
        raise _needs_upgrade("The schema is out of date")
    return tables


def demand_columns(demand: Relation, settings: Database) -> tuple[Column, Column, Column, Column | None]:
    """The id, date, quantity and (if it is there) corrected columns, or the reason they will not do."""
    if demand.kind not in ("r", "p"):
        raise InputError(f"{demand.label} is not a table, so corrections cannot be written to it.")

    def checked(key: str, allowed: tuple[str, ...], wanted: str) -> Column:
        name = getattr(settings, key)
        if name not in demand.columns:
            hint = f" The nearest is {nearest(name, demand.columns)!r}." if demand.columns else ""
            raise InputError(f"{demand.label} has no column {name!r}. Set database.{key}.{hint}")
        column = demand.columns[name]
        if column.type not in allowed:
            raise InputError(f"{demand.label}.{name} is {column.declared}, but must be {wanted}.")
        return column

    id_ = checked("id_column", types.ID_TYPES, "text, a whole number or a UUID")
    date = checked("date_column", types.DATE_TYPES, "a date or timestamp")
    qty = checked("qty_column", types.QUANTITY_TYPES, "a number")
    if date.type == "timestamptz" and not settings.timezone:
        raise InputError(
            f"{demand.label}.{date.name} is a timestamp with time zone, so its date depends on the zone. "
            "Set database.timezone, for example to Europe/Berlin or UTC."
        )
    if settings.corrected_column not in demand.columns:
        return id_, date, qty, None
    corrected = checked("corrected_column", types.QUANTITY_TYPES, "a number")
    if corrected.generated:
        raise InputError(
            f"{demand.label}.{corrected.name} is generated. Set database.corrected_column to another."
        )
    if not types.can_hold(corrected, qty):
        widen = sql.SQL("ALTER TABLE {} ALTER COLUMN {} TYPE {};").format(
            demand.identifier, sql.Identifier(corrected.name), sql.SQL(types.type_for_corrections(qty))
        )
        raise InputError(
            f"{demand.label}.{corrected.name} is {corrected.declared}, which cannot hold every {qty.name} of "
            f"type {qty.declared}. Ask the table's owner to run:\n{widen.as_string()}"
        )
    return id_, date, qty, corrected


def _needs_upgrade(problem: str) -> ForecastaiError:
    return ForecastaiError(f"{problem}. Run `forecastai db upgrade` with the same config and database.")
