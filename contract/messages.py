"""What the owner is sent. A message holds the substrate's words only, and links to the rest."""

from datetime import date
from typing import Literal

from contract.shape import Instant, Shape

MessageKind = Literal["alert", "ask", "digest", "receipt"]


class Message(Shape):
    kind: MessageKind
    # News of one thing, of which the latest matters most. Without one, it is always sent at once.
    topic: str | None = None
    title: str
    body: str
    path: str
    to_every_channel: bool = False
    # It says that its topic's trouble is over.
    mends: bool = False


class DeliveryView(Shape):
    channel: str
    state: Literal["waiting", "held", "summarised", "delivered", "abandoned"]
    attempts: int
    # When it was delivered or abandoned, or will next be tried.
    at: Instant
    failure: str | None = None


class MessageView(Shape):
    id: str
    kind: MessageKind
    title: str
    body: str
    path: str
    at: Instant
    repeats: int
    deliveries: tuple[DeliveryView, ...]


class Week(Shape):
    """Seven whole UTC days."""

    first: date
    last: date
    ticks: int
    received: int
    ended: dict[str, int]
    decisions: int
    calls: int
    spent_micros: int
