"""How each account's connection is, for `doctor`."""

from datetime import timedelta

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from domains.chat.tables import ConnectionRow, chat_connections, chat_outbox
from substrate.db.log import now
from substrate.db.upserts import upsert


async def note_connection(
    connection: AsyncConnection, platform: str, state: str, failure: str | None = None
) -> None:
    """A failure stays on record through the next attempts, until one of them is listening."""
    values = {"state": state, "at": now()} | ({} if state == "connecting" else {"failure": failure})
    await connection.execute(upsert(chat_connections, {"platform": platform}, values))


async def read_connection(connection: AsyncConnection, platform: str) -> ConnectionRow | None:
    return (await connection.execute(select(chat_connections).filter_by(platform=platform))).first()


async def recent_refusals(connection: AsyncConnection, platform: str) -> list[str]:
    """Why answers of the last day were given up."""
    failures = select(chat_outbox.c.failure).filter_by(platform=platform, state="abandoned")
    lately = failures.where(chat_outbox.c.at > now() - timedelta(days=1))
    return sorted(filter(None, await connection.scalars(lately.distinct())))
