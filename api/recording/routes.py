"""Plays a recording: a researcher's own, or the one that a world shows while it wakes."""

import asyncio
from functools import cache
from pathlib import Path
from typing import Annotated, Final

from fastapi import APIRouter, FastAPI, Query, Response
from fastapi.responses import HTMLResponse
from starlette.middleware.gzip import GZipMiddleware
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from api import renderer
from api.errors import handle_errors
from api.pages.site import hues
from api.policy import SecurityHeaders
from api.recording.playback import Playback
from api.render import page
from contract.live import LiveState
from contract.text import Untrusted
from domains.research.bundle.reading import Bundle

SHIPPED: Final = Path(__file__).parents[2] / "fixtures" / "recording.zip"

At = Annotated[int, Query(ge=0, lt=2**53)]

router = APIRouter()


@router.get("/recording.json")
async def shipped_part(at: At = 0) -> Response:
    return Response((await asyncio.to_thread(_shipped)).part_at(at), media_type="application/json")


def make_player(playback: Playback, speed: float) -> ASGIApp:
    app = FastAPI(openapi_url=None)

    @app.get("/")
    async def stage() -> HTMLResponse:
        state = LiveState.model_validate(playback.first_state)
        return page("recording", state=state, speed=speed, blank=Untrusted(" "))

    @app.get("/recording.json")
    async def part(at: At = 0) -> Response:
        return Response(playback.part_at(at), media_type="application/json")

    app.include_router(renderer.stock)
    app.get("/static/hues.css")(hues)
    app.mount("/static", StaticFiles(packages=[("api", "static")]))
    handle_errors(app)
    app.add_middleware(GZipMiddleware)
    return SecurityHeaders(app)


@cache
def _shipped() -> Playback:
    return Playback(Bundle(SHIPPED))
