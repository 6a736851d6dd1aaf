"""What a payer is told, and what is left of an account that was deleted."""

import asyncio
import re

import pytest

from contract.wording import money_wording
from domains.billing.processing import OrderProcessor
from domains.thoughts.service import ban_sender
from substrate.db.database import Database
from substrate.db.log import appending
from tests.support.console import BROWSER, words
from tests.support.packs import pack_every_call
from tests.support.snapshots import restored, snapshot_writer, tables_that_say
from tests.support.stripe import CREDITS
from tests.support.visits import send

QUESTION = {"question": "Shall we sack Zebedee?", "options": "Yes\nNo"}


@pytest.fixture
async def market(clock, make_market):
    return await make_market()


async def delete(payer):
    return words(await payer.press("/account/delete", sure="yes"))


async def rows_at(url, table):
    async with Database(url) as database, database.autocommit() as connection:
        return (await connection.exec_driver_sql(f"TABLE {table}")).all()


async def test_a_double_click_buys_one_decision_and_a_reload_makes_one_key(market, store):
    payer = await market.payer(cents=500)
    form = await payer.form("/account/ask") | QUESTION
    clicks = await asyncio.gather(*(payer.post("/account/ask", form) for _ in range(3)))
    assert {(each.status_code, each.url) for each in clicks} == {(200, clicks[0].url)}
    assert await payer.balance() == 4_000_000
    form = await payer.form("/account/keys") | {"name": "A script", "quota": "5"}
    shown = [(await payer.post("/account/keys", form)).text for _ in range(2)]
    assert len({re.search(r"h42_\w+", page)[0] for page in shown}) == 1
    assert len(await store.sql("TABLE api_keys")) == 1
    assert await tables_that_say(store.admin_url, re.search(r"h42_\w+", shown[0])[0]) == set()


@pytest.mark.parametrize("packed", [False, True])
async def test_unpublished_words_go_with_the_account(market, store, packed):
    payer = await market.payer(cents=500)
    shared = (await send(market.client(), "Dig a pond")).json()["id"]
    assert (await send(payer.client, "Dig a pond")).json()["id"] == shared
    public = await store.admit((await send(payer.client, "Plant a park")).json()["id"])
    await send(payer.client, "Zebedee owes me money")
    await payer.spend(public, "remark", text="Zebedee hates parks.")
    await market.room.run_tick()
    await market.settle()
    if packed:
        await pack_every_call(store)
    assert "opens a new, empty account" in await delete(payer)
    assert await tables_that_say(store.admin_url, "Zebedee") == set()
    assert (await market.room.read(public)).text.unquoted == "Plant a park"
    assert (await market.room.read(shared)).status == "received"
    assert await market.rebuilds()


async def test_a_restore_brings_back_no_deleted_account_and_no_revoked_key(market, store, tmp_path):
    leaving, staying = [await market.payer(f"auth0|{n}", cents=500) for n in range(2)]
    await send(leaving.client, "Zebedee owes me money")
    for payer in (leaving, staying):
        await payer.key()
    await snapshot_writer(store).ship(also_to=(older := tmp_path / "older"))
    await delete(leaving)
    ((key,),) = await store.sql("SELECT id FROM api_keys")
    await staying.press(f"/account/keys/{key}/revoke")
    await store.submit("Something later")
    await snapshot_writer(store).ship()

    unaware, url, _ = await restored(store, older)
    assert (unaware.tombstones_until, len(await rows_at(url, "api_keys"))) == (None, 2)
    told, url, _ = await restored(store, older, newer=[store.folders.snapshots])
    assert (len(told.deleted_accounts), await rows_at(url, "api_keys")) == (1, [])
    assert (len(await rows_at(url, "accounts")), await tables_that_say(url, "Zebedee")) == (
        1,
        set(),
    )


async def test_a_debt_and_a_payment_on_its_way_outlive_a_deletion(market, store):
    stripe, debtor, patient = market.stripe, await market.payer(), await market.payer("auth0|2")
    paid = stripe.pay(CREDITS, 500, await debtor.reference())
    slow = stripe.complete(stripe.open(CREDITS, 700, await patient.reference()), paid=False)
    await market.poll()
    await debtor.spend(await store.pool("Plant a park"), "front")
    await market.room.run_tick()
    await market.settle()
    stripe.refund(paid)
    await market.poll()
    for payer in (debtor, patient):
        assert "if you sign in again" in await delete(payer)
    stripe.bank_pays(slow)
    await market.poll()
    assert await market.books() == {"stripe": -700, "credits": 700, "sales": 50, "owed": -50}
    assert await (await market.payer()).balance() == -500_000
    assert await (await market.payer("auth0|2")).balance() == 7_000_000


async def test_a_ban_follows_the_account_to_another_browser_and_past_its_deletion(market, store):
    payer = await market.payer()
    thought = (await send(payer.client, "Buy my pills")).json()["id"]
    async with appending(store.owner) as log:
        await ban_sender(log, thought)
    await store.sql("UPDATE receipts SET address = NULL")
    await delete(payer)
    assert (await send((await market.payer()).client, "Buy more")).status_code == 403
    assert (await send(market.client(), "I am someone else")).status_code == 202


