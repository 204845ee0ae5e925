"""One address for a team: the documented nginx recipe and grants, and two planners in a browser."""

import base64
import contextlib
import hashlib
import os
import re
import socket
import subprocess

import pandas as pd
import pytest
from playwright.sync_api import expect

from forecastai.review.web.guard import SharedAddress
from tests import samples
from tests.database import ROOT, wait_until
from tests.page import client, links, serving

SECRET = "0123456789abcdef" * 4
SPIKE = "2020-06-01"
PEOPLE = ("ann", "zoë")


def documented(page, language, containing):
    blocks = re.findall(f"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)
    return next(block for block in blocks if containing in block)


@contextlib.contextmanager
def proxy(nginx, folder, port, upstream):
    """The recipe, with only its ports, paths and secret filled in."""
    certify = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=localhost"
    files = ["-keyout", folder / "review.key", "-out", folder / "review.crt"]
    subprocess.run(["openssl", *certify.split(), *files], check=True, capture_output=True)
    hashed = base64.b64encode(hashlib.sha1(b"sesame").digest()).decode()
    (folder / "planners").write_text("".join(f"{name}:{{SHA}}{hashed}\n" for name in PEOPLE), "utf-8")
    recipe = documented("how-to/review.md", "nginx", "X-Proxy-Secret")
    filled = {
        "443": f"127.0.0.1:{port}",
        "127.0.0.1:8642": upstream,
        "THE_SECRET": SECRET,
        "/etc/nginx": folder,
    }
    recipe = re.sub("|".join(filled), lambda found: str(filled[found[0]]), recipe)
    spools = "".join(
        f"{kind}_temp_path {folder};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    frame = f"daemon off; master_process off; pid {folder}/pid; events {{}} http {{ access_log off; {spools}"
    (folder / "nginx.conf").write_text(f"{frame}\n{recipe}}}")
    with subprocess.Popen([nginx, "-e", "stderr", "-c", folder / "nginx.conf"]) as process:
        try:
            assert wait_until(lambda: (folder / "pid").exists(), 10)
            yield
        finally:
            process.terminate()


def go(page, key):
    with page.expect_navigation():
        page.keyboard.press(key)


def test_two_planners_through_nginx(db, iqr, browser, nginx, tmp_path):
    db.insert(pd.concat([samples.steady(spikes=[5], name=name) for name in ("milk", "rice")]))
    db.run("--config", iqr)
    role = f"cleaner_{db.name}"
    db.sql(
        f"CREATE ROLE {role} LOGIN; " + documented("operations.md", "sql", "GRANT").replace("cleaner", role)
    )
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    public, environment = (
        f"https://127.0.0.1:{port}/review",
        {**os.environ, "FORECASTAI_PROXY_SECRET": SECRET},
    )

    def corrected(name):
        return db.one(
            "SELECT corrected_qty FROM demand_actuals WHERE (unique_id, date) = (%s, %s)", (name, SPIKE)
        )

    with contextlib.ExitStack() as stack:
        process, link = stack.enter_context(
            serving(db.url_for(role), "--public-url", public, env=environment)
        )
        upstream = re.search(r"proxy at ([\d.:]+)", next(line for line in process.stderr if "proxy" in line))[
            1
        ]
        stack.enter_context(proxy(nginx, tmp_path, port, upstream))

        def signed_in(name):
            # A name that the browser sends itself must count for nothing.
            sign = base64.b64encode(f"{name}:sesame".encode()).decode()
            headers = {"Authorization": f"Basic {sign}", "X-Forwarded-User": "someone else"}
            context = browser.new_context(ignore_https_errors=True, extra_http_headers=headers)
            return stack.enter_context(context).new_page()

        assert signed_in("nobody").request.get(link).status == 401
        ann, zoe = map(signed_in, PEOPLE)
        ann.goto(link + "series?id=milk")
        zoe.goto(link + "queue")
        ann.keyboard.type("s450")
        go(ann, "Enter")
        go(zoe, "a")
        expect(zoe.get_by_role("alert")).to_contain_text("ann has set it to 450")
        assert corrected("milk") == 450

        ann.keyboard.type("rcounted")
        go(ann, "Enter")
        db.sql("UPDATE demand_actuals SET qty = 90000 WHERE qty = 1000 AND unique_id = 'rice'")
        go(zoe, "k")
        expect(zoe.get_by_role("alert")).to_contain_text("it is 90,000 now")
        expect(zoe.locator("[data-name=Actual]")).to_have_text("90,000")
        go(zoe, "k")

        zoe.goto(link + "series?id=milk")
        go(zoe, "k")
        go(ann, "x")
        expect(ann.get_by_role("alert")).to_contain_text("zoë has kept it. ann noted: counted")
        go(zoe, "u")
        go(ann, "u")
        expect(ann.locator(".notice")).to_have_text("Undone: milk, 1 Jun 2020: Noted.")
        assert (corrected("milk"), corrected("rice")) == (450, 90000)

        zoe.goto(link + "queue?show=all&since=2020-06-01&until=2020-06-01")
        zoe.get_by_label("Kind of event").fill("fair")
        go(zoe, "Enter")
        go(zoe, "b")
        zoe.get_by_role("button", name="Clear 2").click()
        expect(zoe.locator(".notice")).to_have_text("Cleared 2 rows.")
        go(zoe, "u")
    assert db.one("SELECT kind FROM forecastai_events") == "fair"
    stored = db.sql("SELECT unique_id, author, reason FROM forecastai_overrides ORDER BY 1")
    assert stored == [("milk", "ann", None), ("rice", "zoë", None)]


def test_a_name_counts_only_beside_the_secret(db):
    db.insert(samples.steady())
    page = client(db, access=SharedAddress.at("https://Review.example:443/", None, SECRET))
    proxied = {"X-Proxy-Secret": SECRET, "X-Forwarded-User": "ann"}
    for wrong in (
        {"X-Proxy-Secret": ""},
        {"X-Proxy-Secret": SECRET[:-1]},
        {"X-Proxy-Secret": "é"},
        {"X-Forwarded-User": ""},
    ):
        assert page.get("/", headers=proxied | wrong).status_code == 401
    answer = page.get("/series?id=A", headers=proxied)
    assert SECRET not in answer.text + str(answer.headers)
    assert page.get("/").status_code == 401  # no cookie stands in for the proxy
    [address] = links(answer.text, "/decide")
    for origin, status in (
        ("http://localhost", 403),
        ("https://other.example", 403),
        ("https://review.example", 303),
    ):
        assert (
            page.post(address, data={"action": "keep"}, headers=proxied | {"Origin": origin}).status_code
            == status
        )
    assert db.sql("SELECT author FROM forecastai_override_history") == [("ann",)]


@pytest.mark.parametrize(
    "secret, options, message",
    [
        ("", ["--public-url", "https://review.example"], "strong secret"),
        (SECRET[:31], ["--public-url", "https://review.example"], "strong secret"),
        ("changeme" * 8, ["--public-url", "https://review.example"], "strong secret"),
        (SECRET, ["--public-url", "review.example"], "should be the address"),
        (SECRET, ["--public-url", "https://review.example", "--author", "pat"], "Leave out --author"),
        (SECRET, ["--host", "127.0.0.1"], "needs --public-url"),
    ],
)
def test_it_refuses_to_start(db, monkeypatch, secret, options, message):
    monkeypatch.setenv("FORECASTAI_PROXY_SECRET", secret)
    outcome = db.cli("outliers", "review", "--port", 0, *options)
    assert (outcome.code, outcome.out) == (2, "")
    assert message in outcome.err
