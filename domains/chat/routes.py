"""The one table from a message's kind to who may send it, what it does, and who sees the answer."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Final, Literal

from contract.wording import chat_wording as wording
from domains.chat import service
from domains.chat.outbox import Answer
from domains.chat.tables import Kind
from substrate.chat.adapter import Inbound
from substrate.settings.chat import Account

Handler = Callable[[service.Request], Awaitable[Sequence[Answer]]]


@dataclass(frozen=True)
class Route:
    handle: Handler
    # A member is anyone in a listed room. What only the owner may send is answered in private.
    sender: Literal["owner", "member", "anyone"] = "owner"
    # A shared room is for people's own talk, so only commands are taken from it.
    direct_only: bool = False
    # Whether it means "now", so that it must not be run long after it was sent.
    goes_stale: bool = False


def _saying(words: str) -> Handler:
    async def say(request: service.Request) -> Sequence[Answer]:
        return [Answer(words)]

    return say


ROUTES: Final[dict[Kind, Route]] = {
    "plain": Route(service.converse, direct_only=True),
    "ask": Route(service.ask),
    "think": Route(service.think, "member"),
    "show": Route(service.show),
    "status": Route(service.status, goes_stale=True),
    "approvals": Route(service.approvals),
    # These four are bound to a commit, which says better than a clock whether they still hold.
    "approve": Route(service.approve),
    "reject": Route(service.reject),
    "thumb_up": Route(service.react, direct_only=True),
    "thumb_down": Route(service.react, direct_only=True),
    "pause": Route(service.pause, goes_stale=True),
    "kill": Route(service.kill, goes_stale=True),
    "resume": Route(_saying(wording.NOT_FROM_CHAT)),
    "help": Route(service.explain, "anyone"),
    "id": Route(service.identify, "anyone"),
    "unknown": Route(_saying(wording.NOT_A_COMMAND), direct_only=True),
    "unreadable": Route(_saying(wording.UNREADABLE), direct_only=True),
}


def is_for_the_bot(message: Inbound, kind: Kind, account: Account) -> bool:
    from_owner = message.author == account.owner
    if message.direct:
        return from_owner or ROUTES[kind].sender == "anyone"
    if message.room in account.rooms:
        return not ROUTES[kind].direct_only
    # This is how the owner learns the id of a room, in order to list it.
    return from_owner and kind == "id"
