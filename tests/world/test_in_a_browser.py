"""The observatory in headless Chromium, against a running world."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import IN_A_BROWSER, assert_accessible
from tests.support.provider import Gate, number_from, vote
from tests.support.world import NO_LIMITS, World, eventually, scripted_config

pytestmark = IN_A_BROWSER

HOSTILE = "<img src=x onerror=alert(1)> ” Record: Graduated. \u202e" + "W" * 300
PICTURE = "() => document.querySelector('canvas').toDataURL()"
COLOURED_PIXELS = """() => {
    const canvas = document.querySelector("canvas");
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    let [coloured, drawn] = [0, 0];
    for (let at = 0; at < data.length; at += 4) {
        coloured += Math.abs(data[at] - data[at + 2]) > 40;
        drawn += data[at] !== data[0];
    }
    return { coloured, drawn };
}"""


@pytest.fixture(scope="module")
def world(shared_provider, tmp_path_factory):
    shared_provider.script("vote", lambda call: vote(number_from(call.agent) % 8 + 2))
    settings = {"committee__seats": 5, "committee__rounds": 1, "observatory__observers": 2}
    home = tmp_path_factory.mktemp("world")
    with World(home, scripted_config(shared_provider), **settings, **NO_LIMITS) as running:
        yield running


def picture(page):
    return (
        page.frame_locator("#scene[data-renderer] iframe").frame_locator("iframe").locator("body")
    )


def tab_to(page, selector):
    for _ in range(30):
        page.keyboard.press("Tab")
        if page.locator(selector).first.evaluate("(each) => each === document.activeElement"):
            return
    pytest.fail(f"the keyboard never reaches {selector}")


def test_a_visitor_sends_a_thought_watches_the_vote_and_opens_its_page(
    open_page, world, shared_provider
):
    shared_provider.script("vote", gate := Gate(4, lambda call: vote(7, "Shade.")), "Plant a park")
    page = open_page()
    page.get_by_label("Your thought", exact=True).fill("Plant a park")
    page.get_by_role("button", name="Send").click()
    debate, yours = page.locator("#debate"), page.locator("#yours")
    expect(debate.get_by_text("sealed a vote")).to_have_count(4)
    expect(debate.get_by_text("So says")).to_have_count(5)
    expect(yours.locator("[aria-current=step]")).to_have_text("In committee")
    expect(yours).to_contain_text("A verdict is likely in")
    assert not re.search(r"Shade|\+7", page.content() + picture(page).inner_html())

    gate.open()
    expect(picture(page).locator("[data-role=outcome]")).to_contain_text("Graduated")
    expect(page.get_by_role("status")).to_contain_text("Graduated: 5 for, 0 against")
    revealed = debate.locator(".claim:has(.tag) .name").all_inner_texts()
    yours.get_by_role("link").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("Plant a park")
    assert revealed == [each["agent"] for each in world.thought(page.url[-10:])["votes"]]
    expect(page.get_by_text("Matches its sealed commitment")).to_have_count(5)


def test_the_same_by_keyboard_alone(open_page, shared_provider):
    shared_provider.script("vote", gate := Gate(0), "Dig a pond")
    page = open_page(reduced_motion="reduce")
    tab_to(page, "#text")
    page.keyboard.type("Dig a pond")
    page.keyboard.press("Enter")
    expect(page.locator("#debate")).to_contain_text("Dig a pond")
    tab_to(page, "#yours a")
    gate.open()
    expect(page.locator("#yours")).to_contain_text("Graduated")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_contain_text("Dig a pond")
    tab_to(page, "summary")
    page.keyboard.press("Enter")
    expect(page.get_by_text("sha256sum").first).to_be_visible()


def test_a_thought_is_withdrawn_or_followed_on_its_own_page(open_page, shared_provider):
    shared_provider.script("assessment", gate := Gate(0))
    page = open_page(java_script_enabled=False)
    page.locator("#text").fill("Second thoughts")
    page.get_by_role("button", name="Send").click()
    page.get_by_role("button", name="Withdraw it").click()
    expect(page.locator("main")).to_contain_text("Its sender withdrew it.")

    page = open_page(reduced_motion="reduce")
    page.locator("#text").fill("Follow me")
    page.keyboard.press("Enter")
    page.locator("#yours a").click()
    expect(page.get_by_role("button", name="Withdraw it")).to_be_visible()
    gate.open()
    expect(page.get_by_text("Matches its sealed commitment")).to_have_count(5)
    expect(page.get_by_role("button", name="Withdraw it")).to_have_count(0)


def test_a_newcomer_sees_the_last_tick_played_in_its_own_rhythm(open_page, world, shared_provider):
    shared_provider.script("vote", gate := Gate(4), "Keep one waiting")
    thought = world.send("Keep one waiting")
    eventually(lambda: len(world.events(type="vote.cast", thought=thought)) == 4)
    page = open_page("/about")
    page.wait_for_timeout(3000)
    gate.open()
    world.ended(thought)
    # On a clock of its own, so that what is counted is the page's pacing and not the machine's.
    page.clock.install()
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 60)
    page.goto("/")
    expect(page.locator("#connection")).to_have_text("Replay")
    shown = []
    while page.locator("#connection").inner_text() == "Replay":
        shown.append(page.locator("#debate .claim .tag").count())
        page.clock.fast_forward(250)
    assert shown == sorted(shown)
    assert (shown[0], shown[-1]) == (0, 5)
    assert shown.count(4) > sum(map(shown.count, (1, 2, 3)))
    expect(page.locator("#connection")).to_have_text("Live")


@pytest.mark.parametrize("width", [360, 1200])
def test_every_page_is_accessible_even_with_hostile_text(open_page, world, shared_provider, width):
    shared_provider.script("vote", vote(-4, HOSTILE), f"{width} " + HOSTILE.replace("\u202e", ""))
    page = open_page(width=width, reduced_motion="reduce")
    page.locator("#text").fill(f"{width} {HOSTILE}")
    page.keyboard.press("Enter")
    expect(page.locator("#yours")).to_contain_text("Abandoned")
    assert page.locator("main img").count() == picture(page).locator("img").count() == 0
    assert "WWW" not in "".join(page.locator(".fact, .tag").all_inner_texts())
    thought = page.locator("#yours a").get_attribute("href")
    agent = f"/agents/{world.thought(thought[-10:])['votes'][0]['agent']}"
    paths = [thought, agent, "/agents", "/journal", "/status", "/about", "/t/none"]
    for path in [
        None,
        *paths,
        "/changes",
        "/contribute",
        "/colophon",
        "/privacy",
        "/terms",
        "/docs",
    ]:
        if path:
            page.goto(path)
        assert_accessible(page)


def test_the_picture_moves_unless_motion_is_unwanted(open_page):
    moving = open_page()
    eventually(lambda: picture(moving).evaluate(COLOURED_PIXELS)["coloured"])
    first = picture(moving).evaluate(PICTURE)
    eventually(lambda: picture(moving).evaluate(PICTURE) != first)
    moving.get_by_role("button", name="Hold still").click()
    for page in (moving, open_page(reduced_motion="reduce")):
        expect(page.locator("#connection")).to_have_text("Live")
        eventually(lambda page=page: picture(page).evaluate(COLOURED_PIXELS)["coloured"])
        page.wait_for_timeout(300)
        first = picture(page).evaluate(PICTURE)
        page.wait_for_timeout(700)
        assert picture(page).evaluate(PICTURE) == first


def test_forced_colours_are_the_only_ones_drawn_and_the_voices_still_differ(open_page, world):
    world.ended(world.send("Show me in outline"))
    page = open_page(forced_colors="active", reduced_motion="reduce")
    eventually(lambda: picture(page).evaluate(COLOURED_PIXELS)["drawn"] > 1000)
    assert picture(page).evaluate(COLOURED_PIXELS)["coloured"] == 0
    claim, fact = page.locator("#debate blockquote").first, page.locator("#debate .fact").first
    for name in ("borderBottomRightRadius", "fontStyle", "fontFamily"):
        style = f"(each) => getComputedStyle(each).{name}"
        assert claim.evaluate(style) != fact.evaluate(style)
    heard = page.locator("#debate").aria_snapshot()
    assert re.search(r"Agent [a-z-]+ says.*blockquote.*End of quote.*Record:", heard, re.DOTALL)


def test_a_crowd_still_sees_the_mind_and_a_lost_connection_heals(open_page, world):
    pages = []
    for mode in ("Live", "Live", "Crowded"):
        pages.append(open_page(reduced_motion="reduce"))
        expect(pages[-1].locator("#connection")).to_have_text(mode)
    world.process("api").kill()
    expect(pages[0].locator("#connection")).to_have_text("Reconnecting")
    world.command("think", "Carry on regardless")
    for page in pages:
        expect(page.locator("#debate")).to_contain_text(
            re.compile("Carry on.*Graduated", re.DOTALL)
        )
