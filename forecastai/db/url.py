"""Reading a database URL. No message here may quote a part that could be a password."""

import json
import os
import re
from urllib.parse import unquote, unquote_plus

import psycopg
from psycopg import pq
from psycopg.conninfo import conninfo_to_dict

from forecastai.core.errors import InputError, nearest
from forecastai.core.passwords import has_password

# Airflow's get_uri() gives a connection's extras as parameters, or as JSON under this name.
AIRFLOW_EXTRAS = "__extra__"
AIRFLOW_OWN = ("cursor", "sqlalchemy_scheme", "sqlalchemy_query")  # they only steer its Python objects
INVALID = (
    "The database URL is not valid. It should look like postgresql://user:password@host:5432/database, "
    "with any @, /, &, % or space in the password percent-encoded."
)


def expand_variables(url: str) -> str:
    def variable(match: re.Match[str]) -> str:
        if not os.environ.get(match[1]):
            raise InputError(f"database.url uses ${{{match[1]}}}, but that environment variable is not set.")
        return os.environ[match[1]]

    if re.fullmatch(r"\$\w+", url):
        raise InputError(f"database.url names a variable with braces: write ${{{url[1:]}}}.")
    return re.sub(r"\$\{(\w+)\}", variable, url)


def parse_url(url: str) -> dict[str, str]:
    """libpq's parameters for this URL."""
    # As for libpq, a ? before the @ belongs to the password.
    found = re.fullmatch(r"postgres(?:ql)?(?:\+\w+)?://((?:[^@/]*@)?[^?]*)\??(.*)", url.strip())
    if not found:
        raise InputError(INVALID)
    parts = _read_by_libpq(found[1])
    user, host, port, database = (parts.get(key, "") for key in ("user", "host", "port", "dbname"))
    if "=" in host + port or re.search("[&;?].*=", f"{user} {database}"):
        raise InputError(
            "The database URL is not valid. Its parameters follow the database's name and a ?, as in "
            "postgresql://user@host/database?sslmode=require&connect_timeout=5."
        )
    for parameter in filter(None, found[2].split("&")):
        parts |= _read_parameter(parameter, after_password=has_password(found[2].partition(parameter)[0]))
    # A password that was not percent-encoded spills into other parts, which errors quote.
    shown = [value for key, value in parts.items() if "password" not in key]
    if (
        "@" in host + database
        or not re.fullmatch(r"[\d,]*", parts.get("port", ""))
        or any(map(has_password, shown))
    ):
        raise InputError(INVALID)
    return parts


def name_of(parts: dict[str, str]) -> str:
    user, host, port, database = (parts.get(key, "") for key in ("user", "host", "port", "dbname"))
    return f"postgresql://{user and user + '@'}{host}{port and ':' + port}/{database}"


def _read_by_libpq(rest: str) -> dict[str, str]:
    try:
        return {key: str(value) for key, value in conninfo_to_dict(f"postgresql://{rest}").items()}
    except psycopg.Error, UnicodeError:
        raise InputError(INVALID) from None  # its own complaint quotes the URL


def _read_parameter(parameter: str, after_password: bool) -> dict[str, str]:
    name, equals, value = parameter.partition("=")
    name = unquote(name)
    if name == AIRFLOW_EXTRAS:
        return _airflow_extras(unquote_plus(value))
    if name == "options" and re.search(r"-c\+|\+-", value):  # Airflow writes a space as +, and libpq does not
        return {name: unquote_plus(value)}
    if name in AIRFLOW_OWN:
        return {}
    try:
        return _read_by_libpq(f"/?{parameter}")
    except InputError:
        if name in _keywords() or not equals or "@" in parameter or after_password:
            raise
        raise _unknown(name) from None


def _airflow_extras(text: str) -> dict[str, str]:
    try:
        extras = json.loads(text).items()
    except ValueError, AttributeError:
        raise InputError(
            f"The database URL's {AIRFLOW_EXTRAS}, from Airflow, is not a JSON object."
        ) from None
    parts = {}
    for name, value in extras:
        if name in _keywords() and value is not None:
            parts[name] = str(int(value) if isinstance(value, bool) else value)
        elif value and name not in AIRFLOW_OWN:
            raise _unknown(name)
    return parts


def _keywords() -> list[str]:
    return [option.keyword.decode() for option in pq.Conninfo.parse(b"")]


def _unknown(name: str) -> InputError:
    # Ignoring it could drop a misspelt sslmode, or a way of signing in that we lack.
    return InputError(
        f"The database URL has the parameter {name!r:.60}, which PostgreSQL does not know (the nearest is "
        f"{nearest(name, _keywords())!r}). Remove it from the URL, or from the Airflow connection's extras."
    )
