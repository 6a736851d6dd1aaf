"""In quiet hours the bot answers an owner who is there, and does not wake one who is not."""

from datetime import timedelta
from typing import Final

from sqlalchemy import exists, select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.chain import sha256_hex
from contract.messages import Message
from domains.chat import outbox
from domains.chat.tables import OutboxRow, chat_inbox
from domains.operations import outbox as owners_outbox
from substrate.db.database import Database
from substrate.db.log import now
from substrate.settings.chat import Account
from substrate.settings.schema import Settings

_AWAKE: Final = timedelta(hours=1)


async def hold_if_asleep(
    database: Database, answer: OutboxRow, account: Account, settings: Settings
) -> bool:
    """As one of the owner's messages, it is held with those, and is in their summary."""
    if not (answer.for_owner and settings.quiet_hours and settings.quiet_hours.cover(now())):
        return False
    async with database.transaction() as connection:
        if await _is_awake(connection, account):
            return False
        key = sha256_hex(f"{answer.platform}/{answer.key}".encode())[:16]
        await owners_outbox.lock_outbox(connection)
        await owners_outbox.post(
            connection, f"chat-{key}", _news_of(answer), [account.channel], timedelta()
        )
        await outbox.update_answer(connection, answer, state="summarised")
    return True


async def _is_awake(connection: AsyncConnection, account: Account) -> bool:
    """By when they wrote, since a world that was down may read it hours later."""
    row, lately = chat_inbox.c, now() - _AWAKE
    # That a stop came too late is as pressing as an alert: they believe that the mind stands still.
    is_a_stop = row.kind.in_(("kill", "pause")) & (row.handled_at > lately)
    theirs = exists().where(row.platform == account.platform, row.from_owner)
    return bool(await connection.scalar(select(theirs.where((row.sent_at > lately) | is_a_stop))))


def _news_of(answer: OutboxRow) -> Message:
    title = {
        "decision": "A decision of yours has ended",
        "verdict": "A thought of yours has ended",
        "offer": "Something waits for your answer",
    }.get(answer.view, "The bot has answered you")
    page = "d" if answer.view in ("asked", "decision") else "t"
    return Message(
        kind="receipt",
        title=title,
        body=answer.words or f"To read it here, send: !show {answer.subject}",
        path=f"/{page}/{answer.subject}" if answer.subject else "/owner",
    )
