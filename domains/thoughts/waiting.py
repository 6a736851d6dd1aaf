"""Reads the world's pace and a thought's place in the queue."""

from statistics import median
from typing import Final

from sqlalchemy import func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.steps import BROKER_QUEUE, ENGINE_QUEUE, INTAKE_QUEUE
from contract.views import WaitView
from contract.vocabulary import ModelRole, Stage
from contract.wording import thought_wording
from domains.budget.queries import read_budget_snapshot
from domains.committees.tables import committees, ticks
from domains.thoughts.tables import ThoughtRow, thoughts
from domains.world.queries import absent_processes, open_incidents
from mind.allowance import admits
from mind.budget import assessment_micros
from mind.routing import is_out
from mind.waiting import Outlook, hindrance, seconds_to_verdict
from substrate.db.log import now

_COMMITTEES_REMEMBERED: Final = 20
# Until a first committee has sat.
_ASSUMED_TICK_SECONDS: Final = 60

QUEUED: Final = thoughts.c.stage.in_(("moderating", "assessing", "pooled"))


async def read_outlook(connection: AsyncConnection) -> Outlook:
    budget = await read_budget_snapshot(connection)
    able = [m for m in budget.parameters.models if not is_out(m, budget.troubles)]
    affordable: set[ModelRole] = {"agent"} if budget.plan.promotions else set()
    for model in able:
        if admits(budget.books, "intake", assessment_micros(model), begun=False):
            affordable |= set(model.roles) - {"agent"}
    latest = (
        await connection.execute(
            select(ticks.c.number, ticks.c.opened_at, ticks.c.completed_at)
            .order_by(ticks.c.number.desc())
            .limit(1)
        )
    ).first()
    took = await connection.scalars(
        select(ticks.c.completed_at - ticks.c.opened_at)
        .join(committees, committees.c.tick == ticks.c.number)
        .where(ticks.c.completed_at.is_not(None))
        .order_by(committees.c.promotion.desc())
        .limit(_COMMITTEES_REMEMBERED)
    )
    seconds = [each.total_seconds() for each in took] or [_ASSUMED_TICK_SECONDS]
    holds = await open_incidents(connection)
    return Outlook(
        held=any(each.holds(ENGINE_QUEUE) or each.holds(BROKER_QUEUE) for each in holds),
        intake_held=any(each.holds(INTAKE_QUEUE) for each in holds),
        awake=not await absent_processes(connection),
        staffed={role for model in budget.parameters.models for role in model.roles},
        reachable={role for model in able for role in model.roles},
        affordable=affordable,
        promotions=budget.plan.promotions,
        tick=latest.number if latest else 0,
        usual_tick_seconds=max(round(median(seconds)), 1),
        open_tick_seconds=round((now() - latest.opened_at).total_seconds())
        if latest and not latest.completed_at
        else None,
    )


async def read_wait(
    connection: AsyncConnection, outlook: Outlook, thought: ThoughtRow | None = None
) -> WaitView:
    """For an open thought or, given none, for one that a newcomer would send now."""
    stage: Stage = thought.stage if thought else "moderating"
    ahead = 0 if stage == "deliberating" else await _ahead(connection, thought)
    if hindered := hindrance(stage, outlook):
        return WaitView(
            ahead=ahead, hindrance=hindered, message=thought_wording.HINDRANCE[hindered]
        )
    seconds = seconds_to_verdict(stage, ahead, outlook)
    return WaitView(ahead=ahead, seconds=seconds, message=thought_wording.wait(seconds, ahead))


async def _ahead(connection: AsyncConnection, thought: ThoughtRow | None) -> int:
    """Senders take turns, so someone's third thought waits for up to three from each other."""
    paid = select(func.count()).where(QUEUED, thoughts.c.hastened_seq.is_not(None))
    if thought and thought.hastened_seq:
        earlier = thoughts.c.hastened_seq < thought.hastened_seq
        return await connection.scalar(paid.where(earlier)) or 0
    older = select(thoughts.c.sender, func.count().label("waiting"))
    older = older.where(QUEUED, thoughts.c.hastened_seq.is_(None))
    if thought:
        older = older.where(thoughts.c.seq < thought.seq)
    waiting = {
        row.sender: row.waiting
        for row in await connection.execute(older.group_by(thoughts.c.sender))
    }
    turn = 1 + (waiting.get(thought.sender, 0) if thought else 0)
    in_turn = sum(min(count, turn) for count in waiting.values())
    return in_turn + (await connection.scalar(paid) or 0)
