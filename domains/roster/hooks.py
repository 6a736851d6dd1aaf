"""What each hook is shown in a tick, and what of a runner's answer may be believed."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from pydantic import ValidationError
from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.hooks import (
    HOOK_MEMORY_MAX_BYTES,
    HOOK_OUTCOMES,
    HookJob,
    HookResult,
    outcome_as_seen,
)
from contract.steps import Allocation
from domains.committees.tables import CommitteeRow, committees
from domains.roster.tables import AgentRow, agents
from domains.thoughts.tables import thoughts
from mind.agenda import TickInputs, ideas_as_seen
from substrate.db.blobs import put_blob, read_blob
from substrate.db.columns import Json


class OutcomeRow(CommitteeRow, Protocol):
    """A committee that reached a verdict, with its thought's number and features."""

    seq: int
    features: Json


@dataclass(frozen=True)
class HookContext:
    hooked: Mapping[str, AgentRow]
    # The latest verdicts, oldest first.
    outcomes: Sequence[OutcomeRow]


async def read_hook_context(connection: AsyncConnection) -> HookContext:
    hooked = await connection.execute(select(agents).where(agents.c.hook.is_not(None)))
    outcomes = await connection.execute(
        select(committees, thoughts.c.seq, thoughts.c.features)
        .join(thoughts, thoughts.c.id == committees.c.thought)
        .where(committees.c.verdict.is_not(None))
        .order_by(committees.c.promotion.desc())
        .limit(HOOK_OUTCOMES)
    )
    return HookContext({row.name: row for row in hooked}, outcomes.all()[::-1])


async def prepare_hook(
    connection: AsyncConnection, inputs: TickInputs, context: HookContext, natural: Allocation
) -> HookJob:
    agent = context.hooked[natural.agent]
    view = {
        "ideas": ideas_as_seen(inputs, natural),
        "outcomes": [
            outcome_as_seen(
                row.seq,
                row.verdict["outcome"],
                row.verdict["meanMilli"],
                next(
                    (vote["stance"] for vote in row.revealed if vote["agent"] == agent.name), None
                ),
                row.features,
            )
            for row in context.outcomes
            if row.tick >= agent.hooked_tick
        ],
    }
    digest = await put_blob(connection, json.dumps(view).encode(), keep=False)
    return HookJob(source=agent.hook, view=digest, memory=agent.memory)


async def validated_result(
    connection: AsyncConnection, natural: Allocation, said: str
) -> HookResult | None:
    """A sound runner never breaks these bounds, so one that does is no fault of the agent's."""
    try:
        result = HookResult.model_validate_json(said)
    except ValidationError:
        return None
    if result.fault:
        return HookResult(fault=result.fault)
    if len(result.moves_milli) != len(natural.places):
        return None
    if result.memory:
        memory = await read_blob(connection, result.memory)
        if memory is None or len(memory) > HOOK_MEMORY_MAX_BYTES:
            return None
        await put_blob(connection, memory, keep=True)
    return result
