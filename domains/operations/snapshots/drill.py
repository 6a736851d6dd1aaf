"""Proves that the farthest copy can be restored, by running the very command on it."""

import asyncio
import json
import logging
import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import AsyncFileLock

from contract.errors import Human42Error, Unavailable
from contract.events import DrillCompleted
from contract.wording.recovery_wording import lacks_archived
from domains.operations.snapshots.manifest import SnapshotDamaged
from domains.operations.snapshots.places import Folder, SnapshotStore, copy_snapshot, read_manifest
from domains.operations.snapshots.shipping import SnapshotWriter
from domains.operations.snapshots.writing import is_own_past
from substrate.db.database import Database
from substrate.db.log import appending
from substrate.settings.folders import CACHE_VARIABLE, HOME_VARIABLE, Folders


@dataclass(frozen=True)
class DrillResult:
    result: DrillCompleted
    failure: Human42Error | None


async def run_drill(
    database: Database, snapshot_writer: SnapshotWriter, folders: Folders
) -> DrillResult:
    """A restore starts only PostgreSQL, so no model can be called."""
    name, scratch, began = snapshot_writer.places[-1], folders.run / "drill", time.monotonic()
    events, failure = 0, None
    folders.run.mkdir(mode=0o700, exist_ok=True)
    async with AsyncFileLock(folders.run / "drill.lock"):
        shutil.rmtree(scratch, ignore_errors=True)
        try:
            if failure := (await snapshot_writer.ship()).failures.get(name):
                raise failure
            events = await _rehearse(database, await snapshot_writer.open(name), scratch, folders)
        except Human42Error as error:
            failure = error
        except OSError as error:
            failure = Unavailable(f"The drill failed: {error}.", "Check the free space.")
        finally:
            await asyncio.to_thread(shutil.rmtree, scratch, ignore_errors=True)
    took_ms = round(1000 * (time.monotonic() - began))
    result = DrillCompleted(place=name, passed=not failure, events=events, took_ms=took_ms)
    async with appending(database) as log:
        await log.append(result)
    return DrillResult(result, failure)


async def _rehearse(
    database: Database, place: SnapshotStore, scratch: Path, folders: Folders
) -> int:
    manifest = await asyncio.to_thread(read_manifest, place)
    async with database.autocommit() as connection:
        if manifest is None or not await is_own_past(connection, manifest):
            raise SnapshotDamaged(f"{place} holds no snapshot of this world.", "Take a snapshot.")
    fetched = Folder(scratch / "snapshot")
    latest = manifest.with_chains(manifest.chains[-1:])
    try:
        await asyncio.to_thread(copy_snapshot, latest, place, fetched)
    except SnapshotDamaged as damage:
        raise SnapshotDamaged(damage.cause, "Take a new snapshot: human42 snapshot") from None
    told = await _restore(fetched.path, Folders(scratch / "world", folders.cache))
    if not told["ok"]:
        raise Human42Error(told["error"]["cause"], told["error"]["remedy"])
    # A file that the world itself has lost would fail every drill, and hide any other fault.
    if lacking := [
        name for name in told["result"]["notRestored"] if (folders.archive / name).exists()
    ]:
        raise SnapshotDamaged(lacks_archived(lacking), "Take a new snapshot: human42 snapshot")
    return int(told["result"]["events"])


async def _restore(snapshot: Path, into: Folders) -> Any:
    # None of this world's settings may reach it, least of all the address of its database.
    inherited = {n: value for n, value in os.environ.items() if not n.startswith("HUMAN42_")}
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", "human42", "restore", snapshot, "--verify", "--json"),
        env=inherited | {HOME_VARIABLE: str(into.home), CACHE_VARIABLE: str(into.cache)},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    )
    try:
        return json.loads((await process.communicate())[0])
    except ValueError:
        raise Unavailable(
            f"The drill's restore stopped with status {process.returncode}.",
            "Run `human42 restore` on the copy yourself, with another HUMAN42_HOME.",
        ) from None
    finally:
        if process.returncode is None:
            process.terminate()


async def weekly_drill(database: Database, writer: SnapshotWriter, folders: Folders) -> None:
    """One that fails is recorded, and not tried again until the next."""
    if failure := (await run_drill(database, writer, folders)).failure:
        logging.getLogger(__name__).warning("the drill failed", exc_info=failure)
