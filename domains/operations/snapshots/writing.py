"""Adds a piece to the world's own folder of snapshots, and prunes the old ones."""

import asyncio
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Final, Literal
from zipfile import ZIP_DEFLATED, ZipFile

from sqlalchemy import exists, func, select, text
from sqlalchemy.ext.asyncio import AsyncConnection

from domains.operations.snapshots import world_files
from domains.operations.snapshots.archive_files import absent_from, fetch, list_archive
from domains.operations.snapshots.dumping import dump_changes, dump_everything
from domains.operations.snapshots.manifest import (
    Chain,
    Manifest,
    Piece,
    SnapshotDamaged,
    StoredFile,
    file_name,
)
from domains.operations.snapshots.places import Folder, digest_of, read_manifest, write_manifest
from domains.operations.tables import shipped, unshipped
from domains.privacy.redaction import unpin_redacted_patches
from domains.privacy.tombstones import count_erasures, read_tombstones
from domains.world.queries import read_world_id
from substrate.db.database import Database
from substrate.db.log import now
from substrate.db.tables import events, log_head
from substrate.settings.folders import Folders
from substrate.settings.schema import Snapshots

Basing = Literal["now", "when_due", "only_if_needed"]

# A segment lists its keys in memory.
_SEGMENT_CHANGES_MAX: Final = 500_000
_CHAIN_PIECES_MAX: Final = 2000


@dataclass(frozen=True)
class _Moment:
    """The database as one transaction sees it."""

    at: datetime
    world: str
    revision: str
    events: int
    head: str
    tombstones: tuple[str, ...]
    shipped: str | None
    changes: int
    belongings: str
    archive: frozenset[StoredFile]


async def add_piece(
    database: Database, folders: Folders, settings: Snapshots, basing: Basing
) -> Manifest:
    """Writes nothing if nothing has changed. The caller holds the folder's lock."""
    folder = Folder(folders.snapshots)
    async with database.snapshot() as connection:
        # Syncing a large piece to the disk can outlast the usual limit.
        await connection.execute(text("SET LOCAL idle_in_transaction_session_timeout = 0"))
        await unpin_redacted_patches(connection, folders.roster)
        moment = await _read_moment(connection, folders)
        earlier = await _own_manifest(connection, folder)
        chains = _whole_chains(earlier, folder) if earlier else []
        await asyncio.to_thread(_add_archive, moment, folders)
        # These files have since been written again without redacted words.
        replaced = set(earlier.archive if earlier else ()) - moment.archive
        followed = _chain_to_follow(chains, moment, settings, basing, outdated=bool(replaced))
        idle = followed is not None and _nothing_new(followed.last, moment)
        if earlier and idle and tuple(chains) == earlier.chains:
            return earlier
        piece = await _write(connection, folders, moment, followed.last if followed else None)
        if followed:
            chains[-1] = followed.model_copy(update={"pieces": (*followed.pieces, piece)})
        else:
            # A chain from before a redaction still holds the words.
            redactions = count_erasures(moment.tombstones)
            chains = [chain for chain in chains if chain.tombstones == redactions and not replaced]
            chains.append(Chain(revision=moment.revision, tombstones=redactions, pieces=(piece,)))
        archive = moment.archive | replaced if followed else moment.archive
        manifest = Manifest(
            world=moment.world,
            tombstones=moment.tombstones,
            chains=tuple(chains[-settings.keep :]),
            archive=sorted(archive, key=lambda file: file.name),
        )
        await asyncio.to_thread(write_manifest, folder, manifest)
        # If this never commits, the piece is not the one on record, and a base comes next.
        await connection.execute(unshipped.delete())
        await connection.execute(shipped.update().values(piece=piece.name))
    return manifest


async def is_own_past(connection: AsyncConnection, manifest: Manifest) -> bool:
    """Whether this log holds all that the snapshot does, so that replacing it loses nothing."""
    same = exists().where(events.c.seq == manifest.last.events, events.c.hash == manifest.last.head)
    return bool(await connection.scalar(select(same)))


