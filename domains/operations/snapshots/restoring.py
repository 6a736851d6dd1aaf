"""Brings a snapshot back into an empty database and folder."""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from sqlalchemy import ARRAY, Text, any_, literal, select, union
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.errors import InvalidRequest, NotFound
from contract.shape import Instant, Shape
from domains.billing.erase import erase_account
from domains.billing.keys import forget_key
from domains.changes.erase import merged_words
from domains.chat.tables import chat_inbox, chat_outbox, chat_positions
from domains.decisions.tables import decisions
from domains.operations.recovery import hold_paid_calls, paid_calls_wait_since
from domains.operations.snapshots import world_files
from domains.operations.snapshots.archive_files import delete_unlisted, fetch, list_archive
from domains.operations.snapshots.archived_calls import follow_redactions
from domains.operations.snapshots.encryption import SUFFIX, Encrypted, own_key
from domains.operations.snapshots.loading import load_chain, naming_damage
from domains.operations.snapshots.manifest import MANIFEST, Chain, Manifest, SnapshotDamaged
from domains.operations.snapshots.places import Folder, SnapshotStore, fault_in, read_manifest
from domains.operations.verify import verify
from domains.privacy import service as privacy
from domains.privacy.tombstone_cache import remembered_tombstones, remembered_until
from domains.privacy.tombstones import add_tombstone, has_tombstone, of_kind, read_tombstones
from domains.thoughts.tables import thoughts
from domains.thoughts.withdrawal import take_back
from substrate.db.log import Log
from substrate.settings.folders import Folders
from substrate.zips import reading_zip


@dataclass(frozen=True)
class CheckedSnapshot:
    """A chain whose every piece is there and matches its hash."""

    folder: SnapshotStore
    chain: Chain
    tombstones: frozenset[str]
    # None if nothing newer than the snapshot itself was found.
    tombstones_until: datetime | None


class Restored(Shape):
    # The snapshot's own. Each tombstone that was applied afresh follows as one more event.
    events: int
    head: str
    taken_at: Instant
    pieces: int
    redacted: tuple[str, ...]
    deleted_accounts: tuple[str, ...]
    tombstones_until: Instant | None
    # Its release kept no record of deleted accounts and revoked keys.
    predates_deletions: bool
    spending_unstated_since: Instant | None
    # Files of the archive that the snapshot lacked, or that were damaged.
    not_restored: tuple[str, ...]


def check_snapshot(
    source: Path,
    folders: Folders,
    until: int | None = None,
    newer: Sequence[Path] = (),
    key: str | None = None,
) -> CheckedSnapshot:
    """`newer` are other snapshots of the same world, which lend only their tombstones."""
    manifest, folder = _manifest_in(source), _opened(source, folders, key)
    chain = manifest.chain_until(until)
    for piece in chain.pieces:
        if fault := fault_in(folder, piece):
            before = [p.events for p in manifest.pieces if p.events < piece.events]
            instead = (
                f", or restore the state before it with --until {before[-1]}" if before else ""
            )
            raise SnapshotDamaged(fault, f"Nothing was restored. Use another copy{instead}.")
    tombstones = {*manifest.tombstones, *remembered_tombstones(folders, manifest.world)}
    heard = [remembered_until(folders, manifest.world), manifest.last.taken_at]
    for path in newer:
        if (other := _manifest_in(path)).world != manifest.world:
            raise InvalidRequest(
                f"The snapshot in {path} is of another world.", "Name one of the same world."
            )
        tombstones.update(other.tombstones)
        heard.append(other.last.taken_at)
    newest = max((at for at in heard if at and at > chain.last.taken_at), default=None)
    return CheckedSnapshot(folder, chain, frozenset(tombstones), newest)


async def restore_into(
    connection: AsyncConnection,
    folders: Folders,
    checked: CheckedSnapshot,
    *,
    thorough: bool = False,
) -> Restored:
    chain, last = checked.chain, checked.chain.last
    await asyncio.to_thread(_unpack_world_files, checked, folders)
    await load_chain(connection, checked.folder, chain)
    log = await Log.lock(connection)
    redacted = await _redact_again(log, folders, checked.tombstones)
    deleted = await _delete_again(log, checked.tombstones)
    lacking = await _restore_archive(connection, checked.folder, Folder(folders.archive))
    await _start_chat_afresh(connection)
    await hold_paid_calls(connection, last.taken_at)
    if thorough:
        await verify(connection)
    return Restored(
        events=last.events,
        head=last.head,
        taken_at=last.taken_at,
        pieces=len(chain.pieces),
        redacted=redacted,
        deleted_accounts=deleted,
        tombstones_until=checked.tombstones_until,
        predates_deletions=chain.revision < "0003",
        spending_unstated_since=await paid_calls_wait_since(connection),
        not_restored=lacking,
    )


