"""The broker's snapshots: one each minute, and a last one at shutdown."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from domains.operations.snapshots.shipping import SnapshotWriter
from domains.operations.snapshots.writing import Basing
from substrate.waiting import is_set_within
from workers.loops import FailureLog


@asynccontextmanager
async def shipping(snapshot_writer: SnapshotWriter, seconds: float) -> AsyncIterator[None]:
    """A shipment is never cancelled half way, since its threads would carry on without its lock."""
    stopping, failures = asyncio.Event(), FailureLog("a snapshot")

    async def ship(basing: Basing) -> None:
        with failures.catching():
            for failure in (await snapshot_writer.ship(basing)).failures.values():
                raise failure

    async def keep_shipping() -> None:
        while True:
            if await is_set_within(stopping, seconds):
                # A base might not fit in the time that a process is given to stop.
                return await ship("only_if_needed")
            await ship("when_due")

    running = asyncio.create_task(keep_shipping())
    try:
        yield
    finally:
        stopping.set()
        await running
