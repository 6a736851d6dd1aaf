"""The api on a real port, for real clients, and a committee that sits when a test says so."""

import asyncio
import time
from contextlib import asynccontextmanager
from dataclasses import dataclass

from api.app import make_app
from api.world import World
from contract.steps import DecisionRef
from domains.decisions.queries import open_decisions, read_decision
from domains.decisions.steps import DecisionSteps
from human42.stack.address import Address, publish_deployment
from human42.stack.ports import free_port
from substrate.db.log import now
from substrate.settings.folders import OWNER_SECRET, write_private
from tests.support.provider import scores, usual_reply
from tests.support.stepped_world import SteppedWorld, see_through, stepped_world
from tests.support.store import scripted_settings
from tests.support.visits import on_a_port


def favouring(winner):
    return lambda call: scores(call, lambda option: 8 if option == winner else -2)


def slowly(call):
    """So that there is progress to report."""
    time.sleep(0.15)
    return usual_reply(call)


async def soon(check):
    """The first truthy result. The limit only ends a test that hangs."""
    async with asyncio.timeout(60):
        while not (result := await check()):
            await asyncio.sleep(0.02)
    return result


@dataclass
class ServedApi:
    room: SteppedWorld
    url: str
    world: World | None = None

    @property
    def token(self):
        return self.room.store.folders.secret(OWNER_SECRET)

    async def waiting(self):
        """Returns the oldest open decision, once there is one."""

        async def read():
            async with self.room.store.owner.autocommit() as connection:
                return await open_decisions(connection)

        return (await soon(read))[0]

    async def decide(self):
        steps = DecisionSteps(self.room.store.broker, self.room.broker)
        await see_through(steps, DecisionRef(decision=(decision := await self.waiting())))
        return decision

    async def answered(self, asking):
        """What the client gets, while the committee sits once."""
        deciding = asyncio.create_task(self.decide())
        try:
            reply = await asking
        except BaseException:
            deciding.cancel()
            raise
        await asyncio.wait_for(deciding, 60)
        return reply

    async def asked(self):
        return len(await self.room.store.events("decision.asked"))

    async def read(self, decision):
        async with self.room.store.owner.snapshot() as connection:
            return (await read_decision(connection, decision, self.url)).wire()

    def publish_address(self):
        """So that a command finds this as its world."""
        store, nowhere = self.room.store, f"127.0.0.1:{free_port()}"
        write_private(store.folders.login("owner"), store.logins["owner"])
        address = Address(
            configured_at=now(),
            url=self.url,
            local_url=self.url,
            temporal_address=nowhere,
            temporal_namespace="minds",
            gate_address=nowhere,
        )
        publish_deployment(store.folders, address)
        return address


@asynccontextmanager
async def served_api(store, provider, wrapped=lambda app: app):
    settings = scripted_settings(
        provider.url, observatory={"port": (port := free_port())}, committee={"seats": 3}
    )
    async with stepped_world(store, settings) as room:
        world = World.of(store.api, store.owner, settings, store.folders)
        async with on_a_port(wrapped(make_app(world)), port):
            yield ServedApi(room, world.site, world)


@asynccontextmanager
async def served_market(market):
    async with on_a_port(market.app) as port:
        yield ServedApi(market.room, f"http://127.0.0.1:{port}")
