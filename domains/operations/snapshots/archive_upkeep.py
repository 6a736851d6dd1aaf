"""Keeps the archive: mends its files, erases what was redacted, and adds what has grown old."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import asynccontextmanager, suppress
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
from domains.operations.snapshots.archived_calls import awaiting_erasure, follow_redactions
from domains.operations.snapshots.manifest import StoredFile
from domains.operations.snapshots.places import Folder, damaged_in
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

        async with self._alone():
            await self._mend(has_time, thorough=False)
            for move, size in (
                (archiving.move_calls, archiving.FILE_PACKS),
                (archiving.move_histories, archiving.FILE_HISTORIES),
            ):
                while has_time() and await move(self._database, self._folder, before, size):
                    pass

    async def mend_everything(self) -> list[str]:
        """Checks every copy of every file, and follows every redaction. Returns the lost files."""
        async with self._alone():
            lost = await self._mend(lambda: True, thorough=True)
            async with self._database.autocommit() as connection:
                whole = set(await list_archive(connection)) - set(lost)
            # The next shipment sends them again.
            await self._delete_damaged_copies(whole)
        return [file.name for file in lost]

    @asynccontextmanager
    async def _alone(self) -> AsyncIterator[None]:
        """The work begins and ends with no file in the folder but those that are listed."""
        self._folders.run.mkdir(mode=0o700, exist_ok=True)
        async with AsyncFileLock(self._folders.run / "archive.lock"):
            await self._delete_unlisted()
            yield
            await self._delete_unlisted()

    async def _delete_unlisted(self) -> None:
        async with self._database.transaction() as connection:
            await delete_unlisted(connection, self._folder)

    async def _mend(self, has_time: Callable[[], bool], *, thorough: bool) -> list[StoredFile]:
        """Returns the files that no copy within reach has whole."""
        async with self._database.autocommit() as connection:
            listed, redacted = await list_archive(connection), await awaiting_erasure(connection)
        checked = listed if thorough else [file for file in listed if file.name in redacted]
        damaged = await asyncio.to_thread(damaged_in, self._folder, checked)
        lost = list({*damaged, *absent_from(self._folder, listed)})
        for name in self._writer.places:
            # A copy that is out of reach is reported by its next shipment.
            with suppress(Human42Error):
                if lost:
                    copy = await self._writer.open(name)
                    lost = await asyncio.to_thread(fetch, lost, copy, self._folder)
        if lost:
            logging.getLogger(__name__).error("no copy has %d files of the archive", len(lost))
        # What is left of such a file may still hold the words.
        for file in (unerasable := [file for file in lost if file.name in redacted]):
            self._folder.delete(file.name)
        await self._delete_damaged_copies(unerasable)
        async with self._database.autocommit() as connection:
            await follow_redactions(connection, self._folder, has_time)
        return lost

    async def _delete_damaged_copies(self, files: Collection[StoredFile]) -> None:
        for name in self._writer.places if files else ():
            with suppress(Human42Error):
                copy = await self._writer.open(name)
                for file in await asyncio.to_thread(damaged_in, copy, files):
                    await asyncio.to_thread(copy.delete, file.name)