async def test_a_banned_payers_waiting_remark_is_never_read_out(market, store):
    payer, thought = await market.payer(cents=500), await store.pool("Plant a park")
    await payer.spend(thought, "remark", text="Buy my pills.")
    await OrderProcessor(store.broker, market.room.broker).moderate_paid_remarks()
    own = (await send(payer.client, "Buy my pills")).json()["id"]
    async with appending(store.owner) as log:
        await ban_sender(log, own)
    seats = await market.room.convene()
    await market.room.converse(seats, 1)
    assert await store.events("aside.relayed") == []


async def test_thanks_says_what_really_happened(market, clock):
    stripe, payer = market.stripe, await market.payer()
    reference = await payer.reference()
    pending, failed = (
        stripe.complete(stripe.open(CREDITS, 500, reference), paid=False) for _ in range(2)
    )
    stripe.bank_declines(failed)
    stripe.refund(returned := stripe.pay(CREDITS, 500, reference))
    sessions = {
        "confirmed": stripe.pay(CREDITS, 500, reference)["id"],
        "pending": pending["id"],
        "failed": failed["id"],
        "returned": returned["id"],
        "set_aside": stripe.pay(CREDITS, 500, reference, currency="eur")["id"],
        "unclaimed": stripe.pay(CREDITS, 500)["id"],
        "unnamed": "{CHECKOUT_SESSION_ID}",
        "confirming": "cs_test_unheard",
    }
    await market.poll()

    async def thanks(session, **query):
        return words(await payer.client.get("/thanks", params={"session": session} | query))

    for outcome, session in sessions.items():
        assert money_wording.PAYMENT[outcome] in await thanks(session), outcome
    stripe.refund(euros := stripe.pay(CREDITS, 500, reference, currency="eur"))
    await market.poll()
    assert money_wording.PAYMENT["returned"] in await thanks(euros["id"])
    assert money_wording.PAYMENT["not_found"] in await thanks("cs_test_unheard", looks=999)
    clock.advance(hours=2)
    assert money_wording.PAYMENT["unconfirmable"] in await thanks("cs_test_unheard")


async def test_a_refunded_payment_in_another_currency_is_no_longer_awaited(market):
    payer = await market.payer()
    euros = market.stripe.pay(CREDITS, 500, await payer.reference(), currency="eur")
    await market.poll()
    assert "5.00 EUR is not in dollars, and waits" in await payer.read()
    market.stripe.refund(euros)
    await market.poll()
    assert (await payer.export())["awaited"] == []


async def test_the_owner_is_not_offered_what_a_payers_decision_forbids(market, clock):
    decision = (await (await market.payer(cents=500)).press("/account/ask", **QUESTION)).url.path
    clock.advance(hours=25)
    await market.settle()
    shown = words(await (await market.console()).client.get(decision))
    assert [each in shown for each in ("Markdown", "Publish it", "Retry it")] == [
        True,
        False,
        False,
    ]


async def test_an_unclaimed_payment_shows_what_it_will_credit_and_can_be_taken_back(market, store):
    payer, console = await market.payer(), await market.console()
    taxed = {"amount_discount": 0, "amount_shipping": 0, "amount_tax": 200}
    paid = market.stripe.pay(CREDITS, 2200, total_details=taxed)
    market.stripe.refund(paid, 1100)
    await market.poll()
    assert "1 payment waits for you" in await console.read()
    assert "$10.00, unclaimed" in await console.read("/payments")
    ((payment, account),) = await store.sql(
        "SELECT payments.id, accounts.id FROM payments, accounts"
    )
    await console.press(f"/payments/{payment}/assign", on="/payments", account=account)
    assert await payer.balance() == 10_000_000
    for typed in (account.upper(), paid["payment_intent"]):
        assert "Balance $10.00" in await console.read("/payments/account", q=typed)
    await console.press(f"/payments/{payment}/unassign", on="/payments")
    assert await market.books() == {"stripe": -1000, "unclaimed": 1000}
    assert await market.rebuilds()


async def test_an_order_that_is_refunded_as_late_is_not_served(market, store, clock, provider):
    payer, oldest = await market.payer(cents=500), await store.pool("Dig a pond")
    await payer.spend(paid := await store.pool("Plant a park"), "front")
    decision = (await payer.press("/account/ask", **QUESTION)).url.path
    assert (await market.room.read(paid)).hastened
    clock.advance(hours=25)
    await market.settle()
    assert await payer.balance() == 5_000_000
    assert not any([(await market.room.read(each)).hastened for each in (paid, oldest)])
    assert ("stopped and refunded" in await payer.read(decision), provider.calls) == (True, [])
    assert await market.rebuilds()


async def test_sign_in_that_has_just_gone_down_gives_our_own_page(market):
    await market.payer()
    market.idp.stop()
    refused = await market.client().get("/account/sign-in", headers=BROWSER)
    assert (refused.status_code, "not answering" in words(refused)) == (503, True)
