"""How much room is left where the world keeps its database and snapshots."""

import shutil
from typing import Final

from substrate.settings.folders import Folders

_BYTES_PER_MB: Final = 1_000_000
# Less than PostgreSQL needs for one more file of its write-ahead log.
_FULL_BYTES: Final = 17 * _BYTES_PER_MB


def is_full(folders: Folders) -> bool:
    return shutil.disk_usage(folders.home).free < _FULL_BYTES


def is_nearly_full(folders: Folders, warning_mb: int) -> bool:
    """A small disk is so only in its last fifth."""
    usage = shutil.disk_usage(folders.home)
    return usage.free < max(min(warning_mb * _BYTES_PER_MB, usage.total // 5), _FULL_BYTES)
