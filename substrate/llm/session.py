"""How a model's requests are answered: by a server, or from a record."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from typing import Any, Protocol

from substrate.llm.replies import Parsed
from substrate.settings.registry import Pair


class Ask(Protocol):
    """Sends one request to a model, and returns its reply as `parse` reads it."""

    async def __call__(
        self, purpose: str, request: dict[str, Any], parse: Callable[[str], Parsed]
    ) -> Parsed: ...


class ModelSession(Protocol):
    """Answers the requests of one act, from a server or from a record."""

    def to(self, pair: Pair) -> AbstractAsyncContextManager[Ask]: ...
