"""A recorded call to a model, as the owner is shown it."""

from typing import Literal

from contract.shape import Instant, Shape
from contract.text import Untrusted
from contract.vocabulary import Failure


class PromptMessage(Shape):
    role: str
    content: Untrusted


class CallView(Shape):
    id: str
    at: Instant
    purpose: str
    model: str
    agent: str | None = None
    # Left out while it is under way.
    outcome: Literal["ok"] | Failure | None = None
    cost_micros: int | None = None
    # Its reply, and any prompt that could show a vote, are left out until the reveal.
    sealed: bool
    prompt: tuple[PromptMessage, ...]
    reply: Untrusted | None = None
    error: Untrusted | None = None
