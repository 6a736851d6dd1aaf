"""Where snapshots are kept, and how one is checked and copied from place to place."""

import hashlib
import io
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Final, Protocol

from domains.operations.snapshots.manifest import (
    MANIFEST,
    PIECE_NAME,
    Manifest,
    SnapshotDamaged,
    StoredFile,
)
from substrate.settings.folders import sync_to_disk

_BLOCK_BYTES: Final = 1 << 20
_DRAFT: Final = ".human42-draft"


class SnapshotStore(Protocol):
    """Formats as the name by which its owner knows it. Every method blocks."""

    def sizes(self) -> dict[str, int]: ...
    def reading(self, name: str) -> AbstractContextManager[IO[bytes]]: ...
    def delete(self, name: str) -> None: ...
    def put(self, name: str, content: IO[bytes]) -> None:
        """Whole or not at all."""


@dataclass(frozen=True)
class Folder:
    path: Path

    def __str__(self) -> str:
        return str(self.path)

    def sizes(self) -> dict[str, int]:
        found = self.path.iterdir() if self.path.exists() else ()
        return {each.name: each.stat().st_size for each in found if each.is_file()}

    def reading(self, name: str) -> IO[bytes]:
        return (self.path / name).open("rb")

    def delete(self, name: str) -> None:
        (self.path / name).unlink(missing_ok=True)

    def put(self, name: str, content: IO[bytes]) -> None:
        with self.draft() as file:
            shutil.copyfileobj(content, file, _BLOCK_BYTES)
            self.publish(file, name)

    @contextmanager
    def draft(self) -> Iterator[IO[bytes]]:
        """There is one draft to a folder, so what a crash leaves is written over the next time."""
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        flags = os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW
        try:
            with open(os.open(self.path / _DRAFT, flags, 0o600), "w+b") as file:
                yield file
        finally:
            self.delete(_DRAFT)

    def publish(self, draft: IO[bytes], name: str) -> None:
        draft.flush()
        os.fsync(draft.fileno())
        (self.path / _DRAFT).replace(self.path / name)
        sync_to_disk(self.path)


def read_manifest(place: SnapshotStore) -> Manifest | None:
    if MANIFEST not in place.sizes():
        return None
    with place.reading(MANIFEST) as file:
        return Manifest.decoded(file.read(), str(place))


def write_manifest(place: SnapshotStore, manifest: Manifest) -> None:
    """Old pieces are deleted only once the manifest that does without them has been read back."""
    place.put(MANIFEST, io.BytesIO(manifest.encoded()))
    if read_manifest(place) != manifest:
        raise SnapshotDamaged(f"{MANIFEST} in {place} is not what was written.", "Check the disk.")
    delete_all_but(place, manifest.files)


def delete_all_but(place: SnapshotStore, kept: Iterable[StoredFile]) -> None:
    """A file whose name is not of our making is left alone."""
    for name in place.sizes().keys() - {file.name for file in kept}:
        if PIECE_NAME.match(name):
            place.delete(name)


def digest_of(place: SnapshotStore, name: str) -> str:
    digest = hashlib.sha256()
    with place.reading(name) as file:
        while block := file.read(_BLOCK_BYTES):
            digest.update(block)
    return digest.hexdigest()


def fault_in(place: SnapshotStore, piece: StoredFile) -> str | None:
    try:
        whole = digest_of(place, piece.name) == piece.sha256
    except FileNotFoundError:
        return f"The piece {piece.name} is missing from {place}."
    return None if whole else f"The piece {piece.name} in {place} does not match its hash."


def damaged_in(place: SnapshotStore, files: Iterable[StoredFile]) -> list[StoredFile]:
    """Those that are missing too."""

    def is_damaged(file: StoredFile) -> bool:
        try:
            return bool(fault_in(place, file))
        except SnapshotDamaged:
            return True

    return list(filter(is_damaged, files))


def copy_snapshot(manifest: Manifest, source: SnapshotStore, target: SnapshotStore) -> None:
    """Sends what the target lacks, and reads each piece back. A store's own checksums vary."""
    sizes, theirs = target.sizes(), read_manifest(target)
    verified = {piece.name for piece in theirs.files} if theirs else set()
    # A lost file of the archive cannot be made again, and must not stop the rest from being copied.
    held = source.sizes() if manifest.archive else {}
    for piece in (*manifest.pieces, *(file for file in manifest.archive if file.name in held)):
        if piece.name in verified and sizes.get(piece.name, 0) >= piece.size_bytes:
            continue
        with source.reading(piece.name) as content:
            target.put(piece.name, content)
        if fault := fault_in(target, piece):
            target.delete(piece.name)
            raise SnapshotDamaged(fault_in(source, piece) or fault, "Check that disk or store.")
    if theirs != manifest:
        write_manifest(target, manifest)
    else:
        # The last copy may have ended before it had deleted files that hold redacted words.
        delete_all_but(target, manifest.files)
