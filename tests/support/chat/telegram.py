"""A stand-in for Telegram's Bot API."""

import asyncio
import itertools
import json
import time
from contextlib import suppress

from aiohttp import web

from tests.support.chat.platform import Post, StandIn

_BOT = {"id": 42, "is_bot": True, "first_name": "Mind", "username": "mind_bot"}


def _refusal(status, description, **more):
    body = {"ok": False, "error_code": status, "description": description} | more
    return web.json_response(body, status=status)


def _user(number):
    return {"id": int(number), "is_bot": False, "first_name": "Someone"}


def _chat(room):
    return {"id": int(room), "type": "supergroup" if room.startswith("-") else "private"}


class Telegram(StandIn):
    name, api_path, token = "telegram", "", "42:s3cret"
    owner, member, shared, unlisted = "1001", "2002", "-1005000", "-1009999"

    def __init__(self):
        super().__init__()
        # Those that no poll has confirmed.
        self.updates = []
        self.webhook = ""
        self.answered_presses = []
        self._numbers = itertools.count(1)
        self._news = asyncio.Event()
        self._allowed = None

    def direct_with(self, author):
        return author

    def room_number(self, number):
        return f"-100700{number}"

    def replace_bot(self, token):
        """A new bot counts its messages and updates from the start."""
        self.token, self.updates, self._numbers = token, [], itertools.count(1)

    def deliver(self, **update):
        self._run(self._deliver(update))

    async def _deliver(self, update):
        self.updates.append({"update_id": next(self._numbers)} | update)
        self._news.set()

    def message(self, author, room, at=None, **fields):
        stamp = {"message_id": next(self._numbers), "date": int(at or time.time())}
        return stamp | {"chat": _chat(room), "from": _user(author)} | fields

    async def _say(self, text, author, room, reply_to, at):
        message = self.message(author, room, at, text=text)
        if reply_to:
            message["reply_to_message"] = self._earlier(room, reply_to)
        await self._deliver({"message": message})
        return str(message["message_id"])

    def _earlier(self, room, number):
        return {"message_id": int(number), "date": int(time.time()), "chat": _chat(room)}

    async def _press(self, post, command, author):
        assert post.has_buttons
        press = {"id": str(next(self._numbers)), "from": _user(author), "chat_instance": "1"}
        press |= {"message": self._earlier(post.room, post.id), "data": command}
        await self._deliver({"callback_query": press})

    async def _react(self, post, emoji, author):
        change = self._earlier(post.room, post.id) | {"user": _user(author), "old_reaction": []}
        change["new_reaction"] = [{"type": "emoji", "emoji": emoji}]
        # Reactions are sent only to a bot that has asked for them.
        if "message_reaction" in (self._allowed or ()):
            await self._deliver({"message_reaction": change})

    def _routes(self):
        return [web.post("/bot{token}/{method}", self._call)]

    async def _call(self, request):
        if request.match_info["token"] != self.token:
            return _refusal(401, "Unauthorized")
        result = await getattr(self, request.match_info["method"])(await request.post())
        is_refusal = isinstance(result, web.Response)
        return result if is_refusal else web.json_response({"ok": True, "result": result})

    async def getMe(self, given):
        return _BOT | {"id": int(self.token.partition(":")[0])}

    async def getWebhookInfo(self, given):
        return {"url": self.webhook, "has_custom_certificate": False, "pending_update_count": 0}

    async def getChat(self, given):
        if given["chat_id"] in (self.unlisted, self.member):
            return _refusal(400, "Bad Request: chat not found")
        gifts = ("unlimited_gifts", "limited_gifts", "unique_gifts", "premium_subscription")
        return _chat(given["chat_id"]) | {
            "accent_color_id": 0,
            "max_reaction_count": 11,
            "accepted_gift_types": dict.fromkeys((*gifts, "gifts_from_channels"), False),
        }

    async def getUpdates(self, given):
        if self.webhook:
            return _refusal(409, "Conflict: can't use getUpdates method while webhook is active")
        self._allowed = json.loads(given.get("allowed_updates", "null")) or self._allowed
        self.updates = [u for u in self.updates if u["update_id"] >= int(given.get("offset", 0))]
        self._news.clear()
        if not self.updates:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._news.wait(), float(given.get("timeout", 0)))
        return self.updates[:100]

    async def answerCallbackQuery(self, given):
        self.answered_presses.append(given["callback_query_id"])
        return True

    async def sendMessage(self, given):
        if seconds := self._limit():
            return _refusal(429, "Too Many Requests", parameters={"retry_after": seconds})
        room, units = given["chat_id"], given["text"].encode("utf-16-le")
        if room == self.unlisted:
            return _refusal(403, "Forbidden: bot was kicked from the supergroup chat")
        if not given["text"].strip() or len(units) > 2 * 4096:
            return _refusal(400, "Bad Request: message is too long")
        assert "parse_mode" not in given
        assert json.loads(given["link_preview_options"])["is_disabled"]
        live = units
        for entity in json.loads(given.get("entities", "[]"))[::-1]:
            start, end = 2 * entity["offset"], 2 * (entity["offset"] + entity["length"])
            if end > len(units):
                return _refusal(400, "Bad Request: can't parse entities")
            if entity["type"] in ("code", "pre"):
                live = live[:start] + live[end:]
        reply = json.loads(given.get("reply_parameters", "{}")).get("message_id")
        sent = self._earlier(room, next(self._numbers))
        self.posts.append(
            Post(
                str(sent["message_id"]),
                room,
                given["text"],
                live.decode("utf-16-le"),
                reply and str(reply),
                "reply_markup" in given,
            )
        )
        return sent | {"from": _BOT, "text": given["text"]}
