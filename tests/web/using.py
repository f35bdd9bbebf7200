"""What a user does on the page."""

import csv
import io
import json

from playwright.sync_api import expect


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def go_to(page, view):
    page.get_by_role("link", name=view, exact=True).click()
    expect(page.locator("nav [aria-current]")).to_have_text(view)


def settled(page):
    expect(page.locator(".working")).to_have_count(0)


def choose(page, listings, name="release.json"):
    content = listings if isinstance(listings, bytes) else json.dumps(listings).encode()
    with page.expect_file_chooser() as chooser:
        press(page, "Choose a file")
    chooser.value.set_files({"name": name, "mimeType": "application/octet-stream", "buffer": content})
    settled(page)


def try_example(page):
    press(page, "Try the example")
    settled(page)


def build(page):
    press(page, "Build the portfolio")
    settled(page)


def figure(page, name):
    return page.locator(".figures:visible > div", has=page.get_by_text(name, exact=True)).locator(".value")


def rows(page, table):
    return page.get_by_role("table", name=table, exact=True).locator("tbody tr")


def column(page, table, place):
    return rows(page, table).locator(f"td:nth-child({place})").all_text_contents()


def downloaded(page, button):
    with page.expect_download() as download:
        press(page, button)
    return download.value.path().read_text(encoding="utf-8-sig")


def downloaded_csv(page):
    return list(csv.DictReader(io.StringIO(downloaded(page, "Download CSV"))))


def hold(page, pattern):
    """Keeps back the matching requests, for the test to let through when it likes."""
    held = []
    page.route(pattern, lambda route: held.append(route))

    def first():
        while not held:
            page.wait_for_timeout(20)
        return held[0]

    return first


def percent(fraction):
    return f"{fraction:.1%}".replace("-", "−")
