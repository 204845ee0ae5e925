"""Our tables and the demand table as they are in one database, and SQL written against them."""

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
from forecastai.db.schema.keys import Key
from forecastai.decisions import rules

REVISION = "0004"  # the newest migration
OWN_TABLES = {
    "outliers": "detected_outliers",
    "runs": "forecastai_runs",
    "staging": "forecastai_staging",
    "overrides": "forecastai_overrides",
    "history": "forecastai_override_history",
    "decisions": "forecastai_decisions",
    "events": "forecastai_events",
    "attributes": "forecastai_attributes",
    "series": "forecastai_series",
    "incidents": "forecastai_incidents",
    "version": "forecastai_alembic_version",
}

# The outlier `x` corrects a row of a source that we do not write, while its qty is the one that was judged.
CORRECTS = (
    "(x.unique_id, x.date, x.original_value) = ({id}, {day}, {qty}) AND x.corrected_value <> x.original_value"
)


@cache
def statement(name: str) -> str:
    """The text of db/NAME.sql, where NAME is such as `read/demand`."""
    return resources.files("forecastai.db").joinpath(f"{name}.sql").read_text(encoding="utf-8")


@dataclass(frozen=True)
class Tables:
    demand: Relation
    key: Key
    date: Column
    qty: Column
    corrected: Column  # of the demand table if it is `writable`, else of the view corrected_demand
    writable: bool
    indexed: bool  # one row can be found by key and date without a scan
    own_schema: str
    timezone: str | None

    def sql(self, template: str, **values: Any) -> sql.Composed:
        """Fill in a statement. `values` that are not SQL become literals; pass no parameters with it.

        {demand} and each key of OWN_TABLES is a table. {stale} and its kin are those of `decisions.rules`.
        The rest stand for what differs between demand tables, whose alias is always `d`:

        {id}, {day}, {qty}, {corrected}   the row as text, a date and two floats
        {keyed}       it has an id and a date
        {match}       it is the row that `s.unique_id` and `s.date` name
        {copy}        its qty, in the type of its corrected_qty
        {differs}     its corrected_qty is not that copy
        {row_hash}    a number that any change to its id, date or qty changes; NULL with no id or date
        {corrected_column}, {corrected_type}   for writing
        """
        return sql.SQL(template).format(**{**self._names, **values})

    def column(self, column: Column) -> Composable:
        return sql.Identifier("d", column.name)

    def in_series(self, series: Sequence[str] | None) -> Composable:
        """The condition that `d` is in one of `series`. None is every series."""
        return sql.SQL("true") if series is None else self.key.among(series)

    def in_own(self, series: Sequence[str] | None, alias: str = "d") -> Composable:
        """The same for one of our own tables."""
        if series is None:
            return sql.SQL("true")
        names = self.key.with_spellings(series)
        return sql.SQL("{} = ANY({}::text[])").format(sql.Identifier(alias, "unique_id"), names)

    def is_row(self, by_index: bool) -> Composable:
        """{match}, for a statement that has its own way to the row or none."""
        condition = sql.SQL("{} AND {} = s.date").format(self.key.is_named(by_index), self._day)
        if by_index and self.date.type != "date":  # a range lets an index on the timestamp be used
            condition += sql.SQL(" AND {0} >= s.date - 1 AND {0} < s.date + 2").format(self.column(self.date))
        return condition

    @property
    def shown(self) -> tuple[Composable, Composable]:
        """A FROM item with the demand as `d`, and the corrected_qty that downstream readers see there."""
        if self.writable:
            return self.sql("{demand} d"), self.sql("{corrected}")
        source = "{demand} d LEFT JOIN {outliers} x ON " + CORRECTS.format(
            id="{id}", day="{day}", qty="{qty}"
        )
        return self.sql(source), self.sql("coalesce(x.corrected_value, {qty})")

    @property
    def _day(self) -> Composable:
        moment = self.column(self.date)
        if self.date.type == "timestamptz":
            moment = sql.SQL("{} AT TIME ZONE {}").format(moment, self.timezone)
        return types.cast(moment, "date")

    @property
    def _row_hash(self) -> Composable:
        seed = types.day_number(self._day)
        parts = list(zip(self.key.columns, self.key.parts, self.key.texts, strict=True))
        small = next((each for each in parts if each[0].type in types.SMALL_INTEGERS), None)
        if small and len(parts) > 1:  # it fits beside the day, which spares a hash. Another part mixes them.
            seed = sql.SQL("({} * {}::bigint + {})").format(small[1], 2**22, seed)
            parts.remove(small)
        hashed = types.hash_of_quantity(self.column(self.qty), self.qty, seed)
        for column, part, text in parts:
            whole = column.type in types.INTEGER_BITS
            call = "hashint8extended({}, {})" if whole else "hashtextextended({}, {})"
            hashed = sql.SQL(call).format(part if whole else text, hashed)
        return hashed

    @cached_property
    def _names(self) -> dict[str, Composable]:
        qty, corrected = self.column(self.qty), self.column(self.corrected)
        copy = types.copy_of(qty, self.qty, self.corrected)
        differs = sql.SQL("{} IS DISTINCT FROM {}").format(corrected, copy)
        if self.corrected.not_null:  # a NULL qty cannot be copied there
            differs += sql.SQL(" AND {} IS NOT NULL").format(qty)
        known = sql.SQL(" AND ").join(sql.SQL("{} IS NOT NULL").format(part) for part in self.key.parts)
        return {
            "demand": self.demand.identifier,
            **{role: sql.Identifier(self.own_schema, name) for role, name in OWN_TABLES.items()},
            **{name.lower(): sql.SQL(rule) for name, rule in vars(rules).items() if name.isupper()},
            "id": self.key.id,
            "day": self._day,
            "qty": types.as_float(qty, self.qty),
            "corrected": types.as_float(corrected, self.corrected),
            "keyed": sql.SQL("({} AND {} BETWEEN '0001-01-01' AND '9999-12-31')").format(known, self._day),
            "match": self.is_row(self.indexed),
            "copy": copy,
            "differs": differs,
            "row_hash": self._row_hash,
            "corrected_column": sql.Identifier(self.corrected.name),
            "corrected_type": sql.SQL(self.corrected.declared),
        }


