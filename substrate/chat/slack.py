"""Slack in Socket Mode, through slack_sdk."""

import asyncio
import re
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from html import escape
from pathlib import Path
from typing import Any, Final

import aiohttp
from slack_sdk.errors import SlackApiError, SlackClientError
from slack_sdk.http_retry.builtin_async_handlers import AsyncRateLimitErrorRetryHandler
from slack_sdk.socket_mode.aiohttp import SocketModeClient
from slack_sdk.web.async_client import AsyncWebClient

from contract.errors import Unavailable
from contract.text import Untrusted
from substrate.chat import failures
from substrate.chat.adapter import BUTTONS, Inbound, Inbox, Outbound, Refused
from substrate.chat.blocks import Block, utf16_length
from substrate.chat.pace import Pace
from substrate.chat.requirements import proxy_for, read_token
from substrate.chat.slack_markup import Json, blocks_of, has_key, words_of
from substrate.settings.chat import Slack

_GAP_SECONDS: Final = 1
_MESSAGE_MAX_UNITS: Final = 3000
_BLOCKS_MAX: Final = 50
_PAGE: Final = 200
_CONNECT_SECONDS: Final = 30
_QUIET_SECONDS: Final = 60
# A reply is not in a channel's history, so threads this much older are looked into as well.
_THREAD_LIFE: Final = timedelta(days=7)
_EMOJI: Final = {"+1": "👍", "thumbsup": "👍", "white_check_mark": "✅"} | {
    "-1": "👎",
    "thumbsdown": "👎",
    "x": "❌",
}
_BY_PEOPLE: Final = (None, "thread_broadcast", "file_share")
_TOKEN_ERRORS: Final = (
    *("invalid_auth", "not_authed", "account_inactive"),
    *("token_revoked", "token_expired", "not_allowed_token_type"),
)
_PASSING_ERRORS: Final = ("internal_error", "fatal_error", "service_unavailable", "request_timeout")


@asynccontextmanager
async def connect(account: Slack, home: Path) -> AsyncIterator["SlackAdapter"]:
    token, app_token = read_token(account, home), read_token(account, home, "app_token_file")
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(_CONNECT_SECONDS)) as session:
        web = AsyncWebClient(
            token,
            f"{account.api_url}/",
            session=session,
            retry_handlers=[AsyncRateLimitErrorRetryHandler(max_retry_count=5)],
        )
        web.proxy = proxy_for(account.api_url)
        with _translated():
            bot = await web.auth_test()
            direct = (await web.conversations_open(users=account.owner))["channel"]["id"]
        yield SlackAdapter(account, web, app_token, bot["user_id"], f"@{bot['user']}", direct)


