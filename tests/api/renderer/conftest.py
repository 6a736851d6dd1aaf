import pytest
from playwright.async_api import async_playwright, expect

from tests.support.browser import CHROMIUM


@pytest.fixture(scope="module")
async def browser():
    expect.set_options(timeout=60_000)
    async with async_playwright() as playwright:
        yield await playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
async def context(browser):
    options = {"viewport": {"width": 1000, "height": 700}, "reduced_motion": "reduce"}
    async with await browser.new_context(**options) as opened:
        opened.set_default_timeout(60_000)
        yield opened
