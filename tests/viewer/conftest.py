import os

import pytest

from tests.browser import chromium, find_chromium


@pytest.fixture(scope="module")
def browser():
    if not find_chromium():
        outcome = pytest.fail if os.environ.get("ROBOMDP_REQUIRE_BROWSER") else pytest.skip
        outcome("Chromium is not installed.")
    with chromium() as started:
        yield started


@pytest.fixture
def tab(browser):
    """No script may fail in it, and it may ask no other host for anything."""
    from playwright.sync_api import expect

    expect.set_options(timeout=60_000)
    context = browser.new_context(viewport={"width": 1000, "height": 560})
    context.set_default_timeout(60_000)
    errors = []
    addresses = []
    context.on("weberror", lambda error: errors.append(error.error))
    context.on("request", lambda request: addresses.append(request.url))
    yield context.new_page()
    context.close()
    assert errors == []
    local = ("http://127.0.0.1:", "data:", "blob:")
    assert [address for address in addresses if not address.startswith(local)] == []
