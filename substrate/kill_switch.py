"""The kill switch: an empty file, so that throwing it needs no server, network or free block."""

import os
from datetime import UTC, datetime
from pathlib import Path

from substrate.settings.folders import Folders, sync_to_disk


def kill_switch_file(folders: Folders) -> Path:
    return folders.home / "control" / "killed"


def set_kill_switch(folders: Folders) -> None:
    path = kill_switch_file(folders)
    # Readable by all, since the processes may run as other users.
    path.parent.mkdir(mode=0o755, exist_ok=True)
    os.close(os.open(path, os.O_RDONLY | os.O_CREAT, 0o644))
    for each in (path, path.parent, folders.home):
        sync_to_disk(each)


def clear_kill_switch(folders: Folders) -> None:
    kill_switch_file(folders).unlink(missing_ok=True)


def killed_at(folders: Folders) -> datetime | None:
    try:
        return datetime.fromtimestamp(kill_switch_file(folders).lstat().st_mtime, UTC)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError:
        # A switch that cannot be read may have been thrown.
        return datetime.now(UTC)
