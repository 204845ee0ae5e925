"""A planner's morning in headless Chromium, against the real command."""

from urllib.parse import urljoin

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests import samples
from tests.page import serving

MARKUP = "tea/<img src=x onerror=alert(1)>\n500g"
SPIKE = "2020-06-01"
COMPILING = 120_000  # ms for every detector's first use


@pytest.fixture
def page(browser, db):
    """The overview, after a run that flagged one spike in each of three series."""
    spikes = {MARKUP: 1000, "milk": 900, "rice": 800}
    db.insert(pd.concat([samples.steady(spikes=[5], name=n).replace(1000, q) for n, q in spikes.items()]))
    db.run()
    with (
        serving(db.url) as (_, link),
        browser.new_context(viewport={"width": 1366, "height": 720}) as context,
    ):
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


def test_the_queues_keys_and_fields(db, page):
    page.goto(urljoin(page.url, "/queue?show=all"))
    cursor = page.locator(".queue [aria-current] .open")
    for key in ("?", "k", "ArrowDown", "Enter", "Escape"):
        page.keyboard.press(key)
    expect(cursor).to_have_text(MARKUP)
    assert db.one("SELECT count(*) FROM forecastai_overrides") == 0
    page.keyboard.type("/tea")
    page.keyboard.press("Escape")
    expect(page.locator("[type=search]")).to_have_value("")

    go(page, "a")  # which leaves the row in its place,
    expect(cursor).to_have_text("milk")
    go(page, "k")  # and this moves it to the end
    expect(cursor).to_have_text("rice")
    page.keyboard.type("s12")
    page.keyboard.press("Escape")
    page.keyboard.type("s50")
    go(page, "Enter")
    assert spikes(db)["rice"] == 50
    go(page, "u")
    expect(cursor).to_have_text("rice")
    page.keyboard.type("s1e9")
    go(page, "Enter")
    expect(page.get_by_role("alert")).to_contain_text("Do you mean 1,000,000,000?")
    go(page, "Enter")
    assert spikes(db)["rice"] == 1e9


def test_a_long_series_on_wide_and_narrow_screens(db, page):
    db.insert(samples.steady(1826, spikes=[700], freq="D", start="2019-01-01", name="long"))
    page.goto(urljoin(page.url, "/series?id=long&whole=1"))
    reached = """() => {
      const plot = document.querySelector("#plot"), box = plot.getBoundingClientRect(), seen = new Set();
      for (const [top] of JSON.parse(plot.querySelector("img").dataset.readout))
        for (let clientX = Math.ceil(box.left); clientX < box.right; clientX++) {
          const clientY = box.top + top * box.height + 5;
          plot.dispatchEvent(new PointerEvent("pointermove", { clientX, clientY }));
          seen.add(plot.querySelector(".cursor").textContent);
        }
      return seen.size;
    }"""
    assert page.evaluate(reached) == 1826
    for x in (400.9, 402.5, 404.7):
        page.mouse.move(x, 300)
        pointed = page.locator(".cursor").text_content().partition(":")[0]
        with page.expect_navigation():
            page.mouse.click(x, 300)
        expect(page.locator(".point h2")).to_have_text(pointed)

    page.goto(urljoin(page.url, "/compare?id=long"))
    page.locator("#auto [type=range]").press("End")
    go(page, "z")
    expect(page.locator("#auto output")).to_have_text("3.0")

    for width in (390, 640):
        page.set_viewport_size({"width": width, "height": 700})
        for path in ("/", "/queue", "/queue?by=series", "/all", "/compare?id=long", "/series?id=long"):
            page.goto(urljoin(page.url, path))
            assert page.evaluate("document.documentElement.scrollWidth") == width, path
            assert page.locator("h1").bounding_box()["height"] < 70, path
        expect(page.locator("#plot img")).not_to_have_attribute("width", "960")
        page.keyboard.type("s-1")
        go(page, "Enter")
        expect(page.get_by_role("alert")).to_be_in_viewport(ratio=1)
