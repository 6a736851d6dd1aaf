"""Reads from the log what the queues' observer was told, and what it did."""

from datetime import datetime, timedelta

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.control import Queue
from contract.events import MindResumed, QueuesObserved
from contract.queues import ObservationView
from domains.world.queries import list_incidents
from mind.observing import DAY, LONGEST_MINUTES, QUESTIONS_PER_DAY, RecentActions, last_priority
from substrate.db.log import latest_event, now, stored_event
from substrate.db.tables import events


async def latest_observations(
    connection: AsyncConnection, limit: int = QUESTIONS_PER_DAY, since: datetime | None = None
) -> list[ObservationView]:
    """Newest first."""
    query = select(events.c.canonical, events.c.hash).filter_by(type=QueuesObserved.event_type)
    if since:
        query = query.where(events.c.occurred_at > since)
    rows = await connection.execute(query.order_by(events.c.seq.desc()).limit(limit))
    return [
        ObservationView(id=event.seq, at=event.occurred_at, **vars(event.decoded()))
        for event in map(stored_event, rows)
    ]


async def read_recent_actions(connection: AsyncConnection) -> RecentActions:
    at, resumed = now(), await latest_event(connection, MindResumed)
    return RecentActions(
        at,
        await latest_observations(connection, since=at - DAY),
        # With no end, since another machine's clock may be ahead when it logs a hold.
        (await list_incidents(connection, at - DAY, at + DAY)).incidents,
        resumed.occurred_at if resumed else None,
    )


async def read_priority(connection: AsyncConnection) -> tuple[Queue, datetime] | None:
    """The queue that has priority now, and until when."""
    since = now() - timedelta(minutes=LONGEST_MINUTES["prioritise"])
    last = last_priority(await latest_observations(connection, since=since))
    return last if last and now() < last[1] else None
