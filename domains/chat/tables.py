"""What has come from chat, what is to go there, and what its messages are about."""

from datetime import datetime
from typing import Final, Literal, Protocol

from substrate.db.columns import table

Command = Literal[
    "ask",
    "think",
    "show",
    "status",
    "approvals",
    "approve",
    "reject",
    "pause",
    "kill",
    "resume",
    "help",
    "id",
]
Kind = Literal[Command, "plain", "thumb_up", "thumb_down", "unknown", "unreadable"]
# `asked` is fixed words too, to which a reply follows that decision up.
View = Literal["words", "asked", "decision", "verdict", "offer"]


class InboxRow(Protocol):
    platform: str
    key: str
    number: int
    kind: Kind
    room: str
    author: str
    from_owner: bool
    direct: bool
    message: str
    about: str | None
    thread: str | None
    sent_at: datetime
    words: str | None
    faults: int
    handled_at: datetime | None


chat_inbox: Final = table("chat_inbox", InboxRow)


class OutboxRow(Protocol):
    platform: str
    key: str
    number: int
    view: View
    words: str
    subject: str | None
    commit: str | None
    for_owner: bool
    room: str | None
    reply_to: str | None
    thread: str | None
    at: datetime
    parts_sent: int
    state: Literal["waiting", "sent", "summarised", "abandoned"]
    failure: str | None


chat_outbox: Final = table("chat_outbox", OutboxRow)


class ReceiptRow(Protocol):
    platform: str
    room: str
    message: str
    kind: Literal["decision", "offer"]
    subject: str
    commit: str | None


chat_receipts: Final = table("chat_receipts", ReceiptRow)


class SenderRow(Protocol):
    platform: str
    author: str
    sender: str


chat_senders: Final = table("chat_senders", SenderRow)


class PositionRow(Protocol):
    platform: str
    name: str
    position: str


chat_positions: Final = table("chat_positions", PositionRow)


class ConnectionRow(Protocol):
    platform: str
    state: Literal["connecting", "listening", "failed"]
    at: datetime
    failure: str | None


chat_connections: Final = table("chat_connections", ConnectionRow)
