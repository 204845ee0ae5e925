"""What PostgreSQL's catalog says about a table. Reading it needs no grant."""

from collections.abc import Sequence
from dataclasses import dataclass

from psycopg import sql

from forecastai.db.connection import Connection

# The start of a query: a table, whose oid is its first parameter, and all its partitions and children.
TREE = """WITH RECURSIVE tree(member) AS (
              SELECT %s::oid UNION SELECT inhrelid FROM pg_inherits JOIN tree ON inhparent = member)"""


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
    deterministic: bool = True  # its collation holds only the same bytes equal


@dataclass(frozen=True)
class Relation:
    oid: int
    schema: str
    name: str
    kind: str  # r for a table, p for a partitioned one, v for a view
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
                  attgenerated <> '',
                  attcollation NOT IN (SELECT oid FROM pg_collation WHERE NOT collisdeterministic)
           FROM pg_attribute JOIN pg_type own ON own.oid = atttypid
           JOIN pg_type base ON base.oid = coalesce(nullif(own.typbasetype, 0), own.oid)
           WHERE attrelid = %s AND attnum > 0 AND NOT attisdropped ORDER BY attnum""",
        found[:1],
    )
    return Relation(*found, columns={row[0]: Column(*row) for row in columns})  # type: ignore[misc]


def is_indexed(
    connection: Connection, table: Relation, key: Sequence[str], date: Column, by_series: bool = False
) -> bool:
    """Whether the table and each of its children has a whole B-tree index that starts with these columns.

    To find rows `by_series`, and not only by series and date, the date must come last.
    """
    query = f"""{TREE}
        SELECT member, ARRAY(SELECT attname::text FROM generate_series(0, indnkeyatts - 1) place
                             LEFT JOIN pg_attribute ON (attrelid, attnum) = (indrelid, indkey[place])
                             ORDER BY place)
        FROM tree JOIN pg_class c ON c.oid = member AND (c.relkind <> 'p' OR NOT c.relhassubclass)
        LEFT JOIN (pg_index JOIN pg_class i ON i.oid = indexrelid JOIN pg_am am ON am.oid = i.relam)
               ON indrelid = member AND indisvalid AND indpred IS NULL AND amname = 'btree'"""
    indexes = connection.execute(query, (table.oid,)).fetchall()
    # A day is a range of timestamps, so an index that has one cannot go on to the key.
    fitting = {
        member
        for member, columns in indexes
        if set(columns[: len(key) + 1]) == {*key, date.name}
        and ((date.type == "date" and not by_series) or columns[len(key)] == date.name)
    }
    return fitting == {member for member, _ in indexes}


def schemas_with(connection: Connection, table: str) -> list[str]:
    query = """SELECT nspname FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
               WHERE relname = %s AND relkind IN ('r', 'p', 'v', 'm', 'f') ORDER BY 1"""
    return [schema for (schema,) in connection.execute(query, (table,))]


def page_counts(connection: Connection, table: Relation, written: bool = True) -> list[int]:
    """The pages of the table and of each of its partitions. Empty if it cannot be read by page.

    A view has no pages. Nor has a table whose rows an extension keeps elsewhere. It may have compressed the
    children of a table that is not `written`. A role that may read only some columns may not read `ctid`.
    """
    query = f"""{TREE}
        SELECT pg_relation_size(member) / current_setting('block_size')::int,
               relkind = 'p' OR (amname = 'heap' AND (%s OR NOT relhassubclass))
        FROM tree JOIN pg_class c ON c.oid = member LEFT JOIN pg_am am ON am.oid = relam
        WHERE has_table_privilege(%s::oid, 'SELECT')"""
    members = connection.execute(query, (table.oid, written, table.oid)).fetchall()
    pages = [size for size, _ in members]
    return pages if any(pages) and all(plain for _, plain in members) else []
