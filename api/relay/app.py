"""A relay's routes. What is not the same for every visitor is left to the mind's own site."""

import re
from dataclasses import dataclass
from http import HTTPStatus
from typing import Annotated, Final, Self
from urllib.parse import quote, urlsplit

from fastapi import FastAPI, Query, Request, Response, WebSocket
from fastapi.responses import JSONResponse, RedirectResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from api.errors import error_response, handle_errors
from api.form_posts import is_form
from api.forms import Posted, read_form
from api.live import serving
from api.policy import POLICY, SecurityHeaders
from api.relay.cache import PageCache
from api.relay.copies import PAGE_SECONDS, letting_forms_go_to
from api.relay.link import Link
from api.relay.picture import Picture
from api.render import OFFERED, Offered, page
from api.request_limits import RequestLimits, address_of
from api.site_frame import without_root
from contract.errors import NotFound, Unavailable
from contract.relay import RELAYED, public_target
from contract.wording import relay_wording as wording
from substrate.settings.relays import RelayOptions

_AT_HOME: Final = re.compile(r"/(account|d|mcp|openapi\.json|owner|pay|t|thanks|v1|yours)(/.*)?")
_UNKEPT: Final = {"cache-control": "no-store"}


@dataclass(frozen=True)
class Relay:
    """All that a relay holds. None of it is on disk."""

    options: RelayOptions
    picture: Picture
    link: Link
    pages: PageCache

    @classmethod
    def of(cls, options: RelayOptions, picture: Picture) -> Self:
        link = Link(picture)
        return cls(options, picture, link, PageCache(picture, link, options.public_url))


def make_relay_app(relay: Relay) -> ASGIApp:
    app, picture = FastAPI(openapi_url=None), relay.picture

    @app.websocket(serving.LIVE_PATH)
    async def live(
        socket: WebSocket,
        stream: Annotated[str | None, Query(max_length=50)] = None,
        after: int | None = None,
    ) -> None:
        if not picture.recent:
            return await socket.close(serving.TRY_AGAIN_LATER)
        await serving.serve_observer(socket, picture.hub, relay.options.observers, stream, after)

    @app.get(serving.SNAPSHOT_PATH)
    async def snapshot(request: Request) -> Response:
        if not picture.recent:
            return _no_copy(request, picture)
        return serving.snapshot_response(picture.hub, request.scope)

    @app.get("/healthz")
    async def health(request: Request) -> Response:
        """Healthy while it has a front page to serve, since serving through outages is its job."""
        if not await relay.pages.get("/"):
            return _no_copy(request, picture)
        degraded = picture.outage and {"status": "degraded", "problems": [picture.outage.notice]}
        return JSONResponse(degraded or {"status": "ok"}, headers=_UNKEPT)

    @app.get("/{rest:path}")
    async def read(request: Request) -> Response:
        path = request.scope["path"].rstrip("/") or "/"
        if not (target := public_target(path, _query(request))):
            if _AT_HOME.fullmatch(path):
                return _sent_home(request, picture, _query(request))
            raise NotFound("There is no such page.", "The routes are described at /docs.")
        if not (copy := await relay.pages.get(target, address_of(request.scope))):
            return _no_copy(request, picture)
        return copy.response(request.headers, _notice(picture, picture.clock() - copy.fetched_at))

    @app.api_route("/{rest:path}", methods=["POST", "PUT", "DELETE"])
    async def write(request: Request) -> Response:
        if not is_form(request.scope):
            return _sent_home(request, picture, _query(request))
        if picture.in_touch:
            return _sent_home(request, picture, RELAYED)
        return await _form_again(request, picture)

    handle_errors(app)
    app.add_middleware(
        RequestLimits,
        connections_per_address=relay.options.connections_per_address,
        is_signed_in=_nobody_is,
    )
    trusted = [str(network) for network in relay.options.trusted_proxies]
    app.add_middleware(ProxyHeadersMiddleware, trusted_hosts=trusted)
    return _under_root(serving.SnapshotShortcut(SecurityHeaders(app), picture), picture)


def _notice(picture: Picture, copy_age_seconds: float) -> str | None:
    """A page can be older than the picture, if nobody asked for it for a while."""
    if outage := picture.outage:
        return wording.outage(outage.missing, max(outage.age_seconds, int(copy_age_seconds)))
    return wording.busy(int(copy_age_seconds)) if copy_age_seconds > 3 * PAGE_SECONDS else None


def _no_copy(request: Request, picture: Picture) -> Response:
    outage = f"{picture.outage.notice} " if picture.outage else ""
    error = Unavailable(f"{outage}{wording.NO_COPY}", wording.TRY_AGAIN)
    response = error_response(error, request.scope)
    response.headers.update(_UNKEPT | dict.fromkeys(("retry-after", "refresh"), str(PAGE_SECONDS)))
    return response


def _sent_home(request: Request, picture: Picture, query: str) -> Response:
    """A 307 keeps the method and the body, and the visitor arrives as themselves."""
    if not picture.terms:
        return _no_copy(request, picture)
    address = picture.terms.site + quote(request.scope["path"]) + (query and f"?{query}")
    return RedirectResponse(address, HTTPStatus.TEMPORARY_REDIRECT, _UNKEPT)


async def _form_again(request: Request, picture: Picture) -> Response:
    """Sent on to a site that is down, the words would end on the browser's own error page."""
    # With one slash before it, a path cannot be read as another site's address.
    action = quote(f"/{request.scope['path'].lstrip('/')}")
    posted, site = Posted(action, await read_form(request)), picture.terms and picture.terms.site
    policy = {"content-security-policy": letting_forms_go_to(site, POLICY)} if site else {}
    return page(
        "relay_form",
        status=HTTPStatus.SERVICE_UNAVAILABLE,
        headers=_UNKEPT | policy,
        posted=posted,
        message=wording.NOT_SENT,
        direct=site and f"{site}{action}?{RELAYED}",
    )


def _query(request: Request) -> str:
    query: bytes = request.scope["query_string"]
    return query.decode(errors="replace")


async def _nobody_is(scope: Scope) -> bool:
    return False


def _under_root(app: ASGIApp, picture: Picture) -> ASGIApp:
    """Home's pages link to its own root path, so a relay serves under the same one."""

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        root = urlsplit(picture.terms.site).path if picture.terms else ""
        token = OFFERED.set(Offered(root_path=root))
        try:
            await app(without_root(scope, root), receive, send)
        finally:
            OFFERED.reset(token)

    return serve
