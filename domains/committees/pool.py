"""Reads whether the pool calls for a tick, and what has left it."""

from sqlalchemy import exists, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.vocabulary import ExpiryReason
from domains.budget.queries import BudgetSnapshot
from domains.changes.tables import tasks
from domains.committees.tables import ticks
from domains.thoughts.tables import thoughts
from domains.world.queries import LatestTick
from mind.pace import IdleState


async def expired_since(
    connection: AsyncConnection, position: int, *reasons: ExpiryReason
) -> list[str]:
    expired = (thoughts.c.closed_seq > position) & thoughts.c.expiry.in_(reasons)
    return list(
        await connection.scalars(select(thoughts.c.id).where(expired).order_by(thoughts.c.seq))
    )


async def read_idle_state(
    connection: AsyncConnection, last: LatestTick | None, budget: BudgetSnapshot
) -> IdleState:
    number, position = (last.opened.tick, last.opened.position) if last else (0, 0)
    pooled = thoughts.c.stage == "pooled"
    fresh = exists().where(pooled, thoughts.c.pooled_seq > position, thoughts.c.origin != "agent")
    counts = select(func.count(), func.count().filter(thoughts.c.eligible_tick <= number + 1))
    waiting, eligible = (await connection.execute(counts.where(pooled))).one()
    return IdleState(
        pooled=waiting,
        eligible=eligible,
        person_newly_pooled=bool(await connection.scalar(select(fresh))),
        last_opened_at=await connection.scalar(
            select(ticks.c.opened_at).where(ticks.c.number == number)
        ),
        last_verdicts=(last.verdicts or 0) if last else 0,
        awaiting_grade=bool(
            await connection.scalar(
                select(exists().where(tasks.c.grade_after_tick > number, tasks.c.stage == "merged"))
            )
        ),
        can_promote=budget.plan.promotions > 0,
        # Only a tick can bring the pool back to its size.
        hibernating=budget.plan.rung == "hibernation" and waiting <= budget.parameters.pool.size,
    )
