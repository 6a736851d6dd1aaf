"""Brings a snapshot back into an empty database and folder."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from zipfile import ZipFile

from sqlalchemy import select, union
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.errors import InvalidRequest, NotFound
from contract.shape import Instant, Shape
from substrate.archive import belongings
from substrate.archive.loading import load_chain
from substrate.archive.manifest import MANIFEST, Chain, Manifest, SnapshotDamaged
from substrate.archive.places import Folder, fault_in, read_manifest
from substrate.archive.tombstones import remembered_tombstones
from substrate.settings.folders import Folders
from substrate.store.log import Log
from substrate.store.recovery import hold_paid_calls, paid_calls_wait_since
from substrate.store.redaction import erase_redacted_patches, redact_in
from substrate.store.tables import decisions, thoughts
from substrate.store.verify import verify


@dataclass(frozen=True)
class Checked:
    """A chain whose every piece is there and matches its hash."""

    folder: Folder
    chain: Chain
    tombstones: frozenset[str]


class Restored(Shape):
    # The snapshot's own. Each tombstone that was applied afresh follows as one more event.
    events: int
    head: str
    taken_at: Instant
    pieces: int
    redacted: tuple[str, ...]
    spending_unstated_since: Instant | None


def check_snapshot(
    source: Path, folders: Folders, until: int | None = None, newer: Sequence[Path] = ()
) -> Checked:
    """`newer` are other snapshots of the same world, which lend only their tombstones."""
    folder, manifest = Folder(source), _manifest_in(source)
    chain = manifest.chain_until(until)
    for piece in chain.pieces:
        if fault := fault_in(folder, piece):
            before = [p.events for p in manifest.pieces if p.events < piece.events]
            instead = (
                f", or restore the state before it with --until {before[-1]}" if before else ""
            )
            raise SnapshotDamaged(fault, f"Nothing was restored. Use another copy{instead}.")
    tombstones = {*manifest.tombstones, *remembered_tombstones(folders, manifest.world)}
    for path in newer:
        if (other := _manifest_in(path)).world != manifest.world:
            raise InvalidRequest(
                f"The snapshot in {path} is of another world.", "Name one of the same world."
            )
        tombstones.update(other.tombstones)
    return Checked(folder, chain, frozenset(tombstones))


async def restore_into(
    connection: AsyncConnection, folders: Folders, checked: Checked, *, thorough: bool = False
) -> Restored:
    chain, last = checked.chain, checked.chain.last
    await asyncio.to_thread(_unpack_belongings, checked, folders)
    await load_chain(connection, checked.folder, chain)
    log = await Log.lock(connection)
    wanted = checked.tombstones
    held = union(*(select(t.c.id).where(t.c.id.in_(wanted)) for t in (thoughts, decisions)))
    redacted = []
    # A daydream that went with its source has a tombstone of its own among these.
    for subject in sorted(await connection.scalars(held)):
        if (await redact_in(log, subject, with_daydreams=False)).changed:
            redacted.append(subject)
    await erase_redacted_patches(log, folders.roster)
    await hold_paid_calls(connection, last.taken_at)
    if thorough:
        await verify(connection)
    return Restored(
        events=last.events,
        head=last.head,
        taken_at=last.taken_at,
        pieces=len(chain.pieces),
        redacted=tuple(redacted),
        spending_unstated_since=await paid_calls_wait_since(connection),
    )


def _manifest_in(path: Path) -> Manifest:
    if manifest := path.is_dir() and read_manifest(Folder(path)):
        return manifest
    raise NotFound(
        f"There is no snapshot in {path}: its {MANIFEST} is missing.",
        "Name a folder that `snapshot --to` filled, or the `snapshots` folder of a world.",
    )


def _unpack_belongings(checked: Checked, folders: Folders) -> None:
    for piece in reversed(checked.chain.pieces):
        with ZipFile(checked.folder.path / piece.name) as archive:
            if belongings.holds_them(archive):
                return belongings.unpack(archive, folders)
    raise SnapshotDamaged("The snapshot holds no roster.")
