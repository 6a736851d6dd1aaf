"""Shows the owner Temporal's UI, which has no sign-in of its own."""

from functools import cache
from typing import Final

import httpx2
from fastapi import APIRouter, Request, Response

from api.access.owner import COOKIE, Bearer, Owner, at_console, holds_session, is_owner_token
from api.origin import refuse_other_sites
from api.world import TheWorld, World
from contract.errors import NotFound, Unavailable
from substrate.settings.setup import TEMPORAL_UI_PATH, read_temporal_ui

_PASSED_ON: Final = ("accept", "content-type", "x-csrf-token", "sec-fetch-site")
_PASSED_BACK: Final = ("content-type", "location", "set-cookie")
_ITS_COOKIE: Final = "_csrf"
_HEADERS: Final = {
    "cache-control": "private, no-cache",
    "content-security-policy": "default-src 'self' 'unsafe-inline' data: blob:; "
    "frame-ancestors 'self'",
}
# It waits up to a minute for a workflow's next event.
_TIMEOUT_SECONDS: Final = 90

router = APIRouter()


def upstream_of(world: World) -> str | None:
    return world.settings.temporal_ui_upstream or read_temporal_ui(world.folders)


@router.api_route(TEMPORAL_UI_PATH + "{rest:path}", methods=["GET", "POST", "PUT", "DELETE"])
async def temporal_ui(rest: str, request: Request, world: TheWorld, bearer: Bearer) -> Response:
    """Its requests carry its own token against forgery, in place of the console's."""
    owner = Owner(world) if bearer and is_owner_token(world, bearer.credentials) else None
    if await holds_session(world, session := request.cookies.get(COOKIE, "")):
        owner = Owner(world, session)
    await at_console(owner, world)
    if request.method != "GET":
        refuse_other_sites(request, world.site)
    if (upstream := upstream_of(world)) is None:
        raise NotFound("This world has no Temporal UI here.", "Set temporal_ui_url to yours.")
    root = world.settings.observatory.root_path
    sent = {name: request.headers[name] for name in _PASSED_ON if name in request.headers}
    if token := request.cookies.get(_ITS_COOKIE):
        sent["cookie"] = f"{_ITS_COOKIE}={token}"
    path = f"{root}{TEMPORAL_UI_PATH}{rest or '/'}"
    try:
        address = httpx2.URL(upstream, path=path, query=request.url.query.encode() or None)
        answer = await _client().send(
            httpx2.Request(request.method, address, headers=sent, content=await request.body())
        )
    except httpx2.InvalidURL:
        raise NotFound("Temporal's UI has no such page.", "Follow a link in the console.") from None
    except httpx2.HTTPError:
        raise Unavailable("Temporal's UI is not answering.", "Try again in a moment.") from None
    response = Response(answer.content, answer.status_code, _HEADERS)
    for name, value in answer.headers.multi_items():
        if name in _PASSED_BACK:
            # The root path is put back on the way out.
            response.headers.append(name, value.removeprefix(root))
    return response


@cache
def _client() -> httpx2.AsyncClient:
    return httpx2.AsyncClient(timeout=_TIMEOUT_SECONDS, trust_env=False)
