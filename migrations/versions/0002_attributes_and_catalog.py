"""Attributes of series, events for a group, and what a run learned from the catalog."""

from alembic import op
from psycopg import errors, sql

revision = "0002"
down_revision = "0001"

# Each table's columns, and the rest of its definition.
TABLES = {
    "forecastai_attributes": (
        {"scope": "jsonb", "name": "text", "value": "text"},
        "PRIMARY KEY (scope, name)",
    ),
    "forecastai_series": ({"unique_id": "text", "attributes": "jsonb NOT NULL"}, "PRIMARY KEY (unique_id)"),
}
COLUMNS = """SELECT array_agg(attname::text ORDER BY attnum) FROM pg_attribute
             WHERE attrelid = to_regclass(%s) AND attnum > 0 AND NOT attisdropped"""
GRANTS = """SELECT privilege_type, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
            FROM pg_class, aclexplode(coalesce(relacl, acldefault('r', relowner))) WHERE oid = %s::regclass"""


def upgrade() -> None:
    given = op.get_context().opts
    connection, schema = given["driver_connection"], given["version_table_schema"]
    given["alter"](schema, "forecastai_runs", [sql.SQL("ADD COLUMN catalog bytea")])
    given["alter"](schema, "forecastai_events", [sql.SQL("ADD COLUMN scope jsonb")])
    given["alter"](schema, "forecastai_staging", [sql.SQL("RENAME COLUMN share TO shard")])
    # Whoever could use the events can use the new tables, so a nightly role needs no new grant.
    grants = connection.execute(GRANTS, (sql.Identifier(schema, "forecastai_events").as_string(),)).fetchall()
    for name, (columns, key) in TABLES.items():
        table = sql.Identifier(schema, name)
        [(found,)] = connection.execute(COLUMNS, (table.as_string(),))
        if found is None:
            definition = ", ".join([*map(" ".join, columns.items()), key])
            connection.execute(sql.SQL("CREATE TABLE {} ({})").format(table, sql.SQL(definition)))
        elif found != list(columns):  # otherwise a downgrade left it
            raise errors.DuplicateTable(
                f"{schema}.{name} exists, but its columns are not {', '.join(columns)}"
            )
        for privilege, role in grants:
            connection.execute(
                sql.SQL("GRANT {} ON {} TO {}").format(sql.SQL(privilege), table, sql.SQL(role))
            )


def downgrade() -> None:
    """Drop only what a run can rebuild. Loaded attributes stay."""
    given = op.get_context().opts
    connection, schema = given["driver_connection"], given["version_table_schema"]
    scoped = sql.SQL("SELECT FROM {} WHERE scope IS NOT NULL LIMIT 1")
    if connection.execute(scoped.format(sql.Identifier(schema, "forecastai_events"))).rowcount:
        raise errors.DataError("The earlier schema cannot hold events for a group. Remove those first")
    view, function, series = (
        sql.Identifier(schema, name)
        for name in ("corrected_demand", "forecastai_demand", "forecastai_series")
    )
    if connection.execute("SELECT to_regproc(%s)", (function.as_string(),)).fetchall()[0][0]:
        connection.execute(sql.SQL("DROP VIEW IF EXISTS {}; DROP FUNCTION {}").format(view, function))
    connection.execute(sql.SQL("DROP TABLE {}").format(series))
    given["alter"](schema, "forecastai_staging", [sql.SQL("RENAME COLUMN shard TO share")])
    given["alter"](schema, "forecastai_events", [sql.SQL("DROP COLUMN scope")])
    given["alter"](schema, "forecastai_runs", [sql.SQL("DROP COLUMN catalog")])
