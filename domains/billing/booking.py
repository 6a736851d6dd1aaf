"""Enters what Stripe has said in the ledger: each payment once, and each reversal as it stands."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Final

from sqlalchemy import func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract import events as e
from contract.money import STRIPE, TIPS, UNCLAIMED, Purpose, ReversalCause, credits_of
from contract.text import printable
from domains.billing.tables import accounts, checkouts, payments, reversals
from substrate.db.database import Database
from substrate.db.log import Log, appending
from substrate.db.upserts import upsert
from substrate.integrations.stripe.facts import MICROS_PER_CENT, Checkout, Reversal

# A checkout only ever moves up, so old news of it changes nothing.
_PROGRESS: Final = {None: 0, "pending": 1, "failed": 2, "set_aside": 3, "paid": 4}
# How many are booked under one hold of the log's lock, which the tick needs too.
_AT_ONCE: Final = 20
# Whether refunds and disputes have taken back the whole of a checkout.
IS_RETURNED: Final = checkouts.c.minor_units <= (
    select(func.coalesce(func.sum(reversals.c.minor_units), 0))
    .where(reversals.c.payment == checkouts.c.payment)
    .scalar_subquery()
)


async def book_checkouts(
    database: Database, found: Sequence[Checkout], links: Mapping[str, Purpose]
) -> None:
    """The same Stripe account may sell other things, and those are passed over."""
    if not found:
        return
    async with database.autocommit() as connection:
        news = await _moved(connection, found, links)
    for start in range(0, len(news), _AT_ONCE):
        async with appending(database) as log:
            batch = [checkout for checkout, _ in news[start : start + _AT_ONCE]]
            for checkout, purpose in await _moved(log.connection, batch, links):
                await _book(log, checkout, purpose)


async def book_reversals(database: Database, found: Sequence[Reversal]) -> None:
    if not found:
        return
    async with database.autocommit() as connection:
        news = await _changed(connection, found)
    for reversal, payment, minor_units in news:
        async with appending(database) as log:
            key, taken = {"id": reversal.id}, {"minor_units": minor_units}
            row = upsert(reversals, key, taken, payment=payment, cause=reversal.object)
            await log.connection.execute(row)
            await _square(log, payment, reversal.object)


async def pending_sessions(connection: AsyncConnection, since: datetime) -> Sequence[str]:
    pending = checkouts.c.state == "pending", checkouts.c.opened_at > since
    return (await connection.scalars(select(checkouts.c.session).where(*pending))).all()


async def holder_for(connection: AsyncConnection, purpose: Purpose, account: str | None) -> str:
    if purpose == "tip":
        return TIPS
    still_open = await connection.scalar(select(accounts.c.id).where(accounts.c.id == account))
    return credits_of(still_open) if still_open else UNCLAIMED


async def taken_back_minor_units(connection: AsyncConnection, payment: str) -> int:
    total = select(func.sum(reversals.c.minor_units)).where(reversals.c.payment == payment)
    return int(await connection.scalar(total) or 0)


async def _moved(
    connection: AsyncConnection, found: Sequence[Checkout], links: Mapping[str, Purpose]
) -> list[tuple[Checkout, Purpose]]:
    seen = select(checkouts).where(checkouts.c.payment.in_([each.payment for each in found]))
    known = {row.payment: row for row in await connection.execute(seen)}
    moved: dict[str, tuple[Checkout, Purpose]] = {}
    for each in sorted(found, key=lambda each: (_PROGRESS[each.state], each.created)):
        row = known.get(each.payment)
        # One that is under way is seen through, even if its link has left the settings.
        purpose = row.purpose if row else links.get(each.payment_link or "")
        further = _PROGRESS[each.state] > _PROGRESS[row.state if row else None]
        if purpose and further and each.currency and each.untaxed_minor_units > 0:
            moved[each.payment] = each, purpose
    return list(moved.values())


async def _book(log: Log, checkout: Checkout, purpose: Purpose) -> None:
    connection, account = log.connection, None
    if purpose == "credits" and checkout.client_reference_id:
        # The payer can edit it, so it counts only if it is exactly one that was given out.
        given = accounts.c.reference == printable(checkout.client_reference_id)
        account = await connection.scalar(select(accounts.c.id).where(given))
    row = upsert(
        checkouts,
        {"payment": checkout.payment},
        {"state": checkout.state, "payment_intent": checkout.payment_intent},
        session=checkout.id,
        purpose=purpose,
        account=account,
        currency=checkout.currency,
        minor_units=checkout.amount_total,
        opened_at=checkout.created,
    )
    await connection.execute(row)
    if checkout.state == "set_aside":
        aside = e.PaymentSetAside(
            payment=checkout.payment, currency=checkout.currency, minor_units=checkout.amount_total
        )
        await log.append(aside, key=f"payment/{checkout.payment}/aside")
    elif checkout.state == "paid":
        credited = e.LedgerCredited(
            debit=STRIPE,
            credit=await holder_for(connection, purpose, account),
            amount_micros=checkout.untaxed_minor_units * MICROS_PER_CENT,
            payment=checkout.payment,
            purpose=purpose,
        )
        await log.append(credited, key=f"payment/{checkout.payment}")
        if await taken_back_minor_units(connection, checkout.payment):
            await _square(log, checkout.payment, "refund")


async def _changed(
    connection: AsyncConnection, found: Sequence[Reversal]
) -> list[tuple[Reversal, str, int]]:
    """Those of our payments that differ from the record, with how much each now takes back."""
    intents = [each.payment_intent for each in found if each.payment_intent]
    ours = await connection.execute(
        select(checkouts).where(checkouts.c.payment_intent.in_(intents))
    )
    paid = {row.payment_intent: row for row in ours}
    seen = select(reversals).where(reversals.c.id.in_([each.id for each in found]))
    known = {row.id: row.minor_units for row in await connection.execute(seen)}
    changed = []
    for each in found:
        if checkout := paid.get(each.payment_intent):
            # With no rate between two currencies, the safe reading is that all of it went back.
            taken = each.amount if each.currency == checkout.currency else checkout.minor_units
            if (minor_units := taken if each.in_force else 0) != known.get(each.id, 0):
                changed.append((each, checkout.payment, minor_units))
    return changed


async def _square(log: Log, payment: str, cause: ReversalCause) -> None:
    """Takes back the same share of the payment as Stripe has, even from credits that are spent."""
    booked = select(payments, checkouts.c.minor_units).where(
        payments.c.id == payment, checkouts.c.payment == payments.c.id
    )
    if (row := (await log.connection.execute(booked)).first()) is None:
        return
    taken = min(await taken_back_minor_units(log.connection, payment), row.minor_units)
    more = row.micros * taken // row.minor_units - row.reversed_micros
    if more:
        facts = {"amount_micros": abs(more), "payment": payment, "cause": cause}
        await log.append(
            e.LedgerReversed(debit=row.holder, credit=STRIPE, **facts)
            if more > 0
            else e.LedgerReinstated(debit=STRIPE, credit=row.holder, **facts)
        )
