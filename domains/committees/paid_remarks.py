"""Visitors' paid remarks, on their way into a conversation."""

from collections.abc import Collection, Sequence

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.events import AsideRelayed, TextRef
from contract.money import CREDITS_PREFIX
from contract.steps import Turn
from domains.billing.tables import OrderRow, PaidRemarkRow, account_senders, orders
from domains.thoughts.bans import in_force
from domains.thoughts.tables import bans
from substrate.db.log import Log
from substrate.db.texts import publish_text

_WAITING = (
    select(orders)
    .where(orders.c.state == "open", orders.c.item == "remark", orders.c.tick.is_(None))
    .order_by(orders.c.seq)
)


async def unmoderated_paid_remarks(connection: AsyncConnection) -> Sequence[PaidRemarkRow]:
    return (await connection.execute(_WAITING.where(~orders.c.allowed))).all()


async def relay_paid_remarks(log: Log, turns: Sequence[Turn]) -> None:
    """Call it just before the turns are ended.

    Their round is then still open, so no later prompt has been written yet. Every seat hears the
    same, however the calls are timed, and a replay hears it too.
    """
    turn_of = {turn.thought: turn for turn in turns}
    banned = select(CREDITS_PREFIX + account_senders.c.account).where(
        account_senders.c.sender == bans.c.sender, in_force()
    )
    allowed = _WAITING.where(
        orders.c.thought.in_(turn_of), orders.c.allowed, orders.c.payer.not_in(banned)
    )
    for order in (await log.connection.execute(allowed)).all():
        turn = turn_of[order.thought]
        await publish_text(log.connection, order.text_id)
        await log.append(
            AsideRelayed(
                tick=turn.tick,
                thought=turn.thought,
                round=turn.round,
                order=order.id,
                text=TextRef(id=order.text_id, digest=order.text_digest),
            )
        )


async def relayed_paid_remarks(
    connection: AsyncConnection, tick: int, thoughts: Collection[str]
) -> Sequence[OrderRow]:
    theirs = select(orders).where(orders.c.tick == tick, orders.c.thought.in_(thoughts))
    return (await connection.execute(theirs.order_by(orders.c.relayed_seq))).all()
