"""Has a default-mode agent think of something, which then enters like any other thought."""

from dataclasses import dataclass, field
from typing import Final

from temporalio import activity

from contract import steps
from contract.errors import InvalidRequest
from contract.events import DaydreamEnded
from contract.steps import Nothing
from domains.budget.queries import Means, read_means
from domains.models.service import Broker
from domains.privacy.redaction import any_erased
from domains.thoughts.daydreaming import daydream
from domains.thoughts.daydreams import Reverie, count_daydreams, daydream_wait, read_reverie
from domains.thoughts.intake import Submission, submit_as_agent, thought_text, was_ever_sent
from domains.thoughts.memory import MemoryIndex
from mind.chance import sampling_seed
from substrate.db.database import Database
from substrate.db.log import appending
from substrate.llm.call_context import Errand
from substrate.llm.failures import NoAnswer
from substrate.settings.schema import Daydream

_ATTEMPTS: Final = 3
_REPETITION_MILLI: Final = 850


@dataclass(frozen=True)
class Dreaming:
    database: Database
    broker: Broker
    pace: Daydream
    memory: MemoryIndex = field(default_factory=MemoryIndex)

    @activity.defn(name=steps.DAYDREAM.name)
    async def daydream(self, _: Nothing) -> Nothing:
        async with self.database.snapshot() as connection:
            means = await read_means(connection)
            if await daydream_wait(connection, means, self.pace) != 0:
                return Nothing()
            reverie = await read_reverie(connection, means.parameters.seed)
        fresh = await self._something_new(reverie, means)
        async with appending(self.database) as log:
            if await count_daydreams(log.connection) == reverie.number:
                if fresh and await any_erased(log.connection, fresh.quotes):
                    fresh = None
                thought = fresh and await submit_as_agent(log, fresh, reverie.agent)
                await log.append(DaydreamEnded(agent=reverie.agent, thought=thought))
        return Nothing()

    async def _something_new(self, reverie: Reverie, means: Means) -> Submission | None:
        paid_for = any(not model.prices.free for model in means.plan.models)
        quotes = [reverie.persona_id, *(each.text_id for each in reverie.recent)]
        for attempt in range(_ATTEMPTS):
            errand = Errand(
                f"daydream/{reverie.number}/{attempt}",
                "agent",
                "cognition",
                quotes,
                agent=reverie.agent,
                funding="new" if paid_for else "free_only",
            )
            seed = sampling_seed(means.parameters.seed, "daydream", reverie.number, attempt)
            try:
                said = await daydream(self.broker, errand, reverie, seed)
                dreamt = Submission(thought_text(said.unquoted), quotes=quotes)
            except (NoAnswer, InvalidRequest):
                return None
            if not await self._is_repetition(dreamt):
                return dreamt
        return None

    async def _is_repetition(self, dreamt: Submission) -> bool:
        vector = await self.broker.embedder.embed(dreamt.text)
        async with self.database.glance() as connection:
            near = vector is not None and await self.memory.nearest(
                connection, vector, _REPETITION_MILLI
            )
            return bool(near) or await was_ever_sent(connection, dreamt)
