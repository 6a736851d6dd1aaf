"""A real api, gate and relay in the test's process, each of which can be taken away."""

import asyncio
import time
from contextlib import AsyncExitStack, asynccontextmanager

import httpx2

from api.app import make_app
from api.live.feed import DIFF_SECONDS
from api.relay.app import Relay, make_relay_app
from api.relay.gate_service import RelayService
from api.relay.picture import Picture
from api.world import World
from human42.stack.ports import free_port
from substrate.gate.authority import Authority
from substrate.gate.client import open_channel
from substrate.gate.identity import Identity
from substrate.gate.server import make_gate
from substrate.settings.relays import RelayOptions
from tests.support.callers import soon
from tests.support.store import scripted_settings
from tests.support.visits import on_a_port
from workers.loops import Loop, looping
from workers.relay import upkeep


class Relayed:
    """`asked` is every request that reached the api, and `skipped` moves the relay's clock."""

    def __init__(self, store, options, **sections):
        self.store, self.asked, self.skipped = store, [], 0
        self.api_port, self.gate_address = free_port(), f"127.0.0.1:{free_port()}"
        observatory = {"port": self.api_port} | sections.pop("observatory", {})
        self.settings = scripted_settings(observatory=observatory, **sections)
        self.authority = Authority(store.folders.certs)
        self.authority.ensure("gate", "gate")
        picture = Picture(lambda: time.monotonic() + self.skipped)
        self.relay = Relay.of(RelayOptions(**options), picture)
        self.parts = {"api": AsyncExitStack(), "gate": AsyncExitStack()}

    def channel(self, name="edge", duty="relay"):
        return open_channel(self.gate_address, Identity.read(self.authority.ensure(name, duty)))

    async def start(self, part):
        await {"api": self._start_api, "gate": self._start_gate}[part](self.parts[part])

    async def stop(self, part):
        await self.parts[part].aclose()
        await self.until(lambda: not self.relay.picture.in_touch)

    async def until(self, check):
        async def look():
            return check()

        await soon(look)

    async def in_touch(self):
        await self.until(lambda: self.relay.picture.in_touch)

    async def _start_api(self, stack):
        store = self.store
        world = World.of(store.api, store.owner, self.settings, store.folders)
        app = make_app(world)

        async def noting(scope, receive, send):
            self.asked.append(scope)
            await app(scope, receive, send)

        await stack.enter_async_context(on_a_port(noting, self.api_port))
        await stack.enter_async_context(looping(Loop(world.feed.keep_up, DIFF_SECONDS)))

    async def _start_gate(self, stack):
        service = RelayService(self.store.gate, self.settings)
        stack.push_async_callback(service.close)
        await stack.enter_async_context(looping(Loop(service.feed.follow, 0.05)))
        gate = make_gate(self.authority, self.gate_address, {"relay": service.methods})
        await gate.start()
        stack.push_async_callback(gate.stop, None)


@asynccontextmanager
async def relayed(store, options=None, *, with_upkeep=False, **sections):
    made = Relayed(store, options or {}, **sections)
    async with AsyncExitStack() as stack:
        for name, part in made.parts.items():
            await stack.enter_async_context(part)
            await made.start(name)
        channel = await stack.enter_async_context(made.channel())
        stack.callback(asyncio.create_task(made.relay.link.follow(channel)).cancel)
        if with_upkeep:
            await stack.enter_async_context(looping(*upkeep(made.relay, 0.1)))
        made.port = await stack.enter_async_context(on_a_port(make_relay_app(made.relay)))
        for name, port in (("visitor", made.port), ("at_home", made.api_port)):
            client = httpx2.AsyncClient(
                base_url=f"http://127.0.0.1:{port}",
                headers={"accept": "text/html"},
                trust_env=False,
                timeout=60,
            )
            setattr(made, name, await stack.enter_async_context(client))
        await made.in_touch()
        yield made
