"""Reasons why a run's writes to a table would fail or be lost, found before it does any work."""

from psycopg import errors, sql

from forecastai.db.connection import Connection
from forecastai.db.schema.catalog import Column, Relation
from forecastai.db.schema.replication import published_members


def obstacle_to_updates(connection: Connection, table: Relation, column: Column) -> str | None:
    """Why the current role's updates of `column` would fail, or would silently do nothing."""
    return (
        _foreign_member(connection, table)
        or _lacking_right(connection, table, column)
        or obstacle_in_replication(connection, table, column)
    )


def obstacle_in_replication(
    connection: Connection, table: Relation, column: Column, deletes: bool = False
) -> str | None:
    """Why a publication makes the server refuse updates of `column`, or `deletes` from the table."""
    members = published_members(connection, table, deletes)
    if lacking := [name for name, lacks_identity in members.items() if lacks_identity]:
        return (
            f"{table.label} is published for logical replication without a replica identity, so the server "
            "refuses to change its rows. Give it a primary key here and on each subscriber, or, if its "
            "publications list no columns, ask its owner to run this here:\n"
            + "\n".join(f"ALTER TABLE {name} REPLICA IDENTITY FULL;" for name in lacking)
        )
    if not members:
        return None
    # The rules for column lists and row filters differ by version. Planning an update applies them.
    plan = sql.SQL("EXPLAIN UPDATE {} SET {} = DEFAULT").format(table.identifier, sql.Identifier(column.name))
    try:
        with connection.transaction(force_rollback=True):
            connection.execute(plan)
    except errors.InsufficientPrivilege:
        pass  # a role that only upgrades cannot ask, and the run's own role will
    except errors.InvalidColumnReference as error:
        return (
            f"A publication makes the server refuse updates of {table.label}. {error.diag.message_detail} "
            "The replica identity must hold each column of a row filter, and none that is left unpublished. "
            "Change it with ALTER TABLE ... REPLICA IDENTITY, or the publication with ALTER PUBLICATION."
        )
    return None


def _foreign_member(connection: Connection, table: Relation) -> str | None:
    query = """WITH RECURSIVE tree(member) AS (
                   SELECT %s::oid UNION SELECT inhrelid FROM pg_inherits JOIN tree ON inhparent = member)
               SELECT min(member::regclass::text) FROM tree JOIN pg_foreign_table ON ftrelid = member"""
    [(foreign,)] = connection.execute(query, (table.oid,))
    return foreign and (
        f"{table.label} keeps rows in the foreign table {foreign}, whose writes cannot commit together with "
        "ours. Detach it, or copy the demand to a table in this database."
    )


def _lacking_right(connection: Connection, table: Relation, column: Column) -> str | None:
    query = """SELECT NOT has_column_privilege(%(table)s::oid, %(column)s::text, 'UPDATE'),
                      row_security_active(%(table)s::oid) AND NOT EXISTS (
                          SELECT FROM pg_policy WHERE polrelid = %(table)s AND polcmd IN ('w', '*')
                          AND EXISTS (SELECT FROM unnest(polroles) r WHERE r = 0 OR pg_has_role(r, 'USAGE'))),
                      EXISTS (SELECT FROM pg_rewrite WHERE ev_class = %(table)s AND ev_type = '2')"""
    [found] = connection.execute(query, {"table": table.oid, "column": column.name})
    obstacles = (
        f"This role may not update {table.label}.{column.name}. docs/operations.md lists the grants.",
        f"{table.label} has row-level security, and no policy lets this role update it.",
        f"{table.label} has an ON UPDATE rule, which a run cannot work with. A trigger can take its place.",
    )
    return next((obstacle for obstacle, present in zip(obstacles, found, strict=True) if present), None)
