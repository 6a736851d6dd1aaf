"""Two servers that send each line of their input to all observers: ours, and a plain loop."""

import asyncio
import json
import sys
from collections.abc import AsyncIterator
from dataclasses import replace
from pathlib import Path

import uvicorn
import uvloop
from starlette.types import Receive, Scope, Send
from starlette.websockets import WebSocket

from api.app import make_app
from api.live.feed import Feed
from api.server import make_server
from api.world import World
from benchmarks.processes import HOST
from substrate.db.database import Database
from substrate.settings.folders import Folders
from tests.support.store import scripted_settings
from tests.support.visits import patched


class _Replayed(Feed):
    async def current(self) -> None:
        """The states come from a recording, so no database is read."""


async def ours(port: int, home: Path) -> None:
    # Every observer comes from one address.
    settings = scripted_settings(observatory={"connections_per_address": 10**6})
    unused, folders = Database("postgresql://"), Folders(home, home)
    feed = _Replayed(unused, folders)
    app = make_app(replace(World.of(unused, unused, settings, folders), feed=feed))

    async def publish() -> None:
        state = {}
        async for line in _lines():
            state = patched(state, json.loads(line)["patch"])
            feed.hub.publish(state)

    await asyncio.gather(make_server(app, host=HOST, port=port).serve(), publish())


async def plain(port: int) -> None:
    sockets: set[WebSocket] = set()

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        socket = WebSocket(scope, receive, send)
        await socket.accept()
        sockets.add(socket)
        await socket.receive()
        sockets.discard(socket)

    async def publish() -> None:
        async for line in _lines():
            for socket in list(sockets):
                await socket.send_text(line)

    config = uvicorn.Config(app, host=HOST, port=port, lifespan="off", log_level="warning")
    await asyncio.gather(uvicorn.Server(config).serve(), publish())


async def _lines() -> AsyncIterator[str]:
    reader = asyncio.StreamReader(limit=2**24)
    protocol = asyncio.StreamReaderProtocol(reader)
    await asyncio.get_running_loop().connect_read_pipe(lambda: protocol, sys.stdin)
    async for line in reader:
        yield line.decode().rstrip("\n")


if __name__ == "__main__":
    kind, port, home = sys.argv[1:]
    uvloop.run(ours(int(port), Path(home)) if kind == "ours" else plain(int(port)))
