"""The api reports the gauges, since it goes on while the engine, the broker or Temporal is down."""

import asyncio

from api.world import World
from domains.operations.gauges import read_gauges
from substrate.telemetry import recording
from substrate.telemetry.gauges import Reading
from workers.loops import Loop


def gauge_loops(world: World) -> list[Loop]:
    seconds = world.settings.telemetry.export_seconds

    async def report_observers() -> None:
        observers = Reading("human42.observers", world.feed.hub.observers)
        limit = Reading("human42.observers.limit", world.settings.observatory.observers)
        recording.report("process", [observers, limit])

    async def report_world() -> None:
        """Of several apis, one at a time does this, so that no figure is counted twice."""
        async with world.database.advisory_lock("gauges") as is_ours:
            while is_ours:
                try:
                    async with world.database.snapshot() as connection:
                        recording.report("world", await read_gauges(connection, world.folders))
                    await asyncio.sleep(seconds)
                except BaseException:
                    recording.report("world", [])
                    raise

    loops = [Loop(report_observers, seconds), Loop(report_world, seconds)]
    return loops if recording.is_on() else []
