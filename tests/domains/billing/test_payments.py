"""The poller and the ledger, with the real SDK calling a stand-in for Stripe."""

import asyncio
import json
import random

import pytest

from contract.wording import money_wording
from domains.billing import polls
from domains.billing.polls import begin_polling, is_poll_due
from domains.operations.notifications import Notifier
from tests.support.console import BROWSER, words
from tests.support.stripe import CREDITS, PAYER, TIP
from tests.support.visits import failure, send

LISTS = ("checkout/sessions", "refunds", "disputes")
ACTS = ("pay",) * 4 + ("poll", "spend") * 3 + ("bank", "refund", "dispute", "undo", "tick", "wait")
SUMS = """SELECT (SELECT coalesce(sum(micros), 0) FROM balances),
    (SELECT count(*) FROM (SELECT FROM postings GROUP BY seq HAVING sum(micros) <> 0) AS uneven)"""


@pytest.fixture
async def market(clock, make_market):
    return await make_market()


async def later(market, clock, **span):
    clock.advance(**span)
    await market.poll()


async def test_a_checkout_is_credited_once_however_often_and_late_it_is_seen(market, clock, store):
    stripe, client = market.stripe, market.client()
    paid, late = stripe.pay(TIP, 500), stripe.open(TIP, 70)
    stripe.open(TIP, 9999)
    stripe.pay("plink_of_another_shop", 9999)
    stripe.pay(None, 9999)
    stripe.pay(TIP, 9999, livemode=True)
    thanks = f"/thanks?session={paid['id']}"
    assert "refresh" in (await client.get(thanks)).headers
    await asyncio.gather(market.poll(), market.poll())
    assert (await client.get("/v1/status")).json()["budget"]["incomeMicros"] == 5_000_000
    assert money_wording.PAYMENT["confirmed"] in words(await client.get(thanks))
    await begin_polling(store.broker, market.settings.stripe)
    await market.poll()
    assert len(await store.events("ledger.credited")) == 1

    await later(market, clock, hours=20)
    stripe.complete(late)
    await later(market, clock, minutes=15)
    assert await market.books() == {"stripe": -570, "tips": 570}

    everything = str([await store.sql(f"TABLE {t}") for t in ("checkouts", "accounts", "events")])
    assert not any(each in everything for each in (*PAYER.values(), stripe.key))
    log = json.dumps([event.wire() for event in await store.events()])
    assert not any(each in log for each in (paid["id"], paid["payment_intent"]))
    assert {each.headers["Stripe-Version"] for each in stripe.taken} == {"2026-12-16.endive"}


async def test_a_completed_checkout_counts_only_when_its_bank_pays(market, clock):
    stripe, payer = market.stripe, await market.payer()
    reference = await payer.reference()
    slow, declined, slowest = (
        stripe.complete(stripe.open(CREDITS, cents, reference), paid=False)
        for cents in (500, 700, 11)
    )
    await market.poll()
    assert await market.books() == {}
    assert "A payment of 5.00 USD is on its way" in await payer.read()

    clock.advance(days=4)
    stripe.bank_pays(slow)
    stripe.bank_declines(declined)
    await market.poll()
    assert await payer.balance() == 5_000_000
    assert "7.00 USD was never paid" in await payer.read()

    # Its event is gone before anyone reads it.
    stripe.bank_pays(slowest)
    await later(market, clock, days=31)
    assert await market.books() == {"stripe": -511, "credits": 511}


async def test_250_payments_between_polls_survive_a_failure_between_pages(market, clock, store):
    stripe = market.stripe
    first, *_ = (stripe.pay(TIP, 100) for _ in range(250))
    stripe.refund(first)
    statuses = iter([None, 429])
    stripe.fault = lambda path: next(statuses, None)
    await later(market, clock, minutes=15)
    assert len(await store.events("ledger.credited")) == 99
    await later(market, clock, minutes=15)
    assert len(await store.events("ledger.credited")) == 250
    assert await market.books() == {"stripe": -24_900, "tips": 24_900}
    stripe.taken.clear()
    await later(market, clock, minutes=15)
    assert len(stripe.taken) == 1


