"""A broker that lives for one command: it takes a snapshot now, and prints the result."""

import json
import sys
from pathlib import Path

from domains.operations.snapshots.archive_upkeep import ArchiveUpkeep
from domains.operations.snapshots.drill import run_drill
from domains.operations.snapshots.shipping import SnapshotWriter
from substrate.db.database import Database
from substrate.settings.folders import Folders
from substrate.settings.schema import Settings
from workers.process import database_url, run_process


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
