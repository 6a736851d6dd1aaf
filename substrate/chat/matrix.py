"""A Matrix homeserver by long polling, through matrix-nio. It reads no encrypted room."""

import asyncio
import re
from collections.abc import AsyncIterator, Awaitable, Sequence
from contextlib import asynccontextmanager, suppress
from html import escape
from pathlib import Path
from typing import Any, Final

import aiohttp
import nio
from pydantic import AliasPath, AwareDatetime, BaseModel, Field, ValidationError

from contract.errors import Unavailable
from contract.text import Untrusted
from substrate.chat import failures
from substrate.chat.adapter import Inbound, Inbox, Outbound, Refused
from substrate.chat.blocks import Block, defused
from substrate.chat.requirements import proxy_for, read_token
from substrate.settings.chat import Matrix

_POLL_MS: Final = 25_000
_EVENTS_AT_ONCE: Final = 100
# An event may have 65,536 bytes. It holds the text twice, and JSON may treble a letter's size.
_HTML_MAX_BYTES: Final = 10_000
_TIMELINE: Final = {"types": ["m.room.message", "m.room.encrypted", "m.reaction", "m.room.member"]}
_NONE: Final = {"not_types": ["*"]}
_FILTER: Final = {
    "presence": _NONE,
    "account_data": _NONE,
    "room": {
        "ephemeral": _NONE,
        "state": {"lazy_load_members": True},
        "timeline": _TIMELINE | {"limit": _EVENTS_AT_ONCE},
    },
}
_HTML: Final = {
    "heading": "<p><strong>{}</strong></p>",
    "text": "<p>{}</p>",
    "link": '<p><a href="{0}">{0}</a></p>',
    "quote": "<blockquote><code>{}</code></blockquote>",
    "code": "<pre><code>{}</code></pre>",
}
_NO_HISTORY_FOR_LATECOMERS: Final = {
    "type": "m.room.history_visibility",
    "content": {"history_visibility": "invited"},
}
_NO_BUTTONS: Final = Block("text", "React with 👍 to approve, or with 👎 to reject.")
# Older clients begin a reply with the lines that it answers.
_QUOTED_LINES: Final = re.compile(r"\A(>.*\n)+\n")


def _in_relation(*path: str) -> Any:
    return Field(None, validation_alias=AliasPath("content", "m.relates_to", *path))


class _Event(BaseModel):
    """Anyone in a room can send any JSON, so an event that does not fit this is passed over."""

    type: str
    event_id: str
    sender: str
    origin_server_ts: AwareDatetime
    msgtype: str | None = Field(None, validation_alias=AliasPath("content", "msgtype"))
    body: str = Field("", validation_alias=AliasPath("content", "body"))
    relation: str | None = _in_relation("rel_type")
    related: str | None = _in_relation("event_id")
    emoji: str | None = _in_relation("key")
    replies_to: str | None = _in_relation("m.in_reply_to", "event_id")
    is_falling_back: bool | None = _in_relation("is_falling_back")


@asynccontextmanager
async def connect(account: Matrix, home: Path) -> AsyncIterator["MatrixAdapter"]:
    token = read_token(account, home)
    config = nio.AsyncClientConfig(max_limit_exceeded=0, max_timeouts=0, encryption_enabled=False)
    client = nio.AsyncClient(account.homeserver, config=config, proxy=proxy_for(account.homeserver))
    client.access_token = token
    try:
        client.user_id = (await _answer(client.whoami())).user_id
        if client.user_id == account.owner:
            raise Refused("That token is the owner's own.", "Give the bot an account of its own.")
        yield MatrixAdapter(account, client)
    finally:
        await client.close()


