"""Holds a channel's messages, other than alerts, and afterwards turns them into one."""

from datetime import timedelta
from typing import Final

from sqlalchemy import exists, select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.figures import counted
from contract.messages import Message
from domains.operations import outbox
from domains.operations.tables import deliveries, messages
from substrate.db.log import now

_LISTED_MAX: Final = 20


async def hold(connection: AsyncConnection, channel: str) -> None:
    can_wait = exists().where(messages.c.id == deliveries.c.message, ~messages.c.urgent)
    waiting = deliveries.update().filter_by(channel=channel, state="waiting")
    await connection.execute(waiting.where(can_wait).values(state="held"))


async def release(connection: AsyncConnection, channel: str, site: str) -> None:
    is_held = (deliveries.c.channel == channel) & (deliveries.c.state == "held")
    holds_any = select(exists().where(is_held))
    if not await connection.scalar(holds_any):
        return
    await outbox.lock_outbox(connection)
    # Another broker may have had the lock, and be sending the summary.
    if not await connection.scalar(holds_any):
        return
    # What has come since goes in too, or it would be sent before older news.
    await hold(connection, channel)
    theirs = select(messages).join(deliveries, deliveries.c.message == messages.c.id).where(is_held)
    held = (await connection.execute(theirs.order_by(messages.c.number))).all()
    state = "summarised" if len(held) > 1 else "waiting"
    await connection.execute(deliveries.update().where(is_held).values(state=state, at=now()))
    if len(held) <= 1:
        return
    # If there are too many to list, routine receipts give way.
    wanted = sorted(held, key=lambda each: (each.kind == "receipt", -each.number))[:_LISTED_MAX]
    told = [f"{each.title}\n{each.body}\n{site}{each.path}\n" for each in held if each in wanted]
    if left_out := len(held) - len(told):
        told.append(f"The console has {left_out:,} more.\n")
    summary = Message(
        kind="ask" if any(each.kind == "ask" for each in held) else "digest",
        title=f"{counted(len(held), 'message')} from your quiet hours",
        body="\n".join(told),
        path="/owner/incidents",
    )
    key = f"summary-{channel}-{held[-1].number}"
    await outbox.post(connection, key, summary, [channel], timedelta())
