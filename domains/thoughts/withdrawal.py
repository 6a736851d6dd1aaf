"""Withdrawing a thought."""

from sqlalchemy import exists, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.errors import Conflict, Forbidden, Human42Error
from contract.events import ThoughtWithdrawn
from contract.vocabulary import Origin
from domains.committees.tables import committees
from domains.thoughts.queries import find_thought
from domains.thoughts.tables import receipts
from substrate.db.log import Log


async def objection_to_withdrawing(
    connection: AsyncConnection, thought: str, sender: str
) -> Human42Error | None:
    row = await find_thought(connection, thought)
    senders = select(receipts.c.sender).where(receipts.c.thought == row.id).distinct()
    sent_by = set(await connection.scalars(senders))
    if sender not in sent_by:
        return Forbidden(
            "Only its sender can withdraw a thought.", "Use the browser or cookie that sent it."
        )
    if await connection.scalar(select(exists().where(committees.c.thought == row.id))):
        return Conflict("A committee has already been seated.", "The thought stays on the record.")
    if row.closed_seq is not None:
        return Conflict("The thought is no longer waiting.", "There is nothing to withdraw.")
    if len(sent_by) > 1:
        return Conflict("Someone else sent the same words.", "The thought stays, for their sake.")
    return None


async def withdraw(connection: AsyncConnection, thought: str, sender: str) -> None:
    # Asked once without the log's lock, so that strangers never hold it up.
    if objection := await objection_to_withdrawing(connection, thought, sender):
        raise objection
    log = await Log.lock(connection)
    if objection := await objection_to_withdrawing(connection, thought, sender):
        raise objection
    await take_back(log, (await find_thought(connection, thought)).id, "visitor")


async def take_back(log: Log, thought: str, by: Origin) -> None:
    await log.append(ThoughtWithdrawn(thought=thought, origin=by))
    await log.connection.execute(select(func.hide_withdrawn(thought)))
