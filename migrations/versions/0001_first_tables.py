"""Outliers, runs, overrides and events."""

from collections.abc import Callable
from typing import NamedTuple

from alembic import op
from psycopg import Connection, errors, sql

revision = "0001"
down_revision = None

FLOAT = "double precision"
SPECIFIED = {
    "unique_id": "text",
    "date": "date",
    "original_value": FLOAT,
    "corrected_value": FLOAT,
    "detection_method": "text",
    "correction_method": "text",
    "z_score": FLOAT,
    "lower_bound": FLOAT,
    "upper_bound": FLOAT,
}
ADDED = {"expected": FLOAT, "reason": "text", "run_id": "bigint"}
ALWAYS_SET = list(SPECIFIED)[:6]
INTEGERS = ("int2", "int4", "int8")
CONVERTIBLE = {
    "text": ("text", "varchar", "bpchar", "citext", *INTEGERS, "numeric", "uuid"),
    "date": ("date", "timestamp", "timestamptz"),
    FLOAT: (*INTEGERS, "float4", "float8", "numeric"),
    "bigint": ("int4", "int8"),
}

# Bounds move a little each night, so nearly every outlier's row is rewritten: leave room on its page.
OUTLIERS = """CREATE TABLE {table} (
    unique_id text,
    date date,
    original_value double precision NOT NULL,
    corrected_value double precision NOT NULL,
    detection_method text NOT NULL,
    correction_method text NOT NULL,
    z_score double precision,
    lower_bound double precision,
    upper_bound double precision,
    expected double precision,
    reason text,
    run_id bigint,
    PRIMARY KEY (unique_id, date)) WITH (fillfactor = 50)"""

TABLES = {
    "forecastai_runs": """CREATE TABLE {table} (
        run_id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
        started_at timestamptz NOT NULL,
        finished_at timestamptz,
        status text NOT NULL,
        version text NOT NULL,
        as_of date NOT NULL,
        settings jsonb NOT NULL,
        scope text[],
        summary jsonb,
        error text)""",
    "forecastai_staging": """CREATE UNLOGGED TABLE {table} (
        run_id bigint NOT NULL,
        share integer NOT NULL,
        date date NOT NULL,
        qty double precision,
        stored double precision,
        place bigint,
        suggested double precision,
        z_score double precision,
        lower_bound double precision,
        upper_bound double precision,
        expected double precision,
        unique_id text NOT NULL,
        detection_method text,
        correction_method text,
        reason text)""",
    "forecastai_overrides": """CREATE TABLE {table} (
        unique_id text,
        date date,
        action text NOT NULL CHECK (action IN ('keep', 'set', 'accept')),
        value double precision CHECK ((value IS NULL) = (action = 'keep')),
        original_qty double precision NOT NULL,
        reason text,
        author text NOT NULL,
        decided_at timestamptz NOT NULL,
        suggested_value double precision,
        suggested_by text,
        PRIMARY KEY (unique_id, date)) WITH (fillfactor = 70)""",
    "forecastai_override_history": """CREATE TABLE {table} (
        change_id bigint GENERATED ALWAYS AS IDENTITY,
        unique_id text,
        date date,
        action text NOT NULL,
        value double precision,
        original_qty double precision,
        reason text,
        author text NOT NULL,
        decided_at timestamptz NOT NULL,
        PRIMARY KEY (unique_id, date, change_id))""",
    "forecastai_events": """CREATE TABLE {table} (
        unique_id text,
        date date NOT NULL,
        end_date date NOT NULL CHECK (end_date >= date),
        kind text NOT NULL,
        UNIQUE (unique_id, date, kind));
        -- It has no primary key, so a database that publishes all its tables would refuse updates.
        ALTER TABLE {table} REPLICA IDENTITY FULL""",
}


class Column(NamedTuple):
    type: str  # the catalog's short name; for a domain, that of its base type
    declared: str
    not_null: bool
    has_default: bool
    generated: bool


class Table(NamedTuple):
    oid: int
    schema: str
    name: str
    kind: str
    owned: bool
    columns: dict[str, Column]


def upgrade() -> None:
    given = op.get_context().opts
    connection, schema = given["driver_connection"], given["version_table_schema"]
    if outliers := _find(connection, schema, "detected_outliers"):
        _adopt_outliers(connection, outliers, given["alter"])
    else:
        connection.execute(sql.SQL(OUTLIERS).format(table=sql.Identifier(schema, "detected_outliers")))
    for name, create in TABLES.items():
        if found := _find(connection, schema, name):
            _check_shape(connection, found, create)
        else:
            connection.execute(sql.SQL(create).format(table=sql.Identifier(schema, name)))


