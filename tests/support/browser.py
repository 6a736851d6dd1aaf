"""Headless Chromium."""

import shutil
from contextlib import contextmanager

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import sync_playwright

CHROMIUM = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
IN_A_BROWSER = [
    pytest.mark.slow,
    pytest.mark.skipif(not CHROMIUM, reason="the browser tests need Chromium on the PATH"),
]
WCAG_22_AA = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa"]
SMALL_TARGETS = """() =>
    [...document.querySelectorAll("a, button, input, select, textarea, summary")]
    .filter((each) => each.checkVisibility() && !each.matches(".skip"))
    .filter((each) => {
        const box = each.getBoundingClientRect()
        return Math.min(box.width, box.height) < 43.9
    })
    .map((each) => each.outerHTML)"""


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


def assert_accessible(page):
    path, width = page.url, page.viewport_size["width"]
    assert page.evaluate(SMALL_TARGETS) == [], path
    assert page.evaluate("document.documentElement.scrollWidth") <= width, path
    found = Axe().run(page, options={"runOnly": WCAG_22_AA, "resultTypes": ["violations"]})
    assert found.violations_count == 0, (path, found.generate_report())
