"""Puts the routes and the pages together, behind the limits and checks that all of them share."""

import warnings
from functools import partial
from importlib.metadata import version

from fastapi import FastAPI
from pydantic.warnings import UnsupportedFieldAttributeWarning
from starlette.middleware.gzip import GZipMiddleware
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from api import changes, decision_pages, decisions, legibility, reading, renderer, sources, thoughts
from api import live_routes as live
from api.billing import routes as money
from api.completions import routes as completions
from api.credentials import is_signed_in
from api.errors import DOCUMENTED_ERRORS, handle_errors
from api.form_posts import FormPosts
from api.live.serving import SnapshotShortcut
from api.mcp import routes as mcp
from api.owner import routes as owner
from api.pages import agents, home, incidents, journal, site, thought
from api.policy import SecurityHeaders
from api.recording import routes as recording
from api.request_limits import RequestLimits
from api.site_frame import SiteFrame
from api.tracing import RequestTracing
from api.world import World


def make_app(world: World) -> ASGIApp:
    # FastAPI causes this and silences it, but not for our shapes, whose schemas are built later.
    warnings.filterwarnings("ignore", category=UnsupportedFieldAttributeWarning)
    observatory = world.settings.observatory
    app = FastAPI(
        title="Human42",
        summary="One persistent, public mind made of about a hundred LLM agents.",
        version=version("human42"),
        responses=DOCUMENTED_ERRORS,
        # Both viewers load their scripts from an outside CDN. /docs is a page of our own.
        docs_url=None,
        redoc_url=None,
        servers=[{"url": observatory.root_path}] if observatory.root_path else None,
    )
    app.state.world = world
    for routes in (thoughts, changes, decisions, completions, reading, legibility, live):
        app.include_router(routes.router)
    for pages in (home, thought, decision_pages, agents, journal, site, incidents, recording):
        app.include_router(pages.router, include_in_schema=False)
    app.include_router(changes.pages, include_in_schema=False)
    app.include_router(renderer.router, include_in_schema=False)
    app.include_router(incidents.routes)
    app.include_router(mcp.router, include_in_schema=False)
    owner.add_console(app)
    money.add_money(app, world)
    sources.add_webhooks(app, world)
    app.mount("/static", StaticFiles(packages=[("api", "static")]))
    handle_errors(app)
    app.add_middleware(FormPosts, world=world)
    app.add_middleware(GZipMiddleware, compresslevel=6)
    app.add_middleware(
        RequestLimits,
        connections_per_address=observatory.connections_per_address,
        is_signed_in=partial(is_signed_in, world),
    )
    app.add_middleware(
        ProxyHeadersMiddleware,
        trusted_hosts=[str(network) for network in observatory.trusted_proxies],
    )
    return SiteFrame(SnapshotShortcut(RequestTracing(SecurityHeaders(app)), world.feed), world)
