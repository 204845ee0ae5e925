"""Checking the series that a user names."""

import re
from collections.abc import Sequence

from forecastai.core.errors import InputError
from forecastai.db.connection import Connection
from forecastai.db.schema.column_types import INTEGER_BITS
from forecastai.db.schema.tables import Tables

# How PostgreSQL spells ids that are not text. Any other spelling could make a cast fail.
SPELLINGS = {
    "uuid": r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}",
    "numeric": r"-?[0-9]{1,99}(\.[0-9]{1,99})?",
}


def unknown_series(connection: Connection, tables: Tables, series: Sequence[str]) -> list[str]:
    """Those of `series` that the demand table does not have, spelled just so."""
    possible = [name for name in series if _can_be_id(name, tables.id.type)]
    query = tables.sql("SELECT DISTINCT {id} FROM {demand} d WHERE {named}", named=tables.in_series(possible))
    if tables.indexed:  # one row of each is enough
        first = """SELECT (SELECT {id} FROM {demand} d WHERE {d_id} = name::{id_type}
                           ORDER BY {d_date} LIMIT 1)
                   FROM unnest({series}::text[]) name"""
        query = tables.sql(first, series=possible)
    known = {name for (name,) in connection.execute(query)}
    return [name for name in series if name not in known]


def require_series(connection: Connection, tables: Tables, series: Sequence[str], source: str = "") -> None:
    if unknown := unknown_series(connection, tables, series):
        more = f" (nor {len(unknown) - 1:,} more of those named)" if len(unknown) > 1 else ""
        raise InputError(f"{source}There is no series {unknown[0]!r} in {tables.demand.label}{more}.")


def _can_be_id(name: str, id_type: str) -> bool:
    if bits := INTEGER_BITS.get(id_type):
        return bool(re.fullmatch(r"-?[0-9]{1,19}", name)) and -(2 ** (bits - 1)) <= int(name) < 2 ** (
            bits - 1
        )
    return bool(re.fullmatch(SPELLINGS.get(id_type, r"[^\x00\ud800-\udfff]*"), name))
