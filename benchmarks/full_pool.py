"""A world with 2,000 ideas pooled and instant models, which ticks for as long as it is asked."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from contract import events as e
from contract.chain import Event
from substrate.db.database import Database
from substrate.db.log import EventFilter, appending, head_seq, read_events
from tests.support import graduates
from tests.support.load import running_ideas
from tests.support.provider import Provider
from tests.support.world import NO_LIMITS, World, scripted_config

IDEAS: Final = 2000
_PATIENCE_SECONDS: Final = 1800


@dataclass(frozen=True)
class Ticked:
    number: int
    seconds: float


@dataclass
class FullPool:
    world: World
    database: Database
    provider: Provider

    def hold(self) -> None:
        """The open tick stops at its next model call, and the Mind goes on."""
        self.world.command("pause", "--queue", "broker")

    async def ticks(self, count: int, *, refill: bool) -> AsyncIterator[Ticked]:
        """Whole ticks, so not the one that was held. A refill takes the visitors' way in."""
        async with self.database.autocommit() as connection:
            seq = await head_seq(connection)
        self.world.command("resume")
        for _ in range(count):
            opened = await next_event(self.database, seq, e.TickOpened)
            completed = await next_event(self.database, opened.seq, e.TickCompleted)
            seq, number, verdicts = completed.seq, *map(completed.payload.get, ("tick", "verdicts"))
            if not verdicts:
                raise SystemExit(f"Tick {number} reached no verdict.")
            for place in range(verdicts if refill else 0):
                self.world.send(f"Thought {place} after tick {number}")
            self.provider.calls.clear()
            yield Ticked(number, (completed.occurred_at - opened.occurred_at).total_seconds())
        self.hold()


@asynccontextmanager
async def full_pool(home: Path, ideas: int = IDEAS, **settings: object) -> AsyncIterator[FullPool]:
    usual = {
        "tick__reconcile_seconds": 60,
        "broker__probe_seconds": 5,
        "daydream__enabled": False,
        **NO_LIMITS,
    }
    provider = Provider()
    with World(home, scripted_config(provider), **usual | settings) as world:
        async with Database(world.admin_url) as database:
            pool = FullPool(world, database, provider)
            pool.hold()
            async with appending(database) as log:
                for _ in range(ideas):
                    await graduates.pooled(log)
            await running_ideas(world, ideas, _PATIENCE_SECONDS)
            yield pool


async def next_event(database: Database, after: int, *kinds: type[e.Payload]) -> Event:
    wanted = EventFilter([kind.event_type for kind in kinds])
    async with asyncio.timeout(300):
        while True:
            async with database.autocommit() as connection:
                if found := await read_events(connection, wanted, after=after, limit=1):
                    return found[0]
            await asyncio.sleep(0.2)
