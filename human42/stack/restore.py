"""Restores a snapshot into a draft, and moves that into the world's folder once it is whole."""

import asyncio
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Final

from contract.errors import Conflict
from domains.operations.snapshots.encryption import keep_own_key
from domains.operations.snapshots.manifest import MANIFEST
from domains.operations.snapshots.restoring import (
    CheckedSnapshot,
    Restored,
    check_snapshot,
    restore_into,
)
from human42.stack.address import sole_supervisor
from human42.stack.deployment import ensure_namespace
from human42.stack.progress import Progress
from human42.stack.supervisor import Supervisor, stop_orphans
from human42.stack.world import admin_address, opening_database
from substrate.db.database import Database
from substrate.settings.folders import Folders, write_private
from substrate.settings.schema import Settings
from workers.temporal import connect_to

# The database goes last, since it is what makes a folder a world.
_MOVED: Final = ("roster", "archive", "postgres")
_PARTS_OF_A_WORLD: Final = (*_MOVED, "temporal")


async def restore_world(
    source: Path,
    settings: Settings,
    folders: Folders,
    progress: Progress,
    *,
    until: int | None = None,
    newer: Sequence[Path] = (),
    key: str | None = None,
    thorough: bool = False,
) -> Restored:
    require_no_world(folders)
    if (folders.snapshots / MANIFEST).exists():
        newer = [*newer, folders.snapshots]
    with progress.working("Checking the snapshot"):
        checked = await asyncio.to_thread(check_snapshot, source, folders, until, newer, key)
    await _require_idle_temporal(settings)
    with sole_supervisor(folders):
        require_no_world(folders)
        draft = Folders(folders.home / ".restoring", folders.cache)
        await asyncio.to_thread(_discard, draft)
        draft.run.mkdir(mode=0o700, parents=True)
        try:
            restored = await _fill(draft, checked, settings, progress, thorough)
            _move_in(draft, folders)
            if key:
                keep_own_key(folders, key)
        finally:
            _discard(draft)
    return restored


def require_no_world(folders: Folders) -> None:
    if found := [name for name in _PARTS_OF_A_WORLD if (folders.home / name).exists()]:
        raise Conflict(
            f"{folders.home} holds a world ({', '.join(found)}), which is never overwritten.",
            "Set HUMAN42_HOME to an empty folder, and restore there.",
        )


async def _require_idle_temporal(settings: Settings) -> None:
    address, namespace = settings.temporal_address, settings.temporal_namespace
    if address is None:
        return
    await ensure_namespace(settings)
    client = await connect_to(settings)
    if (await client.count_workflows("ExecutionStatus = 'Running'")).count:
        raise Conflict(
            f"Workflows are running in the Temporal namespace '{namespace}'.",
            "Set temporal_namespace to an empty one.",
        )


async def _fill(
    draft: Folders, checked: CheckedSnapshot, settings: Settings, progress: Progress, thorough: bool
) -> Restored:
    async with Supervisor(draft, progress) as supervisor:
        admin_url = await admin_address(settings, draft, supervisor, progress)
        with (
            progress.working(f"Restoring {checked.chain.last.events:,} events"),
            opening_database(),
        ):
            async with Database(admin_url) as database, database.transaction() as connection:
                restored = await restore_into(connection, draft, checked, thorough=thorough)
            if settings.database_url is None:
                await _flush(admin_url)
    return restored


async def _flush(admin_url: str) -> None:
    """Left to the shutdown, this could outlast the time that the server is given to stop."""
    async with Database(admin_url) as database, database.autocommit() as connection:
        await connection.exec_driver_sql("CHECKPOINT")


def _move_in(draft: Folders, folders: Folders) -> None:
    if draft.config.exists() and not folders.config.exists():
        draft.config.rename(folders.config)
    write_private(folders.home / "secrets" / "postgres.key", draft.secret("postgres"))
    for name in _MOVED:
        if (draft.home / name).exists():
            (draft.home / name).rename(folders.home / name)


def _discard(draft: Folders) -> None:
    stop_orphans(draft)
    shutil.rmtree(draft.home, ignore_errors=True)
