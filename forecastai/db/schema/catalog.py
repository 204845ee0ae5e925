"""What PostgreSQL's catalog says about a table. Reading it needs no grant."""

from dataclasses import dataclass

from psycopg import sql

from forecastai.db.connection import Connection


@dataclass(frozen=True)
class Column:
    name: str
    type: str  # the catalog's short name, such as int4; for a domain, that of its base type
    declared: str  # as in CREATE TABLE, such as numeric(12,2)
    plain: str  # the same without a length or precision, safe to cast text to
    modifier: int
    not_null: bool
    has_default: bool
    generated: bool


@dataclass(frozen=True)
class Relation:
    oid: int
    schema: str
    name: str
    kind: str  # r for a table, p for a partitioned one
    owned: bool  # the current role may alter it
    columns: dict[str, Column]

    @property
    def label(self) -> str:
        return f"{self.schema}.{self.name}"

    @property
    def identifier(self) -> sql.Identifier:
        return sql.Identifier(self.schema, self.name)


def find_relation(connection: Connection, schema: str | None, name: str) -> Relation | None:
    """The relation of that name in `schema`, or else on the search path."""
    found = connection.execute(
        """SELECT c.oid, n.nspname, c.relname, c.relkind, pg_has_role(c.relowner, 'USAGE')
           FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
           WHERE c.relname = %s AND coalesce(n.nspname = %s, pg_table_is_visible(c.oid))""",
        (name, schema),
    ).fetchone()
    if found is None:
        return None
    columns = connection.execute(
        """SELECT attname, base.typname, format_type(atttypid, atttypmod), format_type(base.oid, -1),
                  greatest(atttypmod, own.typtypmod), attnotnull, atthasdef OR attidentity <> '',
                  attgenerated <> ''
           FROM pg_attribute JOIN pg_type own ON own.oid = atttypid
           JOIN pg_type base ON base.oid = coalesce(nullif(own.typbasetype, 0), own.oid)
           WHERE attrelid = %s AND attnum > 0 AND NOT attisdropped ORDER BY attnum""",
        found[:1],
    )
    return Relation(*found, columns={row[0]: Column(*row) for row in columns})  # type: ignore[misc]


def is_indexed(connection: Connection, table: Relation, first: str, second: str) -> bool:
    """Whether a whole, valid B-tree index starts with these two columns."""
    query = """SELECT 1 FROM pg_index JOIN pg_class c ON c.oid = indexrelid JOIN pg_am am ON am.oid = relam
               JOIN pg_attribute a ON (a.attrelid, a.attnum) = (indrelid, indkey[0])
               JOIN pg_attribute b ON (b.attrelid, b.attnum) = (indrelid, indkey[1])
               WHERE indrelid = %s AND (a.attname, b.attname) = (%s, %s)
                 AND indisvalid AND indpred IS NULL AND amname = 'btree' AND indnkeyatts > 1"""
    return bool(connection.execute(query, (table.oid, first, second)).fetchone())


def schemas_with(connection: Connection, table: str) -> list[str]:
    found = connection.execute("SELECT schemaname FROM pg_tables WHERE tablename = %s ORDER BY 1", (table,))
    return [schema for (schema,) in found]


def page_counts(connection: Connection, table: Relation) -> list[int]:
    """The pages of the table and of each of its partitions."""
    rows = connection.execute(
        """WITH RECURSIVE tree(member) AS (
               SELECT %s::oid UNION SELECT inhrelid FROM pg_inherits JOIN tree ON inhparent = member)
           SELECT pg_relation_size(member) / current_setting('block_size')::int FROM tree""",
        (table.oid,),
    )
    return [pages for (pages,) in rows]
