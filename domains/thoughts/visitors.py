"""Who sent what, and how much a visitor may send. None of this is in the log."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from math import ceil
from typing import Final

from sqlalchemy import ColumnElement, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.errors import RateLimited
from domains.thoughts.tables import receipts, thoughts
from substrate.db.log import now
from substrate.settings.schema import Intake

ADDRESSES_KEPT: Final = timedelta(days=30)
_QUEUE_RETRY_SECONDS: Final = 30


@dataclass(frozen=True)
class Sender:
    id: str
    # A keyed digest; the address itself is never kept.
    address: str | None = None
    tokenless: bool = False

    @property
    def receipts(self) -> ColumnElement[bool]:
        """Those who come from one address with no token cannot be told apart."""
        if self.tokenless:
            return (receipts.c.address == self.address) & receipts.c.tokenless
        return receipts.c.sender == self.id


async def hold_to_limits(connection: AsyncConnection, visitor: Sender, limits: Intake) -> None:
    per_minute, waiting, crowd = (
        limits.visitor_per_minute,
        limits.visitor_waiting,
        limits.visitors_per_address,
    )
    if visitor.tokenless:
        # Each may be a newcomer with a first thought, as in a classroom, or one who drops tokens.
        first = max(crowd, per_minute), max(crowd, waiting)
        await _hold_to_share(connection, visitor.receipts, *first, who="Newcomers on one network")
    else:
        await _hold_to_share(connection, visitor.receipts, per_minute, waiting, who="A visitor")
    at_address = receipts.c.address == visitor.address
    await _hold_to_share(
        connection, at_address, crowd * per_minute, crowd * waiting, who="One network"
    )
    await _hold_to_rate(
        connection,
        receipts.c.origin == "visitor",
        limits.all_visitors_per_hour,
        timedelta(hours=1),
        f"The mind takes {limits.all_visitors_per_hour:,} thoughts an hour from its visitors.",
    )
    if (backlog := await count_unmoderated(connection)) >= limits.awaiting_moderation:
        raise RateLimited(
            f"{backlog:,} thoughts are waiting for the moderator.",
            "Try again in a few minutes.",
            retry_after_seconds=_QUEUE_RETRY_SECONDS,
        )


async def count_unmoderated(connection: AsyncConnection) -> int:
    return (
        await connection.scalar(select(func.count()).where(thoughts.c.stage == "moderating")) or 0
    )


async def mark_end_seen(connection: AsyncConnection, thought: str, sender: str) -> None:
    ended = select(thoughts.c.id).where(
        thoughts.c.id == thought, thoughts.c.closed_seq.is_not(None)
    )
    theirs = receipts.c.thought.in_(ended), receipts.c.sender == sender, ~receipts.c.seen
    await connection.execute(receipts.update().where(*theirs).values(seen=True))


async def forget_old_addresses(connection: AsyncConnection) -> None:
    old = receipts.c.address.is_not(None) & (receipts.c.received_at < now() - ADDRESSES_KEPT)
    await connection.execute(receipts.update().where(old).values(address=None))


async def _hold_to_share(
    connection: AsyncConnection,
    whose: ColumnElement[bool],
    per_minute: int,
    most_waiting: int,
    *,
    who: str,
) -> None:
    cause = f"{who} may send {per_minute} thoughts a minute."
    await _hold_to_rate(connection, whose, per_minute, timedelta(minutes=1), cause)
    waiting = (
        select(func.count())
        .select_from(receipts.join(thoughts, thoughts.c.id == receipts.c.thought))
        .where(whose, ~receipts.c.joined, thoughts.c.closed_seq.is_(None))
    )
    if (await connection.scalar(waiting) or 0) >= most_waiting:
        raise RateLimited(
            f"{who} may have {most_waiting} thoughts waiting.",
            "Send another when one of them has its verdict.",
            retry_after_seconds=_QUEUE_RETRY_SECONDS,
        )


async def _hold_to_rate(
    connection: AsyncConnection,
    whose: ColumnElement[bool],
    most: int,
    window: timedelta,
    cause: str,
) -> None:
    start = now() - window
    recent = select(func.count(), func.min(receipts.c.received_at))
    oldest: datetime | None
    count, oldest = (
        await connection.execute(recent.where(whose, receipts.c.received_at > start))
    ).one()
    if count >= most:
        seconds = ceil((oldest - start if oldest else window).total_seconds())
        raise RateLimited(cause, f"Try again in {seconds} seconds.", retry_after_seconds=seconds)