def downgrade() -> None:
    """Drop only what a run can rebuild. Demand, overrides, events and the record of runs stay."""
    given = op.get_context().opts
    for name in ("forecastai_staging", "detected_outliers"):
        table = sql.Identifier(given["version_table_schema"], name)
        given["driver_connection"].execute(sql.SQL("DROP TABLE IF EXISTS {}").format(table))


def _find(connection: Connection, schema: str, name: str) -> Table | None:
    found = connection.execute(
        """SELECT c.oid, relkind, pg_has_role(relowner, 'USAGE')
           FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = %s AND relname = %s""",
        (schema, name),
    ).fetchone()
    if found is None:
        return None
    oid, kind, owned = found
    columns = connection.execute(
        """SELECT attname, base.typname, format_type(atttypid, atttypmod), attnotnull,
                  atthasdef OR attidentity <> '', attgenerated <> ''
           FROM pg_attribute JOIN pg_type own ON own.oid = atttypid
           JOIN pg_type base ON base.oid = coalesce(nullif(own.typbasetype, 0), own.oid)
           WHERE attrelid = %s AND attnum > 0 AND NOT attisdropped ORDER BY attnum""",
        (oid,),
    )
    return Table(oid, schema, name, kind, owned, {row[0]: Column(*row[1:]) for row in columns})


def _refusal(table: Table, problem: str) -> errors.DuplicateTable:
    return errors.DuplicateTable(
        f"{table.schema}.{table.name} exists but is not the table that forecastai needs: {problem}"
    )


def _check_shape(connection: Connection, found: Table, create: str) -> None:
    """Accept a table that a downgrade left, by comparing it with a fresh one that is rolled back."""
    with connection.transaction(force_rollback=True):
        connection.execute(sql.SQL(create).format(table=sql.Identifier(found.schema, "forecastai_probe")))
        fresh = _find(connection, found.schema, "forecastai_probe")
    assert fresh
    if (found.kind, found.columns) != (fresh.kind, fresh.columns):
        raise _refusal(found, f"its columns are not {', '.join(fresh.columns)}")


def _adopt_outliers(connection: Connection, table: Table, alter: Callable[..., None]) -> None:
    if table.kind != "r":
        raise _refusal(table, "it is not a plain table")
    if missing := [name for name in SPECIFIED if name not in table.columns]:
        raise _refusal(table, f"it lacks {', '.join(missing)}")
    ours, changes = SPECIFIED | ADDED, []
    for name, column in table.columns.items():
        if name not in ours and column.not_null and not column.has_default:
            raise _refusal(table, f"its column {name} needs a value that we do not have")
    for name, kind in ours.items():
        words, found = (sql.Identifier(name), sql.SQL(kind)), table.columns.get(name)
        if found is None:
            changes.append(sql.SQL("ADD COLUMN {} {}").format(*words))
            continue
        if found.type not in CONVERTIBLE[kind]:
            raise _refusal(table, f"its column {name} is {found.declared}")
        if found.declared != kind:
            changes.append(sql.SQL("ALTER COLUMN {} TYPE {}").format(*words))
        if found.not_null and name not in ALWAYS_SET:
            changes.append(sql.SQL("ALTER COLUMN {} DROP NOT NULL").format(words[0]))
    if changes:
        alter(table.schema, table.name, changes)
    if table.owned and not _is_indexed(connection, table):
        # Not unique: an earlier tool may have appended a row each night. The first run clears those.
        index = sql.SQL("CREATE INDEX ON {} (unique_id, date)")
        connection.execute(index.format(sql.Identifier(table.schema, table.name)))


def _is_indexed(connection: Connection, table: Table) -> bool:
    query = """SELECT 1 FROM pg_index JOIN pg_class c ON c.oid = indexrelid JOIN pg_am am ON am.oid = relam
               JOIN pg_attribute a ON (a.attrelid, a.attnum) = (indrelid, indkey[0])
               JOIN pg_attribute b ON (b.attrelid, b.attnum) = (indrelid, indkey[1])
               WHERE indrelid = %s AND (a.attname, b.attname) = ('unique_id', 'date')
                 AND indisvalid AND indpred IS NULL AND amname = 'btree' AND indnkeyatts > 1"""
    return bool(connection.execute(query, (table.oid,)).fetchone())