async def _redact_again(log: Log, folders: Folders, wanted: Collection[str]) -> list[str]:
    connection, redacted = log.connection, []
    among = any_(literal(list(wanted), ARRAY(Text)))
    held = union(
        *(select(t.c.id).where(t.c.id == among, ~t.c.redacted) for t in (thoughts, decisions))
    )
    # A daydream that went with its source has a tombstone of its own among these.
    for subject in sorted(await connection.scalars(held)):
        merged = await merged_words(connection, folders.roster, subject)
        if (await privacy.erase(log, subject, merged, with_daydreams=False)).changed:
            redacted.append(subject)
    # A source may offer again what was taken and redacted after the snapshot.
    for subject in sorted(set(wanted) - set(await read_tombstones(connection))):
        if "-" not in subject:
            await add_tombstone(connection, subject)
    await privacy.clean_repository(connection, log.append, folders.roster)
    for name, thought in of_kind("history", wanted).items():
        if not await has_tombstone(connection, name):
            await privacy.purge(connection, log.append, folders.roster, thought)
    withdrawn = any_(literal(list(of_kind("withdrawn", wanted).values()), ARRAY(Text)))
    still_open = select(thoughts.c.id).where(
        thoughts.c.id == withdrawn, thoughts.c.closed_seq.is_(None)
    )
    for thought in sorted(await connection.scalars(still_open)):
        await take_back(log, thought, "visitor")
    return redacted


async def _delete_again(log: Log, wanted: Collection[str]) -> list[str]:
    fresh = set(wanted) - set(await read_tombstones(log.connection))
    for key in of_kind("key", fresh).values():
        await forget_key(log.connection, key)
    for name, account in (deleted := of_kind("account", fresh)).items():
        await erase_account(log, account, name)
    return sorted(set(deleted.values()))


async def _restore_archive(
    connection: AsyncConnection, source: SnapshotStore, folder: Folder
) -> list[str]:
    """Returns the files that the source lacks, since a world is better restored without them."""
    lacking = await asyncio.to_thread(fetch, await list_archive(connection), source, folder)
    await follow_redactions(connection, folder)
    await delete_unlisted(connection, folder)
    return [file.name for file in lacking]


async def _start_chat_afresh(connection: AsyncConnection) -> None:
    """What was waiting has since been run and answered, and its words may have been redacted."""
    await connection.execute(chat_inbox.delete().filter_by(handled_at=None))
    await connection.execute(chat_outbox.delete().filter_by(state="waiting"))
    await connection.execute(chat_positions.delete())


def _opened(source: Path, folders: Folders, key: str | None) -> SnapshotStore:
    if key := key or own_key(folders):
        return Encrypted(Folder(source), key, folders.run)
    if any(source.glob(f"*.zip{SUFFIX}")):
        raise InvalidRequest(
            f"The snapshot in {source} is encrypted.",
            "Give --key and the file that `snapshot --save-key` wrote.",
        )
    return Folder(source)


def _manifest_in(path: Path) -> Manifest:
    if manifest := path.is_dir() and read_manifest(Folder(path)):
        return manifest
    raise NotFound(
        f"There is no snapshot in {path}: its {MANIFEST} is missing.",
        "Name a folder that `snapshot --to` filled, or the `snapshots` folder of a world.",
    )


def _unpack_world_files(checked: CheckedSnapshot, folders: Folders) -> None:
    for piece in reversed(checked.chain.pieces):
        with (
            naming_damage(f"The piece {piece.name}"),
            checked.folder.reading(piece.name) as file,
            reading_zip(file) as archive,
        ):
            if world_files.holds_them(archive):
                return world_files.unpack(archive, folders)
    raise SnapshotDamaged("The snapshot holds no roster.")
