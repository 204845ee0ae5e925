"""The view corrected_demand, which shows the results for a source that we do not write.

A view on the source would make its owner's DROP fail, or go with it. So the view reads through a function,
whose text PostgreSQL binds to the source anew in each query. The planner sees through it to the indexes.
"""

from psycopg import errors, sql

from forecastai.core.errors import ForecastaiError, InputError
from forecastai.db.connection import Connection
from forecastai.db.schema.catalog import find_relation
from forecastai.db.schema.column_types import cast
from forecastai.db.schema.spellings import with_spellings
from forecastai.db.schema.tables import CORRECTS, Tables

VIEW, FUNCTION = "corrected_demand", "forecastai_demand"


def keep_view_current(connection: Connection, tables: Tables) -> str | None:
    """Make the view fit the source as it is now. Returns the change in words, if there was one."""
    tables, label = with_spellings(connection, tables), f"{tables.own_schema}.{VIEW}"
    if clash := {"date", "qty", "corrected_qty"} & set(tables.key.names):
        raise InputError(
            f"{label} has a column {clash.pop()} of its own, so database.id_column cannot name one."
        )
    body, view = _source_rows(tables), find_relation(connection, tables.own_schema, VIEW)
    query = """SELECT prosrc FROM pg_proc JOIN pg_namespace n ON n.oid = pronamespace
               WHERE (nspname, proname) = (%s, %s)"""
    stored = next((text for (text,) in connection.execute(query, (tables.own_schema, FUNCTION))), None)
    if view and (stored is None or view.kind != "v" or view.oid == tables.demand.oid):
        raise InputError(f"{label} exists but is not ours. Rename it, or set database.own_schema.")
    shape = [(name, column.plain) for name, column in view.columns.items()] if view else None
    if (stored, shape) == (body, _columns(tables)):
        return None
    try:
        _create(connection, tables, body, afresh=shape != _columns(tables), old=view.oid if view else None)
    except errors.InsufficientPrivilege:
        raise ForecastaiError(
            f"{label} is missing or does not fit {tables.demand.label}, and this role may not make it. "
            "Run `forecastai db upgrade` with the same config, as the owner of our tables."
        ) from None
    except errors.DependentObjectsStillExist as error:
        raise ForecastaiError(
            f"The columns of {tables.demand.label} have changed, so {label} must be made again, but "
            f"{error.diag.message_detail}. Drop that, run `forecastai db upgrade`, and build it again."
        ) from None
    return f"Making the view {label}."


def _columns(tables: Tables) -> list[tuple[str, str]]:
    key = [(column.name, column.plain) for column in tables.key.columns]
    return [
        *key,
        ("date", "date"),
        ("qty", tables.corrected.plain),
        ("corrected_qty", tables.corrected.plain),
    ]


def _source_rows(tables: Tables) -> str:
    """The function's text. Its casts keep the view working if the source is rebuilt with other types."""
    parts = (cast(tables.column(column), column.plain) for column in tables.key.columns)
    query = "SELECT {parts}, {day}, ({copy})::{corrected_type}, {id}, {qty} FROM {demand} d"
    return tables.sql(query, parts=sql.SQL(", ").join(parts)).as_string()


def _create(connection: Connection, tables: Tables, body: str, afresh: bool, old: int | None) -> None:
    view, function = (sql.Identifier(tables.own_schema, name) for name in (VIEW, FUNCTION))
    readers = """SELECT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
                 FROM pg_class, aclexplode(relacl) WHERE oid = %s::oid AND privilege_type = 'SELECT'"""
    granted = connection.execute(readers, (old,)).fetchall()
    if afresh:
        connection.execute(
            sql.SQL("DROP VIEW IF EXISTS {}; DROP FUNCTION IF EXISTS {}").format(view, function)
        )
    parts = [f"part_{at}" for at in range(len(tables.key.columns))]
    returned = [f"{part} {column.plain}" for part, column in zip(parts, tables.key.columns, strict=True)]
    create = f"""
        CREATE OR REPLACE FUNCTION {{function}}()
        RETURNS TABLE ({{returned}}, day date, qty {{corrected_type}}, id text, judged float8)
        LANGUAGE sql STABLE PARALLEL SAFE AS {{body}};
        CREATE OR REPLACE VIEW {{view}} ({{names}}) AS
        SELECT {", ".join(parts)}, d.day, d.qty, coalesce(x.corrected_value::{{corrected_type}}, d.qty)
        FROM {{function}}() d LEFT JOIN {{outliers}} x
        ON {CORRECTS.format(id="d.id", day="d.day", qty="d.judged")}"""
    names = sql.SQL(", ").join(sql.Identifier(name) for name, _ in _columns(tables))
    connection.execute(
        tables.sql(
            create,
            function=function,
            returned=sql.SQL(", ".join(returned)),
            body=body,
            view=view,
            names=names,
        )
    )
    for (role,) in granted:
        connection.execute(sql.SQL("GRANT SELECT ON {} TO {}").format(view, sql.SQL(role)))
