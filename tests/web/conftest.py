import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.servers import missing
from tests.web.using import SIZES, settled

PATIENCE_MS = int(os.environ.get("NOTEPICK_TEST_PATIENCE_MS", 60_000))  # for a busy machine


@pytest.fixture(scope="module")
def browser():
    """Not for the whole session: while Playwright runs, no other test could start an event loop."""
    if not (chromium := shutil.which("chromium")):
        missing("chromium")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
        yield browser


@pytest.fixture
def size():
    """`both_sizes` overrides this."""
    return "desktop"


@pytest.fixture
def visit(browser, size):
    """Opens a server's page. The test fails on a script error, a policy violation or an outside request."""
    faults, contexts = [], []

    def open_page(server, **options):
        contexts.append(browser.new_context(**SIZES[size] | options))
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Failed to load resource" in line.text or faults.append(line.text))
        own = (f"{server.url}/", "blob:", "data:")
        page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
        page.goto(f"{server.url}/")
        expect(page.locator("nav [aria-current]")).to_be_attached()
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults


@pytest.fixture
def page(visit, default_server):
    return visit(default_server)


@pytest.fixture
def look(size):
    """Checks that a screen fits and shows no stray value. NOTEPICK_TEST_SCREENSHOTS keeps pictures."""

    def check(page, name):
        settled(page)
        if folder := os.environ.get("NOTEPICK_TEST_SCREENSHOTS"):
            page.screenshot(path=Path(folder) / f"{name}-{size}.png", full_page=True)
        assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
        text = page.locator("body").inner_text()
        assert not [word for word in ("undefined", "NaN", "[object", "−0.0%", "Invalid Date") if word in text]

    return check
