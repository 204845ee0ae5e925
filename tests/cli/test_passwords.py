"""A URL in the wrong place is never repeated with its password."""

import pytest

from tests.database import cli, config_file
from tests.samples import steady

URL = "postgresql://planner:s3cret@%2Fnowhere/demand"
SPELLINGS = [
    URL,
    "postgres://planner:a b/s3cret@x@%2Fnowhere/demand",
    "postgresql://%2Fnowhere/demand?user=planner&password=s3cret",
    "host=/nowhere password='a s3cret'",
    "planner:s3cret@nowhere.invalid:5432/demand",
]


@pytest.mark.parametrize("url", SPELLINGS)
@pytest.mark.parametrize(
    "command",
    [
        "{}",
        "outliers run {}",
        "outliers run --url={}",
        "outliers run --config {}",
        "outliers run --as-of {}",
        "db load {}",
        "db export {}",
        "outliers override A {} --keep",
    ],
)
def test_on_the_command_line(command, url):
    done = cli(*(word.format(url) for word in command.split()))
    assert (done.code, "s3cret" in done.out + done.err) == (2, False), done.err


@pytest.mark.parametrize("words", [("--config", "--database-url", URL), ("--limit", f"--database-url={URL}")])
def test_when_another_option_swallows_the_flag(words):
    done = cli("outliers", "runs", *words)
    assert (done.code, "planner:***@" in done.err, "s3cret" in done.err) == (2, True, False)


def test_as_an_id_it_reaches_no_table(db):
    db.insert(steady())
    done = db.cli("outliers", "run", "--series", URL)
    assert (done.code, "goes after --database-url" in done.err) == (2, True)
    assert db.sql("TABLE forecastai_runs") == []


@pytest.mark.parametrize(
    "text", ["see https://wiki:8080/page, says pat@example.com", "a:b@c", "password reset"]
)
def test_other_text_is_taken_as_it_is(db, text):
    db.insert(steady(name=text))
    assert text in db.ok("outliers", "override", text, "2020-01-01", "--set", 1, "--reason", text).out


@pytest.mark.parametrize(
    "line",
    [
        f"timezone: {URL}",
        f"lock_timeout: postgresql://planner:s3cret{'x' * 80}@nowhere/demand",
        f"url:{URL}\n  table: sales",
        f"url: [{URL}]",
        f"{URL}: yes",
        "password: s3cret",
        "password: *s3cret",
        "password: !s3cret",
        "password: !s3cret!x",
    ],
)
def test_in_a_config(tmp_path, line):
    path = config_file(tmp_path)
    path.write_text(f"database:\n  {line}\n")
    done = cli("outliers", "run", "--config", path)
    assert (done.code, "s3cret" in done.err) == (2, False), done.err
