"""A week's figures, from the projections that status reads."""

from datetime import UTC, date, datetime, time, timedelta

from sqlalchemy import ColumnElement, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.control import IncidentList
from contract.messages import Week
from contract.views import StatusView
from domains.budget.tables import spend
from domains.committees.tables import ticks
from domains.decisions.tables import decisions
from domains.operations.status import read_status
from domains.thoughts.tables import thoughts
from domains.world.queries import list_incidents
from domains.world.tables import world
from substrate.db.log import now


async def read_birth(connection: AsyncConnection) -> datetime:
    born: datetime | None = await connection.scalar(select(world.c.created_at))
    return born or now()


async def read_digest(
    connection: AsyncConnection, before: date
) -> tuple[Week, StatusView, IncidentList]:
    week, incidents = await read_week(connection, before)
    return week, await read_status(connection), incidents


async def read_week(connection: AsyncConnection, before: date) -> tuple[Week, IncidentList]:
    """For the seven days that end as `before` begins."""
    end = datetime.combine(before, time(), UTC)
    start = end - timedelta(days=7)

    def within(at: ColumnElement[datetime]) -> ColumnElement[bool]:
        return (at >= start) & (at < end)

    async def count(at: ColumnElement[datetime]) -> int:
        return await connection.scalar(select(func.count()).where(within(at))) or 0

    by_stage = select(thoughts.c.stage, func.count().label("number")).where(
        within(thoughts.c.closed_at)
    )
    ended = await connection.execute(by_stage.group_by(thoughts.c.stage).order_by(thoughts.c.stage))
    totals = select(func.sum(spend.c.calls), func.sum(spend.c.micros))
    calls, micros = (
        await connection.execute(totals.where(spend.c.day >= start.date(), spend.c.day < before))
    ).one()
    week = Week(
        first=start.date(),
        last=before - timedelta(days=1),
        ticks=await count(ticks.c.completed_at),
        received=await count(thoughts.c.received_at),
        ended={row.stage: row.number for row in ended},
        decisions=await count(decisions.c.closed_at),
        calls=int(calls or 0),
        spent_micros=int(micros or 0),
    )
    return week, await list_incidents(connection, start, min(end, now()))
