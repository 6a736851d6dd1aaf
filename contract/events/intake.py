"""A thought on its way to the pool, and those who send them."""

from typing import Any

from contract.events.base import Payload, TextRef
from contract.shape import Instant
from contract.vocabulary import ExpiryReason, Form, Origin, ProhibitedClass, ThoughtKind, Topic


class ThoughtInjected(Payload):
    event_type = "thought.injected"
    schema_version = 2
    thought: str
    origin: Origin
    sender: str
    text: TextRef
    kind: ThoughtKind | None = None
    about: Topic | None = None

    @classmethod
    def upcast(cls, version: int, stored: dict[str, Any]) -> dict[str, Any]:
        """Version 2 only added `about`, which is optional."""
        return stored


class ThoughtJoined(Payload):
    event_type = "thought.joined"
    thought: str
    origin: Origin
    sender: str


class ThoughtAllowed(Payload):
    event_type = "thought.allowed"
    thought: str
    moderator: str


class ThoughtRefused(Payload):
    event_type = "thought.refused"
    thought: str
    moderator: str
    prohibited: ProhibitedClass
    # The model whose second check agreed, which makes the refusal count toward a ban.
    confirmed_by: str | None = None


class ThoughtOverturned(Payload):
    event_type = "thought.overturned"
    thought: str


class ThoughtWithdrawn(Payload):
    """By its sender or, with the origin `owner`, by a ban on its sender."""

    event_type = "thought.withdrawn"
    thought: str
    origin: Origin


class VisitorBarred(Payload):
    """Someone who sends without a token is a new sender each time, so there may be several."""

    event_type = "visitor.barred"
    senders: tuple[str, ...]
    strikes: tuple[str, ...]
    until: Instant


class VisitorBanned(Payload):
    event_type = "visitor.banned"
    senders: tuple[str, ...]


class VisitorUnbanned(Payload):
    event_type = "visitor.unbanned"
    senders: tuple[str, ...]


class ThoughtDropped(Payload):
    event_type = "thought.dropped"
    thought: str
    reason: ExpiryReason


class ThoughtAssessed(Payload):
    event_type = "thought.assessed"
    schema_version = 3
    thought: str
    assessor: str
    kind: ThoughtKind
    features: dict[str, int]
    form: Form | None = None
    about: Topic | None = None

    @classmethod
    def upcast(cls, version: int, stored: dict[str, Any]) -> dict[str, Any]:
        """Version 2 only added a question's `form`, and 3 a change's `about`. Both are optional."""
        return stored


class IdeaRaised(Payload):
    """The words of an abandoned idea were sent again, after its rest."""

    event_type = "idea.raised"
    thought: str
    origin: Origin
    sender: str


class DaydreamEnded(Payload):
    event_type = "daydream.ended"
    agent: str
    # Left out when the agent had nothing new to say.
    thought: str | None = None
