"""The durable queue that every message for the bot enters before it is acknowledged."""

import asyncio
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any, Final

from sqlalchemy import Update, func, select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.text import printable
from domains.chat.connections import note_connection
from domains.chat.parsing import kind_of
from domains.chat.routes import is_for_the_bot
from domains.chat.tables import InboxRow, chat_inbox, chat_positions
from substrate.chat.adapter import Inbound
from substrate.db.database import Database
from substrate.db.log import now
from substrate.db.upserts import upsert
from substrate.settings.chat import Account

# An older message is not taken, since the record of having run it may be gone.
REMEMBERED: Final = timedelta(days=30)
_NEXT_NUMBER: Final = select(func.coalesce(func.max(chat_inbox.c.number), 0) + 1).scalar_subquery()


class DurableInbox:
    def __init__(self, database: Database, account: Account) -> None:
        self._database = database
        self._account = account
        self._is_listening = False
        self.arrived = asyncio.Event()

    async def keep(
        self, messages: Sequence[Inbound], positions: Mapping[str, str] | None = None
    ) -> None:
        """What is not meant for the bot is never stored."""
        platform, rows = self._account.platform, list(filter(None, map(self._row, messages)))
        if self._is_listening and not (rows or positions):
            return
        async with self._database.transaction() as connection:
            if rows:
                adding = insert(chat_inbox).values(number=_NEXT_NUMBER).on_conflict_do_nothing()
                await connection.execute(adding, rows)
            for name, position in (positions or {}).items():
                key = {"platform": platform, "name": name}
                await connection.execute(upsert(chat_positions, key, {"position": position}))
            if not self._is_listening:
                await note_connection(connection, platform, "listening")
        self._is_listening = True
        self.arrived.set()

    async def position(self, name: str) -> str | None:
        its = select(chat_positions.c.position).filter_by(
            platform=self._account.platform, name=name
        )
        async with self._database.autocommit() as connection:
            found: str | None = await connection.scalar(its)
        return found

    def _row(self, message: Inbound) -> dict[str, Any] | None:
        if (read := kind_of(message)) is None or message.sent_at < now() - REMEMBERED:
            return None
        if not is_for_the_bot(message, read[0], self._account):
            return None
        return {
            "platform": self._account.platform,
            "key": message.key,
            "kind": read[0],
            "words": read[1],
            "room": message.room,
            "author": message.author,
            "from_owner": message.author == self._account.owner,
            "direct": message.direct,
            "message": printable(message.message),
            "about": message.about and printable(message.about),
            "thread": message.thread and printable(message.thread),
            "sent_at": message.sent_at,
        }


async def next_message(connection: AsyncConnection, platform: str) -> InboxRow | None:
    """The owner's go first, so that no crowd can hold up a kill."""
    waiting = select(chat_inbox).filter_by(platform=platform, handled_at=None)
    in_turn = waiting.order_by(chat_inbox.c.from_owner.desc(), chat_inbox.c.number)
    return (await connection.execute(in_turn.limit(1))).first()


async def take(connection: AsyncConnection, message: InboxRow) -> bool:
    """Whether it is this transaction's to handle. Its words leave the inbox with the commit."""
    taken = await connection.execute(_unhandled(message).values(handled_at=now(), words=None))
    return bool(taken.rowcount)


async def count_fault(connection: AsyncConnection, message: InboxRow) -> None:
    await connection.execute(_unhandled(message).values(faults=chat_inbox.c.faults + 1))


async def forget_old_messages(connection: AsyncConnection) -> None:
    old = func.greatest(chat_inbox.c.sent_at, chat_inbox.c.handled_at) < now() - REMEMBERED
    await connection.execute(chat_inbox.delete().where(old))


def _unhandled(message: InboxRow) -> Update:
    return chat_inbox.update().filter_by(
        platform=message.platform, key=message.key, handled_at=None
    )
