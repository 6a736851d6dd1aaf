"""A poll of Stripe after 100,000 payments, beside the same poll after 1,000."""

import time
from collections import defaultdict
from contextlib import AsyncExitStack
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from sqlalchemy import text

from benchmarks.report import figure, ratio
from contract.chain import canonical_bytes, chain_hash
from contract.events import LedgerCredited
from contract.money import STRIPE, TIPS
from domains.billing import polls
from domains.billing.poller import Poller
from substrate.db.database import driver_of
from substrate.db.log import appending, now
from substrate.integrations.stripe.api import StripeApi
from substrate.integrations.stripe.facts import payment_id
from tests.support.store import Store, postgres_server, scratch_store, scripted_settings
from tests.support.stripe import Stripe

FEW, MANY = 1_000, 100_000
ROUNDS = 15
NEW_PAYMENTS = 5
AT_MOST = 1.25
_PAST = timedelta(days=365)

_PROJECT = (
    """INSERT INTO payments SELECT substr(key, 9), occurred_at, 'tips', 5000000 FROM events
    WHERE type = 'ledger.credited'""",
    """INSERT INTO postings SELECT name, seq, occurred_at, type, substr(key, 9), micros
    FROM events, (VALUES ('stripe', -5000000), ('tips', 5000000)) AS sides (name, micros)
    WHERE type = 'ledger.credited'""",
    "INSERT INTO balances SELECT name, sum(micros) FROM postings GROUP BY name",
    "INSERT INTO income SELECT at::date, sum(micros) FROM payments GROUP BY 1",
    "UPDATE log_head SET (seq, hash) = (SELECT seq, hash FROM events ORDER BY seq DESC LIMIT 1)",
)


@dataclass
class Shop:
    store: Store
    stripe: Stripe
    poller: Poller

    async def poll(self, *, new: int = 0, sweep: bool = False) -> tuple[float, int]:
        """Its milliseconds, and its requests."""
        for _ in range(new):
            self.stripe.pay()
        if sweep:
            async with self.store.broker.transaction() as connection:
                await polls.want_sweep(connection)
        self.stripe.taken.clear()
        began = time.perf_counter()
        await self.poller.poll()
        took = time.perf_counter() - began
        if failure := (await self.store.sql("SELECT failure FROM polling"))[0].failure:
            raise RuntimeError(failure)
        return 1000 * took, len(self.stripe.taken)


async def payments(home: Path) -> None:
    with postgres_server(home) as url:
        async with AsyncExitStack() as stack:
            shops = [await _shop(stack, url, home / str(past), past) for past in (FEW, MANY)]
            for label, options in [
                ("nothing new", {}),
                ("the daily sweep", {"sweep": True}),
                (f"{NEW_PAYMENTS} new payments", {"new": NEW_PAYMENTS}),
            ]:
                took, requests = defaultdict(list), {}
                for _ in range(ROUNDS):
                    for past, shop in zip((FEW, MANY), shops, strict=True):
                        milliseconds, requests[past] = await shop.poll(**options)
                        took[past].append(milliseconds)
                for past in (FEW, MANY):
                    told = f"{label}, after {past:,} payments (requests: {requests[past]})"
                    figure(told, took[past], " ms")
                ratio(f"{label}, against {FEW:,}", took[MANY], took[FEW], AT_MOST)


async def _shop(stack: AsyncExitStack, url: str, home: Path, past: int) -> Shop:
    store = await stack.enter_async_context(scratch_store(url, home))
    stripe = stack.enter_context(Stripe())
    settings = scripted_settings(stripe=stripe.settings(home)).stripe
    await store.found()
    api = await stack.enter_async_context(StripeApi(settings, home))
    shop = Shop(store, stripe, Poller(store.broker, settings, api))
    await shop.poll()
    await _fill(store, stripe, past)
    return shop


async def _fill(store: Store, stripe: Stripe, count: int) -> None:
    """Tips over the year up to two days ago, at Stripe and in the ledger alike."""
    start, events, checkouts = now() - _PAST - timedelta(days=2), [], []
    async with appending(store.admin) as log:
        chained = log.hash
        for number in range(count):
            session, at = stripe.pay(), start + _PAST * number / count
            session["created"] = stripe.lists["/v1/events"][-1]["created"] = int(at.timestamp())
            payment, seq = payment_id(session["id"]), log.seq + number + 1
            credited = LedgerCredited(
                debit=STRIPE, credit=TIPS, amount_micros=5_000_000, payment=payment, purpose="tip"
            )
            chained = chain_hash(chained, canonical := canonical_bytes(seq, at, credited))
            key = f"payment/{payment}"
            events.append((seq, credited.event_type, at, None, None, key, canonical, chained))
            ids = payment, session["id"], session["payment_intent"]
            checkouts.append((*ids, "tip", None, "paid", "usd", 500, at))
        # Without the triggers, which would take the rows one at a time.
        await log.connection.execute(text("SET LOCAL session_replication_role = replica"))
        driver = await driver_of(log.connection)
        await driver.copy_records_to_table("events", records=events)
        await driver.copy_records_to_table("checkouts", records=checkouts)
        for statement in (*_PROJECT, "ANALYZE"):
            await log.connection.execute(text(statement))
