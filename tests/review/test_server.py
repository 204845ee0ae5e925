"""Who gets in, and how the command starts and ends."""

import signal
import socket
import urllib.request
from urllib.parse import urlsplit

import pytest

from tests import samples
from tests.page import ORIGIN, TOKEN, client, serving

KEEP = "/decide?id=A&date=2020-01-01&seen=100"


def test_every_address_needs_the_token(db):
    stranger = client(db)
    rules = stranger.application.url_map.iter_rules()
    paths = [rule.rule.replace("<path:filename>", "page.css") for rule in rules]
    for path in [*paths, "/other"]:
        for token in (None, "", TOKEN[:-1], "é"):
            for method in ("GET", "POST", "HEAD", "OPTIONS"):
                response = stranger.open(path, method=method, query_string={"token": token}, headers=ORIGIN)
                assert response.status_code == 401


def test_the_token_is_in_no_page_or_cookie(db):
    response = client(db).get(f"/queue?token={TOKEN}")
    assert response.status_code == 200
    assert TOKEN not in response.text + str(response.headers)
    assert "HttpOnly" in response.headers["Set-Cookie"]
    assert "default-src 'none'" in response.headers["Content-Security-Policy"]
    assert "unsafe" not in response.headers["Content-Security-Policy"]


def test_another_pages_cookie_does_not_admit(db):
    first, second = client(db), client(db)
    first.get(f"/?token={TOKEN}")
    second.set_cookie("forecastai-80", first.get_cookie("forecastai-80").value)
    assert (first.get("/").status_code, second.get("/").status_code) == (200, 401)


def test_other_host_names_and_origins_are_refused(db):
    db.insert(samples.steady())
    planner = client(db)
    for host in ("shop.example", "localhost.shop.example:80", "127.0.0.1.shop.example"):
        assert planner.get(f"/?token={TOKEN}", headers={"Host": host}).status_code == 403
    planner.get(f"/?token={TOKEN}")
    for headers in ({}, *({"Origin": o} for o in ("null", "http://shop.example", "http://localhost:81"))):
        assert planner.post(KEEP, data={"action": "keep"}, headers=headers).status_code == 403
    assert planner.get(KEEP + "&action=keep").status_code == 405
    assert db.one("SELECT count(*) FROM forecastai_overrides") == 0
    planner.post(KEEP, data={"action": "keep"}, headers=ORIGIN)
    assert db.one("SELECT count(*) FROM forecastai_overrides") == 1


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_it_serves_until_a_signal_and_logs_no_token(db, ending):
    with serving(db.url) as (process, link):
        assert urlsplit(link).hostname == "127.0.0.1"
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(link) as response:
            assert b"No run has published yet" in response.read()
        process.send_signal(ending)
        out, err = process.communicate(timeout=30)
    assert (process.returncode, out) == (0, "")
    assert "Traceback" not in err
    assert link.partition("=")[2] not in err


def test_a_busy_port(db):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        outcome = db.cli("outliers", "review", "--port", port)
    assert outcome.code == 1
    assert f"port {port}: it is in use" in outcome.err


def test_a_database_without_tables(bare):
    outcome = bare.cli("outliers", "review", "--port", 0)
    assert (outcome.code, outcome.out) == (1, "")
    assert "db upgrade" in outcome.err
