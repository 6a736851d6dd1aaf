"""What the gateway needs of a chat platform, and what a platform's adapter needs of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Final, Protocol

from contract.errors import Human42Error
from contract.text import Untrusted
from substrate.chat.blocks import Block

# By the command that a press stands for, the button's label.
BUTTONS: Final = {"approve": "Approve", "reject": "Reject"}


class Refused(Human42Error):
    """The platform will not do this, however often it is asked."""

    code = "refused"


@dataclass(frozen=True)
class Inbound:
    """A message, a press of a button or a reaction, by a person."""

    # The same each time that the platform delivers it.
    key: str
    room: str
    author: str
    # Whether only its author and the bot are in the room.
    direct: bool
    sent_at: datetime
    # The message that an answer replies to.
    message: str
    # None if it has an attachment or is encrypted. A press comes as its command.
    text: Untrusted | None
    is_reaction: bool = False
    # The message that it replies or reacts to.
    about: str | None = None
    thread: str | None = None


@dataclass(frozen=True)
class Outbound:
    """One message, which the adapter has said fits."""

    # The same on each attempt, for platforms that drop a repeat.
    key: str
    room: str
    blocks: Sequence[Block]
    reply_to: str | None = None
    thread: str | None = None
    has_buttons: bool = False
    # Whether an earlier attempt may have arrived, though it was never recorded.
    may_repeat: bool = False


class Inbox(Protocol):
    async def keep(
        self, messages: Sequence[Inbound], positions: Mapping[str, str] | None = None
    ) -> None:
        """Returns once they are durable. Only then may the platform be told that they came."""

    async def position(self, name: str) -> str | None:
        """How far the adapter had read, as it last gave that to `keep`."""


class Adapter(Protocol):
    """It raises `Refused`, `RateLimited` or `Unavailable`, and never a library's own error."""

    @property
    def name(self) -> str:
        """The bot's, as people see it."""

    async def listen(self, inbox: Inbox) -> None:
        """Hands over what was missed, and then all that comes, until the connection fails."""

    async def owners_room(self, preferred: str | None) -> str:
        """A room in which only the owner reads."""

    def fits(self, blocks: Sequence[Block]) -> bool:
        """Whether they can be one message."""

    async def send(self, message: Outbound) -> str:
        """Keeps to the platform's pace, and returns the message's id there."""

    async def check_room(self, room: str) -> None:
        """Raises unless the bot can take part in that shared room."""

    async def check_listening(self) -> None:
        """Raises if `listen` would fail. It takes nothing from a gateway that is running."""