class MatrixAdapter:
    def __init__(self, account: Matrix, client: Any) -> None:
        self._account = account
        self._client = client
        self._latest_room: str | None = None
        self._finding_room = asyncio.Lock()
        self.name: str = client.user_id

    async def listen(self, inbox: Inbox) -> None:
        """The first sync ever is the rooms' past, which is left alone."""
        position = f"{self.name}/since"
        since, timeout_ms = await inbox.position(position), 0
        joined = (await _answer(self._client.joined_rooms())).rooms
        await self._join([room for room in self._account.rooms if room not in joined])
        while True:
            synced = await _answer(self._client.sync(timeout_ms, _FILTER, since))
            invited = synced.rooms.invite.items()
            await self._join([room for room, info in invited if self._is_welcome(room, info)])
            found: list[Inbound] = []
            for room, info in synced.rooms.join.items() if since else ():
                found += await self._read_room(room, await self._since(since, room, info.timeline))
            await inbox.keep(found, {position: synced.next_batch})
            since, timeout_ms = synced.next_batch, _POLL_MS

    async def owners_room(self, preferred: str | None) -> str:
        """Asked before each message, since anyone may have been invited to it meanwhile."""
        async with self._finding_room:
            for room in filter(None, (preferred, self._latest_room)):
                if await self._is_private(room):
                    return room
            for room in sorted((await _answer(self._client.joined_rooms())).rooms):
                if await self._is_private(room, unasked=True):
                    break
            else:
                made = self._client.room_create(
                    name="Human42",
                    is_direct=True,
                    preset=nio.RoomPreset.private_chat,
                    invite=[self._account.owner],
                    initial_state=[_NO_HISTORY_FOR_LATECOMERS],
                )
                room = (await _answer(made)).room_id
            self._latest_room = room
            return str(room)

    def fits(self, blocks: Sequence[Block]) -> bool:
        return len(_html(blocks).encode()) <= _HTML_MAX_BYTES

    async def send(self, message: Outbound) -> str:
        blocks = [*message.blocks, *[_NO_BUTTONS] * message.has_buttons]
        content: dict[str, Any] = {
            "msgtype": "m.text",
            "body": "\n".join(defused(b.text) if b.style == "code" else b.text for b in blocks),
            "format": "org.matrix.custom.html",
            "formatted_body": _html(blocks),
            # Without this, a name anywhere in the body would notify its bearer.
            "m.mentions": {},
        }
        if message.reply_to:
            relation: dict[str, Any] = {"m.in_reply_to": {"event_id": message.reply_to}}
            if message.thread or message.room in self._account.rooms:
                relation |= {"rel_type": "m.thread", "event_id": message.thread or message.reply_to}
            content["m.relates_to"] = relation
        sending = self._client.room_send(message.room, "m.room.message", content, message.key)
        return str((await _answer(sending)).event_id)

    async def check_room(self, room: str) -> None:
        await _answer(self._client.join(room))
        state = (await _answer(self._client.room_get_state(room))).events
        if any(each["type"] == "m.room.encryption" for each in state):
            raise Refused("It is encrypted, so the bot cannot read it.", "List one that is not.")

    async def check_listening(self) -> None:
        await _answer(self._client.sync(0, _FILTER | {"room": {"rooms": []}}))

    async def _join(self, rooms: Sequence[str]) -> None:
        for room in rooms:
            # A room that has not invited the bot, or whose server is down, must stop no other.
            with suppress(Refused, Unavailable):
                await _answer(self._client.join(room))

    def _is_welcome(self, room: str, invited: Any) -> bool:
        return room in self._account.rooms or any(
            (each.sender, each.state_key) == (self._account.owner, self.name)
            for each in invited.invite_state
            if isinstance(each, nio.InviteMemberEvent)
        )

    async def _since(self, since: str | None, room: str, timeline: Any) -> list[Any]:
        """A sync gives only a room's latest events, so those before them are fetched."""
        events, start = list(timeline.events), timeline.limited and timeline.prev_batch
        while start:
            page = await _answer(
                self._client.room_messages(
                    room, start, since, limit=_EVENTS_AT_ONCE, message_filter=_TIMELINE
                )
            )
            events, start = page.chunk[::-1] + events, page.end != start and page.end
        return events

    async def _read_room(self, room: str, events: Sequence[Any]) -> list[Inbound]:
        shared, read = room in self._account.rooms, list[_Event]()
        for event in events:
            # The owner may write as soon as they have invited it, and a shared room once it joins.
            if self._is_change_to("join" if shared else "invite", event):
                read.clear()
            with suppress(ValidationError):
                read.append(_Event.model_validate(event.source))
        heard = [e for e in read if e.sender != self.name and e.type != "m.room.member"]
        direct = bool(heard) and await self._is_private(room, or_encrypted=True)
        return [found for event in heard if (found := _inbound(room, event, direct=direct))]

    def _is_change_to(self, membership: str, event: Any) -> bool:
        """What a room said before the bot came was not said to it."""
        return (
            isinstance(event, nio.RoomMemberEvent)
            and (event.state_key, event.membership) == (self.name, membership)
            and event.prev_membership != membership
        )

    async def _is_private(
        self, room: str, *, or_encrypted: bool = False, unasked: bool = False
    ) -> bool:
        """`unasked` rules out a room that the owner named, which may be meant for a team."""
        if room in self._account.rooms:
            return False
        try:
            events = (await _answer(self._client.room_get_state(room))).events
        except Refused:
            return False
        state = {each["type"]: each["content"] for each in events if not each["state_key"]}
        present = {
            each["state_key"]
            for each in events
            if each["type"] == "m.room.member"
            and each["content"].get("membership") in ("join", "invite")
        }
        is_own = any(e["type"] == "m.room.create" and e["sender"] == self.name for e in events)
        return (
            (is_own or not unasked or "m.room.name" not in state)
            and present == {self.name, self._account.owner}
            and state.get("m.room.join_rules", {}).get("join_rule") == "invite"
            and "world_readable" not in state.get("m.room.history_visibility", {}).values()
            and (or_encrypted or "m.room.encryption" not in state)
        )


