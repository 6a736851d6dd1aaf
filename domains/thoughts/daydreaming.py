"""Has a default-mode agent think of something, which then enters like any other thought."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Final

from sqlalchemy import exists, select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.errors import InvalidRequest
from contract.events import DaydreamEnded
from contract.signals import SIGNAL_MEANINGS
from contract.text import Untrusted
from domains.budget.queries import BudgetSnapshot, read_budget_snapshot
from domains.models.service import Broker
from domains.privacy.tables import erased
from domains.thoughts.daydreams import (
    DaydreamBrief,
    count_daydreams,
    daydream_wait,
    read_daydream_brief,
)
from domains.thoughts.intake import Submission, submit_as_agent, thought_text, was_ever_sent
from domains.thoughts.memory import MemoryIndex
from mind.chance import sampling_seed, shuffled
from substrate.db.database import Database
from substrate.db.log import appending
from substrate.llm.call_context import CallContext
from substrate.llm.failures import NoAnswer
from substrate.settings.schema import Daydream

# A model that is given no subject comes back to the same few.
_SUBJECTS: Final = (
    *("streets", "schools", "food", "work", "neighbours", "old age", "children", "rivers"),
    *("the night", "music", "money", "animals", "libraries", "weather", "travel", "sleep"),
    *("gardens", "games", "housing", "the sea", "repairs", "strangers", "language", "hospitals"),
    *("holidays", "history", "trees", "shops", "sport", "rubbish", "news", "energy"),
)

_ATTEMPTS: Final = 3
_REPETITION_MILLI: Final = 850


@dataclass(frozen=True)
class Daydreamer:
    database: Database
    broker: Broker
    pace: Daydream
    memory: MemoryIndex = field(default_factory=MemoryIndex)

    async def daydream(self) -> None:
        async with self.database.snapshot() as connection:
            budget = await read_budget_snapshot(connection)
            if await daydream_wait(connection, budget, self.pace) != 0:
                return
            brief = await read_daydream_brief(connection, budget.parameters.seed)
        fresh = await self._something_new(brief, budget)
        async with appending(self.database) as log:
            if await count_daydreams(log.connection) == brief.number:
                if fresh and await _any_erased(log.connection, fresh.quotes):
                    fresh = None
                thought = fresh and await submit_as_agent(log, fresh, brief.agent)
                await log.append(DaydreamEnded(agent=brief.agent, thought=thought))

    async def _something_new(
        self, brief: DaydreamBrief, budget: BudgetSnapshot
    ) -> Submission | None:
        paid_for = any(not model.prices.free for model in budget.plan.models)
        quotes = [brief.persona_id, *(each.text_id for each in brief.recent)]
        for attempt in range(_ATTEMPTS):
            call_context = CallContext(
                f"daydream/{brief.number}/{attempt}",
                "agent",
                "cognition",
                quotes,
                agent=brief.agent,
                funding="new" if paid_for else "free_only",
            )
            seed = sampling_seed(budget.parameters.seed, "daydream", brief.number, attempt)
            try:
                said = await _ask(self.broker, call_context, brief, seed)
                dreamt = Submission(thought_text(said.unquoted), quotes=quotes)
            except (NoAnswer, InvalidRequest):
                return None
            if not await self._is_repetition(dreamt):
                return dreamt
        return None

    async def _is_repetition(self, dreamt: Submission) -> bool:
        vector = await self.broker.embedder.embed(dreamt.text)
        async with self.database.autocommit() as connection:
            near = vector is not None and await self.memory.nearest(
                connection, vector, _REPETITION_MILLI
            )
            return bool(near) or await was_ever_sent(connection, dreamt)


async def _ask(
    broker: Broker, call_context: CallContext, brief: DaydreamBrief, seed: int
) -> Untrusted:
    facts = {
        "reverie": brief,
        "subject": shuffled(_SUBJECTS, seed, "subject")[0],
        "meanings": SIGNAL_MEANINGS,
    }

    return (await broker.first_answer(call_context, lambda model: model.daydream(facts, seed)))[1]


async def _any_erased(connection: AsyncConnection, ids: Collection[str]) -> bool:
    return bool(await connection.scalar(select(exists().where(erased.c.id.in_(ids)))))
