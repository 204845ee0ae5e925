"""What a change of schema asks of the subscribers of logical replication.

PostgreSQL replicates rows but not schema, and a subscriber stalls at the first row that it cannot store.
An upgrade compares what is published before and after its work, so every migration is covered unaided.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from forecastai.db.connection import Connection
from forecastai.db.schema.catalog import Relation

# PostgreSQL 14 has no column lists, and so no `attnames`.
PUBLISHED_COLUMNS = """
    SELECT DISTINCT format('%I.%I', p.schemaname, p.tablename), quote_ident(p.schemaname),
           (SELECT format('%I.%I', nspname, relname)
            FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
            WHERE c.relispartition AND pg_class.oid = pg_partition_root(c.oid)),
           (SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = c.oid AND contype = 'p'),
           attnum, quote_ident(attname), format_type(atttypid, atttypmod), attnotnull
    FROM pg_publication_tables p
    JOIN pg_namespace n ON n.nspname = p.schemaname
    JOIN pg_class c ON (c.relnamespace, c.relname) = (n.oid, p.tablename)
    JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped
    WHERE coalesce(to_jsonb(p) -> 'attnames' ? attname, true)
    ORDER BY 1, attnum"""

# A partition is also published by a publication of any table above it.
PUBLISHED_MEMBERS = """
    WITH RECURSIVE tree(member) AS (
        SELECT %s::oid UNION SELECT inhrelid FROM pg_inherits JOIN tree ON inhparent = member)
    SELECT format('%%I.%%I', n.nspname, c.relname),
           bool_or(pubupdate OR (pubdelete AND %s)) AND c.relreplident <> 'f'
               AND pg_get_replica_identity_index(c.oid) IS NULL
    FROM tree JOIN pg_class c ON c.oid = member AND c.relkind = 'r'
    JOIN pg_namespace n ON n.oid = c.relnamespace
    JOIN pg_class above ON above.oid IN (SELECT c.oid UNION SELECT relid FROM pg_partition_ancestors(c.oid))
    JOIN pg_namespace home ON home.oid = above.relnamespace
    JOIN pg_publication_tables p ON (p.schemaname, p.tablename) = (home.nspname, above.relname)
    JOIN pg_publication USING (pubname)
    GROUP BY 1, c.oid, c.relreplident ORDER BY 1"""


@dataclass(frozen=True)
class PublishedTable:
    """Names are quoted for SQL."""

    schema: str
    root: str | None  # for a partition, the table at the top
    key: str | None  # its PRIMARY KEY clause
    columns: dict[str, tuple[str, bool]] = field(default_factory=dict)  # the type, and NOT NULL


def published_tables(connection: Connection) -> dict[str, PublishedTable]:
    """Each table that subscribers are sent, with the columns that they are sent."""
    tables: dict[str, PublishedTable] = {}
    for name, schema, root, key, _, column, declared, not_null in connection.execute(PUBLISHED_COLUMNS):
        tables.setdefault(name, PublishedTable(schema, root, key)).columns[column] = declared, not_null
    return tables


def published_members(connection: Connection, table: Relation, deletes: bool = False) -> dict[str, bool]:
    """The published ones among a table, its partitions and its children.

    True marks one that refuses updates (or `deletes`) for want of a replica identity.
    """
    return dict(connection.execute(PUBLISHED_MEMBERS, (table.oid, deletes)).fetchall())


def subscriber_statements(before: dict[str, PublishedTable], after: dict[str, PublishedTable]) -> list[str]:
    """What lets a subscriber that follows `before` follow `after` as well. It is safe to repeat."""
    statements, partitions = [], []
    for name, table in after.items():
        if name not in before:
            parts = [f"{column} {declared}" for column, (declared, _) in table.columns.items()]
            if table.schema not in {known.schema for known in before.values()} | {"public"}:
                statements.append(f"CREATE SCHEMA IF NOT EXISTS {table.schema};")
            statements.append(
                f"CREATE TABLE IF NOT EXISTS {name} ({', '.join(filter(None, [*parts, table.key]))});"
            )
        elif changes := ", ".join(_column_changes(before[name], table)):
            statements.append(f"ALTER TABLE {table.root or name} {changes};")
            partitions += [name] if table.root else []
    if partitions:
        statements.insert(
            0, f"-- Where these are not partitions, alter each instead: {', '.join(partitions)}"
        )
    return list(dict.fromkeys(statements))


def _column_changes(before: PublishedTable, after: PublishedTable) -> Iterator[str]:
    for name, (declared, _) in after.columns.items():
        if name not in before.columns:
            yield f"ADD COLUMN IF NOT EXISTS {name} {declared}"
        elif declared != before.columns[name][0]:
            yield f"ALTER COLUMN {name} TYPE {declared}"
    for name, (_, not_null) in before.columns.items():
        if not_null and not (name in after.columns and after.columns[name][1]):
            yield f"ALTER COLUMN {name} DROP NOT NULL"