def _inbound(room: str, event: _Event, *, direct: bool) -> Inbound | None:
    is_reaction = event.type == "m.reaction"
    # An edit is not run again, a notice is another bot's, and a redacted message has no type.
    is_blank = event.type == "m.room.message" and event.msgtype in (None, "m.notice")
    if is_blank or event.relation == "m.replace" or (is_reaction and not event.related):
        return None
    text = event.emoji if is_reaction else event.body if event.msgtype == "m.text" else None
    if text and event.replies_to:
        text = _QUOTED_LINES.sub("", text)
    replies_to = None if event.is_falling_back else event.replies_to
    return Inbound(
        key=event.event_id,
        room=room,
        author=event.sender,
        direct=direct,
        sent_at=event.origin_server_ts,
        message=(is_reaction and event.related) or event.event_id,
        text=None if text is None else Untrusted(text),
        is_reaction=is_reaction,
        about=event.related if is_reaction else replies_to,
        thread=event.related if event.relation == "m.thread" else None,
    )


def _html(blocks: Sequence[Block]) -> str:
    def inside(block: Block) -> str:
        return escape(block.text).replace("\n", "\n" if block.style == "code" else "<br>")

    return "".join(_HTML[block.style].format(inside(block)) for block in blocks)


async def _answer(request: Awaitable[Any]) -> Any:
    try:
        response = await request
    except (aiohttp.ClientError, OSError):
        raise failures.unreachable("matrix") from None
    if not isinstance(response, nio.ErrorResponse):
        return response
    match response.transport_response.status:
        case 429:
            raise failures.too_fast("matrix", (response.retry_after_ms or 5000) / 1000)
        case 401:
            raise failures.bad_token("matrix")
        case 400 | 403 | 404 | 413 if response.status_code:
            raise Refused("The homeserver does not let the bot do that.", "Invite it to the room.")
    raise failures.unreachable("matrix")
