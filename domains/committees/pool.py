"""Reads the open ideas, for intake, the Mind and a tick."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final

from sqlalchemy import exists, func, select, text
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.addresses import page_url
from contract.events import TickOpened
from contract.parameters import Norms
from contract.steps import IdeaState
from contract.text import Untrusted
from contract.vocabulary import ExpiryReason, Origin, Stage, ThoughtKind
from domains.budget.queries import BudgetSnapshot
from domains.changes.queries import UNSETTLED, read_circumstances, read_task
from domains.changes.tables import tasks
from domains.committees.tables import assessors, committees, ticks
from domains.roster.queries import read_members
from domains.thoughts.tables import thoughts
from domains.world.queries import LatestTick, read_parameters
from mind.agenda import TickInputs
from mind.pace import IdleState
from mind.promotion import PooledIdea
from mind.tasks import next_step
from mind.triage import deviations_milli
from substrate.db.texts import read_texts

_POOL: Final = text("""
    SELECT assessor, CASE WHEN pooled_seq > :known THEN features END, id, sender, origin = 'agent',
        eligible_tick, seq, CASE WHEN hastened_seq <= :position THEN hastened_seq END
    FROM thoughts WHERE pooled_seq <= :position AND (closed_seq IS NULL OR closed_seq > :position)
    ORDER BY pooled_seq
""")


@dataclass(frozen=True)
class ThoughtAtIntake:
    text_id: str
    text: Untrusted
    stated_kind: ThoughtKind | None
    origin: Origin


async def idea_state(connection: AsyncConnection, thought: str, site: str) -> IdeaState:
    found = await connection.execute(select(thoughts.c.stage).where(thoughts.c.id == thought))
    idea = IdeaState(thought=thought, stage=found.scalar_one(), page=page_url(site, thought))
    if idea.stage != "graduated" or (task := await read_task(connection, thought)) is None:
        return idea
    step = next_step(task, await read_circumstances(connection))
    return idea.model_copy(update={"task": task.stage if step else None, "step": step})


async def awaiting_intake(
    connection: AsyncConnection, thought: str, stage: Stage
) -> ThoughtAtIntake | None:
    """None once the thought has moved past `stage`."""
    wanted = select(thoughts).where(thoughts.c.id == thought, thoughts.c.stage == stage)
    if (row := (await connection.execute(wanted)).first()) is None:
        return None
    # It may have been redacted since the row was read.
    stored = (await read_texts(connection, [row.text_id])).get(row.text_id)
    return ThoughtAtIntake(row.text_id, stored.text, row.kind, row.origin) if stored else None


async def open_ideas(
    connection: AsyncConnection, site: str, *, after: int = 0, limit: int | None = None
) -> Sequence[tuple[int, IdeaState]]:
    """Each with the place in the log at which it was opened, oldest first."""
    later = select(thoughts.c.opened_seq, thoughts.c.id, thoughts.c.stage).where(
        thoughts.c.opened_seq > after
    )
    either = later.where(thoughts.c.closed_seq.is_(None)).union(
        later.where(thoughts.c.id.in_(select(tasks.c.thought).where(UNSETTLED)))
    )
    return [
        (
            seq,
            IdeaState(
                thought=thought,
                stage=stage,
                page=page_url(site, thought),
                step="look" if stage == "graduated" else None,
            ),
        )
        for seq, thought, stage in await connection.execute(
            either.order_by("opened_seq").limit(limit)
        )
    ]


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


async def read_tick_inputs(
    connection: AsyncConnection, opened: TickOpened, earlier: TickInputs | None = None
) -> TickInputs:
    """The world as the open tick found it.

    Parameters, roster and norms change only between ticks. The pool also changes during one, so it
    is read as of the tick's position in the log. Features that an `earlier` tick had are not
    read again.
    """
    still_open = thoughts.c.closed_seq.is_(None) | (thoughts.c.closed_seq > opened.position)
    in_pool = still_open & (thoughts.c.pooled_seq <= opened.position)
    known = {idea.thought: idea.features for idea in earlier.pool} if earlier else {}
    rows = await connection.execute(
        _POOL, {"position": opened.position, "known": earlier.opened.position if earlier else 0}
    )
    pool, assessed_by = [], []
    for assessor, fresh, thought, sender, daydream, eligible_tick, seq, hastened in rows.all():
        features = fresh or known[thought]
        pool.append(PooledIdea(thought, sender, daydream, eligible_tick, seq, features, hastened))
        assessed_by.append(assessor)
    calibrated = await connection.execute(select(assessors).where(assessors.c.norms.is_not(None)))
    norms = {row.name: Norms.model_validate(row.norms) for row in calibrated}
    members = await read_members(connection)
    before = committees.c.tick < opened.tick
    served = await connection.execute(
        select(committees.c.sender, func.max(committees.c.promotion).label("promotion"))
        .where(before, committees.c.sender.in_(select(thoughts.c.sender).where(in_pool)))
        .group_by(committees.c.sender)
    )
    promotions = await connection.scalar(select(func.max(committees.c.promotion)).where(before))
    return TickInputs(
        opened=opened,
        parameters=await read_parameters(connection),
        roster={name: member for name, member in members.items() if member.active},
        pool=pool,
        deviations_milli=deviations_milli(
            [(idea.features, norms[name]) for idea, name in zip(pool, assessed_by, strict=True)]
        ),
        promotions_so_far=promotions or 0,
        last_served={row.sender: row.promotion for row in served},
    )
