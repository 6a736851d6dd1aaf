"""Reads whether the mind may daydream, and what it would dream from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final

from sqlalchemy import func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.signals import Signal
from contract.text import Untrusted
from domains.budget.queries import BudgetSnapshot
from domains.changes.signals import read_signals
from domains.committees.tables import committees
from domains.roster.tables import agents
from domains.thoughts.memory import read_remembered
from domains.thoughts.tables import daydreams, thoughts
from domains.world.tables import world
from mind import allowance
from mind.brief import Remembered
from mind.chance import shuffled
from mind.daydream import IdleTime, seconds_until_daydream
from substrate.db.log import now
from substrate.db.tables import texts
from substrate.settings.schema import Daydream

_VERDICTS_IN_MIND: Final = 4


@dataclass(frozen=True)
class DaydreamBrief:
    number: int
    agent: str
    persona_id: str
    persona: Untrusted
    recent: Sequence[Remembered]
    signals: dict[Signal, int]


async def daydream_wait(
    connection: AsyncConnection, budget: BudgetSnapshot, pace: Daydream
) -> float | None:
    if not pace.enabled or not await _dreamers(connection):
        return None
    by_people = select(thoughts.c.seq).where(thoughts.c.origin != "agent")
    last_sent = by_people.order_by(thoughts.c.seq.desc()).limit(1).scalar_subquery()
    last_moved = select(thoughts.c.closed_at).order_by(thoughts.c.changed_seq.desc()).limit(1)
    last_dreamt = select(daydreams.c.at).order_by(daydreams.c.seq.desc()).limit(1)
    facts = select(
        select(func.count()).where(thoughts.c.closed_seq.is_(None)).scalar_subquery(),
        select(func.count()).where(daydreams.c.seq > func.coalesce(last_sent, 0)).scalar_subquery(),
        func.greatest(
            world.c.created_at, last_moved.scalar_subquery(), last_dreamt.scalar_subquery()
        ),
    )
    open_thoughts, streak, since = (await connection.execute(facts)).one()
    plan = budget.plan
    worst = plan.worst_committee_micros
    full = allowance.full_micros(budget.books, "cognition", worst) if worst else 0
    quiet = IdleTime(
        open_thoughts=open_thoughts,
        seconds=(now() - since).total_seconds(),
        streak=streak,
        on_local_models=all(model.local for model in plan.models),
        can_promote=plan.promotions > 0,
        full_micros=full,
        left_micros=plan.allowance_micros - worst,
    )
    return seconds_until_daydream(quiet, pace.min_seconds, pace.longest_seconds)


async def count_daydreams(connection: AsyncConnection) -> int:
    return await connection.scalar(select(func.count()).select_from(daydreams)) or 0


async def read_daydream_brief(connection: AsyncConnection, seed: int) -> DaydreamBrief:
    number = await count_daydreams(connection)
    dreamers = await _dreamers(connection)
    # In a drawn order, in which each has its turn before any has a second.
    name = shuffled(dreamers, seed, "dreamers", number // len(dreamers))[number % len(dreamers)]
    own = select(agents, texts.c.body).outerjoin(texts, texts.c.id == agents.c.persona_id)
    agent = (await connection.execute(own.where(agents.c.name == name))).one()
    latest = await connection.scalars(
        select(committees.c.thought)
        .where(committees.c.verdict.is_not(None))
        .order_by(committees.c.promotion.desc())
        .limit(_VERDICTS_IN_MIND)
    )
    recent = await read_remembered(connection, list(dict.fromkeys(latest)))
    signals = await read_signals(connection)
    return DaydreamBrief(
        number, name, agent.persona_id, Untrusted(agent.body or ""), recent, signals
    )


async def _dreamers(connection: AsyncConnection) -> list[str]:
    able = select(agents.c.name).where(agents.c.kind == "default-mode", agents.c.status == "active")
    return list(await connection.scalars(able))
