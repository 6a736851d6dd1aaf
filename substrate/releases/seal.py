"""A digest of each file of a release, by which a later change is found."""

import hashlib
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from contract.deploys import Record

# Python writes these as it runs.
_UNSEALED = "__pycache__"


class Seal(Record):
    """The state of a release's files when it was built."""

    # By path: a file's SHA-256, or where a link leads.
    files: dict[str, str]

    def differences(self, other: "Seal") -> list[str]:
        """The paths that were changed, added or removed."""
        return sorted({path for path, _ in self.files.items() ^ other.files.items()})


def seal_of(folder: Path) -> Seal:
    paths = []
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name != _UNSEALED]
        links = [name for name in folders if os.path.islink(os.path.join(parent, name))]
        paths += [os.path.join(parent, name) for name in (*files, *links)]
    with ThreadPoolExecutor(2) as threads:
        found = zip(paths, threads.map(_fingerprint, paths), strict=True)
        return Seal(files={path.removeprefix(f"{folder}{os.sep}"): mark for path, mark in found})


def digest_of(path: str | Path, algorithm: str = "sha256") -> bytes:
    with open(path, "rb", buffering=0) as file:
        return hashlib.file_digest(file, algorithm).digest()


def _fingerprint(path: str) -> str:
    return f"-> {os.readlink(path)}" if os.path.islink(path) else digest_of(path).hex()
