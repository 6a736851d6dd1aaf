"""A visitor who reached a relay, in Chromium. To it, `localhost` and 127.0.0.1 are two sites."""

import asyncio

from playwright.sync_api import expect

from tests.support.browser import IN_A_BROWSER, assert_accessible, chromium
from tests.support.relays import relayed

pytestmark = IN_A_BROWSER
PATIENCE_MS = 60_000


async def test_a_visitor_hands_in_thoughts_as_themselves_and_sees_an_outage(store):
    await store.found()
    loop = asyncio.get_running_loop()

    def meanwhile(work):
        return asyncio.run_coroutine_threadsafe(work, loop).result()

    def says(page, selector, words):
        expect(page.locator(selector)).to_contain_text(words, timeout=PATIENCE_MS)

    def hand_in(page, words):
        page.wait_for_selector("#connection:text-is('Live')")
        page.fill("#text", words)
        page.press("#text", "Enter")

    def visit(world):
        front = f"http://localhost:{world.port}/"
        with chromium() as browser:
            page = browser.new_page(viewport={"width": 800, "height": 600}, reduced_motion="reduce")
            page.set_default_timeout(PATIENCE_MS)
            for words, part, result in (
                ("Plant a hedge", "#yours", "Plant a hedge"),
                ("Dig a pond", "#error", "A visitor may have 1 thoughts waiting"),
            ):
                page.goto(front)
                hand_in(page, words)
                says(page, "#send", "Nothing has been sent yet")
                page.wait_for_selector("#connection:text-is('Live')")
                assert page.input_value("#text") == words
                page.press("#send button", "Enter")
                says(page, part, result)

            page.goto(front)
            page.wait_for_selector("#connection:text-is('Live')")
            meanwhile(world.stop("api"))
            says(page, "#connection", "Not live")
            says(page, "#activity", "What you see is")
            page.reload()
            says(page, "#connection", "Not live")
            page.frame_locator("#scene iframe").frame_locator("iframe").locator(
                "body *"
            ).first.wait_for(state="attached")
            page.fill("#text", "Build a wall")
            page.press("#send button", "Enter")
            says(page, "h1", "Not sent yet")
            assert_accessible(page)
            meanwhile(world.start("api"))
            meanwhile(world.in_touch())
            page.click("text=Try again")
            says(page, "#send", "Nothing has been sent yet")
            assert page.input_value("#text") == "Build a wall"

    async with relayed(store, with_upkeep=True, intake={"visitor_waiting": 1}) as world:
        await asyncio.to_thread(visit, world)
