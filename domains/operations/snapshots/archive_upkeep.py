"""Keeps the archive: mends its files, erases what was redacted, and adds what has grown old."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Final

from filelock import AsyncFileLock

from contract.errors import Human42Error
from domains.operations.snapshots import archiving
from domains.operations.snapshots.archive_files import (
    absent_from,
    delete_unlisted,
    fetch,
    list_archive,
)
from domains.operations.snapshots.archived_calls import follow_redactions
from domains.operations.snapshots.manifest import StoredFile
from domains.operations.snapshots.places import Folder, fault_in
from domains.operations.snapshots.shipping import SnapshotWriter
from substrate.db.database import Database
from substrate.db.log import now
from substrate.settings.folders import Folders
from substrate.settings.schema import Snapshots

# An upgraded world may have months to move, which later rounds go on with.
_ROUND_SECONDS: Final = 60


class ArchiveUpkeep:
    """The broker's work on the archive. One process at a time does it."""

    def __init__(
        self, database: Database, settings: Snapshots, folders: Folders, writer: SnapshotWriter
    ) -> None:
        self._database = database
        self._age = timedelta(days=settings.archive_days)
        self._folders = folders
        self._folder = Folder(folders.archive)
        self._writer = writer

    async def run_round(self) -> None:
        deadline, before = time.monotonic() + _ROUND_SECONDS, now() - self._age

        def has_time() -> bool:
            return time.monotonic() < deadline

        async with self._lock():
            await self._mend(absent_from, has_time)
            for move, size in (
                (archiving.move_calls, archiving.FILE_PACKS),
                (archiving.move_histories, archiving.FILE_HISTORIES),
            ):
                while has_time() and await move(self._database, self._folder, before, size):
                    pass
            async with self._database.autocommit() as connection:
                await delete_unlisted(connection, self._folder)

    async def mend_everything(self) -> None:
        """Checks every file against its hash, and follows every redaction, with no time limit."""
        async with self._lock():
            await self._mend(_damaged_in, lambda: True)

    def _lock(self) -> AsyncFileLock:
        self._folders.run.mkdir(mode=0o700, exist_ok=True)
        return AsyncFileLock(self._folders.run / "archive.lock")

    async def _mend(
        self,
        find_lacking: Callable[[Folder, Sequence[StoredFile]], list[StoredFile]],
        has_time: Callable[[], bool],
    ) -> None:
        async with self._database.autocommit() as connection:
            listed = await list_archive(connection)
        lacking = await asyncio.to_thread(find_lacking, self._folder, listed)
        for name in self._writer.places:
            if lacking:
                # A copy that is out of reach is reported by its next shipment.
                with suppress(Human42Error):
                    copy = await self._writer.open(name)
                    lacking = await asyncio.to_thread(fetch, lacking, copy, self._folder)
        if lacking:
            logging.getLogger(__name__).error("no copy has %d archived files", len(lacking))
        async with self._database.autocommit() as connection:
            await follow_redactions(connection, self._folder, has_time)


def _damaged_in(folder: Folder, files: Sequence[StoredFile]) -> list[StoredFile]:
    return [file for file in files if fault_in(folder, file)]
