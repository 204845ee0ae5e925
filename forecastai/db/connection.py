"""Choosing the database, connecting to it, and turning its errors into ours."""

import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import psycopg
from psycopg import errors, sql
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.types.json import set_json_dumps

from forecastai.core.ending import settling
from forecastai.core.errors import ForecastaiError
from forecastai.core.settings import Database
from forecastai.db import embedded
from forecastai.db.url import expand_variables, name_of, parse_url

Connection = psycopg.Connection[tuple]

DEMO = "demo"  # in place of a URL: the demo's embedded server, which is apart from the user's own
OLDEST_SERVER = 140_000  # reading by page range needs PostgreSQL 14
SOUND_JIT = {14: 14, 15: 9, 16: 5, 17: 1}  # compiled code could crash earlier minor versions on ARM
# Each end notices within about a minute that the other has vanished.
KEEPALIVES = {"keepalives_idle": 30, "keepalives_interval": 10, "keepalives_count": 3}
CLIENT_CHECK = "1s"  # how soon the server frees a killed client's locks, even in the middle of a statement

_last_transactions: WeakKeyDictionary[Connection, int] = WeakKeyDictionary()  # with their exit codes


@dataclass(frozen=True)
class Target:
    """A database that is ready for connections. It can be sent to another process."""

    conninfo: str = field(repr=False)
    name: str  # for messages: never holds the password
    settings: Database
    embedded: bool = False


@contextmanager
def open_database(url: str | None, settings: Database, create: bool = False) -> Iterator[Target]:
    """The database at `url`, else the config's, else DATABASE_URL's, else the embedded one.

    Only `create` may bring the embedded one into being. Database errors inside become ForecastaiError.
    """
    if url is None:
        url = (
            expand_variables(settings.url)
            if settings.url is not None
            else os.environ.get("DATABASE_URL") or None
        )
    with ExitStack() as stack:
        if url is None or url == DEMO:
            folder = embedded.home() / (url or "")
            if not create and not embedded.exists(folder):
                raise ForecastaiError(
                    "There is no demo database yet. Run `forecastai demo` first."
                    if url
                    else f"No database is named, and there is no embedded one in {folder}. Pass "
                    "--database-url, set database.url or DATABASE_URL, or run `forecastai db load FILE`."
                )
            conninfo = stack.enter_context(embedded.serve(folder))
            target = Target(conninfo, f"embedded PostgreSQL in {folder}", settings, embedded=True)
        else:
            parts = parse_url(url)
            target = Target(make_conninfo("", **parts), name_of(parts), settings)
        with explained(target):
            yield target


def connect(target: Target) -> Connection:
    """A connection in autocommit mode. Do the work inside `transaction`."""
    defaults = {
        "connect_timeout": target.settings.connect_timeout,
        "fallback_application_name": "forecastai",
        **KEEPALIVES,
    }
    given = conninfo_to_dict(target.conninfo)
    conninfo = make_conninfo("", **{**defaults, **given, "client_encoding": "UTF8"})  # type: ignore[arg-type]
    try:
        # No prepared statements, which older versions of PgBouncer cannot follow.
        connection = psycopg.connect(conninfo, autocommit=True, prepare_threshold=None)
    except psycopg.Error as error:
        raise ForecastaiError(f"Cannot connect to {target.name}: {_first_line(error)}") from None
    if connection.info.server_version < OLDEST_SERVER:
        connection.close()
        raise ForecastaiError(f"{target.name} is too old: forecastai needs PostgreSQL 14 or later.")
    set_json_dumps(json_text, connection)
    return connection


def json_text(value: object) -> str:
    """With its letters as they are, since a database in SQL_ASCII cannot read their escapes."""
    return json.dumps(value, ensure_ascii=False)


@contextmanager
def transaction(
    target: Target, snapshot: str | None = None, repeatable: bool = False
) -> Iterator[Connection]:
    """A new connection in a transaction that commits if the block ends well.

    With the name of an exported `snapshot`, the transaction reads the database as that one saw it.
    If it is `repeatable`, it keeps to a snapshot of its own.
    """
    with connect(target) as connection, ExitStack() as around_commit:
        level = psycopg.IsolationLevel
        connection.isolation_level = level.REPEATABLE_READ if snapshot or repeatable else level.READ_COMMITTED
        with connection.transaction():
            if snapshot:
                connection.execute(sql.SQL("SET TRANSACTION SNAPSHOT {}").format(snapshot))
            prepare(connection, target.settings)
            yield connection
            if connection in _last_transactions:
                around_commit.enter_context(last_commit(target, connection, _last_transactions[connection]))