class SlackAdapter:
    def __init__(
        self, account: Slack, web: AsyncWebClient, app_token: str, bot: str, name: str, direct: str
    ) -> None:
        self._account = account
        self._web = web
        self._app_token = app_token
        self._bot = bot
        self._owners_room = direct
        self._pace = Pace()
        self.name = name

    async def listen(self, inbox: Inbox) -> None:
        """Slack gives up on an event after a few minutes, so each new socket reads the history."""
        arrived = asyncio.Queue[Json]()

        async def note(_: object, envelope: Json, __: str | None) -> None:
            arrived.put_nowait(envelope)

        socket = SocketModeClient(self._app_token, web_client=self._web)
        socket.proxy = self._web.proxy
        socket.message_listeners.append(note)
        try:
            socket.wss_uri = await self._socket_address()
            with _translated():
                await asyncio.wait_for(socket.connect(), _CONNECT_SECONDS)  # type: ignore[no-untyped-call]
            while True:
                envelope = await _next_of(arrived, socket)
                if envelope.get("type") == "hello":
                    await self._catch_up(inbox)
                elif "envelope_id" in envelope:
                    await inbox.keep(list(self._read(envelope["payload"])))
                    with _translated():
                        await socket.send_socket_mode_response(
                            {"envelope_id": envelope["envelope_id"]}
                        )
        finally:
            # The failure that ended this may cancel it too, which would leave the socket open.
            await asyncio.shield(socket.close())  # type: ignore[no-untyped-call]

    async def owners_room(self, preferred: str | None) -> str:
        return self._owners_room

    def fits(self, blocks: Sequence[Block]) -> bool:
        units = sum(utf16_length(block.text) + 1 for block in blocks)
        # One block is kept for the buttons.
        return len(blocks) < _BLOCKS_MAX and units <= _MESSAGE_MAX_UNITS

    async def send(self, message: Outbound) -> str:
        if message.may_repeat and (earlier := await self._find(message)):
            return earlier
        await self._pace.wait(message.room, _GAP_SECONDS)
        ours = (block.text for block in message.blocks if block.style in ("heading", "text"))
        with _translated():
            sent = await self._web.chat_postMessage(
                channel=message.room,
                thread_ts=message.thread or message.reply_to,
                blocks=blocks_of(message),
                # A notification shows this, and reads markup in it.
                text=escape(next(ours, "…"), quote=False),
                unfurl_links=False,
                unfurl_media=False,
            )
        return str(sent["ts"])

    async def check_room(self, room: str) -> None:
        with _translated():
            await self._web.conversations_history(channel=room, limit=1)

    async def check_listening(self) -> None:
        await self._socket_address()
        await self.check_room(self._owners_room)

    async def _find(self, message: Outbound) -> str | None:
        """Slack takes no idempotency key, so the thread or the room's latest page is searched."""
        room, posted = message.room, []
        with suppress(Refused), _translated():
            if thread := message.thread or message.reply_to:
                replies = self._web.conversations_replies(channel=room, ts=thread, limit=_PAGE)
                posted = await _all(replies)
            else:
                latest = await self._web.conversations_history(channel=room, limit=_PAGE)
                posted = latest["messages"]
        ours = (each for each in posted if each.get("user") == self._bot)
        return next((each["ts"] for each in ours if has_key(each, message.key)), None)

    async def _socket_address(self) -> str:
        with _translated("app_token_file"):
            return str((await self._web.apps_connections_open(app_token=self._app_token))["url"])

    async def _catch_up(self, inbox: Inbox) -> None:
        for room in (self._owners_room, *self._account.rooms):
            since = await inbox.position(room) or f"{time.time():.6f}"
            try:
                with _translated():
                    missed, latest = await self._history(room, since)
            except Refused:
                # The bot has not been invited yet, which `doctor` says.
                missed, latest = [], since
            found = [each for event in missed for each in self._read_message(room, event)]
            await inbox.keep(found, {room: latest})

    async def _history(self, room: str, since: str) -> tuple[list[Json], str]:
        oldest = f"{float(since) - _THREAD_LIFE.total_seconds():.6f}"
        roots = await _all(
            self._web.conversations_history(channel=room, oldest=oldest, limit=_PAGE)
        )
        messages = list(roots)
        for root in (each for each in roots if each.get("latest_reply", "") > since):
            messages += await _all(
                self._web.conversations_replies(
                    channel=room, ts=root["ts"], oldest=since, limit=_PAGE
                )
            )
        # Every timestamp has the same number of digits, so they compare as text.
        latest = max([since, *(str(each.get("latest_reply", each["ts"])) for each in roots)])
        return sorted((m for m in messages if m["ts"] > since), key=lambda m: m["ts"]), latest

    def _read(self, payload: Json) -> Iterator[Inbound]:
        event = payload.get("event", {})
        if event.get("type") == "message":
            yield from self._read_message(event["channel"], event)
        elif event.get("type") == "reaction_added" and event["item"]["type"] == "message":
            room, about = event["item"]["channel"], event["item"]["ts"]
            if emoji := _EMOJI.get(event["reaction"].partition("::")[0]):
                yield self._act(room, event["user"], event["event_ts"], about, emoji, None)
        elif payload.get("type") == "block_actions" and "message" in payload:
            room, user, message = (
                payload["channel"]["id"],
                payload["user"]["id"],
                payload["message"],
            )
            for press in (each for each in payload["actions"] if each["action_id"] in BUTTONS):
                command, thread = f"/{press['action_id']}", message.get("thread_ts")
                yield self._act(room, user, press["action_ts"], message["ts"], command, thread)

    def _act(
        self, room: str, user: str, ts: str, about: str, text: str, thread: str | None
    ) -> Inbound:
        return Inbound(
            key=f"{room}/{about}/{ts}",
            room=room,
            author=user,
            direct=room == self._owners_room,
            sent_at=datetime.fromtimestamp(float(ts), UTC),
            message=about,
            text=Untrusted(text),
            is_reaction=not text.startswith("/"),
            about=about,
            thread=thread,
        )

    def _read_message(self, room: str, event: Json) -> Iterator[Inbound]:
        if event.get("subtype") not in _BY_PEOPLE or "bot_id" in event or "user" not in event:
            return
        text = words_of(event.get("text", ""), self._bot)
        thread = event.get("thread_ts")
        forwards = any(each.get("is_share") for each in event.get("attachments", ()))
        yield Inbound(
            key=f"{room}/{event['ts']}",
            room=room,
            author=event["user"],
            direct=room == self._owners_room or event.get("channel_type") == "im",
            sent_at=datetime.fromtimestamp(float(event["ts"]), UTC),
            message=event["ts"],
            text=None if event.get("files") or forwards else Untrusted(text),
            thread=thread if thread != event["ts"] else None,
        )


async def _next_of(arrived: asyncio.Queue[Json], socket: SocketModeClient) -> Json:
    """The library reconnects by itself, and says nothing when it cannot."""
    while True:
        try:
            return await asyncio.wait_for(arrived.get(), _QUIET_SECONDS)
        except TimeoutError:
            if not await socket.is_connected():
                raise failures.unreachable("slack") from None


async def _all(first_page: Any) -> list[Json]:
    return [message async for page in await first_page for message in page["messages"]]


@contextmanager
def _translated(token: str = "token_file") -> Iterator[None]:  # noqa: S107
    try:
        yield
    except SlackApiError as error:
        answer = error.response
        said = answer.data if isinstance(getattr(answer, "data", None), dict) else {}
        reason = re.sub(r"[^a-z_]", "", str(said.get("error", "")))
        if reason == "ratelimited":
            raise failures.too_fast("slack", int(answer.headers.get("Retry-After", 30))) from None
        if reason in _TOKEN_ERRORS:
            raise failures.bad_token("slack", token) from None
        if reason == "missing_scope":
            raise Unavailable(
                "The Slack app lacks a scope.", "Give it those in docs/chat.md, and reinstall it."
            ) from None
        if not reason or reason in _PASSING_ERRORS:
            raise failures.unreachable("slack") from None
        raise Refused(
            f"Slack answered {reason}.", "Check the ids, and invite the bot to each channel."
        ) from None
    except (SlackClientError, aiohttp.ClientError, OSError) as error:
        raise failures.unreachable("slack") from error
