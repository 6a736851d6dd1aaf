"""The broker's snapshots: each minute and at shutdown, or once for the `snapshot` command."""

import asyncio
import json
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from domains.operations.snapshots.archive_upkeep import ArchiveUpkeep
from domains.operations.snapshots.drill import run_drill
from domains.operations.snapshots.shipping import SnapshotWriter
from domains.operations.snapshots.writing import Basing
from substrate.db.database import Database
from substrate.settings.folders import Folders
from substrate.settings.schema import Settings
from substrate.waiting import is_set_within
from workers.loops import FailureLog
from workers.process import database_url, run_process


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


async def serve(settings: Settings, folders: Folders) -> None:
    orders = json.load(sys.stdin)
    async with Database(database_url(settings)) as database:
        snapshot_writer = SnapshotWriter(database, settings.snapshots, folders)
        archive = ArchiveUpkeep(database, settings.snapshots, folders, snapshot_writer)
        lost = await archive.mend_everything()
        shipment = await snapshot_writer.ship("now", orders["to"] and Path(orders["to"]))
        for failure in shipment.failures.values():
            raise failure
        piece = shipment.manifest.last
        told = {
            "folder": orders["to"] or str(folders.snapshots),
            "lost": lost,
            "copies": snapshot_writer.places,
            **piece.model_dump(mode="json", exclude={"belongings"}),
        }
        if orders["drill"]:
            drilled = await run_drill(database, snapshot_writer, folders)
            if drilled.failure:
                raise drilled.failure
            told["drill"] = drilled.result.wire()
    print(json.dumps(told), flush=True)


if __name__ == "__main__":
    run_process(serve)
