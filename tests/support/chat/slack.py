"""A stand-in for Slack's Web API and Socket Mode. With no socket open, it drops events."""

import itertools
import json
import time
from collections import defaultdict
from contextlib import suppress

from aiohttp import web

from tests.support.chat.platform import Post, StandIn
from tests.support.outside import saved

_BOT = "U0BOT"
_PAGE_MAX = 100
_NAMES = {"👍": "+1::skin-tone-3", "👎": "-1", "🎉": "tada"}


def _failure(reason):
    return {"ok": False, "error": reason}


class Slack(StandIn):
    name, api_path, token, app_token = "slack", "/api", "xoxb-s3cret", "xapp-s3cret"
    owner, member, shared, unlisted = "U0OWNER", "U0MEMBER", "C0SHARED", "C0UNLISTED"

    def __init__(self):
        super().__init__()
        # By envelope, those that have not been acknowledged. Each new socket is sent them again.
        self.unacknowledged = {}
        self._history = defaultdict(dict)
        self._numbers = itertools.count(1)
        self._socket = None
        self._latest = 0

    def settings(self, home, **changed):
        app_token_file = saved(home, "slack-app.token", self.app_token)
        return super().settings(home, **{"app_token_file": app_token_file} | changed)

    def direct_with(self, author):
        return f"D{author}"

    def room_number(self, number):
        return f"C7{number:05}"

    def refresh(self):
        """As Slack asks every few hours."""
        self._run(self._socket.send_json({"type": "disconnect", "reason": "refresh_requested"}))

    def send(self, markup, **fields):
        """A message of the owner's, as Slack has marked it up."""
        message = {"type": "message", "user": self.owner, "text": markup, "ts": self._stamp()}
        self._run(self._event(self._add(self.direct_with(self.owner), message | fields, None)))

    def _stamp(self, at=None):
        self._latest = max(self._latest + 2e-6, at or time.time())
        return f"{self._latest:.6f}"

    def _add(self, room, message, reply_to):
        if reply_to:
            root = self._history[room][self._history[room][reply_to].get("thread_ts", reply_to)]
            root |= {"thread_ts": root["ts"], "latest_reply": message["ts"]}
            message["thread_ts"] = root["ts"]
        self._history[room][message["ts"]] = message
        kind = "im" if room.startswith("D") else "channel"
        return message | {"channel": room, "channel_type": kind}

    async def _say(self, text, author, room, reply_to, at):
        text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
        text = text.replace("@mind", f"<@{_BOT}>")
        message = {"type": "message", "user": author, "text": text, "ts": self._stamp(at)}
        await self._event(self._add(room, message, reply_to))
        return message["ts"]

    async def _press(self, post, command, author):
        assert post.has_buttons
        press = {"type": "button", "action_id": command, "action_ts": self._stamp()}
        payload = {"type": "block_actions", "user": {"id": author}, "channel": {"id": post.room}}
        payload |= {"message": self._history[post.room][post.id], "actions": [press]}
        await self._send("interactive", payload)

    async def _react(self, post, emoji, author):
        item = {"type": "message", "channel": post.room, "ts": post.id}
        reaction = {"type": "reaction_added", "user": author, "reaction": _NAMES[emoji]}
        await self._event(reaction | {"item": item, "event_ts": self._stamp()})

    async def _event(self, event):
        await self._send("events_api", {"type": "event_callback", "event": event})

    async def _send(self, kind, payload):
        if self._socket is not None:
            envelope = {"envelope_id": f"e{next(self._numbers)}", "type": kind, "payload": payload}
            self.unacknowledged[envelope["envelope_id"]] = envelope
            with suppress(ConnectionError):
                await self._socket.send_json(envelope)

    def _routes(self):
        return [web.route("*", "/api/{method}", self._call), web.get("/link", self._link)]

    async def _link(self, request):
        await (socket := web.WebSocketResponse()).prepare(request)
        self._socket = socket
        try:
            await socket.send_json({"type": "hello", "num_connections": 1})
            for envelope in list(self.unacknowledged.values()):
                await socket.send_json(envelope | {"retry_attempt": 1})
            async for frame in socket:
                self.unacknowledged.pop(json.loads(frame.data)["envelope_id"], None)
        finally:
            if self._socket is socket:
                self._socket = None
        return socket

    async def _call(self, request):
        method = request.match_info["method"].replace(".", "_")
        wanted = self.app_token if method == "apps_connections_open" else self.token
        if request.headers.get("Authorization") != f"Bearer {wanted}":
            return web.json_response(_failure("invalid_auth"))
        if method == "chat_postMessage" and (seconds := self._limit()):
            wait = {"Retry-After": str(seconds)}
            return web.json_response(_failure("ratelimited"), status=429, headers=wait)
        is_json = request.content_type == "application/json" and request.can_read_body
        given = dict(request.query) | dict(await (request.json() if is_json else request.post()))
        if given.get("channel") == self.unlisted:
            return web.json_response(_failure("not_in_channel"))
        return web.json_response({"ok": True} | await getattr(self, method)(given))

    async def auth_test(self, given):
        return {"user_id": _BOT, "user": "mind", "team_id": "T0", "bot_id": "B0"}

    async def apps_connections_open(self, given):
        return {"url": f"{self.url.replace('http', 'ws')}/link"}

    async def conversations_open(self, given):
        return {"channel": {"id": self.direct_with(given["users"])}}

    async def conversations_history(self, given):
        messages = self._history[given["channel"]].values()
        return self._page(
            [m for m in messages if m.get("thread_ts", m["ts"]) == m["ts"]][::-1], given
        )

    async def conversations_replies(self, given):
        messages = self._history[given["channel"]].values()
        return self._page([m for m in messages if m.get("thread_ts") == given["ts"]], given)

    def _page(self, messages, given):
        found = [m for m in messages if float(m["ts"]) > float(given.get("oldest", 0))]
        start = int(given.get("cursor", 0))
        end = start + min(int(given["limit"]), _PAGE_MAX)
        more = {"next_cursor": str(end) if end < len(found) else ""}
        return {
            "messages": found[start:end],
            "has_more": end < len(found),
            "response_metadata": more,
        }

    async def chat_postMessage(self, given):
        rich = [block for block in given["blocks"] if block["type"] == "rich_text"]
        actions = [block for block in given["blocks"] if block["type"] == "actions"]
        assert rich + actions == given["blocks"]
        leaves = [leaf for b in rich for part in b["elements"] for leaf in part["elements"]]
        if len(given["blocks"]) > 50 or not all(e.get("text") or e.get("url") for e in leaves):
            return _failure("invalid_blocks")
        assert (given["unfurl_links"], given["unfurl_media"]) == (False, False)
        text = "\n".join(leaf.get("text") or leaf["url"] for leaf in leaves)
        live = "\n".join([given["text"], *(str(e) for e in leaves if e["type"] != "text")])
        room, thread, ts = given["channel"], given.get("thread_ts"), self._stamp()
        message = {"type": "message", "user": _BOT, "bot_id": "B0", "text": given["text"], "ts": ts}
        event = self._add(room, message | {"blocks": given["blocks"]}, thread)
        self.posts.append(Post(ts, room, text, live, thread, bool(actions)))
        await self._event(event)
        return {"channel": room, "ts": ts}
