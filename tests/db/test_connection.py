"""Which database a command uses, and what it says when it cannot."""

import socket

import pytest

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
