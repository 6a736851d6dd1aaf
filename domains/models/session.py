"""One errand's way to the models, which remembers what they have already answered."""

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any, Final

from domains.models.caller import Call, Caller
from domains.models.health import Health
from mind.routing import Troubles, is_out
from substrate.llm.call_context import Errand
from substrate.llm.failures import NoAnswer
from substrate.llm.priority_semaphore import Priority, Turns
from substrate.llm.recorded import RecordedReplies
from substrate.llm.replies import Parsed
from substrate.llm.session import Ask
from substrate.settings.registry import Pair

PROBE: Final = "probe"


@dataclass(frozen=True)
class LiveLine:
    caller: Caller
    turns: Mapping[str, Turns]
    errand: Errand
    # None for a probe, whose outcome is the prober's to judge.
    health: Health | None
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
                probe = Call(self.errand, pair, PROBE, request, parse)
                return await self.caller.call(probe, once=True)
            return await self._call(Call(self.errand, pair, purpose, request, parse), self.health)

        async with self.turns[pair.provider.name].take(_priority(self.errand)):
            yield ask

    async def _call(self, call: Call[Parsed], health: Health) -> Parsed:
        card = call.pair.card
        out = is_out(card, self.troubles)
        # Other work can wait for a model to come back. A seat has this one chance.
        if out and not self.errand.seated:
            raise NoAnswer(self.troubles[card.name].reason)
        health.hold_back(self.errand, card)
        try:
            answer = await self.caller.call(
                call, once=out, on_timeout=lambda: health.suspect(card, "timeout")
            )
        except NoAnswer as failure:
            await health.failed(self.errand, card, failure)
            raise
        health.answered(self.errand, card)
        return answer


def _priority(errand: Errand) -> Priority:
    if errand.sub_cap == "decisions":
        return Priority.DECISION
    if errand.tick is not None:
        return Priority.COMMITTEE
    return Priority.INTAKE if errand.sub_cap == "intake" else Priority.BACKGROUND
