"""Spends credits. The price is held, under the log's lock, until the order is settled."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from functools import partial
from typing import Any, Final

from sqlalchemy import exists, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract import events as e
from contract.decisions import NewDecision
from contract.errors import (
    Conflict,
    Human42Error,
    PaymentRequired,
    RateLimited,
    TooLarge,
    Unauthorized,
)
from contract.money import HELD, REFUNDS_PER_DAY, Item, credits_of
from contract.text import cleaned
from contract.vocabulary import SPEECH_MAX_CHARS
from contract.wording.money_wording import amount
from domains.billing import availability
from domains.billing.accounts import digest_of, read_balance_micros, reference_of
from domains.billing.keys import ApiKey, use_key
from domains.billing.tables import orders
from domains.decisions import service as decisions
from domains.decisions.context import resolved
from domains.decisions.requests import checked
from domains.thoughts.intake import thought_text
from domains.thoughts.queries import find_thought
from substrate.db.log import Log, now
from substrate.db.texts import keep_text

_ORDER_ID_CHARS: Final = 20


@dataclass(frozen=True)
class Purchase:
    account: str
    item: Item
    price_micros: int
    # The price that the buyer was shown. They are never charged more.
    agreed_micros: int
    # Sent again with the same one, it is bought once.
    once: str

    @property
    def order(self) -> str:
        return digest_of(json.dumps([self.account, self.item, self.once]))[:_ORDER_ID_CHARS]


async def buy_front(connection: AsyncConnection, purchase: Purchase, thought: str) -> None:
    async def objection() -> Human42Error | None:
        return await availability.objection_to_front(
            connection, await find_thought(connection, thought)
        )

    if log := await _begin(connection, purchase, objection):
        await _place(log, purchase, thought=thought)
        await log.append(e.IdeaHastened(thought=thought))


async def buy_remark(
    connection: AsyncConnection, purchase: Purchase, thought: str, typed: str
) -> None:
    if (length := len(cleaned(typed).unquoted)) > SPEECH_MAX_CHARS:
        raise TooLarge(
            f"The remark has {length:,} characters.",
            f"Shorten it to {SPEECH_MAX_CHARS} or fewer.",
            field="text",
        )
    words = thought_text(typed, "remark")

    async def objection() -> Human42Error | None:
        return await availability.objection_to_remark(
            connection, await find_thought(connection, thought)
        )

    if log := await _begin(connection, purchase, objection):
        text = await keep_text(
            connection, words, origin="visitor", visibility="hidden", thought=thought
        )
        await _place(log, purchase, thought=thought, text=text)


async def buy_decision(
    connection: AsyncConnection, purchase: Purchase, new: NewDecision, key: ApiKey | None = None
) -> str:
    """Returns the decision's id. It may never cost the mind more than it was sold for."""
    price_usd = Decimal(purchase.price_micros).scaleb(-6)
    ceiling = price_usd if new.max_cost_usd is None else min(new.max_cost_usd, price_usd)
    request = await asyncio.to_thread(checked, new.model_copy(update={"max_cost_usd": ceiling}))
    decision, is_new = await decisions.store_request(
        connection, new, purchase.account, purchase.once, request[0].max_cost_micros
    )
    if not is_new:
        return decision
    asked, documents, _ = await resolved(connection, *request, purchase.account)
    objection = partial(availability.objection_to_decision, connection, asked, documents, {})
    if (log := await _begin(connection, purchase, objection)) is None:
        raise Conflict("That order has been placed already.", "Reload the page, and try again.")
    if key:
        await use_key(connection, key)
    await decisions.announce(log, decision, purchase.account)
    await _place(log, purchase, decision=decision)
    return decision


async def _begin(
    connection: AsyncConnection,
    purchase: Purchase,
    objection_to_selling: Callable[[], Awaitable[Human42Error | None]],
) -> Log | None:
    """None if it has been bought already."""

    async def is_new() -> bool:
        # In this order, so that a repeat is not turned away for what its first sending spent.
        objection = await _objection_to_paying(connection, purchase) or await objection_to_selling()
        if await connection.scalar(select(orders.c.id).filter_by(id=purchase.order)):
            return False
        if objection:
            raise objection
        return True

    # Asked once without the log's lock, so that those who are turned away never hold it up.
    if not await is_new():
        return None
    log = await Log.lock(connection)
    return log if await is_new() else None


async def _objection_to_paying(
    connection: AsyncConnection, purchase: Purchase
) -> Human42Error | None:
    price = amount(purchase.price_micros)
    if not await reference_of(connection, purchase.account):
        return Unauthorized("The account has been deleted.", "Sign in again.")
    if purchase.agreed_micros < purchase.price_micros:
        return Conflict(
            f"The price is now {price}, and you were not charged.",
            "To agree to it, send the form again, or make a new key.",
        )
    if (balance := await read_balance_micros(connection, purchase.account)) < purchase.price_micros:
        return PaymentRequired(
            f"That costs {price}, and your balance is {amount(balance)}.",
            "Buy credits on your account's page.",
        )
    # What is refunded may still have cost the mind something.
    refunded = select(func.count()).where(
        orders.c.payer == credits_of(purchase.account),
        orders.c.state == "refunded",
        orders.c.placed_at > now() - timedelta(days=1),
    )
    if (await connection.scalar(refunded) or 0) >= REFUNDS_PER_DAY:
        return RateLimited(
            f"{REFUNDS_PER_DAY} of your orders of the last day were refunded.",
            "Try again tomorrow.",
            retry_after_seconds=3600,
        )
    return None


async def _place(log: Log, purchase: Purchase, **subject: Any) -> None:
    placed = e.OrderPlaced(
        debit=credits_of(purchase.account),
        credit=HELD,
        amount_micros=purchase.price_micros,
        order=purchase.order,
        item=purchase.item,
        **subject,
    )
    await log.append(placed, key=f"order/{purchase.order}")


async def has_had_credit(connection: AsyncConnection, account: str) -> bool:
    """One that repeats a request may have spent its last credit on the first sending."""
    ordered = select(exists().where(orders.c.payer == credits_of(account)))
    return await connection.scalar(ordered) or await read_balance_micros(connection, account) > 0
