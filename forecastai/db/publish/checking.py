"""Checking, before the commit, that the tables hold what was meant.

An ETL may commit at any moment, and a trigger or a policy may discard or alter a write without an error. So
nothing is assumed of a write: sums of hashes over the rows themselves are compared.
"""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

from psycopg import sql
from psycopg.sql import Composable

from forecastai.core.errors import ForecastaiError
from forecastai.db.connection import Connection
from forecastai.db.schema.catalog import find_relation
from forecastai.db.schema.obstacles import rules_on_writes
from forecastai.db.schema.tables import OWN_TABLES, Tables

Checksum = Decimal | int | None
# What is not as it was meant to be: ids, dates and quantities; detected_outliers; or corrected_qty.
Fault = Literal["demand", "outliers", "corrections"]
FEW = 1000  # rows are looked up by index up to here, and joined by hashing beyond

_ROW_HASH = """hashfloat8extended(coalesce({3}, 'NaN'), hashfloat8extended(coalesce({2}, 'NaN'),
               hashtextextended({0}, {1} - date '1970-01-01')))"""
# Over rows in the shape of detected_outliers.
CHECKSUM = f"sum({_ROW_HASH.format('unique_id', 'date', 'original_value', 'corrected_value')})"
DEMAND_SUM = "coalesce(sum({row_hash}), 0)"


@dataclass(frozen=True)
class Extent:
    """The rows that one publication answers for, as conditions on `d`."""

    series: Sequence[str] | None
    demand: Composable
    own: Composable
    is_small: bool = False

    @classmethod
    def of_series(cls, tables: Tables, series: Sequence[str] | None) -> Extent:
        return cls(series, tables.in_series(series), tables.in_own(series))

    @classmethod
    def of_rows(cls, tables: Tables, keys: Sequence[tuple[str, dt.date]]) -> Extent:
        ids, dates = [name for name, _ in keys], [date for _, date in keys]
        named = sql.SQL("(SELECT * FROM unnest({}::text[], {}::date[]))").format(ids, dates)
        series = sorted(set(ids))
        demand = tables.sql(
            "{scope} AND ({id}, {day}) IN {named}", scope=tables.in_series(series), named=named
        )
        return cls(
            series, demand, tables.sql("(d.unique_id, d.date) IN {named}", named=named), len(keys) <= FEW
        )


def demand_checksum(connection: Connection, tables: Tables, series: Sequence[str] | None) -> Checksum:
    query = tables.sql(
        f"SELECT {DEMAND_SUM} FROM {{demand}} d WHERE {{named}}", named=tables.in_series(series)
    )
    return connection.execute(query).fetchall()[0][0] if tables.writable else 0


def check(
    connection: Connection, tables: Tables, extent: Extent, demand: Checksum, outliers: Checksum
) -> Fault | None:
    """Look at the tables as the transaction would leave them, with all that others have committed by now.

    `demand` is the checksum of the extent's series as judged, and `outliers` that of what was recorded.
    """
    connection.execute("SET CONSTRAINTS ALL IMMEDIATE")  # deferred triggers act now, and not unseen
    connection.execute("SET LOCAL enable_nestloop TO DEFAULT")
    recorded = f"""SELECT {CHECKSUM}, {CHECKSUM} FILTER (WHERE corrected_value <> original_value)
                   FROM {{outliers}} d WHERE {{own}}"""
    [(every, corrections)] = connection.execute(tables.sql(recorded, own=extent.own))
    if every != outliers:
        return "outliers"
    if not tables.writable:
        return None
    stored = f"""SELECT {DEMAND_SUM}, sum({_ROW_HASH.format("{id}", "{day}", "{qty}", "{corrected}")})
                        FILTER (WHERE {{differs}} AND {{keyed}} AND {{inside}})
                 FROM {{demand}} d WHERE {{named}}"""
    values = {"inside": extent.demand, "named": tables.in_series(extent.series)}
    [(rows, differences)] = connection.execute(tables.sql(stored, **values))
    return "demand" if rows != demand else "corrections" if differences != corrections else None


def outliers_without_rows(
    connection: Connection, tables: Tables, extent: Extent, exact: bool = False
) -> str | None:
    """A series with an outlier whose row is not there or, if `exact`, does not have its values."""
    same = "{qty} = s.original_value AND s.corrected_value IN (s.original_value, {corrected})"
    query = f"""SELECT min(s.unique_id) FROM (SELECT * FROM {{outliers}} d WHERE {{own}}) s
                WHERE NOT EXISTS (SELECT FROM {{demand}} d WHERE {{match}} AND {same if exact else "true"})"""
    return connection.execute(tables.sql(query, own=extent.own)).fetchall()[0][0]


def rules_in_play(connection: Connection, tables: Tables, fault: Fault) -> list[str]:
    """The triggers and policies that could be the cause."""
    outliers = find_relation(connection, tables.own_schema, OWN_TABLES["outliers"])
    return rules_on_writes(connection, outliers if outliers and fault == "outliers" else tables.demand)


def refusal(connection: Connection, tables: Tables, fault: Fault) -> ForecastaiError:
    """The error for a fault that the server caused, and no other writer."""
    table, column = tables.demand.label, tables.corrected.name
    problem = {
        "demand": f"Writing {column} makes the server change {tables.qty.name}, or the rows, of {table}",
        "outliers": f"The server discards or alters rows of {tables.own_schema}.{OWN_TABLES['outliers']}",
        "corrections": f"The server discards or overwrites {column} in some rows of {table}",
    }[fault]
    rules = rules_in_play(connection, tables, fault)
    advice = f" Look at {', '.join(rules)}." if rules else ""
    if fault != "outliers":
        advice += " With database.corrected_column set to null, nothing is written to that table."
    return ForecastaiError(f"{problem}, so nothing was changed.{advice}")
