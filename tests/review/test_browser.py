"""A planner's morning in headless Chromium, against the real command."""

import os
import shutil

import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

from tests import samples
from tests.page import serving

OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
MARKUP = "tea/<img src=x onerror=alert(1)>\n500g"
SPIKE = "2020-06-01"
COMPILING = 120_000  # ms for every detector's first use


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("The browser test needs chromium on PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture
def page(browser, db):
    """The overview, after a run that flagged one spike in each of three series."""
    spikes = {MARKUP: 1000, "milk": 900, "rice": 800}
    db.insert(pd.concat([samples.steady(spikes=[5], name=n).replace(1000, q) for n, q in spikes.items()]))
    db.run()
    with serving(db) as (_, link), browser.new_context(viewport={"width": 1366, "height": 720}) as context:
        page, complaints, requests = context.new_page(), [], []
        page.on("console", lambda message: complaints.append(message.text))  # breaches of the CSP too
        page.on("pageerror", lambda error: complaints.append(error))
        page.on("request", lambda request: requests.append(request))
        page.goto(link)
        yield page
        home, _, token = link.partition("?token=")
        assert not complaints
        assert all(request.url.startswith(home) for request in requests)
        assert not any(token in request.url + request.headers.get("referer", "") for request in requests[1:])


def go(page, key):
    with page.expect_navigation():
        page.keyboard.press(key)


def spikes(db):
    return dict(db.sql("SELECT unique_id, corrected_qty FROM demand_actuals WHERE date = %s", (SPIKE,)))


def test_keep_one_and_set_another_from_the_queue(db, page):
    before = spikes(db)
    assert "token" not in page.url
    page.get_by_role("link", name="Open the queue").click()
    rows = page.locator(".queue tbody tr")
    expect(rows.locator("bdi")).to_have_text([MARKUP, "milk", "rice"])
    page.wait_for_load_state()
    assert (
        page.evaluate("[...document.querySelectorAll('.spark img')].map(i => i.naturalWidth > 0)")
        == [True] * 3
    )

    with page.expect_navigation():
        rows.first.get_by_role("button", name="Keep").click()
    page.keyboard.press("ArrowDown")
    page.keyboard.type("s42.5")
    go(page, "Enter")
    expect(rows.locator("bdi")).to_have_text(["milk"])

    db.sql("UPDATE demand_actuals SET corrected_qty = NULL")
    db.run()
    assert spikes(db) == {MARKUP: 1000, "milk": before["milk"], "rice": 42.5}


def test_series_and_compare_by_keyboard(db, page):
    before = spikes(db)
    go(page, "n")
    expect(page.locator("h1")).to_have_text(MARKUP)
    page.keyboard.type("ra known order\n")  # its letters are not taken for keys
    go(page, "k")
    assert db.sql("SELECT action, reason FROM forecastai_overrides") == [("keep", "a known order")]
    go(page, "n")
    expect(page.locator("h1")).to_have_text("milk")
    go(page, "u")
    expect(page.locator("h1")).to_have_text(MARKUP)
    assert spikes(db) == before

    with page.expect_navigation():
        page.locator("#plot").click(position={"x": 60, "y": 200})
    expect(page.locator(".point h2")).to_have_text("Wed 1 Jan 2020")
    go(page, ".")
    expect(page.locator(".point h2")).to_have_text("Sat 1 Feb 2020")

    go(page, "c")
    expect(page.locator(".trial img")).to_have_count(7, timeout=COMPILING)
    page.keyboard.press("3")
    expect(page.locator("#yaml-all")).to_contain_text("detection_method: zscore")
    expect(page.locator("#zscore .outcome strong")).to_have_text("1 flagged")
    page.locator("#zscore [type=range]").press("Home")
    expect(page.locator("#yaml-series")).to_contain_text("threshold: 1.0")
    expect(page.locator("#zscore .outcome strong")).not_to_have_text("1 flagged")