def mark_last(connection: Connection, exit_code: int = 0) -> None:
    """Say that this `transaction` is the command's work: once it commits a write, `exit_code` is settled."""
    _last_transactions[connection] = exit_code


@contextmanager
def last_commit(target: Target, connection: Connection, exit_code: int = 0) -> Iterator[None]:
    """Wraps the commit of a command's work."""
    [(written,)] = connection.execute("SELECT pg_current_xact_id_if_assigned()::text")
    if written is None:
        yield
        return
    with settling(exit_code):
        try:
            yield
        except psycopg.Error:
            if not (connection.broken and _did_commit(target, written)):
                raise


def _did_commit(target: Target, transaction_id: str) -> bool:
    """A connection that breaks during COMMIT may have lost only the answer."""
    status = None
    with suppress(ForecastaiError, psycopg.Error), connect(target) as connection:
        [(status,)] = connection.execute("SELECT pg_xact_status(%s::xid8)", (transaction_id,))
    if status not in ("committed", "aborted"):
        raise ForecastaiError(
            f"The connection to {target.name} broke during the commit, so either all of the work is stored "
            f"or none is. `SELECT pg_xact_status('{transaction_id}')` tells which. It is safe to run again."
        )
    return status == "committed"


def prepare(connection: Connection, settings: Database) -> None:
    """Our time-outs and planner settings, for the open transaction."""
    # The lock and the snapshot are held while Python computes, so a transaction is long and often idle.
    limits = ["idle_in_transaction_session_timeout"]
    if connection.info.server_version >= 170_000:
        limits.append("transaction_timeout")
    set_local(
        connection,
        **dict.fromkeys(limits, 0),
        lock_timeout=f"{settings.lock_timeout * 1000:.0f}ms",
        timezone=settings.timezone or "UTC",
        extra_float_digits=1,  # floats as text are exact
        datestyle="ISO",
        standard_conforming_strings="on",
        work_mem="64MB",
        jit="off",
        **{f"tcp_{name}": value for name, value in KEEPALIVES.items()},
    )
    # A server refuses this where its platform lacks it: on Windows, and version 14 on macOS and BSD.
    with suppress(errors.InvalidParameterValue), connection.transaction():
        set_local(connection, client_connection_check_interval=CLIENT_CHECK)


def allow_compiling(connection: Connection) -> None:
    """Have the next queries compiled, unless the server's owner has turned `jit` off or it is unsafe."""
    major, minor = divmod(connection.info.server_version, 10_000)
    if minor >= SOUND_JIT.get(major, 0):
        with suppress(errors.UndefinedFile, errors.InternalError_), connection.transaction():
            connection.execute("SET LOCAL jit TO DEFAULT")
            connection.execute("SELECT pg_jit_available()")  # raises if its library is there but broken
            set_local(connection, jit_above_cost=0, jit_optimize_above_cost=0, jit_inline_above_cost=-1)


def set_local(connection: Connection, **settings: object) -> None:
    """Change settings until the transaction ends, so nothing leaks into a pooled connection."""
    calls = (sql.SQL("set_config({}, {}, true)").format(name, str(value)) for name, value in settings.items())
    connection.execute(sql.SQL("SELECT ") + sql.SQL(", ").join(calls))


@contextmanager
def explained(target: Target) -> Iterator[None]:
    """Turn the driver's errors into one message that names the database."""
    try:
        yield
    except psycopg.Error as error:
        advice = ""
        if isinstance(error, errors.LockNotAvailable):
            waited = target.settings.lock_timeout
            advice = f" Another transaction held a lock for over {waited:g} s (database.lock_timeout)."
        elif isinstance(error, errors.QueryCanceled):
            advice = " A run on a large table needs a role whose statement_timeout is long, or 0."
        elif isinstance(error, errors.InsufficientPrivilege):
            advice = " docs/operations.md lists the grants that each command needs."
        raise ForecastaiError(f"{target.name}: {_first_line(error)}{advice}") from None


def _first_line(error: psycopg.Error) -> str:
    text = error.diag.message_primary or str(error).strip().partition("\n")[0]
    return text.removeprefix("connection failed: ").removeprefix("connection is bad: ").rstrip(".") + "."
