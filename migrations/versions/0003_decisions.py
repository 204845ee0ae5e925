"""Decisions that can be undone whole, notes that keep their author, and the overrides found stale."""

from alembic import op
from psycopg import errors, sql

revision = "0003"
down_revision = "0002"

DECISIONS = """CREATE TABLE {table} (
    decision_id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    author text NOT NULL,
    decided_at timestamptz NOT NULL,
    about text,
    undoes bigint UNIQUE,
    incident_id bigint,
    effects jsonb);
    CREATE INDEX forecastai_decisions_by_author ON {table} (author, decision_id)"""
ADDED = {
    "forecastai_overrides": {"decision_id": "bigint", "noted_by": "text", "found_stale": "boolean"},
    "forecastai_override_history": {"decision_id": "bigint", "replaced": "jsonb"},
}
GRANTS = """SELECT privilege_type, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
            FROM pg_class, aclexplode(coalesce(relacl, acldefault('r', relowner))) WHERE oid = %s::regclass"""


def upgrade() -> None:
    given = op.get_context().opts
    connection, schema = given["driver_connection"], given["version_table_schema"]
    for name, columns in ADDED.items():
        given["alter"](
            schema, name, [sql.SQL(f"ADD COLUMN {column} {kind}") for column, kind in columns.items()]
        )
    table, history = (
        sql.Identifier(schema, name) for name in ("forecastai_decisions", "forecastai_override_history")
    )
    if connection.execute("SELECT to_regclass(%s)", (table.as_string(),)).fetchall()[0][0]:
        raise errors.DuplicateTable(f"{schema}.forecastai_decisions exists, but forecastai did not make it")
    connection.execute(sql.SQL(DECISIONS).format(table=table))
    connection.execute(
        sql.SQL("CREATE INDEX forecastai_override_history_by_decision ON {} (decision_id)").format(history)
    )
    # Whoever could decide before still can, with no new grant.
    for privilege, role in connection.execute(GRANTS, (history.as_string(),)).fetchall():
        connection.execute(sql.SQL("GRANT {} ON {} TO {}").format(sql.SQL(privilege), table, sql.SQL(role)))


def downgrade() -> None:
    """Overrides and their history stay, but can no longer be undone."""
    given = op.get_context().opts
    connection, schema = given["driver_connection"], given["version_table_schema"]
    for name, columns in ADDED.items():
        given["alter"](schema, name, [sql.SQL(f"DROP COLUMN {column}") for column in columns])
    connection.execute(sql.SQL("DROP TABLE {}").format(sql.Identifier(schema, "forecastai_decisions")))
