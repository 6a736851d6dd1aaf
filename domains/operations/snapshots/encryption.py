"""Keeps a place's pieces encrypted with age. The manifest, which has no words, stays readable."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Final

import pyrage

from contract.errors import InvalidRequest
from domains.operations.snapshots.manifest import PIECE_NAME, SnapshotDamaged
from domains.operations.snapshots.places import SnapshotStore
from substrate.settings.folders import SNAPSHOT_SECRET, Folders, write_private

SUFFIX: Final = ".age"
_KEY: Final = re.compile(r"AGE-SECRET-KEY-1[A-Z0-9]{58}", re.IGNORECASE)


def new_key() -> str:
    return str(pyrage.x25519.Identity.generate())


def key_file_text(key: str) -> str:
    """As `age-keygen` writes one, so that `age --decrypt` reads it too."""
    public = pyrage.x25519.Identity.from_str(key).to_public()
    return f"# The key to Human42's snapshots\n# public key: {public}\n{key}\n"


def read_key_file(path: Path) -> str:
    try:
        found = _KEY.search(path.read_text(errors="replace").replace("\0", ""))
        return str(pyrage.x25519.Identity.from_str(found[0].upper() if found else ""))
    except (OSError, pyrage.IdentityError):
        raise InvalidRequest(
            f"{path} holds no age key.", "Name the file that `snapshot --save-key` wrote."
        ) from None


def own_key(folders: Folders) -> str | None:
    path = folders.secret_file(SNAPSHOT_SECRET)
    return read_key_file(path) if path.exists() else None


def keep_own_key(folders: Folders, key: str) -> None:
    if own_key(folders) != key:
        write_private(folders.secret_file(SNAPSHOT_SECRET), key_file_text(key))


@dataclass(frozen=True)
class Encrypted:
    """It reads pieces that were left unencrypted too, and writes none."""

    place: SnapshotStore
    key: str = field(repr=False)
    # Where a piece lies, under no name, while it is worked on.
    scratch: Path

    def __str__(self) -> str:
        return str(self.place)

    def sizes(self) -> dict[str, int]:
        """Those of the pieces are of their encrypted files, and so a little larger."""
        stored = self.place.sizes()
        return {n.removesuffix(SUFFIX): size for n, size in stored.items() if not _is_piece(n)}

    @contextmanager
    def reading(self, name: str) -> Iterator[IO[bytes]]:
        with self._temporary() as plain:
            try:
                with self.place.reading(name + SUFFIX) as encrypted:
                    pyrage.decrypt_io(encrypted, plain, [self._identity])
            except FileNotFoundError:
                with self.place.reading(name) as unencrypted:
                    yield unencrypted
                return
            except (pyrage.DecryptError, OSError):
                raise SnapshotDamaged(
                    f"The piece {name} in {self} is damaged, or was encrypted to another key.",
                    "Use the key that was saved for this world, or another copy.",
                ) from None
            plain.seek(0)
            yield plain

    def put(self, name: str, content: IO[bytes]) -> None:
        if not _is_piece(name):
            return self.place.put(name, content)
        with self._temporary() as encrypted:
            pyrage.encrypt_io(content, encrypted, [self._identity.to_public()])
            encrypted.seek(0)
            self.place.put(name + SUFFIX, encrypted)

    def delete(self, name: str) -> None:
        self.place.delete(name + SUFFIX if _is_piece(name) else name)

    def delete_unencrypted(self) -> None:
        for name in filter(_is_piece, self.place.sizes()):
            self.place.delete(name)

    @property
    def _identity(self) -> pyrage.x25519.Identity:
        return pyrage.x25519.Identity.from_str(self.key)

    def _temporary(self) -> IO[bytes]:
        self.scratch.mkdir(mode=0o700, parents=True, exist_ok=True)
        return tempfile.TemporaryFile(dir=self.scratch)


def _is_piece(name: str) -> bool:
    return bool(PIECE_NAME.match(name))
