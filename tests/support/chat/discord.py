"""A stand-in for Discord's HTTP API and gateway. Only a session that resumes gets events again."""

import asyncio
import json
import re
import time
from collections import defaultdict
from contextlib import suppress
from datetime import UTC, datetime
from math import ceil

from aiohttp import web

from tests.support.chat.platform import Post, StandIn

_BOT, _GUILD = "900000000000000001", "800000000000000001"
_EPOCH_MS = 1_420_070_400_000
_GUILD_MESSAGES, _DIRECT_MESSAGES, _DIRECT_REACTIONS, _CONTENT = 1 << 9, 1 << 12, 1 << 13, 1 << 15
_MAY_READ_CONTENT = 1 << 19
_SUPPRESS_EMBEDS = 1 << 2
_FENCED = re.compile(r"```.*?```", re.DOTALL)


def _user(number):
    named = {"username": "mind" if number == _BOT else "someone", "discriminator": "0"}
    return named | {"id": number, "avatar": None, "bot": number == _BOT}


def _json(body, status=200, **headers):
    """The library takes no charset in the type, and a 429 with no `Via` for a ban."""
    headers |= {"Content-Type": "application/json", "Via": "1.1 google"}
    return web.Response(body=json.dumps(body).encode(), status=status, headers=headers)


