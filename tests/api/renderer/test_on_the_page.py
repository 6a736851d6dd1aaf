"""The front page in Chromium, with renderers that change, fail and overstep."""

import asyncio
import json

import pytest
from playwright.async_api import expect

from contract.wording import renderer_wording as wording
from domains.changes.renderer_rollback import roll_back_renderer
from tests.support.browser import IN_A_BROWSER
from tests.support.renderers import published, renderer
from tests.support.stepped_world import stepped_world
from tests.support.store import scripted_settings
from tests.support.visits import served

pytestmark = IN_A_BROWSER

FAILURES = {
    "SyntaxError": renderer(on_load="("),
    "at the start": renderer(on_start="throw new Error('at the start');"),
    "later on": renderer(on_start="setTimeout(() => { throw new Error('later on') }, 50);"),
    "navigated": renderer(on_start="location.href = 'about:blank';"),
    "many messages": renderer(on_start="for (let n = 0; n < 20_000; n++) host.turnTo(n);"),
    "too many": renderer(on_start="for (let n = 0; n < 20_000; n++) top.postMessage(n, '*');"),
}


@pytest.fixture
async def page(store, context):
    await store.found()
    async with served(store) as (_, port):
        opened = await context.new_page()
        opened.warnings = []
        opened.on("console", lambda said: opened.warnings.append(said.text))
        await opened.goto(f"http://127.0.0.1:{port}/")
        await shows(opened, "stock")
        yield opened
        await opened.close()


async def shows(page, name, caption=wording.BY_THE_MIND):
    await expect(page.locator("#drawn-by p")).to_have_text(caption)
    await expect(page.locator("#scene")).to_have_attribute("data-renderer", name)
    await expect(page.locator("#scene iframe")).to_have_count(1)


def inside(page):
    return page.frame_locator("#scene iframe").frame_locator("iframe").locator("#root")


async def test_an_open_page_follows_a_change_and_a_rollback_and_keeps_the_visitors_choice(
    store, page
):
    button = page.get_by_role("button", name=wording.STOCK_VIEW)
    await expect(button).to_be_hidden()
    await page.locator("#text").fill("A draft")
    own = await published(store, renderer(on_show="root.textContent = 'new look';"))
    await shows(page, own)
    await expect(inside(page)).to_have_text("new look")
    await expect(page.locator("#text")).to_have_value("A draft")

    await button.click()
    await shows(page, "stock", wording.STOCK_CHOSEN)
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    await page.reload()
    await shows(page, "stock", wording.STOCK_CHOSEN)
    assert not any(own in url for url in asked)
    await button.click()
    await shows(page, own)

    await roll_back_renderer(store.owner, store.folders.roster, to_stock=False)
    await published(store)
    await shows(page, "stock")


async def test_a_renderer_that_fails_gives_way_to_the_stock_one(store, page):
    for reason, files in FAILURES.items():
        page.warnings.clear()
        await published(store, files)
        async with asyncio.timeout(60):
            while not (said := [line for line in page.warnings if "was stopped" in line]):
                await asyncio.sleep(0.05)
        assert reason in said[0]
        await shows(page, "stock", wording.FELL_BACK)
    await shows(page, await published(store, renderer()))


async def test_so_does_one_that_never_starts(store, page):
    await published(store, renderer(on_load="await new Promise(() => {});"))
    await shows(page, "stock", wording.FELL_BACK)
    assert any("did not answer" in line for line in page.warnings)


@pytest.mark.parametrize("theft", ["field.focus()", "window.focus()", "parent.focus()"])
async def test_it_cannot_take_the_keyboard_from_the_box(store, page, theft):
    thief = renderer(
        on_start=f"""const field = root.appendChild(document.createElement("input"));
        addEventListener("keydown", ({{ key }}) => console.log("heard " + key));
        window.steal = () => {theft};"""
    )
    await shows(page, await published(store, thief))
    frame, box = page.frames[-1], page.locator("#text")
    # The control: while nobody types, the same act does move the focus.
    await frame.evaluate("steal()")
    await page.wait_for_function("() => document.activeElement.matches('iframe')")

    await box.click()
    await frame.evaluate("setInterval(steal, 10)")
    await asyncio.sleep(0.5)
    await expect(box).to_be_focused()
    await page.keyboard.type("my secret", delay=20)
    await expect(box).to_have_value("my secret")
    assert not any(line.startswith("heard") for line in page.warnings)


async def test_it_opens_an_agents_page_only_on_a_real_click_and_only_a_known_one(store, page):
    opener = renderer(
        on_start="""root.onclick = () => host.openAgent(window.wanted);
        window.unasked = () => [host.openAgent("insula"), root.click()];"""
    )
    await shows(page, await published(store, opener))
    frame, home = page.frames[-1], page.url
    await frame.evaluate("wanted = '../owner'")
    await inside(page).click()
    await frame.evaluate("new Promise((done) => setTimeout(done, 50))")
    await frame.evaluate("wanted = 'insula'; unasked()")
    await frame.evaluate("wanted = 'amygdala'")
    await asyncio.sleep(0.5)
    assert page.url == home
    await inside(page).click()
    await expect(page).to_have_url(f"{home}agents/amygdala")


async def test_it_is_told_only_what_is_public_and_its_styles_stay_inside(store, page, provider):
    spy = renderer(on_show="(window.views ??= []).push(view);")
    hiding = {"observatory/styles/z.css": b"* { display: none !important }"}
    await shows(page, await published(store, spy | hiding))
    await page.locator("#text").fill("Unmoderated wombat")
    await page.keyboard.press("Enter")
    await expect(page.locator("#yours")).to_contain_text("Unmoderated wombat")
    await page.locator("#text").fill("Unsent quokka")
    async with stepped_world(store, scripted_settings(provider.url)) as stepped:
        await store.pool("Plant a park")
        await stepped.run_tick()
    frame = page.frames[-1]
    await expect(page.locator("#debate")).to_contain_text("Plant a park")
    await frame.wait_for_function("() => views.at(-1).sittings.length", polling=100)
    told = json.dumps(views := await frame.evaluate("views"))
    assert "Plant a park" in told
    assert "wombat" not in told
    assert "quokka" not in told
    assert set(views[-1]) == {"agents", "waiting", "sittings", "still", "words"}
    await expect(inside(page)).to_be_hidden()
    for part in ("#text", "#notice", "#drawn-by"):
        await expect(page.locator(part)).to_be_visible()