@pytest.mark.parametrize("days", [3, 45])
async def test_a_poller_that_was_down_catches_up_even_once_the_events_are_gone(market, clock, days):
    stripe = market.stripe
    before, opened_before = stripe.pay(TIP, 1000), stripe.open(TIP, 200)
    await market.poll()
    clock.advance(hours=23)
    stripe.complete(opened_before)
    stripe.refund(before, 400)
    stripe.dispute(stripe.pay(TIP, 30))
    clock.advance(days=days)
    assert (await market.money())["shop"]["notice"] == money_wording.PAUSED
    stripe.pay(TIP, 5)
    await market.poll()
    assert await market.books() == {"stripe": -805, "tips": 805}


async def test_a_payment_with_no_known_payer_is_kept_until_the_owner_assigns_it(market, store):
    stripe, payer = market.stripe, await market.payer()
    reference, account = await payer.reference(), (await payer.export())["account"]
    missing, *others = (
        stripe.pay(CREDITS, 500, given) for given in (None, reference[:-1], account, "a\0'")
    )
    stripe.refund(missing, 100)
    stripe.refund(others[0])
    await market.poll()
    assert await market.books() == {"stripe": -1400, "unclaimed": 1400}

    console = await market.console()
    listed = await console.read("/payments")
    assert missing["payment_intent"] in listed
    assert others[0]["payment_intent"] not in listed
    action = f"/payments/{(await store.events('ledger.reversed'))[-1].payload['payment']}/assign"
    assert (await console.press(action, "/payments", account="nobody")).status_code == 404
    assert (await console.press(action, "/payments", account=account)).status_code == 200
    assert (await console.post(action, account=account)).status_code == 409
    assert await payer.balance() == 4_000_000
    stripe.refund(missing, 50)
    await market.poll()
    assert await market.books() == {"stripe": -1350, "unclaimed": 1000, "credits": 350}


async def test_other_currencies_wait_to_be_valued_and_tax_is_not_income(market, store):
    stripe, payer = market.stripe, await market.payer()
    yen = stripe.pay(CREDITS, 1500, await payer.reference(), currency="jpy")
    stripe.pay(TIP, 1500, currency="eur")
    taxed = stripe.pay(TIP, 1200, total_details={"amount_tax": 200})
    stripe.refund(taxed, 600)
    stripe.refund(yen, 300)
    await market.poll()
    assert await market.books() == {"stripe": -500, "tips": 500}
    assert "1,500 JPY is not in dollars" in await payer.read()

    console = await market.console()
    assert "15.00 EUR, not in dollars" in await console.read("/payments")
    aside = {e.payload["currency"]: e.payload for e in await store.events("payment.setAside")}
    action = f"/payments/{aside['jpy']['payment']}/value"
    for typed, status in (("ten", 400), ("NaN", 400), ("-1", 400), ("$10", 200), ("10", 409)):
        assert (await console.post(action, dollars=typed)).status_code == status
    assert await payer.balance() == 8_000_000
    stripe.refund(yen, 1200)
    await market.poll()
    assert await payer.balance() == 0
    assert await market.rebuilds()


