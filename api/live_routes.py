"""The live socket, and the snapshot that a crowd polls instead."""

from functools import lru_cache
from typing import Annotated, Final

from fastapi import APIRouter, Query, Request, Response, WebSocket
from starlette.types import ASGIApp, Receive, Scope, Send

from api.live.feed import WORLD_SECONDS, Feed
from api.live.hub import Hub, Message
from api.server import WIRE
from api.world import TheWorld
from contract.live import Snapshot

SNAPSHOT_PATH: Final = "/v1/snapshot"
_TRY_AGAIN_LATER: Final = 1013

router = APIRouter(tags=["live"])


@router.websocket("/v1/live")
async def live(
    socket: WebSocket,
    world: TheWorld,
    stream: Annotated[str | None, Query(max_length=50)] = None,
    after: int | None = None,
) -> None:
    hub = world.feed.hub
    await world.feed.current()
    await socket.accept()
    if hub.observers >= world.settings.observatory.observers:
        await socket.send_json({"type": "crowded", "poll": SNAPSHOT_PATH, "seconds": WORLD_SECONDS})
        return await socket.close(_TRY_AGAIN_LATER)
    with hub.serving(socket.scope["extensions"][WIRE], stream, after):
        while (await socket.receive())["type"] != "websocket.disconnect":
            pass


@router.get(SNAPSHOT_PATH, response_model=Snapshot, responses={304: {"description": "Unchanged."}})
async def get_snapshot(world: TheWorld, request: Request) -> Response:
    """The state that `WS /v1/live` starts with. Any cache may keep it for a second."""
    await world.feed.current()
    # A copy, since middleware adds to the headers of what passes through it.
    answer = _answer(world.feed.hub, request.scope)
    return Response(answer.body, answer.status_code, answer.headers)


class SnapshotShortcut:
    """Answers a crowd from memory, ahead of routing, which would cost ten times as much."""

    def __init__(self, app: ASGIApp, feed: Feed) -> None:
        self._app = app
        self._feed = feed

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        polling = scope.get("method") == "GET" and scope["path"] == SNAPSHOT_PATH
        if not (polling and self._feed.recent):
            return await self._app(scope, receive, send)
        await _answer(self._feed.hub, scope)(scope, receive, send)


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