class Discord(StandIn):
    name, api_path, token = "discord", "/api/v10", "s3cret.of.the-bot"
    owner, member = "100000000000000001", "100000000000000002"
    shared, unlisted = "500000000000000001", "500000000000000002"

    def __init__(self):
        super().__init__()
        self.may_read_content = True
        self.answered_presses = []
        self._history = defaultdict(dict)
        self._by_nonce = {}
        # Each room takes this many posts in a window, and `overruns` counts those beyond it.
        self.bucket_size, self.window_seconds, self.overruns = 50, 1, 0
        self._windows = {}
        # The latest session's id, and each event that it has been due, sent or not.
        self._session, self._events = None, []
        self.sessions = 0
        self._is_open = asyncio.Event()
        self._is_open.set()
        self._socket, self._intents, self._latest = None, 0, 0

    def direct_with(self, author):
        return f"3{author[1:]}"

    def room_number(self, number):
        return f"57{number:016}"

    def drop(self, *, resumable):
        """Asks the bot to reconnect, and returns what lets it back in."""

        async def dropping():
            socket, self._socket = self._socket, None
            self._session = self._session if resumable else None
            self._is_open.clear()
            await socket.send_json({"op": 7, "d": None})

        self._run(dropping())
        return lambda: self._loop.call_soon_threadsafe(self._is_open.set)

    def _snowflake(self, at=None):
        self._latest = max(self._latest + 1, int(1000 * (at or time.time()) - _EPOCH_MS) << 22)
        return str(self._latest)

    async def _add(self, text, author, room, reply_to, at=None):
        message = {
            "id": self._snowflake(at),
            "channel_id": room,
            "author": _user(author),
            "content": text,
            "timestamp": datetime.now(UTC).isoformat(),
            "edited_timestamp": None,
            "type": 19 if reply_to else 0,
            **dict.fromkeys(("tts", "mention_everyone", "pinned"), False),
            **{name: [] for name in ("mentions", "mention_roles", "attachments", "embeds")},
        }
        if reply_to:
            message["message_reference"] = {"type": 0, "message_id": reply_to, "channel_id": room}
        self._history[room][message["id"]] = message
        # Only the gateway's copy says which server it is in.
        if room.startswith("3"):
            await self._dispatch("MESSAGE_CREATE", message, _DIRECT_MESSAGES)
        else:
            shown = {"guild_id": _GUILD, "content": text if self._intents & _CONTENT else ""}
            shown["member"] = {"roles": [], "joined_at": message["timestamp"], "flags": 0}
            await self._dispatch("MESSAGE_CREATE", message | shown, _GUILD_MESSAGES)
        return message

    async def _say(self, text, author, room, reply_to, at):
        return (await self._add(text.replace("@mind", f"<@{_BOT}>"), author, room, reply_to, at))[
            "id"
        ]

    async def _press(self, post, command, author):
        assert post.has_buttons
        press = {"id": self._snowflake(), "application_id": _BOT, "type": 3, "token": "press"}
        press |= {"version": 1, "attachment_size_limit": 10**7, "user": _user(author)}
        press |= {"channel_id": post.room, "channel": self._direct(author)}
        press["message"] = self._history[post.room][post.id]
        press["data"] = {"custom_id": command, "component_type": 2}
        await self._dispatch("INTERACTION_CREATE", press)

    async def _react(self, post, emoji, author):
        reaction = {"user_id": author, "channel_id": post.room, "message_id": post.id}
        reaction |= {"emoji": {"id": None, "name": emoji}, "burst": False, "type": 0}
        await self._dispatch("MESSAGE_REACTION_ADD", reaction, _DIRECT_REACTIONS)

    async def _dispatch(self, event, data, intent=0):
        if self._session and self._intents & intent == intent:
            self._events.append({"op": 0, "t": event, "s": len(self._events) + 1, "d": data})
            if self._socket is not None:
                with suppress(ConnectionError):
                    await self._socket.send_json(self._events[-1])

    def _direct(self, user):
        return {"id": self.direct_with(user), "type": 1, "recipients": [_user(user)]}

    def _routes(self):
        def route(method, path, handler):
            async def checked(request):
                if request.headers.get("Authorization") != f"Bot {self.token}":
                    return _json({"message": "401: Unauthorized", "code": 0}, 401)
                if request.match_info.get("room") == self.unlisted:
                    return _json({"message": "Missing Access", "code": 50001}, 403)
                return await handler(request)

            return web.route(method, self.api_path + path, checked)

        return [
            route("GET", "/users/@me", self._me),
            route("GET", "/oauth2/applications/@me", self._application),
            route("GET", "/gateway/bot", self._gateway_address),
            route("POST", "/users/@me/channels", self._open_direct),
            route("GET", "/channels/{room}/messages", self._messages),
            route("POST", "/channels/{room}/messages", self._create),
            web.post(self.api_path + "/interactions/{id}/{token}/callback", self._answer_press),
            web.get("/", self._gateway),
        ]

    async def _me(self, request):
        return _json(_user(_BOT))

    async def _application(self, request):
        facts = {"id": _BOT, "name": "mind", "description": "", "icon": None, "verify_key": ""}
        facts |= {"bot_public": False, "bot_require_code_grant": False, "owner": _user(self.owner)}
        return _json(facts | {"flags": _MAY_READ_CONTENT * self.may_read_content})

    async def _gateway_address(self, request):
        limit = {"total": 1000, "remaining": 1000, "reset_after": 0, "max_concurrency": 1}
        url = self.url.replace("http", "ws")
        return _json({"url": url, "shards": 1, "session_start_limit": limit})

    async def _open_direct(self, request):
        return _json(self._direct(str((await request.json())["recipient_id"])))

    async def _messages(self, request):
        messages, limit = self._history[request.match_info["room"]], int(request.query["limit"])
        if after := request.query.get("after"):
            return _json([m for n, m in messages.items() if int(n) > int(after)][:limit][::-1])
        return _json(list(messages.values())[::-1][:limit])

    def _count_post(self, room):
        """The headers of that room's bucket, and the seconds to wait if it was empty."""
        ends, used = self._windows.get(room, (0, 0))
        if ends <= (at := time.time()):
            ends, used = at + self.window_seconds, 0
        self._windows[room] = ends, used + 1
        self.overruns += (is_over := used >= self.bucket_size)
        headers = {
            "X-RateLimit-Bucket": "posts",
            "X-RateLimit-Limit": str(self.bucket_size),
            "X-RateLimit-Remaining": str(max(self.bucket_size - used - 1, 0)),
            "X-RateLimit-Reset": str(ends),
            "X-RateLimit-Reset-After": str(ends - at),
        }
        return headers, is_over and ends - at

    async def _create(self, request):
        given, room = await request.json(), request.match_info["room"]
        headers, left = self._count_post(room)
        if seconds := self._limit() or left:
            headers |= {"Retry-After": str(ceil(seconds)), "X-RateLimit-Scope": "user"}
            told = {"message": "Slow down.", "retry_after": seconds, "global": False}
            return _json(told, 429, **headers)
        text, nonce = given["content"], given["nonce"]
        if not 0 < len(text) <= 2000 or len(nonce) > 25:
            return _json({"message": "Invalid Form Body", "code": 50035}, 400)
        assert given["flags"] & _SUPPRESS_EMBEDS
        assert given["allowed_mentions"] == {"parse": []}
        if not (given.get("enforce_nonce") and nonce in self._by_nonce):
            reply = given.get("message_reference", {}).get("message_id")
            self._by_nonce[nonce] = sent = await self._add(text, _BOT, room, reply and str(reply))
            shown = re.sub(r"\\(.)", r"\1", text)
            buttons = bool(given.get("components"))
            live = _FENCED.sub("", text)
            self.posts.append(Post(sent["id"], room, shown, live, reply and str(reply), buttons))
        return _json(self._by_nonce[nonce], **headers)

    async def _answer_press(self, request):
        self.answered_presses.append(number := request.match_info["id"])
        return _json({"interaction": {"id": number, "type": 3}})

    async def _gateway(self, request):
        await self._is_open.wait()
        await (socket := web.WebSocketResponse()).prepare(request)
        try:
            await socket.send_json({"op": 10, "d": {"heartbeat_interval": 41_250}})
            async for frame in socket:
                await self._obey(socket, **json.loads(frame.data))
        finally:
            if self._socket is socket:
                self._socket = None
        return socket

    async def _obey(self, socket, op, d):
        if op == 1:
            await socket.send_json({"op": 11})
        elif op == 6:
            await self._resume(socket, d["session_id"], d["seq"])
        elif d["intents"] & _CONTENT and not self.may_read_content:
            await socket.close(code=4014)
        else:
            self.sessions += 1
            self._session, self._events = f"s{self.sessions}", []
            self._socket, self._intents = socket, d["intents"]
            ready = {"v": 10, "user": _user(_BOT), "guilds": [{"id": _GUILD, "unavailable": True}]}
            ready |= {
                "session_id": self._session,
                "resume_gateway_url": self.url.replace("http", "ws"),
            }
            await self._dispatch("READY", ready | {"application": {"id": _BOT, "flags": 0}})

    async def _resume(self, socket, session, seen):
        if session != self._session:
            await socket.send_json({"op": 9, "d": False})
            return
        # More may come while these are sent.
        while seen < len(self._events):
            await socket.send_json(self._events[seen])
            seen += 1
        self._socket = socket
        await self._dispatch("RESUMED", {})