async def test_refunds_and_disputes_take_back_their_share_even_of_spent_credits(market, store):
    stripe, payer = market.stripe, await market.payer()
    paid = stripe.pay(CREDITS, 500, await payer.reference())

    async def cents():
        await market.poll()
        return await payer.balance() // 10_000

    stripe.refund(paid, 150)
    pending = stripe.refund(paid, 50, "pending")
    assert await cents() == 300
    stripe.change(pending, "refund.failed", status="failed")
    assert [await cents(), await cents()] == [350, 350]

    await payer.spend(await store.pool("Plant a park"), "front")
    await market.room.run_tick()
    await market.settle()
    dispute = stripe.dispute(paid, "warning_needs_response")
    assert await cents() == 300
    stripe.change(dispute, "charge.dispute.funds_withdrawn", status="needs_response")
    assert await cents() == -50
    assert await market.books() == {"sales": 50, "owed": -50}
    await Notifier(store.broker, market.settings, store.folders.home).report()
    assert await store.sql("SELECT title FROM messages") == [("A payment is disputed",)]
    assert money_wording.IN_DEBT in await payer.read()
    assert (await payer.spend(await store.pool("Dig a pond"), "front")).status_code == 402
    stripe.change(dispute, "charge.dispute.closed", status="won")
    assert await cents() == 300


async def test_while_stripe_fails_purchases_pause_and_the_mind_goes_on(market, store, caplog):
    stripe, client = market.stripe, market.client()
    payer = await market.payer(cents=100)
    for status, told in [(429, "limiting"), (500, "500"), (502, "502"), (401, "not accept")]:
        stripe.fault = lambda path, status=status: status
        stripe.pay(TIP, 100)
        await market.poll()
        assert told in (await store.sql("SELECT failure FROM polling"))[0].failure
        assert failure(await client.get(f"/pay/{TIP}")) == (503, "unavailable")
    page = await client.get("/money")
    assert money_wording.PAUSED in words(page)
    assert "/pay/" not in page.text
    assert "does not accept the key" in await (await market.console()).read()

    market.idp.stop()
    thought = await store.admit((await send(payer.client, "Plant a park")).json()["id"])
    assert (await payer.spend(thought, "front")).status_code == 200
    await market.room.run_tick()
    assert (await market.room.read(thought)).verdict

    stripe.fault = lambda path: None
    await market.poll()
    assert (await market.books())["tips"] == 400
    assert (await client.get(f"/pay/{TIP}")).headers["location"] == stripe.links[TIP]["url"]

    stripe.change(stripe.open(), "checkout.session.completed", amount_total="much")
    await market.poll()
    assert "cannot read" in (await store.sql("SELECT failure FROM polling"))[0].failure
    stripe.stop()
    await market.poll()
    assert "did not answer" in (await store.sql("SELECT failure FROM polling"))[0].failure
    assert stripe.key not in caplog.text


async def test_a_bad_link_or_a_narrow_key_holds_up_no_payment(market, clock):
    stripe = market.stripe
    stripe.add_link("plink_new", 300)
    stripe.add_link("plink_yen", 300, currency="jpy")
    stripe.refund(stripe.pay("plink_new", 300), 100)
    clock.advance(days=400)
    market.reprice(tip_links=("plink_gone", "plink_yen", "plink_new"))
    await market.poll()
    assert await market.books() == {"stripe": -200, "tips": 200}
    page = await market.client().get("/money", headers=BROWSER)
    assert page.text.count("/pay/") == 1
    assert "Tip $3.00" in words(page)

    stripe.forbidden.add("/v1/events")
    stripe.pay("plink_new", 300)
    await market.poll()
    assert (await market.books())["tips"] == 500
    assert (await market.money())["shop"]["notice"] == money_wording.PAUSED


async def test_a_checkout_that_was_open_when_its_link_was_replaced_is_still_counted(market, clock):
    stripe, payer = market.stripe, await market.payer()
    await later(market, clock, hours=23)
    opened = stripe.open(CREDITS, 500, await payer.reference())
    market.reprice(credit_links=())
    await later(market, clock, hours=23)
    stripe.complete(opened)
    await later(market, clock, days=5)
    assert await market.books() == {"stripe": -500, "credits": 500}

    stripe.pay(CREDITS, 9999)
    await market.poll()
    assert await market.books() == {"stripe": -500, "credits": 500}


