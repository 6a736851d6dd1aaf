"""The public side on a test's own database: called directly, or served on a real port."""

import asyncio
import socket
from contextlib import asynccontextmanager

import httpx2

from api.app import make_app
from api.live.feed import DIFF_SECONDS
from api.server import make_server
from api.world import World
from tests.support.store import scripted_settings
from workers.loops import Loop, looping


def visiting(store, address="192.0.2.1", **sections):
    app = make_app(World.of(store.api, store.owner, scripted_settings(**sections), store.folders))
    transport = httpx2.ASGITransport(app, client=(address, 1), raise_app_exceptions=False)
    return httpx2.AsyncClient(transport=transport, base_url="http://mind.test")


@asynccontextmanager
async def served(store, **sections):
    """Yields the world that the routes see, and their port."""
    world = World.of(store.api, store.owner, scripted_settings(**sections), store.folders)
    async with on_a_port(make_app(world)) as port, looping(Loop(world.feed.keep_up, DIFF_SECONDS)):
        yield world, port


@asynccontextmanager
async def on_a_port(app, port=0):
    listener = socket.create_server(("127.0.0.1", port))
    server = make_server(app)
    serving = asyncio.create_task(server.serve([listener]))
    try:
        yield listener.getsockname()[1]
    finally:
        server.should_exit = True
        await serving


def send(client, text, **options):
    return client.post("/v1/thoughts", json={"text": text}, **options)


async def sent(client, text):
    """The new thought's id."""
    return (await send(client, text)).raise_for_status().json()["id"]


def failure(response):
    assert list(response.json()) == ["error"]
    return response.status_code, response.json()["error"]["code"]


def patched(target, patch):
    """RFC 7386, as any client would write it."""
    if not isinstance(patch, dict):
        return patch
    base = target if isinstance(target, dict) else {}
    merged = base | {name: patched(base.get(name), value) for name, value in patch.items()}
    return {name: value for name, value in merged.items() if value is not None}
