import pytest
from playwright.sync_api import expect

from tests.support.browser import chromium


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=90_000)
    with chromium() as launched:
        yield launched


@pytest.fixture
def open_page(browser, world):
    """Each page is another visitor. A script's error on any of them fails the test."""
    pages, faults = [], []

    def opening(path="/", width=1200, **options):
        page = browser.new_page(
            base_url=f"http://127.0.0.1:{world.port}",
            viewport={"width": width, "height": 800},
            **options,
        )
        page.set_default_timeout(90_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on(
            "console", lambda said: "Content Security" in said.text and faults.append(said.text)
        )
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        pages.append(page)
        page.goto(path)
        return page

    yield opening
    for page in pages:
        page.close()
    assert faults == []
