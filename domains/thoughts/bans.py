"""Keeps a visitor out: for a day after confirmed refusals, or for good by the owner's word."""

from datetime import timedelta
from typing import Final

from sqlalchemy import ColumnElement, exists, select
from sqlalchemy.dialects.postgresql import distinct_on
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.errors import Conflict, Forbidden
from contract.events import VisitorBarred, VisitorUnbanned
from contract.views import BanView
from contract.wording import thought_wording
from domains.billing.tables import account_senders
from domains.thoughts.queries import find_thought
from domains.thoughts.tables import bans, receipts, thoughts
from domains.thoughts.visitors import Sender
from substrate.db.log import Log, now
from substrate.settings.schema import Intake

_STRIKES_LAST: Final = timedelta(days=1)


async def hold_to_bans(
    connection: AsyncConnection, visitor: Sender, account: str | None = None
) -> None:
    """A ban covers a sender's account, and newcomers at its address, who may be that sender."""
    longest = select(bans.c.until).where(in_force()).order_by(bans.c.until.desc()).limit(1)
    own = longest.where(is_same_person(bans.c.sender, visitor.id, account))
    if ban := (await connection.execute(own)).first():
        raise Forbidden(thought_wording.ban(ban.until), "You can still watch.")
    near = exists().where(receipts.c.sender == bans.c.sender, receipts.c.address == visitor.address)
    if visitor.tokenless and (ban := (await connection.execute(longest.where(near))).first()):
        raise Forbidden(
            thought_wording.ban_nearby(ban.until),
            "You can still watch, or send from another network.",
        )


def is_same_person(
    senders: ColumnElement[str], sender: str, account: str | None = None
) -> ColumnElement[bool]:
    """That sender, or another that has been signed in to the same account."""
    signed_in = account_senders.alias()
    accounts = select(signed_in.c.account).where(signed_in.c.sender == sender)
    theirs = account_senders.c.account.in_(accounts) | (account_senders.c.account == account)
    return (senders == sender) | senders.in_(select(account_senders.c.sender).where(theirs))


async def count_strikes(log: Log, refused: str, limits: Intake) -> None:
    first_sending = receipts.c.thought == thoughts.c.id, ~receipts.c.joined
    strikes = select(thoughts.c.id, receipts.c.sender, receipts.c.address, receipts.c.tokenless)
    strikes = strikes.where(*first_sending, thoughts.c.strike)
    latest = (await log.connection.execute(strikes.where(thoughts.c.id == refused))).first()
    if latest is None:
        return
    theirs = receipts.c.sender == latest.sender
    if latest.tokenless:
        theirs |= Sender(latest.sender, latest.address, tokenless=True).receipts
    recent = strikes.where(theirs, thoughts.c.closed_at > now() - _STRIKES_LAST)
    counted = (await log.connection.execute(recent.order_by(thoughts.c.seq))).all()
    if len(counted) >= limits.strikes:
        await log.append(
            VisitorBarred(
                senders=tuple(dict.fromkeys(row.sender for row in counted)),
                strikes=tuple(row.id for row in counted),
                until=now() + timedelta(hours=limits.bar_hours),
            )
        )


async def unban_sender(log: Log, thought: str) -> None:
    sender = (await find_thought(log.connection, thought)).sender
    ban = await log.connection.scalar(select(bans.c.seq).where(in_force(), bans.c.sender == sender))
    if ban is None:
        raise Conflict(
            "The sender of that thought is not banned.", "List those who are.", commands=["ban"]
        )
    together = await log.connection.scalars(select(bans.c.sender).where(bans.c.seq == ban))
    await log.append(VisitorUnbanned(senders=tuple(sorted(together))))


async def list_bans(connection: AsyncConnection) -> list[BanView]:
    latest_thought = (
        select(receipts.c.thought)
        .join(thoughts, thoughts.c.id == receipts.c.thought)
        # One that they only joined, or raised again, names its first sender and lifts no ban.
        .where(receipts.c.sender == bans.c.sender, thoughts.c.sender == bans.c.sender)
        .order_by(receipts.c.received_at.desc())
        .limit(1)
        .scalar_subquery()
    )
    rows = await connection.execute(
        select(latest_thought.label("thought"), bans.c.since, bans.c.until)
        .where(in_force())
        .ext(distinct_on(bans.c.seq))
        .order_by(bans.c.seq)
    )
    return [BanView(thought=row.thought, since=row.since, until=row.until) for row in rows]


def in_force() -> ColumnElement[bool]:
    return bans.c.until.is_(None) | (bans.c.until > now())
