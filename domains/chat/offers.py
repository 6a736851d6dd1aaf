"""What waits for the owner's approval, as answers that can be approved."""

from collections.abc import Sequence
from typing import Final

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract import events as e
from domains.changes.queries import read_task
from domains.changes.tables import tasks
from domains.changes.views import has_lapsed
from domains.chat import outbox
from domains.chat.outbox import Answer, Destination

_SHOWN_MAX: Final = 5


async def offer_of(connection: AsyncConnection, thought: str) -> Answer | None:
    """A patch's offer names its commit, and a proposal has none."""
    task = await read_task(connection, thought)
    if task and task.stage == "awaiting_approval":
        return Answer(view="offer", subject=thought, commit=task.latest(e.TaskOffered).commit)
    if task and task.stage == "queued" and not has_lapsed(task):
        return Answer(view="offer", subject=thought)
    return None


async def open_offers(connection: AsyncConnection) -> Sequence[Answer]:
    """The newest patches, and then the newest proposals."""
    found = []
    for stage in ("awaiting_approval", "queued"):
        newest = select(tasks.c.thought).filter_by(stage=stage).order_by(tasks.c.changed_seq.desc())
        for thought in (await connection.scalars(newest.limit(_SHOWN_MAX))).all()[::-1]:
            found.append(await offer_of(connection, thought))
    return list(filter(None, found))


async def post_new_offers(connection: AsyncConnection, platform: str) -> None:
    for offer in await open_offers(connection):
        key = f"offer/{offer.subject}/{offer.commit}"
        await outbox.post(connection, platform, key, offer, Destination(for_owner=True))
