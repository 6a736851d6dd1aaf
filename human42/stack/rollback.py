"""Copies a stopped world's data before a new release opens it, and puts that copy back.

Only the holder of the world's lock may call these.
"""

import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Final

from contract.errors import Unavailable
from contract.figures import size
from contract.wording.deploy_wording import INTERRUPTED
from human42.stack.supervisor import stop_orphans
from substrate.releases.deploys import Deploys
from substrate.settings.folders import Folders

# The roster's working files are left alone, since the owner may be editing them.
_PARTS: Final = ("postgres", "temporal", "roster/.git")
# For the copy, and for a migration that rewrites tables.
_ROOM_FACTOR: Final = 2


def probation_folders(folders: Folders) -> Folders:
    """Where the process on probation is recorded and logs, apart from those that it starts."""
    return Folders(folders.deploys, folders.cache)


def require_copyable(folders: Folders) -> None:
    """Refuses data that could not be copied, or could not be put back by renaming."""
    for place in (folders.home / part for part in _PARTS):
        elsewhere = place.exists() and place.stat().st_dev != folders.home.stat().st_dev
        if elsewhere or place.is_symlink() or place.is_file():
            raise Unavailable(
                f"{place} is a link or on another disk, so it could not be rolled back.",
                "Move it into the world's folder, or upgrade by hand.",
            )
    needed_bytes = _ROOM_FACTOR * sum(_size_bytes(folders.home / part) for part in _PARTS)
    if (free_bytes := shutil.disk_usage(folders.home).free) < needed_bytes:
        raise Unavailable(
            f"A deploy needs {size(needed_bytes)} in {folders.home}, "
            f"and {size(free_bytes)} is free.",
            "Make room.",
        )


def copy_data(folders: Folders) -> None:
    stop_orphans(folders)
    discard_copy(folders)
    for part in _PARTS:
        if (folders.home / part).exists():
            shutil.copytree(folders.home / part, _copy(folders) / part, symlinks=True)
    # This also covers the new release's files.
    os.sync()


def put_back(folders: Folders, parts: Iterable[str] = _PARTS) -> None:
    """Safe to repeat after a crash at any point, as a part leaves the copy in one rename."""
    stop_orphans(probation_folders(folders))
    stop_orphans(folders)
    for part in parts:
        if (kept := _copy(folders) / part).exists():
            if (place := folders.home / part).exists():
                shutil.rmtree(place)
            kept.rename(place)
    os.sync()


def discard_copy(folders: Folders) -> None:
    """It must not outlast the deploy, since a redaction could not reach it."""
    shutil.rmtree(_copy(folders), ignore_errors=True)


def roll_back(folders: Folders, reason: str = INTERRUPTED) -> None:
    """Undoes the probation that is on record, if there is one."""
    deploys = Deploys(folders.home)
    if (latest := deploys.recorded().latest) and latest.step == "probation":
        put_back(folders)
        deploys.advance(latest.name, ("probation",), "rolled_back", reason)
    discard_copy(folders)


def _copy(folders: Folders) -> Path:
    return folders.deploys / "before"


def _size_bytes(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            # The world is still running.
            with suppress(FileNotFoundError):
                total += os.lstat(os.path.join(parent, name)).st_size
    return total
