"""Reasons why a run's writes to a table would fail or be lost, found before it does any work."""

from psycopg import errors, sql

from forecastai.db.connection import Connection
from forecastai.db.schema.catalog import TREE, Column, Relation, find_relation
from forecastai.db.schema.replication import published_members
from forecastai.db.schema.tables import OWN_TABLES, Tables


def obstacle_to_a_run(connection: Connection, tables: Tables) -> str | None:
    """Why the current role's writes would fail, or would silently do nothing."""
    outliers = find_relation(connection, tables.own_schema, OWN_TABLES["outliers"])
    assert outliers
    written = [(outliers, outliers.columns["corrected_value"], True)]
    if tables.writable:
        if lacking := _lacking_right(connection, tables.demand, tables.corrected):
            return lacking
        written.insert(0, (tables.demand, tables.corrected, False))
    found = (
        _foreign_member(connection, table) or obstacle_in_replication(connection, table, column, deletes)
        for table, column, deletes in written
    )
    return next(filter(None, found), None)


def may_hide_rows(connection: Connection, table: Relation) -> bool:
    """Whether row-level security shows the current role only some of the table's rows, or might."""
    query = """SELECT row_security_active(%(table)s::oid) AND NOT coalesce(
                   bool_or(polpermissive AND shows_all) AND bool_and(polpermissive OR shows_all), false)
               FROM pg_policy, LATERAL (SELECT pg_get_expr(polqual, polrelid) = 'true' AS shows_all) policy
               WHERE polrelid = %(table)s AND polcmd IN ('r', '*')
                 AND EXISTS (SELECT FROM unnest(polroles) r WHERE r = 0 OR pg_has_role(r, 'USAGE'))"""
    [(hides,)] = connection.execute(query, {"table": table.oid})
    return hides


def rules_on_writes(connection: Connection, table: Relation) -> list[str]:
    """The triggers and policies that have a say in updates of the table, in words."""
    query = f"""{TREE}
        SELECT format('the trigger %%I', tgname) FROM tree JOIN pg_trigger ON tgrelid = member
        WHERE NOT tgisinternal AND tgenabled <> 'D'
        UNION SELECT format('the policy %%I', polname) FROM tree JOIN pg_policy ON polrelid = member
        WHERE row_security_active(member) ORDER BY 1"""
    return [rule for (rule,) in connection.execute(query, (table.oid,))]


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
    query = f"{TREE} SELECT min(member::regclass::text) FROM tree JOIN pg_foreign_table ON ftrelid = member"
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