async def test_polls_are_quick_only_while_a_payment_is_likely(market, clock, store):
    settings = market.settings.stripe

    async def polled_at(seconds):
        times = []
        for second in range(10, seconds + 1, 10):
            clock.advance(seconds=10)
            if await is_poll_due(store.broker, settings):
                await market.poll()
                times.append(second)
        return times

    assert await polled_at(100) == []
    await market.client().get(f"/pay/{TIP}")
    assert await polled_at(700) == list(range(10, 611, 20))
    async with store.broker.autocommit() as connection:
        assert (await polls.read_usage(connection)).extra_today == 31

    # Idle clicks have had their share of the day, and someone who has really paid comes back.
    await store.sql("UPDATE stripe_reads SET reads = 500")
    await market.client().get(f"/pay/{TIP}")
    assert await polled_at(60) == []
    thanks = f"/thanks?session={market.stripe.pay()['id']}"
    await market.client().get(thanks)
    assert await polled_at(60) == [10, 30]
    assert money_wording.PAYMENT["confirmed"] in words(await market.client().get(thanks))
    assert await polled_at(30) == []

    await store.sql("UPDATE stripe_reads SET reads = 600")
    await market.client().get(f"/pay/{TIP}")
    await market.client().get("/thanks?session=cs_made_up")
    assert await polled_at(60) == []


async def test_whatever_happens_the_ledger_balances_and_agrees_with_stripe(market, clock, store):
    seed = random.randrange(2**32)
    chance, stripe = random.Random(seed), market.stripe
    payers = [await market.payer(f"auth0|{n}") for n in range(2)]
    references = [await payer.reference() for payer in payers]
    sessions, refunds, disputes = (stripe.lists[f"/v1/{n}"] for n in LISTS)

    def paid():
        return [each for each in sessions if each["payment_status"] == "paid"]

    for step in range(60):
        clock.advance(minutes=chance.choice([0, 0, 1, 20]))
        match chance.choice(ACTS):
            case "pay":
                link, given = chance.choice([TIP, CREDITS, CREDITS]), [*references, None]
                opened = stripe.open(link, chance.randint(50, 900), chance.choice(given))
                stripe.complete(opened, paid=chance.random() < 0.8)
            case "bank" if unpaid := [each for each in sessions if each not in paid()]:
                stripe.bank_pays(chance.choice(unpaid))
            case "refund" if paid():
                stripe.refund(chance.choice(paid()), chance.randint(1, 400))
            case "dispute" if paid():
                stripe.dispute(chance.choice(paid()))
            case "undo" if refunds and disputes:
                stripe.change(chance.choice(refunds), "refund.updated", status="canceled")
                stripe.change(chance.choice(disputes), "charge.dispute.closed", status="won")
            case "spend":
                await chance.choice(payers).spend(await store.pool(f"Idea {step}"), "front")
            case "tick":
                await market.room.run_tick()
                await market.settle()
            case "wait":
                clock.advance(hours=25)
                await market.settle()
            case _:
                stripe.fault = lambda path: chance.choice([None, None, None, 429, 500])
                await market.poll()
        ((total, posted),) = await store.sql(SUMS)
        assert (total, posted) == (0, 0), f"seed {seed}"

    stripe.fault = lambda path: None
    await market.poll()
    undone = ("canceled", "won")

    def kept(session):
        against = [
            r for r in refunds + disputes if r["payment_intent"] == session["payment_intent"]
        ]
        taken = sum(each["amount"] for each in against if each["status"] not in undone)
        return max(session["amount_total"] - taken, 0)

    books = await market.books()
    assert -books.get("stripe", 0) == sum(map(kept, paid())), f"seed {seed}"
    tips = sum(kept(each) for each in paid() if each["payment_link"] == TIP)
    assert books.get("tips", 0) == tips, f"seed {seed}"
    held = await store.sql("SELECT micros FROM orders WHERE state = 'open'")
    assert books.get("held", 0) * 10_000 == sum(row.micros for row in held), f"seed {seed}"
    assert await market.rebuilds(), f"seed {seed}"