async def _read_moment(connection: AsyncConnection, folders: Folders) -> _Moment:
    at = now()
    head = (await connection.execute(select(log_head))).one()
    return _Moment(
        at=at,
        world=await read_world_id(connection),
        revision=await connection.scalar(text("SELECT version_num FROM alembic_version")),
        events=head.seq,
        head=head.hash,
        tombstones=await read_tombstones(connection),
        shipped=await connection.scalar(select(shipped.c.piece)),
        changes=await connection.scalar(select(func.count()).select_from(unshipped)) or 0,
        # Read after the log, so that the repository has every commit that the log names.
        belongings=await asyncio.to_thread(world_files.fingerprint, folders),
        archive=frozenset(await list_archive(connection)),
    )


def _add_archive(moment: _Moment, folders: Folders) -> None:
    own = Folder(folders.snapshots)
    fetch(absent_from(own, moment.archive), Folder(folders.archive), own)


async def _own_manifest(connection: AsyncConnection, folder: Folder) -> Manifest | None:
    try:
        manifest = await asyncio.to_thread(read_manifest, folder)
        if manifest is None or await is_own_past(connection, manifest):
            return manifest
    except SnapshotDamaged:
        pass
    # It may be all that is left of a world whose database was lost, so it is never pruned.
    folder.path.rename(f"{folder}-until-{now():%Y%m%dT%H%M%S%f}")
    return None


def _whole_chains(manifest: Manifest, folder: Folder) -> list[Chain]:
    sizes = folder.sizes()
    return [
        chain
        for chain in manifest.chains
        if all(sizes.get(piece.name) == piece.size_bytes for piece in chain.pieces)
    ]


def _chain_to_follow(
    chains: list[Chain], moment: _Moment, settings: Snapshots, basing: Basing, *, outdated: bool
) -> Chain | None:
    """None if the next piece is to be a base."""
    if basing == "now" or not chains or moment.changes > _SEGMENT_CHANGES_MAX:
        return None
    chain = chains[-1]
    if (chain.last.name, chain.revision) != (moment.shipped, moment.revision):
        return None
    due = (
        chain.tombstones != count_erasures(moment.tombstones)
        or outdated
        or len(chain.pieces) >= _CHAIN_PIECES_MAX
        or moment.at - chain.pieces[0].taken_at >= timedelta(hours=settings.base_hours)
    )
    untouched = len(chain.pieces) == 1 and _nothing_new(chain.last, moment)
    return None if basing == "when_due" and due and not untouched else chain


def _nothing_new(last: Piece, moment: _Moment) -> bool:
    return not moment.changes and (last.head, last.belongings) == (moment.head, moment.belongings)


async def _write(
    connection: AsyncConnection, folders: Folders, moment: _Moment, after: Piece | None
) -> Piece:
    folder = Folder(folders.snapshots)
    name = file_name(moment.events, "segment" if after else "base")
    with folder.draft() as draft:
        with ZipFile(draft, "w", ZIP_DEFLATED, compresslevel=1) as piece:
            if after:
                await dump_changes(connection, piece, after.events + 1, moment.events)
            else:
                await dump_everything(connection, piece)
            if after is None or after.belongings != moment.belongings:
                await asyncio.to_thread(world_files.pack, piece, folders)
        await asyncio.to_thread(folder.publish, draft, name)
    await asyncio.to_thread(_read_back, folder, name)
    return Piece(
        name=name,
        size_bytes=(folder.path / name).stat().st_size,
        sha256=await asyncio.to_thread(digest_of, folder, name),
        taken_at=moment.at,
        events=moment.events,
        head=moment.head,
        belongings=moment.belongings,
    )


def _read_back(folder: Folder, name: str) -> None:
    with ZipFile(folder.path / name) as piece:
        if piece.testzip():
            raise SnapshotDamaged(f"{name} in {folder} is not what was written.", "Check the disk.")
