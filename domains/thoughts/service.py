"""The owner's word on a thought: overturning the moderator, and banning its sender."""

from sqlalchemy import exists, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract import events as e
from contract.errors import Conflict
from contract.tasks import MODERATORS_DROPS
from contract.views import BanReach
from domains.billing.tables import account_senders
from domains.changes.queries import read_task
from domains.committees.tables import committees
from domains.thoughts.bans import in_force, is_same_person
from domains.thoughts.queries import find_thought
from domains.thoughts.tables import bans, receipts, thoughts
from domains.thoughts.visitors import ADDRESSES_KEPT
from domains.thoughts.withdrawal import take_back
from substrate.db.log import Log, stored_event
from substrate.db.tables import events
from substrate.db.texts import publish_text


async def overturn(log: Log, thought: str) -> None:
    """Of a refusal at intake, or of one that dropped the thought's task."""
    row = await find_thought(log.connection, thought)
    if row.redacted:
        raise Conflict("That thought was redacted.", "Its words are gone. Send them again.")
    task = await read_task(log.connection, row.id)
    if row.stage == "refused":
        await log.append(e.ThoughtOverturned(thought=row.id))
        await publish_text(log.connection, row.text_id)
        await _lift_bars_for(log, row.id)
    elif task and task.drop and task.drop.reason in MODERATORS_DROPS:
        resumes = "implementing" if task.last(e.TaskScreened) else "screening"
        await log.append(task.event(e.TaskOverturned, resumes=resumes))
    else:
        raise Conflict(
            "That thought was not refused.",
            "Name one that was.",
            commands=["events --type thought.refused"],
        )


async def _lift_bars_for(log: Log, strike: str) -> None:
    barring = select(bans.c.seq).where(in_force(), bans.c.until.is_not(None))
    for row in (
        await log.connection.execute(select(events).where(events.c.seq.in_(barring)))
    ).all():
        if strike in stored_event(row).payload["strikes"]:
            barred = await log.connection.scalars(select(bans.c.sender).filter_by(seq=row.seq))
            await log.append(e.VisitorUnbanned(senders=tuple(sorted(barred))))


async def ban_reach(connection: AsyncConnection, thought: str) -> BanReach:
    row = await find_thought(connection, thought)
    if row.origin != "visitor":
        raise Conflict("That thought did not come from a visitor.", "Name one that did.")
    theirs = is_same_person(receipts.c.sender, row.sender)
    browsers = await connection.scalar(
        select(func.count(receipts.c.sender.distinct())).where(theirs)
    )
    # One that someone else has sent too, or that a committee has taken up, stays.
    waiting = await connection.scalars(
        select(thoughts.c.id)
        .where(is_same_person(thoughts.c.sender, row.sender), thoughts.c.closed_seq.is_(None))
        .where(~exists().where(committees.c.thought == thoughts.c.id))
        .where(~exists().where(receipts.c.thought == thoughts.c.id, ~theirs))
        .order_by(thoughts.c.seq)
    )
    used = receipts.alias()
    at_addresses = select(used).where(used.c.sender == row.sender, used.c.address.is_not(None))
    last_seen = await connection.scalar(
        at_addresses.with_only_columns(func.max(used.c.received_at))
    )
    neighbours = select(func.count(receipts.c.sender.distinct())).where(
        receipts.c.address.in_(at_addresses.with_only_columns(used.c.address)), ~theirs
    )
    has_account = exists().where(account_senders.c.sender == row.sender)
    return BanReach(
        thought=row.id,
        browsers=browsers,
        account=await connection.scalar(select(has_account)),
        waiting=waiting.all(),
        network_until=last_seen and last_seen + ADDRESSES_KEPT,
        neighbours=await connection.scalar(neighbours),
    )


async def ban_sender(log: Log, thought: str) -> BanReach:
    reach = await ban_reach(log.connection, thought)
    sender = (await find_thought(log.connection, thought)).sender
    for_good = exists().where(bans.c.sender == sender, bans.c.until.is_(None))
    if not await log.connection.scalar(select(for_good)):
        await log.append(e.VisitorBanned(senders=(sender,)))
    for each in reach.waiting:
        await take_back(log, each, "owner")
    return reach
