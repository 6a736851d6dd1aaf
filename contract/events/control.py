"""The owner's hand on the mind, the watchdog's findings, and what the owner was told."""

from typing import Literal

from contract.control import Fault, Queue
from contract.events.base import Payload
from contract.messages import MessageKind
from contract.shape import Instant


class MindKilled(Payload):
    event_type = "mind.killed"
    # Earlier than the event, if the database was down at the time.
    since: Instant


class MindPaused(Payload):
    event_type = "mind.paused"
    until: Instant
    queue: Queue | None = None


class MindResumed(Payload):
    event_type = "mind.resumed"
    incidents: tuple[int, ...]


class IncidentOpened(Payload):
    event_type = "incident.opened"
    kind: Fault
    subject: str | None = None
    since: Instant


class IncidentClosed(Payload):
    event_type = "incident.closed"
    incident: int
    kind: Fault
    subject: str | None = None
    since: Instant


class WorkFailed(Payload):
    """A step kept failing, and no outage explains it."""

    event_type = "work.failed"
    step: str
    workflow: str
    # The name of the exception's class. Its message could quote somebody.
    error: str
    # Otherwise the step is still being tried, since nothing can take its place.
    ended: bool


class OwnerSignedIn(Payload):
    event_type = "owner.signedIn"
    method: Literal["link", "oidc"]


class OwnerSignedOut(Payload):
    event_type = "owner.signedOut"
    everywhere: bool


class ChannelsTested(Payload):
    event_type = "channels.tested"


class MessageDelivered(Payload):
    event_type = "message.delivered"
    message: str
    kind: MessageKind
    channel: str
    attempts: int


class MessageAbandoned(Payload):
    event_type = "message.abandoned"
    message: str
    kind: MessageKind
    channel: str
    attempts: int
