"""All that is held about one account. It needs a connection that acts for that account."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import select, text
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.money import credits_of
from contract.money_views import AwaitedPayment, Movement, OrderView, OwnThought, Statement
from contract.text import Untrusted
from contract.wording.money_wording import in_currency
from domains.billing.accounts import read_balance_micros
from domains.billing.booking import IS_RETURNED
from domains.billing.keys import list_keys
from domains.billing.tables import OrderRow, account_thoughts, checkouts, orders, postings
from domains.decisions.queries import list_decisions
from domains.thoughts.tables import thoughts


async def read_statement(
    connection: AsyncConnection, account: str, site: str, limit: int | None
) -> Statement:
    """With the latest `limit` of each kind or, given None, all."""
    own = await connection.execute(text("SELECT id, body FROM own_texts()"))
    words = {row.id: Untrusted(row.body) for row in own}
    sent = await connection.execute(
        select(*thoughts.c["id", "text_id", "stage"])
        .join(account_thoughts, account_thoughts.c.thought == thoughts.c.id)
        .where(account_thoughts.c.account == account)
        .order_by(thoughts.c.seq.desc())
        .limit(limit)
    )
    awaited = await connection.execute(
        select(*checkouts.c["state", "currency", "minor_units", "opened_at"])
        .where(checkouts.c.account == account, checkouts.c.state != "paid", ~IS_RETURNED)
        .order_by(checkouts.c.opened_at.desc())
        .limit(limit)
    )
    return Statement(
        account=account,
        balance_micros=await read_balance_micros(connection, account),
        history=await _history(connection, account, words, limit),
        awaited=[
            AwaitedPayment(
                state=r.state, amount=in_currency(r.minor_units, r.currency), opened_at=r.opened_at
            )
            for r in awaited
        ],
        thoughts=[OwnThought(id=r.id, text=words.get(r.text_id), stage=r.stage) for r in sent],
        decisions=(await list_decisions(connection, site, asker=account, limit=limit)).decisions,
        keys=await list_keys(connection, account),
    )


async def read_orders(connection: AsyncConnection, account: str, thought: str) -> list[OrderView]:
    theirs = select(orders).filter_by(payer=credits_of(account), thought=thought)
    return [_order(row, {}) for row in await connection.execute(theirs.order_by(orders.c.seq))]


async def read_own_files(connection: AsyncConnection) -> dict[str, Any]:
    """By decision, the context that it was given."""
    rows = await connection.execute(text("SELECT decision, documents FROM own_contexts()"))
    return {row.decision: row.documents for row in rows if row.documents}


async def _history(
    connection: AsyncConnection, account: str, words: Mapping[str, Untrusted], limit: int | None
) -> list[Movement]:
    theirs = select(postings).where(postings.c.name == credits_of(account))
    theirs = theirs.order_by(postings.c.seq.desc()).limit(limit)
    found = await connection.execute(
        select(orders).where(orders.c.id.in_(select(theirs.subquery().c.subject)))
    )
    placed = {row.id: _order(row, words) for row in found}
    return [
        Movement(seq=r.seq, at=r.at, event=r.event, micros=r.micros, order=placed.get(r.subject))
        for r in await connection.execute(theirs)
    ]


def _order(row: OrderRow, words: Mapping[str, Untrusted]) -> OrderView:
    return OrderView(
        id=row.id,
        item=row.item,
        price_micros=row.micros,
        placed_at=row.placed_at,
        state=row.state,
        reason=row.reason,
        prohibited=row.prohibited,
        thought=row.thought,
        decision=row.decision,
        text=words.get(row.text_id) if row.text_id else None,
    )
