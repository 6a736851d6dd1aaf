"""Reads the signs by which the watchdog tells whether the mind is thinking."""

from collections.abc import Iterable
from datetime import datetime
from typing import Final

from sqlalchemy import func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract import events as e
from contract.steps import ENGINE_QUEUE, INTAKE_QUEUE
from domains.budget.queries import read_budget_snapshot
from domains.committees.tables import ticks
from domains.thoughts.daydreams import daydream_wait
from domains.thoughts.tables import thoughts
from domains.thoughts.waiting import read_outlook
from domains.world.queries import absent_processes, is_held
from mind.waiting import hindrance
from mind.watchdog import Vitals
from substrate.db.log import now
from substrate.db.tables import events, presence
from substrate.settings.schema import Daydream

_AT_THE_BARRIER: Final = (
    e.TickOpened,
    e.TickTriaged,
    e.RemarkMade,
    e.RemarkMissed,
    e.VoteCast,
    e.AgentBlocked,
    e.VoteRevealed,
    e.BallotVoided,
)
_FRUIT: Final = (e.WorldCreated, e.IdeaGraduated, e.IdeaAbandoned, e.IdeaAnswered, e.DaydreamEnded)


async def read_vitals(connection: AsyncConnection, daydream: Daydream) -> Vitals:
    seen = {row.process: row.seen_at for row in await connection.execute(select(presence))}
    tick = (
        await connection.execute(select(ticks).order_by(ticks.c.number.desc()).limit(1))
    ).first()
    if tick and tick.completed_at:
        tick = None
    oldest = (
        await connection.execute(
            select(thoughts.c.stage, events.c.occurred_at)
            .join(events, events.c.seq == thoughts.c.opened_seq)
            .where(thoughts.c.closed_seq.is_(None))
            .order_by(thoughts.c.opened_seq)
            .limit(1)
        )
    ).first()
    fruitless_since = None
    if oldest:
        fruitless_since = max(oldest.occurred_at, await _latest(connection, _FRUIT))
    elif await daydream_wait(connection, await read_budget_snapshot(connection), daydream) == 0:
        fruitless_since = await _latest(connection, _FRUIT)
    outlook = await read_outlook(connection)
    return Vitals(
        absent={process: seen.get(process) for process in await absent_processes(connection)},
        held=await is_held(connection, ENGINE_QUEUE, INTAKE_QUEUE),
        hindrance=hindrance(oldest.stage, outlook) if oldest else None,
        tick=tick.number if tick else None,
        progressed_at=await _progress(connection, tick.number, tick.opened_at) if tick else None,
        fruitless_since=fruitless_since,
        models_down=bool(outlook.unreachable),
    )


async def _progress(connection: AsyncConnection, tick: int, opened_at: datetime) -> datetime:
    """A call that is within its deadline is progress, however slow its model is to load."""
    logged = await _latest(connection, _AT_THE_BARRIER)
    calling: datetime | None = await connection.scalar(select(func.busy_until(tick, opened_at)))
    return max(logged, min(calling or logged, now()))


async def _latest(connection: AsyncConnection, kinds: Iterable[type[e.Payload]]) -> datetime:
    """One look-up in the index for each type, however long the log is."""
    last = select(events.c.occurred_at).order_by(events.c.seq.desc()).limit(1)
    each = (last.where(events.c.type == kind.event_type).scalar_subquery() for kind in kinds)
    latest: datetime = (await connection.execute(select(func.greatest(*each)))).scalar_one()
    return latest
