"""Why a model is called, and what the broker looks up among its recorded calls."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Final

from sqlalchemy import exists, func, select, text
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.parameters import ModelCard
from contract.research import ForkCall
from contract.vocabulary import SCHEMA_FAILURES, Failure
from domains.budget.tables import calls, model_states
from domains.committees.tables import ticks
from substrate.db.batches import columns_of
from substrate.db.log import now
from substrate.llm.call_context import REASONING, RESTATEMENT, CallContext

_FAILURES_OF_ONE_ACT: Final = 12

_RECORDED: Final = text("""
    SELECT place, calls.key = wanted.key, provider || '/' || model, request, reply
    FROM unnest(
        CAST(:key AS text[]), CAST(:thought AS text[]), CAST(:tick AS integer[]),
        CAST(:decision AS text[])
    ) WITH ORDINALITY AS wanted (key, thought, tick, decision, place)
    JOIN calls ON calls.key = wanted.key
        OR (calls.thought, calls.tick, purpose) = (wanted.thought, wanted.tick, :restatement)
        OR (calls.decision, purpose) = (wanted.decision, :reasoning)
    WHERE outcome = 'ok' AND reply IS NOT NULL
    ORDER BY returned_at
""")


@dataclass(frozen=True, repr=False)
class StoredReply:
    # Whether this very act made the call, on an earlier attempt.
    is_own: bool
    model: str
    request: str
    reply: str


async def recorded_replies(
    connection: AsyncConnection, call_contexts: Sequence[CallContext]
) -> list[list[StoredReply]]:
    """What each act was already told, and what its committee shares."""
    shared = {"restatement": RESTATEMENT, "reasoning": REASONING}
    wanted = columns_of(call_contexts, "key", "thought", "tick", "decision") | shared
    recorded: list[list[StoredReply]] = [[] for _ in call_contexts]
    for place, *told in await connection.execute(_RECORDED, wanted):
        recorded[place - 1].append(StoredReply(*told))
    return recorded


async def calls_in_the_last_hour(connection: AsyncConnection, model: ModelCard) -> int:
    recent = calls.c.issued_at > now() - timedelta(hours=1)
    its_own = calls.c.provider == model.provider, calls.c.model == model.id
    return await connection.scalar(select(func.count()).where(recent, *its_own)) or 0


async def fails_alone(connection: AsyncConnection, key: str, thought: str) -> bool:
    """Whether an act keeps failing on models that have meanwhile answered others."""
    failed = select(func.count(), func.max(calls.c.issued_at), func.min(calls.c.issued_at)).where(
        calls.c.thought == thought,
        calls.c.key == key,
        calls.c.outcome.in_(("rejected", *SCHEMA_FAILURES)),
    )
    count, last, first = (await connection.execute(failed)).one()
    if count < _FAILURES_OF_ONE_ACT:
        return False
    theirs = calls.c.model.in_(select(calls.c.model).where(calls.c.thought == thought))
    answered = exists().where(
        calls.c.issued_at.between(first, last), calls.c.outcome == "ok", theirs
    )
    return bool(await connection.scalar(select(answered)))


async def count_failures(
    connection: AsyncConnection, thought: str | None, key_start: str, reason: Failure
) -> int:
    theirs = select(func.count()).where(calls.c.thought == thought, calls.c.outcome == reason)
    return await connection.scalar(theirs.where(calls.c.key.startswith(key_start))) or 0


async def was_called_before(
    connection: AsyncConnection, thought: str, key_end: str, before: datetime
) -> bool:
    made = calls.c.thought == thought, calls.c.key.endswith(key_end), calls.c.issued_at <= before
    return bool(await connection.scalar(select(exists().where(*made))))


async def purse_spent_micros(connection: AsyncConnection, purse: str) -> int:
    spent = func.sum(func.coalesce(calls.c.cost_micros, calls.c.reserved_micros))
    return int(await connection.scalar(select(spent).where(calls.c.purse == purse)) or 0)


async def purse_calls(connection: AsyncConnection, purse: str) -> list[ForkCall]:
    """Those that were answered."""
    name = calls.c.provider + "/" + calls.c.model
    answered = select(name, calls.c.request, calls.c.reply).where(
        calls.c.purse == purse, calls.c.outcome == "ok"
    )
    rows = await connection.execute(answered.order_by(calls.c.issued_at))
    return [ForkCall(model=model, request=request, reply=reply) for model, request, reply in rows]


async def count_replies(
    connection: AsyncConnection, first_tick: int, last_tick: int
) -> dict[str, tuple[int, int]]:
    """By model, its replies and how many were invalid. One that recovered meanwhile is left out."""
    start = select(ticks.c.opened_at).where(ticks.c.number == first_tick).scalar_subquery()
    end = select(ticks.c.completed_at).where(ticks.c.number == last_tick).scalar_subquery()
    name = calls.c.provider + "/" + calls.c.model
    rows = await connection.execute(
        select(name, func.count(), func.count().filter(calls.c.outcome != "ok"))
        .where(calls.c.issued_at.between(start, end), calls.c.outcome.in_(("ok", *SCHEMA_FAILURES)))
        .where(~exists().where(model_states.c.name == name, model_states.c.since > start))
        .group_by(calls.c.provider, calls.c.model)
    )
    return {model: (replies, invalid) for model, replies, invalid in rows}
