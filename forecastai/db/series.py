"""Checking the series that a user names."""

import re
from collections.abc import Sequence

import psycopg

from forecastai.db.connection import Connection
from forecastai.db.tables import Tables
from forecastai.errors import InputError


def require_series(connection: Connection, tables: Tables, series: Sequence[str]) -> None:
    """Refuse ids that the demand table does not have, spelled just so."""
    query = "SELECT DISTINCT {id} FROM {demand} d WHERE {wanted}"
    if tables.indexed:
        query = """SELECT found.id FROM unnest({series}::text[]) AS s(unique_id), LATERAL (
                   SELECT {id} AS id FROM {demand} d WHERE {d_id} = s.unique_id::{id_type} LIMIT 1) found"""
    try:
        with connection.transaction():
            known = {name for (name,) in connection.execute(tables.sql(query, series=list(series), wanted=tables.in_series(series)))}
    except psycopg.DataError as error:  # not even of the column's type
        quoted = re.search(r'"(.*)"', str(error))
        known = set(series) - {quoted[1]} if quoted and quoted[1] in series else set()
    if unknown := [name for name in series if name not in known]:
        more = f" (nor {len(unknown) - 1:,} more)" if len(unknown) > 1 else ""
        raise InputError(f"There is no series {unknown[0]!r} in {tables.demand.label}{more}.")