def inspect_tables(connection: Connection, settings: Database) -> Tables:
    """The tables, checked to be ready for use."""
    demand = find_relation(connection, settings.schema_name, settings.table)
    if demand is None:
        raise no_such_table(connection, settings)
    key, date, qty, corrected = demand_columns(demand, settings)
    if corrected is None:
        raise _needs_upgrade(f"{demand.label} has no column {settings.corrected_column}")
    own_schema, writable = settings.own_schema or demand.schema, settings.corrected_column is not None
    indexed = is_indexed(connection, demand, key.names, date)
    tables = Tables(demand, key, date, qty, corrected, writable, indexed, own_schema, settings.timezone)
    query = "SELECT tablename FROM pg_tables WHERE schemaname = %s AND tablename = ANY(%s)"
    found = {name for (name,) in connection.execute(query, (own_schema, list(OWN_TABLES.values())))}
    if OWN_TABLES["version"] in found:
        [(revision,)] = connection.execute(tables.sql("SELECT coalesce(max(version_num), '') FROM {version}"))
        if revision > REVISION:
            raise ForecastaiError(
                f"The schema ({revision}) is newer than this forecastai. Install a later one."
            )
        if revision != REVISION:
            raise _needs_upgrade("The schema is out of date")
    if missing := sorted(set(OWN_TABLES.values()) - found):
        raise _needs_upgrade(f"There is no table {own_schema}.{missing[0]}")
    return tables


def no_such_table(connection: Connection, settings: Database) -> ForecastaiError:
    if elsewhere := schemas_with(connection, settings.table):
        return InputError(f"{settings.table} is in the schema {elsewhere[0]!r}. Set database.schema to it.")
    if settings.corrected_column is None:
        return InputError(f"There is no table or view {settings.table}. Build it, or set database.table.")
    return _needs_upgrade(f"There is no table {settings.table}")


def require_column(demand: Relation, name: str, setting: str, allowed: Sequence[str], wanted: str) -> Column:
    """The column that `setting` names, which must have one of the `allowed` types, called `wanted`."""
    if name not in demand.columns:
        hint = f" The nearest is {nearest(name, demand.columns)!r}." if demand.columns else ""
        raise InputError(f"{demand.label} has no column {name!r}. Set {setting}.{hint}")
    column = demand.columns[name]
    if column.type not in allowed:
        raise InputError(f"{demand.label}.{name} is {column.declared}, but must be {wanted} for {setting}.")
    return column


def demand_columns(demand: Relation, settings: Database) -> tuple[Key, Column, Column, Column | None]:
    """The key, date, quantity and (if it is there) corrected columns, or the reason they will not do."""
    if settings.corrected_column is not None and demand.kind not in ("r", "p"):
        raise InputError(
            f"{demand.label} is not a table, so corrections cannot be written to it. "
            "Set database.corrected_column to null, and read them from corrected_demand."
        )
    parts = (
        require_column(demand, name, "database.id_column", types.ID_TYPES, "text, a whole number or a UUID")
        for name in settings.id_column
    )
    key = Key(tuple(parts))
    date = require_column(
        demand, settings.date_column, "database.date_column", types.DATE_TYPES, "a date or timestamp"
    )
    qty = require_column(demand, settings.qty_column, "database.qty_column", types.QUANTITY_TYPES, "a number")
    if date.type == "timestamptz" and not settings.timezone:
        raise InputError(
            f"{demand.label}.{date.name} is a timestamp with time zone, so its date depends on the zone. "
            "Set database.timezone, for example to Europe/Berlin or UTC."
        )
    if settings.corrected_column is None:
        return key, date, qty, types.column_for_corrections(qty)
    if settings.corrected_column not in demand.columns:
        return key, date, qty, None
    corrected = require_column(
        demand, settings.corrected_column, "database.corrected_column", types.QUANTITY_TYPES, "a number"
    )
    if corrected.generated:
        raise InputError(
            f"{demand.label}.{corrected.name} is generated. Set database.corrected_column to another."
        )
    if not types.can_hold(corrected, qty):
        widen = sql.SQL("ALTER TABLE {} ALTER COLUMN {} TYPE {};").format(
            demand.identifier,
            sql.Identifier(corrected.name),
            sql.SQL(types.column_for_corrections(qty).declared),
        )
        raise InputError(
            f"{demand.label}.{corrected.name} is {corrected.declared}, which cannot hold every {qty.name} of "
            f"type {qty.declared}. Ask the table's owner to run:\n{widen.as_string()}"
        )
    return key, date, qty, corrected


def _needs_upgrade(problem: str) -> ForecastaiError:
    return ForecastaiError(f"{problem}. Run `forecastai db upgrade` with the same config and database.")
