"""What the stand-ins for chat platforms share, and how a test plays the people on one."""

import asyncio
import threading
import time
from dataclasses import dataclass, field

from aiohttp import web

from tests.support.outside import saved


@dataclass
class Post:
    """A message of the bot's."""

    id: str
    room: str
    # What a reader sees.
    text: str
    # The part of that in which the platform would act on a mention, a link or markup.
    live: str
    reply_to: str | None
    has_buttons: bool
    at: float = field(default_factory=time.time)


class StandIn:
    """A server on loopback, on a thread of its own. `say`, `press` and `react` are a person's."""

    def __init__(self):
        self.posts = []
        # Seconds that the next posts are each told to wait, and when each post was tried.
        self.limits, self.tries = [], []
        self.is_down = False
        # How many of the next posts arrive, and are answered with an error all the same.
        self.lost_replies = 0
        self._loop = asyncio.new_event_loop()

    def __enter__(self):
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self.url = self._run(self._start())
        return self

    def __exit__(self, *exception):
        self._run(self._runner.cleanup())
        self._loop.call_soon_threadsafe(self._loop.stop)

    def settings(self, home, **changed):
        token_file = saved(home, f"{self.name}.token", self.token)
        usual = {"token_file": token_file, "owner": self.owner, "rooms": [self.shared]}
        return usual | {"api_url": f"{self.url}{self.api_path}"} | changed

    def say(self, text, *, author=None, room=None, reply_to=None, seconds_ago=0):
        author = author or self.owner
        at = time.time() - seconds_ago
        return self._run(self._say(text, author, room or self.direct_with(author), reply_to, at))

    def press(self, post, command, *, author=None):
        self._run(self._press(post, command, author or self.owner))

    def react(self, post, emoji, *, author=None):
        self._run(self._react(post, emoji, author or self.owner))

    def _run(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result(30)

    def _limit(self):
        self.tries.append(time.monotonic())
        return self.limits.pop(0) if self.limits else None

    async def _start(self):
        @web.middleware
        async def unless_down(request, handler):
            if self.is_down:
                return web.Response(status=503)
            # Read first: a test that has seen this post may set it again before the reply.
            before, is_lost = len(self.posts), self.lost_replies > 0
            response = await handler(request)
            if is_lost and request.method == "POST" and len(self.posts) > before:
                self.lost_replies -= 1
                return web.Response(status=503)
            return response

        app = web.Application(middlewares=[unless_down])
        app.add_routes(self._routes())
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.05)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        return f"http://127.0.0.1:{self._runner.addresses[0][1]}"
