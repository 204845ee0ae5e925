"""Incidents, and what a run leaves for the next."""

from alembic import op
from psycopg import errors, sql

revision = "0004"
down_revision = "0003"

COLUMNS = {
    "id": "bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
    "kind": "text NOT NULL",
    "scope": "jsonb NOT NULL",
    "first_date": "date NOT NULL",
    "last_date": "date NOT NULL",
    "series": "bigint NOT NULL",
    "members": "bigint NOT NULL",
    "factor": "double precision",
    "repaired": "boolean NOT NULL",
    "current": "boolean NOT NULL",
    "status": "text NOT NULL",
    "first_run": "bigint NOT NULL",
    "decision": "text",
    "decided_by": "text",
    "decided_at": "timestamptz",
    "note": "text",
}
NAMES = """SELECT array_agg(attname::text ORDER BY attnum) FROM pg_attribute
           WHERE attrelid = to_regclass(%s) AND attnum > 0 AND NOT attisdropped"""
GRANTS = """SELECT privilege_type, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
            FROM pg_class, aclexplode(coalesce(relacl, acldefault('r', relowner))) WHERE oid = %s::regclass"""


def upgrade() -> None:
    given = op.get_context().opts
    connection, schema = given["driver_connection"], given["version_table_schema"]
    # It holds hashes, which do not compress.
    memory = [sql.SQL("ADD COLUMN memory bytea"), sql.SQL("ALTER COLUMN memory SET STORAGE EXTERNAL")]
    given["alter"](schema, "forecastai_runs", memory)
    given["alter"](schema, "forecastai_events", [sql.SQL("ADD COLUMN incident_id bigint")])
    table, runs = (sql.Identifier(schema, name) for name in ("forecastai_incidents", "forecastai_runs"))
    [(found,)] = connection.execute(NAMES, (table.as_string(),))
    if found is None:
        definition = sql.SQL(", ".join(map(" ".join, COLUMNS.items())))
        connection.execute(sql.SQL("CREATE TABLE {} ({})").format(table, definition))
    elif found != list(COLUMNS):  # otherwise a downgrade left it
        raise errors.DuplicateTable(f"{schema}.forecastai_incidents exists, but forecastai did not make it")
    # Whoever could run before still can, with no new grant.
    for privilege, role in connection.execute(GRANTS, (runs.as_string(),)).fetchall():
        connection.execute(sql.SQL("GRANT {} ON {} TO {}").format(sql.SQL(privilege), table, sql.SQL(role)))


def downgrade() -> None:
    """Incidents stay, with their decisions."""
    given = op.get_context().opts
    for name, column in (("forecastai_runs", "memory"), ("forecastai_events", "incident_id")):
        given["alter"](given["version_table_schema"], name, [sql.SQL(f"DROP COLUMN {column}")])
