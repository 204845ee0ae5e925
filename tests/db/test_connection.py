"""Which database a command uses, and what it says when it cannot."""

import json
import socket
from urllib.parse import urlencode

import pytest

from forecastai.core.settings import Database
from forecastai.db import connection
from tests.database import cli, config_file
from tests.samples import steady

NOWHERE = "postgresql://planner:s3cret@%2Fno%2Fsuch%2Ffolder/demand"


def test_the_option_beats_the_config_which_beats_the_environment(db, tmp_path, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", db.url)
    assert cli("outliers", "runs").code == 0
    assert cli("outliers", "runs", "--config", config_file(tmp_path, {"url": NOWHERE})).code == 1
    assert db.cli("outliers", "runs", "--config", config_file(tmp_path, {"url": NOWHERE})).code == 0


@pytest.mark.parametrize("scheme", ["postgres", "postgresql", "postgresql+psycopg"])
def test_every_usual_scheme_works_and_the_password_is_kept_nowhere(db, tmp_path, monkeypatch, scheme):
    db.insert(steady())
    monkeypatch.setenv(
        "DEMAND", db.url.replace("postgresql://forecastai", f"{scheme}://forecastai:s3cret%25")
    )
    done = cli("outliers", "run", "--config", config_file(tmp_path, {"url": "${DEMAND}"}))
    assert done.code == 0
    assert "s3cret" not in done.out + done.err + db.one("SELECT r::text FROM forecastai_runs r")


def test_an_unset_variable_is_an_error_and_never_the_embedded_server(tmp_path):
    done = cli("db", "upgrade", "--config", config_file(tmp_path, {"url": "${UNSET_URL}"}))
    assert (done.code, "UNSET_URL" in done.err) == (2, True)
    assert not (tmp_path / "home").exists()


@pytest.mark.parametrize(
    "url",
    [
        "",
        "mysql://u:s3cret@localhost/d",
        "u:s3cret@localhost/d",
        "postgresql://u:x@s3cret@localhost/d",
        "postgresql://u:s3cret/x@localhost/d",
        "postgresql://u:s3cret%zz@localhost/d",
        "postgresql://u:1/x?s3cret@localhost/d",
        "postgresql://u:1/x?s3cret=y@localhost/d",
        "postgresql://u@%2Fnowhere/d&password=s3cret",
        "postgresql://u@%2Fnowhere/d;password=s3cret",
        "postgresql://u@%2Fnowhere/d%3Fpassword=s3cret",
        "postgresql://u@%2Fnowhere&password=s3cret",
        "postgresql://%2Fnowhere?password=s3cret@x",
        "postgresql://u@%2Fnowhere/d?password=x&s3cret=y",
        "postgresql://u@%2Fnowhere/d?sslmode=require?password=s3cret",
        "postgresql://u@%2Fnowhere/d?sslmode=require;password%3Ds3cret",
        "host=/nowhere password=s3cret",
    ],
)
def test_a_malformed_url_is_refused_without_its_password(url):
    done = cli("outliers", "run", "--database-url", url)
    assert (done.code, "URL is not valid" in done.err, "s3cret" in done.err) == (2, True, False)


def test_an_unreachable_database_is_named_without_its_password():
    done = cli("outliers", "run", "--database-url", NOWHERE)
    assert (done.code, done.err.count("\n"), "s3cret" in done.err) == (1, 1, False)
    assert "Cannot connect to postgresql://planner@/no/such/folder/demand" in done.err


def test_a_server_that_never_answers_times_out(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        url = f"postgresql://u@127.0.0.1:{mute.getsockname()[1]}/d"
        done = cli("outliers", "run", "--config", config_file(tmp_path, {"url": url, "connect_timeout": 2}))
    assert (done.code, "timeout" in done.err) == (1, True)


def setting_at(url, name):
    with connection.open_database(url, Database()) as target, connection.transaction(target) as opened:
        return opened.execute("SELECT current_setting(%s)", (name,)).fetchone()[0]


EXTRAS = {"options": "-c search_path=sales", "cursor": "dictcursor"}


@pytest.mark.parametrize(
    ("parameters", "path"),
    [
        ({"__extra__": "{}"}, '"$user", public'),
        (EXTRAS, "sales"),
        ({"__extra__": json.dumps(EXTRAS | {"keepalives_idle": 5, "iam": False, "sslcert": None})}, "sales"),
    ],
)
def test_a_url_as_airflow_writes_it_works(bare, parameters, path):
    assert setting_at(f"{bare.url}?{urlencode(parameters)}", "search_path") == path


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        (
            {"sslmod": "require"},
            "parameter 'sslmod', which PostgreSQL does not know (the nearest is 'sslmode')",
        ),
        ({"__extra__": '{"iam": true}'}, "parameter 'iam'"),
        ({"__extra__": "s3cret"}, "not a JSON object"),
    ],
)
def test_an_unknown_parameter_is_named(parameters, words):
    done = cli("outliers", "run", "--database-url", f"{NOWHERE}?{urlencode(parameters)}")
    assert (done.code, words in done.err, "s3cret" in done.err) == (2, True, False)


def test_a_transaction_may_outlast_the_servers_transaction_timeout(bare):
    if bare.connection.info.server_version < 170_000:
        pytest.skip("transaction_timeout came with PostgreSQL 17")
    bare.sql(f"ALTER DATABASE {bare.name} SET transaction_timeout = '300ms'")
    with connection.open_database(bare.url, Database()) as target, connection.transaction(target) as opened:
        opened.execute("SELECT pg_sleep(0.4); CREATE TABLE kept (id int)")
    assert bare.sql("TABLE kept") == []


def test_a_server_that_refuses_to_check_on_clients_is_still_used(bare, monkeypatch):
    assert setting_at(bare.url, "client_connection_check_interval") == "1s"
    monkeypatch.setattr(connection, "CLIENT_CHECK", "-1")  # the error of a platform that lacks the check
    assert setting_at(bare.url, "client_connection_check_interval") == "0"
    bare.ok("db", "upgrade")


def test_accents_reach_a_database_in_another_encoding(not_unicode, tmp_path):
    not_unicode.sql("SET client_encoding = 'UTF8'")
    not_unicode.sql("""CREATE TABLE sales AS
        SELECT store, 'Käse' AS item, date '2020-01-06' + 7 * w AS date,
               100 + w % 5 + 900 * (w = 30)::int AS qty
        FROM unnest(ARRAY['Köln', 'Fürth', 'Zürich']) store, generate_series(0, 59) w""")
    segments = [{"name": "Süden", "where": {"store": ["Fürth"]}, "detection_method": "hampel"}]
    config = config_file(tmp_path, {"table": "sales", "id_column": ["store", "item"]}, segments=segments)
    (regions := tmp_path / "regions.csv").write_text("store,region\nZürich,Genève\nKöln,Eifel\nFürth,Eifel\n")
    (events := tmp_path / "events.csv").write_text("region,date,kind\nGenève,2020-08-03,promotion\n")
    for command in (
        ("db", "upgrade"),
        ("series", "load", regions),
        ("events", "load", events),
        ("outliers", "run"),
    ):
        not_unicode.ok(*command, "--config", config)
    corrected = not_unicode.sql("SELECT store FROM sales WHERE corrected_qty <> qty ORDER BY 1")
    assert corrected == [("Fürth",), ("Köln",)]
