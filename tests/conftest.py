"""A real PostgreSQL for the whole suite, and a fresh database on it for each test that wants one.

The server is the embedded one, unless FORECASTAI_TEST_BINARIES names the `bin` folder of another.
"""

import itertools
import os
from pathlib import Path

import psycopg
import pytest
from hypothesis import settings
from psycopg.conninfo import conninfo_to_dict

from forecastai.db import embedded
from tests.database import Database

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

_numbers = itertools.count()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "binaries" in item.fixturenames:
            item.add_marker("postgres")


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    """No test can reach the database or the data of whoever runs the suite."""
    monkeypatch.delenv("DATABASE_URL", raising=False)
    monkeypatch.setenv("FORECASTAI_HOME", str(tmp_path / "home"))


@pytest.fixture(scope="session")
def binaries():
    given = os.environ.get("FORECASTAI_TEST_BINARIES")
    return Path(given) if given else None


@pytest.fixture(scope="session")
def server(tmp_path_factory, binaries):
    with (
        embedded.serve(tmp_path_factory.mktemp("server"), binaries) as conninfo,
        psycopg.connect(conninfo, autocommit=True) as admin,
    ):
        admin.execute("ALTER SYSTEM SET fsync = off")
        admin.execute("SELECT pg_reload_conf()")
        admin.execute("CREATE DATABASE upgraded")
        with Database(conninfo_to_dict(conninfo)["host"], "upgraded") as template:
            template.ok("db", "upgrade")
        yield admin


def _fresh(server, template):
    name = f"test_{next(_numbers)}"
    server.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
    with Database(server.info.host, name) as database:
        yield database
    server.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def bare(server):
    """A database with no tables."""
    yield from _fresh(server, "template1")


@pytest.fixture(params=["LATIN1", "SQL_ASCII"])
def not_unicode(server, request):
    """A database with no tables, in another encoding than UTF-8."""
    yield from _fresh(server, f"template0 ENCODING '{request.param}'")


@pytest.fixture
def db(server):
    """A database after `forecastai db upgrade`."""
    yield from _fresh(server, "upgraded")
