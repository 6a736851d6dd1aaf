"""The answers that are yet to be posted. A result waits here until its committee has one."""

from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any, Final

from sqlalchemy import case, exists, func, select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.ext.asyncio import AsyncConnection

from domains.chat.tables import OutboxRow, View, chat_outbox
from domains.decisions.tables import decisions
from domains.thoughts.tables import thoughts
from substrate.db.log import now

OWNERS_LANE: Final = ""

_row: Final = chat_outbox.c
# Answers keep their order within a lane, and no lane waits for another.
_LANE: Final = case((_row.for_owner, OWNERS_LANE), else_=_row.room)
_IS_READY: Final = (_row.state == "waiting") & case(
    {
        view: exists().where(subjects.c.id == _row.subject, subjects.c.closed_at.is_not(None))
        for view, subjects in (("decision", decisions), ("verdict", thoughts))
    },
    value=_row.view,
    else_=True,
)
_NEXT_NUMBER: Final = select(func.coalesce(func.max(_row.number), 0) + 1).scalar_subquery()


@dataclass(frozen=True)
class Answer:
    """`words` are the substrate's own. Anyone else's are read from the subject as it is posted."""

    words: str = ""
    view: View = "words"
    subject: str | None = None
    commit: str | None = None


@dataclass(frozen=True)
class Destination:
    # If so, `room` is used only while it is one in which the owner alone reads.
    for_owner: bool
    room: str | None = None
    reply_to: str | None = None
    thread: str | None = None


async def post(
    connection: AsyncConnection, platform: str, key: str, answer: Answer, to: Destination
) -> None:
    """Not at all, if that key has been posted."""
    row = insert(chat_outbox).values(
        platform=platform, key=key, number=_NEXT_NUMBER, at=now(), **asdict(answer), **asdict(to)
    )
    await connection.execute(row.on_conflict_do_nothing())


async def ready_lanes(connection: AsyncConnection, platform: str) -> list[str]:
    lanes = select(_LANE).where(_row.platform == platform, _IS_READY)
    return list(await connection.scalars(lanes.distinct()))


async def next_answer(connection: AsyncConnection, platform: str, lane: str) -> OutboxRow | None:
    ready = select(chat_outbox).where(_row.platform == platform, _IS_READY, _LANE.in_([lane]))
    return (await connection.execute(ready.order_by(_row.number).limit(1))).first()


async def update_answer(connection: AsyncConnection, answer: OutboxRow, **changed: Any) -> None:
    its = chat_outbox.update().filter_by(platform=answer.platform, key=answer.key)
    await connection.execute(its.values(changed))


async def forget_old_answers(connection: AsyncConnection, before: datetime) -> None:
    await connection.execute(chat_outbox.delete().where(_row.at < before))
