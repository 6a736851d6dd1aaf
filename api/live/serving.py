"""Serves a hub to observers, for the api and for a relay: on a socket, or as a snapshot."""

from functools import lru_cache
from typing import Final, Protocol

from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocket

from api.live.feed import WORLD_SECONDS
from api.live.hub import Hub, Message
from api.server import WIRE

LIVE_PATH: Final = "/v1/live"
SNAPSHOT_PATH: Final = "/v1/snapshot"
TRY_AGAIN_LATER: Final = 1013


class Source(Protocol):
    """Whatever fills a hub."""

    hub: Hub

    @property
    def recent(self) -> bool:
        """Whether the hub's snapshot is good enough for a crowd."""


async def serve_observer(
    socket: WebSocket, hub: Hub, most_observers: int, stream: str | None, after: int | None
) -> None:
    await socket.accept()
    if hub.observers >= most_observers:
        await socket.send_json({"type": "crowded", "poll": SNAPSHOT_PATH, "seconds": WORLD_SECONDS})
        return await socket.close(TRY_AGAIN_LATER)
    with hub.serving(socket.scope["extensions"][WIRE], stream, after):
        while (await socket.receive())["type"] != "websocket.disconnect":
            pass


class SnapshotShortcut:
    """Answers a crowd from memory, ahead of routing, which would cost ten times as much."""

    def __init__(self, app: ASGIApp, feed: Source) -> None:
        self._app = app
        self._feed = feed

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        polling = scope.get("method") == "GET" and scope["path"] == SNAPSHOT_PATH
        if not (polling and self._feed.recent):
            return await self._app(scope, receive, send)
        await _answer(self._feed.hub, scope)(scope, receive, send)


def snapshot_response(hub: Hub, scope: Scope) -> Response:
    # A copy, since middleware adds to the headers of what passes through it.
    answer = _answer(hub, scope)
    return Response(answer.body, answer.status_code, answer.headers)


def _answer(hub: Hub, scope: Scope) -> Response:
    asked = dict(scope["headers"])
    tag = f'W/"{hub.stream}-{hub.seq}"'
    if asked.get(b"if-none-match") == tag.encode():
        return _prepared(None, tag, gzipped=False)
    return _prepared(hub.snapshot, tag, gzipped=b"gzip" in asked.get(b"accept-encoding", b""))


@lru_cache(maxsize=3)
def _prepared(snapshot: Message | None, tag: str, *, gzipped: bool) -> Response:
    headers = {
        "cache-control": f"public, max-age={WORLD_SECONDS}",
        "etag": tag,
        "vary": "Accept-Encoding",
        "x-content-type-options": "nosniff",
    }
    if snapshot is None:
        return Response(status_code=304, headers=headers)
    headers["content-type"] = "application/json"
    if gzipped:
        return Response(snapshot.gzipped, headers=headers | {"content-encoding": "gzip"})
    return Response(snapshot.text, headers=headers)
