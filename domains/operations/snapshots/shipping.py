"""Takes the world's snapshots, and keeps each copy of them up to date."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

from filelock import AsyncFileLock

from contract.errors import Conflict, Human42Error, Unavailable
from contract.recovery import PlaceName
from contract.wording.recovery_wording import NO_KEY_SAVED, SAVE_THE_KEY
from domains.operations.recovery import forget_other_copies, note_copy
from domains.operations.snapshots.encryption import Encrypted, own_key
from domains.operations.snapshots.manifest import Manifest, SnapshotDamaged
from domains.operations.snapshots.places import (
    Folder,
    SnapshotStore,
    copy_snapshot,
    damaged_in,
    read_manifest,
)
from domains.operations.snapshots.writing import Basing, add_piece, is_own_past
from domains.privacy.tombstone_cache import remember_tombstones
from substrate.db.database import Database
from substrate.settings.folders import Folders
from substrate.settings.schema import Snapshots


@dataclass(frozen=True)
class SnapshotResult:
    manifest: Manifest
    # One copy that fails does not hold up the others.
    failures: dict[PlaceName, Human42Error] = field(default_factory=dict)


class SnapshotWriter:
    """Takes snapshots, and keeps every configured copy up to date."""

    def __init__(self, database: Database, settings: Snapshots, folders: Folders) -> None:
        self._database = database
        self._settings = settings
        self._folders = folders
        self._own = Folder(folders.snapshots)
        self._opened: dict[PlaceName, SnapshotStore] = {"local": self._own}
        # The nearest first.
        self.places: list[PlaceName] = ["local"]
        if settings.folder:
            self._opened["folder"] = Folder(folders.home / Path(settings.folder).expanduser())
            self.places.append("folder")
        if settings.s3:
            self.places.append("s3")

    async def before_merge(self) -> int:
        """Returns how many events the snapshots now hold."""
        return (await self.ship("only_if_needed")).manifest.last.events

    async def ship(
        self, basing: Basing = "when_due", also_to: Path | None = None
    ) -> SnapshotResult:
        self._folders.run.mkdir(mode=0o700, exist_ok=True)
        # The `snapshot` command ships from a process of its own.
        async with AsyncFileLock(self._folders.run / "snapshots.lock"):
            async with self._noting("local"):
                manifest = await add_piece(self._database, self._folders, self._settings, basing)
            await self._note("local", manifest.last.events)
            remember_tombstones(self._folders, manifest.world, manifest.tombstones)
            shipment = SnapshotResult(manifest)
            for name in self.places[1:]:
                try:
                    async with self._noting(name):
                        await self._copy(manifest, await self.open(name))
                    await self._note(name, manifest.last.events)
                except Human42Error as error:
                    shipment.failures[name] = error
            kept = {each.path.resolve() for each in self._opened.values() if type(each) is Folder}
            if also_to and also_to.resolve() not in kept:
                async with _naming_faults():
                    await self._copy(manifest.with_chains(manifest.chains[-1:]), Folder(also_to))
        return shipment

    async def open(self, name: PlaceName) -> SnapshotStore:
        if name not in self._opened and self._settings.s3:
            self._opened[name] = await asyncio.to_thread(_bucket, self._settings, self._folders)
        return self._opened[name]

    async def _copy(self, manifest: Manifest, target: SnapshotStore) -> None:
        theirs = await asyncio.to_thread(read_manifest, target)
        async with self._database.autocommit() as connection:
            if theirs and not await is_own_past(connection, theirs):
                raise Conflict(
                    f"{target} holds a snapshot with events that this world does not have.",
                    "It was left as it is. Copy to an empty place instead.",
                )
        try:
            await asyncio.to_thread(copy_snapshot, manifest, self._own, target)
        except SnapshotDamaged:
            await asyncio.to_thread(self._drop_rotten_pieces, manifest)
            raise
        if isinstance(target, Encrypted):
            await asyncio.to_thread(target.delete_unencrypted)

    def _drop_rotten_pieces(self, manifest: Manifest) -> None:
        """The next shipment then does without their chains, instead of failing on them again."""
        for file in damaged_in(self._own, manifest.files):
            self._own.delete(file.name)

    @asynccontextmanager
    async def _noting(self, name: PlaceName) -> AsyncIterator[None]:
        try:
            async with _naming_faults():
                yield
        except Human42Error as error:
            await self._note(name, str(error))
            raise

    async def _note(self, name: PlaceName, outcome: int | str) -> None:
        async with self._database.transaction() as connection:
            await note_copy(connection, name, outcome)
            await forget_other_copies(connection, self.places)


@asynccontextmanager
async def _naming_faults() -> AsyncIterator[None]:
    try:
        yield
    except OSError as error:
        raise Unavailable(
            f"A snapshot could not be written: {error}.",
            "Check that it is a folder, its rights and the free space.",
        ) from None


def _bucket(settings: Snapshots, folders: Folders) -> SnapshotStore:
    # Most worlds have no bucket, and its library is slow to import.
    from substrate.integrations.s3 import Bucket

    if settings.s3 is None:
        raise LookupError("no bucket is configured")
    bucket = Bucket(settings.s3, folders.home)
    if not settings.s3.encrypt:
        return bucket
    if (key := own_key(folders)) is None:
        raise Unavailable(NO_KEY_SAVED, SAVE_THE_KEY, commands=["snapshot --save-key FILE"])
    return Encrypted(bucket, key, folders.run)
