"""By keyboard, on a phone, and under the content security policy."""

import json

from playwright.sync_api import expect

from tests.web.using import column, settled, try_example


def tab_to(page, text, key="Tab"):
    for _ in range(80):
        page.keyboard.press(key)
        if page.evaluate("document.activeElement.textContent") == text:
            return page.keyboard.press("Enter")
    raise AssertionError(f"{text} cannot be reached")


def test_the_keyboard_alone_gets_from_the_example_to_an_order(page):
    tab_to(page, "Try the LendingClub example")
    settled(page)
    tab_to(page, "Listing")
    ids = column(page, "Listings", 1)
    assert ids == sorted(ids)
    tab_to(page, ids[0])
    expect(page.locator(":focus")).to_have_attribute("aria-expanded", "true")
    tab_to(page, "Portfolio", "Shift+Tab")
    tab_to(page, "Build the portfolio")
    settled(page)
    with page.expect_download() as download:
        tab_to(page, "Download order")
    assert json.loads(download.value.path().read_text())["orders"]


def test_the_policy_allows_only_the_servers_own_files_and_no_source_is_served(http):
    policy = http.get("/").headers["content-security-policy"]
    assert {word for rule in policy.split(";") for word in rule.split()[1:]} == {
        "'none'",
        "'self'",
        "'script'",
    }
    assert "default-src 'none'" in policy
    assert http.get("/static/%2e%2e/routes.py").status_code == 404


def test_a_phone_shows_each_listings_return_and_default_probability_without_scrolling(visit, default_server):
    page = visit(default_server, viewport={"width": 390, "height": 800})
    try_example(page)
    cell = page.get_by_role("columnheader", name="Default probability").bounding_box()
    frame = page.locator("#scores .scroll").bounding_box()
    assert cell["x"] + cell["width"] <= frame["x"] + frame["width"]
