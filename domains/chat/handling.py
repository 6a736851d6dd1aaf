"""Runs a message. Its effect, its answers and its leaving the inbox are one transaction."""

import logging
from collections.abc import Sequence
from datetime import timedelta
from typing import Final

from sqlalchemy.ext.asyncio import AsyncConnection

from contract.errors import Human42Error
from contract.wording import chat_wording as wording
from domains.chat import inbox, outbox, receipts
from domains.chat.outbox import Answer, Destination
from domains.chat.role import as_chat
from domains.chat.routes import ROUTES
from domains.chat.service import Request
from domains.chat.tables import InboxRow
from substrate.db.connecting import DatabaseUnavailable
from substrate.db.database import Database
from substrate.db.log import now
from substrate.settings.folders import Folders
from substrate.settings.schema import Settings

_FAULTS_MAX: Final = 3

_log = logging.getLogger(__name__)


async def handle(
    database: Database, message: InboxRow, settings: Settings, folders: Folders
) -> None:
    try:
        async with as_chat(database) as connection:
            if await inbox.take(connection, message):
                answers = await _answers(connection, message, settings, folders)
                await _post(connection, message, answers)
    except DatabaseUnavailable:
        raise
    except Exception:
        _log.exception("a chat message met a fault", extra={"facts": {"kind": message.kind}})
        async with database.transaction() as connection:
            await inbox.count_fault(connection, message)


async def _answers(
    connection: AsyncConnection, message: InboxRow, settings: Settings, folders: Folders
) -> Sequence[Answer]:
    route, patience = ROUTES[message.kind], timedelta(minutes=settings.chat.stale_minutes)
    if route.sender == "owner" and not message.from_owner:
        return [Answer(wording.OWNER_ONLY)]
    if route.goes_stale and message.sent_at < now() - patience:
        return [Answer(wording.stale(message.kind, message.sent_at))]
    if message.faults >= _FAULTS_MAX:
        return [Answer(wording.FAULT)]
    about = await receipts.subject_of(connection, message)
    try:
        async with connection.begin_nested():
            request = Request(connection, message, message.words or "", about, settings, folders)
            return await route.handle(request)
    except Human42Error as refusal:
        return [Answer(str(refusal))]


async def _post(connection: AsyncConnection, message: InboxRow, answers: Sequence[Answer]) -> None:
    for_owner = message.from_owner and (message.direct or ROUTES[message.kind].sender == "owner")
    to = Destination(for_owner, message.room, message.message, message.thread)
    key = f"answer/{message.key}"
    if not (message.from_owner or any(each.subject for each in answers)):
        # One a minute for each person, so that nobody can make the bot flood a room.
        key = f"brief/{message.room}/{message.author}/{now():%F %R}"
    for number, answer in enumerate(answers):
        await outbox.post(connection, message.platform, f"{key}/{number}", answer, to)
