"""The money pages in Chromium, with a real OpenID provider and a stand-in for Stripe."""

import re
from urllib.parse import parse_qsl, urlsplit

import pytest
from playwright.sync_api import expect

from tests.support.browser import IN_A_BROWSER, assert_accessible
from tests.support.gitea import gitea, sign_in_as
from tests.support.load import small_roster
from tests.support.stripe import CREDITS, Stripe
from tests.support.world import NO_LIMITS, World, eventually, scripted_config, section

pytestmark = IN_A_BROWSER


@pytest.fixture(scope="module")
def stripe():
    with Stripe() as running:
        yield running


@pytest.fixture(scope="module")
def world(shared_provider, stripe, tmp_path_factory):
    small_roster(home := tmp_path_factory.mktemp("world"))
    world = World(home, committee__seats=3, **NO_LIMITS)
    with gitea("payer", "leaver", "stranger") as forge:
        world.folders.config.write_text(
            scripted_config(shared_provider)
            + section("identity", forge.settings(home, f"http://127.0.0.1:{world.port}"))
            + section("stripe", stripe.settings(home, quick_poll_seconds=1))
        )
        with world:
            eventually(lambda: world.get("/v1/money")["shop"]["links"])
            yield world


def signed_in(open_page, user, path="/account", **options):
    page = open_page(path, **options)
    sign_in_as(page, user)
    page.wait_for_url(path)
    return page


def test_a_payer_buys_credits_asks_once_and_makes_one_key(open_page, world, stripe):
    page = signed_in(open_page, "payer", width=360)
    page.get_by_role("link", name="Buy $5.00 of credits").click()
    reference = dict(parse_qsl(urlsplit(page.url).query))["client_reference_id"]
    page.goto(f"/thanks?session={stripe.pay(CREDITS, 500, reference)['id']}")
    expect(page.locator("main")).to_contain_text("Your payment is confirmed.")
    assert_accessible(page)

    page.goto("/account")
    page.get_by_label("The question", exact=True).fill("Which queue?")
    page.get_by_label("Options").fill("Kafka")
    page.get_by_role("button", name="Ask, for $1.00").click()
    expect(page.get_by_label("Options")).to_have_accessible_description(re.compile("only one"))
    expect(page.locator("[name=question]")).to_have_value("Which queue?")
    assert_accessible(page)
    page.get_by_label("Options").fill("Kafka\nSQS")
    page.get_by_role("button", name="Ask, for $1.00").dblclick()
    expect(page.get_by_role("heading", name="The ranking")).to_be_visible()

    page.goto("/account")
    expect(page.locator(".balance")).to_contain_text("$4.00")
    page.get_by_label("Its name").fill("A script")
    page.get_by_role("button", name="Make a key").click()
    key = page.locator("#key").inner_text()
    page.reload()
    expect(page.locator("#key")).to_have_text(key)
    thought = world.send("Plant a park")
    for path in (f"/t/{thought}/spend", "/money", "/refunds", "/account/decisions", "/account"):
        page.goto(path)
        assert_accessible(page)
    expect(page.get_by_role("button", name="Revoke")).to_have_count(1)


def test_going_back_after_signing_out_stays_signed_out(open_page):
    page = signed_in(open_page, "leaver")
    page.get_by_role("button", name="Sign out").click()
    page.wait_for_url("/money")
    page.go_back()
    expect(page.locator("main")).to_contain_text("You are signed out.")
    expect(page.get_by_role("link", name="Sign in", exact=True)).to_be_visible()


def test_only_the_owner_reaches_the_console(open_page, world, stripe):
    stranger = open_page("/owner")
    sign_in_as(stranger, "stranger")
    expect(stranger.locator("main")).to_contain_text("who is not this mind's owner")

    stripe.pay(CREDITS, 700)
    page = signed_in(open_page, "first", "/owner")
    page.request.get("/thanks")
    eventually(lambda: page.reload() and page.get_by_text("1 payment waits").count(), every=1)
    page.get_by_text("1 payment waits").click()
    expect(page.get_by_role("button", name="Credit $7.00")).to_be_visible()
    assert_accessible(page)
