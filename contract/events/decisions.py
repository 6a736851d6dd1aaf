"""A decision is private, so these say only that there was one."""

from typing import Any

from contract.events.base import Payload
from contract.vocabulary import (
    Origin,
)


class DecisionAsked(Payload):
    event_type = "decision.asked"
    decision: str
    origin: Origin


class DecisionVoted(Payload):
    event_type = "decision.voted"
    decision: str
    commitment: str


class DecisionClosed(Payload):
    event_type = "decision.closed"
    decision: str


class DecisionReopened(Payload):
    """It had no result, and the owner has it tried again from where it stopped."""

    event_type = "decision.reopened"
    decision: str


class DecisionPublished(Payload):
    event_type = "decision.published"
    schema_version = 2
    decision: str
    with_words: bool

    @classmethod
    def upcast(cls, version: int, stored: dict[str, Any]) -> dict[str, Any]:
        """Version 1 always published the remarks and reasons."""
        return stored | {"withWords": True}
