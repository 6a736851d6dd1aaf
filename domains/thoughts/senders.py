"""A visitor's own thoughts, and the journal's search."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Final

from sqlalchemy import func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.text import Untrusted
from contract.views import ThoughtView
from domains.thoughts.queries import describe
from domains.thoughts.tables import receipts, thoughts
from domains.thoughts.waiting import read_outlook, read_wait
from domains.thoughts.withdrawal import objection_to_withdrawing
from substrate.db.log import now

_OWN_SHOWN_MAX: Final = 30
_ENDING_SHOWN_FOR: Final = timedelta(days=30)


@dataclass(frozen=True)
class SentThought:
    """What only a thought's sender is shown."""

    # Even while they are hidden from everyone else.
    words: Untrusted | None
    # The mind already had the same words when they last sent them.
    joined: bool
    withdrawable: bool


async def read_sending(
    connection: AsyncConnection, thought: str, sender: str
) -> SentThought | None:
    latest = select(receipts.c.joined).filter_by(thought=thought, sender=sender)
    joined = await connection.scalar(latest.order_by(receipts.c.received_at.desc()).limit(1))
    if joined is None:
        return None
    words = await connection.scalar(select(func.sent_text(thought, sender)))
    objection = await objection_to_withdrawing(connection, thought, sender)
    return SentThought(words and Untrusted(words), joined, objection is None)


async def own_thoughts(
    connection: AsyncConnection, sender: str, site: str
) -> list[tuple[ThoughtView, SentThought]]:
    """Those that are open, or whose end the sender has yet to see. The latest sent comes first."""
    is_open = thoughts.c.closed_seq.is_(None)
    unseen = ~receipts.c.seen & (thoughts.c.closed_at > now() - _ENDING_SHOWN_FOR)
    lately_joined = ~receipts.c.seen & (receipts.c.received_at > now() - _ENDING_SHOWN_FOR)
    sent = await connection.execute(
        select(thoughts)
        .join(receipts, receipts.c.thought == thoughts.c.id)
        .where(receipts.c.sender == sender, is_open | unseen | lately_joined)
        .order_by(receipts.c.received_at.desc())
    )
    rows = list({row.id: row for row in sent}.values())[:_OWN_SHOWN_MAX]
    if not rows:
        return []
    outlook, found = await read_outlook(connection), []
    for row, view in zip(rows, await describe(connection, rows, site), strict=True):
        wait = None if view.closed_at else await read_wait(connection, outlook, row)
        if sending := await read_sending(connection, row.id, sender):
            found.append((view.model_copy(update={"wait": wait}), sending))
    return found
