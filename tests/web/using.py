"""What a user does on the page."""

import csv
import io
import json

import pytest
from playwright.sync_api import expect

SIZES = {
    "desktop": {"viewport": {"width": 1280, "height": 800}},
    "phone": {"viewport": {"width": 360, "height": 640}, "has_touch": True},
}
both_sizes = pytest.mark.parametrize("size", SIZES)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def go_to(page, view):
    page.get_by_role("link", name=view, exact=True).click()
    expect(page.locator("nav [aria-current]")).to_have_text(view)


def settled(page):
    expect(page.locator("body:not(:has(dialog[open])) .working")).to_have_count(0)


def reload(page):
    page.reload()
    expect(page.locator("nav [aria-current]")).to_be_attached()
    settled(page)


def as_bytes(content):
    return content if isinstance(content, bytes) else json.dumps(content).encode()


def choose(page, content, name="release.json", button="Choose a file"):
    with page.expect_file_chooser() as chooser:
        press(page, button)
    chooser.value.set_files({"name": name, "mimeType": "text/plain", "buffer": as_bytes(content)})
    settled(page)


def drop(page, selector, content, name):
    make = "([text, name]) => { const d = new DataTransfer(); d.items.add(new File([text], name)); return d }"
    files = page.evaluate_handle(make, [as_bytes(content).decode(), name])
    page.dispatch_event(selector, "drop", {"dataTransfer": files})
    settled(page)


def paste(page, listings):
    press(page, "Paste JSON")
    page.get_by_role("dialog").get_by_role("textbox").fill(json.dumps(listings))
    press(page, "Score them")
    expect(page.locator("#source .name")).to_have_text("Pasted listings")
    settled(page)


def try_example(page, platform="LendingClub"):
    press(page, f"Try the {platform} example")
    settled(page)


def box(page, label):
    return page.get_by_role("textbox", name=label)


def fill(page, texts):
    for label, text in texts.items():
        box(page, label).fill(text)


def open_limits(page):
    page.get_by_text("Hurdles and limits").click()


def build(page):
    press(page, "Build the portfolio")
    settled(page)


def figure(page, name):
    return page.locator(".figures:visible > div", has=page.get_by_text(name, exact=True)).locator(".value")


def rows(page, table):
    return page.get_by_role("table", name=table, exact=True).locator("tbody tr")


def column(page, table, place):
    return rows(page, table).locator(f"td:nth-child({place})").all_text_contents()


def cells(page, table, name):
    """The cells of each row of this name in a side-by-side table."""
    found = rows(page, table).filter(has=page.get_by_role("rowheader", name=name, exact=True))
    return [row.locator("td").all_inner_texts() for row in found.all()]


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
    return f"{fraction:z.1%}".replace("-", "−")


def about(amount, sign=""):
    """A forecast sum in dollars, as the page rounds it."""
    digits = f"{abs(amount):,.{2 if abs(amount) < 100 else 0}f}".removesuffix(".00")
    return f"{'−' if amount < 0 else sign}${digits}"
