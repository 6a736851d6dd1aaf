"""Answers a request from a bundle's calls, if the very same one was made there."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

from substrate.llm.failures import NoAnswer
from substrate.llm.recorded import RecordedReplies
from substrate.llm.replies import Parsed
from substrate.llm.session import Ask
from substrate.settings.registry import Pair


class NotRecorded(Exception):
    pass


class RecordedSession(RecordedReplies):
    """A line to the models that reaches only what they said in a bundle."""

    @asynccontextmanager
    async def to(self, pair: Pair) -> AsyncIterator[Ask]:
        async def ask(
            purpose: str, request: dict[str, Any], parse: Callable[[str], Parsed]
        ) -> Parsed:
            if (call := self.find(pair.card.name, request)) is None:
                raise NotRecorded
            if call.outcome != "ok":
                raise NoAnswer(call.outcome)
            return parse(call.reply)

        yield ask
