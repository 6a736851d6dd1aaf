"""Makes thoughts of a source's waiting items, as far as its daily limit allows."""

import hmac
from typing import Final

from sqlalchemy import exists, select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.text import Untrusted
from domains.privacy.tables import tombstones
from domains.sources.queries import count_taken_today, count_waiting
from domains.sources.tables import items
from domains.thoughts.intake import THOUGHT_ID_CHARS, Submission, submit_as_source, was_ever_sent
from domains.thoughts.visitors import count_unmoderated
from substrate.db.database import Database
from substrate.db.log import Log, now
from substrate.db.texts import id_from
from substrate.settings.schema import Intake
from substrate.settings.sources import Source

# Sources stop at this part of the moderator's backlog, so that they never shut visitors out.
_BACKLOG_SHARE: Final = 0.5


async def admit_next(database: Database, source: Source, salt: str, limits: Intake) -> bool:
    """Deals with the item that has waited longest. False if none may be dealt with now."""
    async with database.transaction() as connection:
        # Asked once without the log's lock, since there is seldom anything to do.
        if not await _may_admit(connection, source, limits):
            return False
        log = await Log.lock(connection)
        first = select(items).filter_by(source=source.name, state="waiting").order_by(items.c.id)
        item = (await connection.execute(first.limit(1).with_for_update())).first()
        if item is None or not await _may_admit(connection, source, limits):
            return False
        thought = _thought_id(salt, item.key)
        submission = Submission(Untrusted(item.body), source.thought_kind)
        redacted = await connection.scalar(select(exists().where(tombstones.c.id == thought)))
        settled = items.update().where(items.c.id == item.id).values(body=None)
        if redacted or await was_ever_sent(connection, submission):
            await connection.execute(settled.values(state="repeated"))
        else:
            await submit_as_source(log, submission, source.name, thought)
            await connection.execute(settled.values(state="taken", taken_at=now()))
        return True


async def _may_admit(connection: AsyncConnection, source: Source, limits: Intake) -> bool:
    # An owner may have closed the door to visitors with a backlog of 0.
    most_unmoderated = max(_BACKLOG_SHARE * limits.awaiting_moderation, 1)
    return (
        await count_waiting(connection, source.name) > 0
        and await count_taken_today(connection, source.name) < source.daily_limit
        and await count_unmoderated(connection) < most_unmoderated
    )


def _thought_id(salt: str, key: str) -> str:
    """The same if a restore makes the item new again, so that its tombstone still names it."""
    return id_from(
        int(hmac.new(salt.encode(), key.encode(), "sha256").hexdigest(), 16), THOUGHT_ID_CHARS
    )
