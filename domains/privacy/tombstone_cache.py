"""Tombstones outside any world, so that restoring an older copy cannot undo what they record."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from substrate.settings.folders import Folders


def remember_tombstones(folders: Folders, world: str, names: Iterable[str]) -> None:
    """Where the cache is read-only, as in the api's container, the next snapshot does this."""
    with suppress(OSError):
        (folder := _folder(folders, world)).mkdir(parents=True, exist_ok=True)
        for name in set(names) - remembered_tombstones(folders, world):
            (folder / name).touch()
        folder.touch()


def remembered_tombstones(folders: Folders, world: str) -> set[str]:
    return {path.name for path in _folder(folders, world).glob("*")}


def remembered_until(folders: Folders, world: str) -> datetime | None:
    """When this machine last heard from that world."""
    folder = _folder(folders, world)
    return datetime.fromtimestamp(folder.stat().st_mtime, UTC) if folder.exists() else None


def _folder(folders: Folders, world: str) -> Path:
    return folders.cache / "tombstones" / world
