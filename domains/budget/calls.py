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
from domains.budget.model_states import TROUBLES, troubles_of
from domains.budget.packs import may_concern
from domains.budget.tables import all_calls, calls, model_states
from domains.committees.tables import ticks
from mind.routing import Troubles
from substrate.db.batches import columns_of
from substrate.db.log import now
from substrate.llm.call_context import REASONING, RESTATEMENT, CallContext

_FAILURES_OF_ONE_ACT: Final = 12

# Two answers in one round trip: each row is of one side of the join or of the other.
_LOOK_UP: Final = text(f"""
    SELECT * FROM recorded_replies(:key, :thought, :tick, :decision, :restatement, :reasoning)
        WITH ORDINALITY
    FULL JOIN ({TROUBLES}) AS troubles ON false ORDER BY ordinality
""")  # noqa: S608


@dataclass(frozen=True, repr=False)
class StoredReply:
    # Whether this very act made the call, on an earlier attempt.
    is_own: bool
    model: str
    request: str
    reply: str


async def look_up(
    connection: AsyncConnection, call_contexts: Sequence[CallContext], models: Sequence[ModelCard]
) -> tuple[list[list[StoredReply]], Troubles]:
    """What each act was already told or its committee shares, and which models are in trouble."""
    shared = {"restatement": RESTATEMENT, "reasoning": REASONING}
    wanted = columns_of(call_contexts, "key", "thought", "tick", "decision") | shared
    recorded: list[list[StoredReply]] = [[] for _ in call_contexts]
    rows = (await connection.execute(_LOOK_UP, wanted)).all()
    for row in (row for row in rows if row.place):
        recorded[row.place - 1].append(StoredReply(row.is_own, row.model, row.request, row.reply))
    return recorded, troubles_of((row for row in rows if row.state), models)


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
    theirs = select(func.count()).where(
        may_concern(all_calls, [thought or key_start]),
        all_calls.c.thought == thought,
        all_calls.c.outcome == reason,
        all_calls.c.key.startswith(key_start),
    )
    return await connection.scalar(theirs) or 0


async def was_called_before(
    connection: AsyncConnection, thought: str, key_end: str, before: datetime
) -> bool:
    made = exists().where(
        may_concern(all_calls, [thought]),
        all_calls.c.thought == thought,
        all_calls.c.key.endswith(key_end),
        all_calls.c.issued_at <= before,
    )
    return bool(await connection.scalar(select(made)))


async def purse_spent_micros(connection: AsyncConnection, purse: str) -> int:
    spent = select(func.sum(func.coalesce(all_calls.c.cost_micros, all_calls.c.reserved_micros)))
    its = may_concern(all_calls, [purse]), all_calls.c.purse == purse
    return int(await connection.scalar(spent.where(*its)) or 0)


async def purse_calls(connection: AsyncConnection, purse: str) -> list[ForkCall]:
    """Those that were answered."""
    name = all_calls.c.provider + "/" + all_calls.c.model
    answered = select(name, all_calls.c.request, all_calls.c.reply).where(
        may_concern(all_calls, [purse]), all_calls.c.purse == purse, all_calls.c.outcome == "ok"
    )
    rows = await connection.execute(answered.order_by(all_calls.c.issued_at))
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
