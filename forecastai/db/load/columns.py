"""How each column of a loaded file becomes a column of the demand table. `s` is a staged row."""

from dataclasses import dataclass

from psycopg import sql
from psycopg.sql import Composable

from forecastai.core.series import ID_JOINER
from forecastai.db.schema import column_types as types
from forecastai.db.schema.catalog import Column
from forecastai.db.schema.tables import Tables

_FLOAT = Column("qty", "float8", "double precision", "double precision", -1, False, False, False)


@dataclass(frozen=True)
class Beside:
    """A group, driver or flag that both the file and the table have."""

    column: Column
    arrives_as: str  # text, float8 or bool

    @property
    def staged_type(self) -> str:
        return self.column.declared if self.arrives_as == "text" else self.arrives_as

    def stored(self, value: Composable) -> Composable:
        if self.column.type == "bool":
            return sql.SQL("({} <> 0)").format(value) if self.arrives_as == "float8" else value
        return types.cast(
            types.cast(value, "int") if self.arrives_as == "bool" else value, self.column.declared
        )


def staged_columns(tables: Tables, beside: list[Beside]) -> dict[str, str]:
    """The names and types of a staged row, in the order of its CSV. A numeric key is not rounded yet."""
    key = {
        f"part_{at}": c.plain if c.type == "numeric" else c.declared
        for at, c in enumerate(tables.key.columns)
    }
    others = {f"beside_{at}": other.staged_type for at, other in enumerate(beside)}
    return {"file_row": "bigint", **key, "date": "date", "qty": "float8", **others}


def fragments(tables: Tables, beside: list[Beside]) -> dict[str, Composable]:
    """What the statements of a load need beyond `Tables.sql`."""
    key = [sql.Identifier(f"part_{at}") for at in range(len(tables.key.columns))]
    staged_key = [sql.SQL("s.{}").format(part) for part in key]
    new_qty = types.copy_of(sql.SQL("s.qty"), _FLOAT, tables.qty)
    new: dict[Column, Composable] = dict(zip(tables.key.columns, staged_key, strict=True))
    new |= {tables.date: sql.SQL("s.date"), tables.qty: new_qty}
    # A correction belongs to the quantity that it was made for, and stays while only its context changes.
    restated = {tables.qty: new_qty}
    if tables.writable:
        copy = types.copy_of(new_qty, tables.qty, tables.corrected)
        new[tables.corrected] = restated[tables.corrected] = copy if tables.corrected.not_null else sql.NULL
    either = sql.SQL("CASE WHEN s.is_restated THEN {} ELSE {} END")
    updated = {column: either.format(value, tables.column(column)) for column, value in restated.items()}
    differences: list[Composable] = [sql.SQL("false")]
    for at, other in enumerate(beside):  # an empty cell is unknown, so what is stored stays
        stored, new[other.column] = (
            tables.column(other.column),
            other.stored(sql.Identifier("s", f"beside_{at}")),
        )
        updated[other.column] = sql.SQL("coalesce({}, {})").format(new[other.column], stored)
        differences.append(sql.SQL("{} IS DISTINCT FROM {}").format(updated[other.column], stored))

    listed = sql.SQL(", ").join
    same_series = sql.SQL("({}) = ({})").format(listed(tables.key.parts), listed(staged_key))
    same_row = tables.sql("{same_series} AND {day} = s.date", same_series=same_series)
    if tables.date.type != "date":  # a range lets an index on the timestamp be used
        same_row += sql.SQL(" AND {0} >= s.date - 1 AND {0} < s.date + 2").format(tables.column(tables.date))
    is_uncorrected = "({column} IS NULL OR {column} = {copy})" if tables.writable else "true"
    return {
        "key": listed(key),
        "staged_key": listed(staged_key),
        "name": sql.SQL("concat_ws({}, {})").format(ID_JOINER, listed(key)),
        "same_series": same_series,
        "same_row": same_row,
        "new_float": types.as_float(new_qty, tables.qty),
        "context_differs": sql.SQL(" OR ").join(differences),
        "columns": listed(sql.Identifier(column.name) for column in new),
        "new_row": listed(new.values()),
        "assignments": listed(
            sql.SQL("{} = {}").format(sql.Identifier(c.name), v) for c, v in updated.items()
        ),
        "is_uncorrected": tables.sql(is_uncorrected, column=tables.column(tables.corrected)),
    }
