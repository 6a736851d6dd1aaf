"""The archive's files: zip files, each listed in the database and copied with the snapshots."""

import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from lzma import LZMAError
from zipfile import BadZipFile, ZipFile

from sqlalchemy import select, text
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.chain import sha256_hex
from domains.operations.snapshots.manifest import SnapshotDamaged, StoredFile, file_name
from domains.operations.snapshots.places import Folder, SnapshotStore, delete_all_but, fault_in
from domains.operations.tables import archives
from substrate.zips import reading_zip


class ArchiveDamaged(SnapshotDamaged):
    def __init__(self, name: str, folder: Folder) -> None:
        super().__init__(
            f"The file {name} in {folder} is missing or damaged.",
            "Run `human42 snapshot`, which fetches it back if any copy has it.",
        )


async def list_archive(connection: AsyncConnection) -> tuple[StoredFile, ...]:
    listed = select(*archives.c["name", "size_bytes", "sha256"]).order_by(archives.c.name)
    return tuple(StoredFile(**row) for row in (await connection.execute(listed)).mappings())


async def delete_unlisted(connection: AsyncConnection, folder: Folder) -> None:
    """Those that were rewritten, and any that a crash left, which no redaction would reach.

    It needs a transaction, in which it waits for any commit that a dead process left under way.
    """
    await connection.execute(text("LOCK TABLE archives IN SHARE MODE"))
    delete_all_but(folder, await list_archive(connection))


def write_file(folder: Folder, events: int, members: Mapping[str, bytes]) -> StoredFile:
    """The members are compressed already. The file is read back before anything relies on it."""
    with ZipFile(content := io.BytesIO(), "w") as file:
        for name, member in members.items():
            file.writestr(name, member)
    written = StoredFile(
        name=file_name(events, "archive"),
        size_bytes=content.tell(),
        sha256=sha256_hex(content.getvalue()),
    )
    content.seek(0)
    folder.put(written.name, content)
    if fault := fault_in(folder, written):
        raise SnapshotDamaged(fault, "Check the disk.")
    return written


@contextmanager
def opened(folder: Folder, name: str) -> Iterator[ZipFile]:
    try:
        with reading_zip(folder.path / name) as file:
            yield file
    except (FileNotFoundError, BadZipFile, KeyError, LZMAError):
        raise ArchiveDamaged(name, folder) from None


def events_in(name: str) -> int:
    return int(name.partition("-")[0])


def versions_of(folder: Folder, name: str) -> Iterator[str]:
    """The name, and then those that the file may have got since a reader's snapshot listed it."""
    yield name
    yield from (path.name for path in folder.path.glob(f"{events_in(name):012}-*"))


def history_member(run_id: str) -> str:
    return f"histories/{run_id}"


def read_members(folder: Folder, name: str) -> dict[str, bytes]:
    with opened(folder, name) as file:
        return {member: file.read(member) for member in file.namelist()}


def absent_from(folder: Folder, files: Iterable[StoredFile]) -> list[StoredFile]:
    sizes = folder.sizes()
    return [file for file in files if sizes.get(file.name) != file.size_bytes]


def fetch(files: Sequence[StoredFile], source: SnapshotStore, target: Folder) -> list[StoredFile]:
    """Copies those that the source has whole, and returns the others."""
    return [file for file in files if not _fetch_one(file, source, target)]


def _fetch_one(file: StoredFile, source: SnapshotStore, target: Folder) -> bool:
    try:
        with source.reading(file.name) as content, target.draft() as draft:
            if is_whole := sha256_hex(read := content.read()) == file.sha256:
                draft.write(read)
                target.publish(draft, file.name)
            return is_whole
    except (FileNotFoundError, SnapshotDamaged):
        return False
