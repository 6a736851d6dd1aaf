"""The live socket, and the snapshot that a crowd polls instead."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response, WebSocket

from api.live.serving import LIVE_PATH, SNAPSHOT_PATH, serve_observer, snapshot_response
from api.world import TheWorld
from contract.live import Snapshot

router = APIRouter(tags=["live"])


@router.websocket(LIVE_PATH)
async def live(
    socket: WebSocket,
    world: TheWorld,
    stream: Annotated[str | None, Query(max_length=50)] = None,
    after: int | None = None,
) -> None:
    await world.feed.current()
    most = world.settings.observatory.observers
    await serve_observer(socket, world.feed.hub, most, stream, after)


@router.get(SNAPSHOT_PATH, response_model=Snapshot, responses={304: {"description": "Unchanged."}})
async def get_snapshot(world: TheWorld, request: Request) -> Response:
    """The state that `WS /v1/live` starts with. Any cache may keep it for a second."""
    await world.feed.current()
    return snapshot_response(world.feed.hub, request.scope)
