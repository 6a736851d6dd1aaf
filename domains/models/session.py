"""One act's way to the models, which remembers what they have already answered."""

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any, Final

from domains.models.caller import Call, Caller
from domains.models.health import ModelHealth
from mind.routing import Troubles, is_out
from substrate.llm.call_context import CallContext
from substrate.llm.failures import NoAnswer
from substrate.llm.fair_semaphore import FairSemaphore, Work
from substrate.llm.recorded import RecordedReplies
from substrate.llm.replies import Parsed
from substrate.llm.session import Ask
from substrate.settings.registry import Pair

PROBE: Final = "probe"


@dataclass(frozen=True)
class LiveSession:
    """Sends requests to real servers, unless their replies are already on record."""

    caller: Caller
    turns: Mapping[str, FairSemaphore]
    call_context: CallContext
    # None for a probe, whose outcome is the prober's to judge.
    health: ModelHealth | None
    troubles: Troubles
    recorded: RecordedReplies = field(default_factory=RecordedReplies)

    @asynccontextmanager
    async def to(self, pair: Pair) -> AsyncIterator[Ask]:
        """Holds a turn at the provider, so that a second call finds its prefix still cached."""

        async def ask(
            purpose: str, request: dict[str, Any], parse: Callable[[str], Parsed]
        ) -> Parsed:
            if earlier := self.recorded.find(pair.card.name, request):
                return parse(earlier.reply)
            if self.health is None:
                probe = Call(self.call_context, pair, PROBE, request, parse)
                return await self.caller.call(probe, once=True)
            return await self._call(
                Call(self.call_context, pair, purpose, request, parse), self.health
            )

        turns, why = self.turns[pair.provider.name], self.call_context
        async with turns.take(_work(why), why.queue, why.decision):
            yield ask

    async def _call(self, call: Call[Parsed], health: ModelHealth) -> Parsed:
        card = call.pair.card
        out = is_out(card, self.troubles)
        # Other work can wait for a model to come back. A seat has this one chance.
        if out and not self.call_context.seated:
            raise NoAnswer(self.troubles[card.name].reason)
        health.hold_back(self.call_context, card)
        try:
            answer = await self.caller.call(
                call, once=out, on_timeout=lambda: health.suspect(card, "timeout")
            )
        except NoAnswer as failure:
            await health.failed(self.call_context, card, failure)
            raise
        health.answered(self.call_context, card)
        return answer


def _work(call_context: CallContext) -> Work:
    if call_context.sub_cap == "decisions":
        return Work.DECISION
    if call_context.tick is not None:
        return Work.COMMITTEE
    return Work.INTAKE if call_context.sub_cap == "intake" else Work.BACKGROUND
