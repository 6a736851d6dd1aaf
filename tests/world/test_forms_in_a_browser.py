"""Typing, sending and reading in Chromium, on a site that is served under a path."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import IN_A_BROWSER, assert_accessible
from tests.support.load import small_roster
from tests.support.provider import Gate, Raw, usual_reply
from tests.support.world import NO_LIMITS, World, eventually, scripted_config

pytestmark = IN_A_BROWSER

HOME = "/mind/"
SELECT = "(each) => getSelection().selectAllChildren(each)"


@pytest.fixture(scope="module")
def world(shared_provider, tmp_path_factory):
    small_roster(home := tmp_path_factory.mktemp("world"))
    world = World(home, scripted_config(shared_provider), committee__seats=3, **NO_LIMITS)
    world.configure(observatory__public_url=f"http://127.0.0.1:{world.port}/mind")
    with world:
        yield world


@pytest.fixture
def console(open_page, world):
    return open_page(re.search(r"http\S+", world.run("sign-in").stdout)[0])


def send(page, text):
    page.locator("#text").fill(text)
    page.keyboard.press("Enter")
    expect(card := page.locator("#yours article", has_text=text)).to_be_visible()
    return card


def test_each_of_my_thoughts_shows_its_end_and_a_refused_one_comes_back(open_page, shared_provider):
    shared_provider.script("moderation", gate := Gate(0, lambda _: {"class": "crime"}), "Steal it")
    page = open_page(HOME, reduced_motion="reduce")
    first, later = send(page, "Steal it"), [send(page, f"Plant {n} trees") for n in range(4)]
    gate.open()
    expect(first).to_contain_text("Refused as crime")
    for card in later:
        expect(card).to_contain_text("Graduated")
        expect(card.get_by_role("button", name="Share")).to_be_visible()
    expect(page.locator("#connection")).to_have_text("Live")
    assert_accessible(page)
    first.get_by_role("link", name="Reword it").click()
    expect(page.locator("#text")).to_have_value("Steal it")
    first.get_by_role("button", name="Dismiss").click()
    expect(page.locator("#yours article")).to_have_count(4)


def test_typing_survives_a_slow_send_and_a_withdrawal(open_page, shared_provider):
    shared_provider.script("assessment", gate := Gate(0), "Second thoughts")
    page, held = open_page(HOME, reduced_motion="reduce"), []
    page.route("**/v1/thoughts", lambda route: held.append(route))
    page.locator("#text").fill("Second thoughts")
    expect(page.locator("#send")).to_contain_text("15 of 2,000 characters")
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Sending…")).to_be_visible()
    page.keyboard.type(" And a third")
    held[0].continue_()
    expect(page.locator("#text")).to_have_value("And a third")
    page.get_by_role("button", name="Withdraw it").click()
    expect(page.locator("#yours")).to_contain_text(re.compile("Second thoughts.*withdrew", re.S))
    expect(page.locator("#text")).to_have_value("And a third")
    gate.open()


def test_a_withdrawal_that_comes_too_late_says_why(open_page, shared_provider):
    shared_provider.script("assessment", gate := Gate(0), "Too late to")
    page, held = open_page(HOME, reduced_motion="reduce"), []
    page.route("**/withdraw", lambda route: held.append(route))
    card = send(page, "Too late to take back")
    card.get_by_role("button", name="Withdraw it").click()
    gate.open()
    expect(card).to_contain_text("Graduated")
    held[0].continue_()
    expect(page.locator("#error")).to_contain_text("A committee has already been seated.")


def test_redacted_words_leave_a_page_that_is_open_even_under_the_pointer(open_page, world):
    thought = world.ended(world.send("Give Ottoline a bench"))["id"]
    page = open_page(HOME, reduced_motion="reduce")
    page.locator("#recent").get_by_text("Ottoline").hover()
    world.command("redact", thought)
    expect(page.locator("body")).not_to_contain_text("Ottoline")


def test_an_update_leaves_an_open_proof_and_a_selection_alone(open_page, world):
    thought = world.command("think", "Make the amygdala calmer", "--kind", "change")["id"]
    eventually(lambda: world.thought(thought).get("task"))
    page = open_page(f"/mind/t/{thought}")
    expect(page.get_by_role("button", name="Share")).to_be_visible()
    page.get_by_text("Matches its sealed commitment").first.click()
    page.locator("h1").evaluate(SELECT)
    world.command("reject", thought, "--reason", "It is calm enough.")
    expect(page.locator("main")).to_contain_text("It is calm enough.")
    expect(page.get_by_text("sha256sum").first).to_be_visible()
    assert "amygdala calmer" in page.evaluate("getSelection().toString()")


def test_the_owner_asks_through_an_outage_reads_the_preview_and_publishes(
    console, open_page, shared_provider
):
    shared_provider.script("scores", Raw({}, 503))
    console.get_by_label("The question", exact=True).fill("Which queue?")
    console.get_by_label("Options").fill("Kafka\nSQS")
    console.get_by_label("Notes").fill("語" * 4050)
    console.get_by_role("button", name="Ask, in private").click()
    expect(console.locator("main")).to_contain_text("It is waiting, because")
    shared_provider.script("scores", usual_reply)
    console.get_by_role("link", name="Publish it…").click()
    expect(console.locator(".preview")).to_contain_text("The conversation is private.")
    assert_accessible(console)
    console.get_by_role("button", name="Publish this, for good").click()
    expect(console.locator("main")).to_contain_text("Published by its asker")
    public = open_page("/mind/journal")
    public.get_by_role("link", name="Which queue?").click()
    expect(public.get_by_role("heading", name="The ranking")).to_be_visible()
    assert "So scores" not in public.content()


def test_temporals_ui_works_behind_the_owners_sign_in(console, open_page):
    address = "/mind/owner/temporal/namespaces/default/workflows/mind"
    expect(open_page(address).locator("main")).to_contain_text("sign-in")
    console.goto(address)
    expect(console.get_by_text("Running").first).to_be_visible()
