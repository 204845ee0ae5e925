"""Choosing the database, connecting to it, and turning its errors into ours."""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

import psycopg
from psycopg import errors, sql
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from forecastai.core.errors import ForecastaiError, InputError
from forecastai.core.settings import Database
from forecastai.db import embedded

Connection = psycopg.Connection[tuple]

DEMO = "demo"  # in place of a URL: the demo's embedded server, which is apart from the user's own
OLDEST_SERVER = 140_000  # reading by page range needs PostgreSQL 14
# Each end notices within about a minute that the other has vanished.
KEEPALIVES = {"keepalives_idle": 30, "keepalives_interval": 10, "keepalives_count": 3}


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
        url = _expand(settings.url) if settings.url is not None else os.environ.get("DATABASE_URL") or None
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
            target = _parse(url, settings)
        with explained(target):
            yield target


def _expand(url: str) -> str:
    def variable(match: re.Match[str]) -> str:
        if not os.environ.get(match[1]):
            raise InputError(f"database.url uses ${{{match[1]}}}, but that environment variable is not set.")
        return os.environ[match[1]]

    if re.fullmatch(r"\$\w+", url):
        raise InputError(f"database.url names a variable with braces: write ${{{url[1:]}}}.")
    return re.sub(r"\$\{(\w+)\}", variable, url)


def _parse(url: str, settings: Database) -> Target:
    # libpq's own complaints quote the URL, and an unescaped password spills into the host or port.
    refusal = InputError(
        "The database URL is not valid. It should look like postgresql://user:password@host:5432/database, "
        "with any @, /, % or space in the password percent-encoded."
    )
    url, found = re.subn(r"^postgres(ql)?(\+\w+)?://", "postgresql://", url.strip())
    try:
        parts = {key: str(value) for key, value in conninfo_to_dict(url).items()}
    except (psycopg.Error, UnicodeError):
        raise refusal from None
    user, host, port, database = (parts.get(key, "") for key in ("user", "host", "port", "dbname"))
    if not found or "@" in host + database or not re.fullmatch(r"[\d,]*", port):
        raise refusal
    name = f"postgresql://{user and user + '@'}{host}{port and ':' + port}/{database}"
    return Target(url, name, settings)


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
    return connection


@contextmanager
def transaction(target: Target, snapshot: str | None = None) -> Iterator[Connection]:
    """A new connection in a transaction that commits if the block ends well.

    With the name of an exported `snapshot`, the transaction reads the database as that one saw it.
    """
    with connect(target) as connection:
        level = psycopg.IsolationLevel
        connection.isolation_level = level.REPEATABLE_READ if snapshot else level.READ_COMMITTED
        with connection.transaction():
            if snapshot:
                connection.execute(sql.SQL("SET TRANSACTION SNAPSHOT {}").format(snapshot))
            prepare(connection, target.settings)
            yield connection


def prepare(connection: Connection, settings: Database) -> None:
    """Our time-outs and planner settings, for the open transaction."""
    set_local(
        connection,
        lock_timeout=f"{settings.lock_timeout * 1000:.0f}ms",
        timezone=settings.timezone or "UTC",
        idle_in_transaction_session_timeout=0,  # the lock is held while Python computes
        extra_float_digits=1,  # floats as text are exact
        datestyle="ISO",
        standard_conforming_strings="on",
        work_mem="64MB",
        jit="off",
        **{f"tcp_{name}": value for name, value in KEEPALIVES.items()},
    )
    # Frees a killed client's locks even in the middle of a long statement. Windows servers lack it.
    connection.execute(
        "SELECT set_config('client_connection_check_interval', '1s', true) "
        "WHERE version() !~* 'windows|visual|mingw|msvc'"
    )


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
