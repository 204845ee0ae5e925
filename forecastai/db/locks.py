"""Advisory locks. Each ends with its transaction, so a dead client or a pooler cannot keep one."""

from forecastai.core.errors import BusyError
from forecastai.db.connection import Connection

# The first halves of our lock keys: "fca" and a number. The second half names the schema.
MIGRATING, RUNNING, WRITING, STAGING, EVENTS = range(0x66636100, 0x66636105)


def wait_for(connection: Connection, lock: int, name: str) -> None:
    connection.execute("SELECT pg_advisory_xact_lock(%s::int, hashtext(%s))", (lock, name))


def is_running(connection: Connection, own_schema: str) -> bool:
    """Whether a run holds its lock. Trying to take it instead could turn a starting run away."""
    query = """SELECT FROM pg_locks JOIN pg_database d ON d.oid = database
               WHERE (locktype, classid, objid, objsubid) = ('advisory', %s::oid, hashtext(%s)::oid, 2)
                 AND datname = current_database()"""
    return bool(connection.execute(query, (RUNNING, own_schema)).rowcount)


def take_run_lock(connection: Connection, own_schema: str) -> None:
    query = "SELECT pg_try_advisory_xact_lock(%s::int, hashtext(%s))"
    [(taken,)] = connection.execute(query, (RUNNING, own_schema))
    if not taken:
        raise BusyError("Another run is under way on this database. This one changed nothing.")
