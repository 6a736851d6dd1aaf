"""Folders that all worlds share, each filled once, by one process at a time."""

import os
import shutil
from collections.abc import Awaitable, Callable
from pathlib import Path

from filelock import AsyncFileLock, Timeout

from contract.errors import Unavailable
from contract.figures import size
from human42.stack.progress import Progress
from substrate.settings.folders import FILLED, is_filled


async def fill_once(folder: Path, fill: Callable[[], Awaitable[None]], progress: Progress) -> Path:
    """`fill` must cope with whatever an interrupted attempt left in the folder."""
    if is_filled(folder):
        return folder
    # Under root, PostgreSQL's own user has to be able to run what is put here.
    umask = os.umask(0o022)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = AsyncFileLock(folder.with_name(f"{folder.name}.lock"), run_in_executor=False)
        try:
            held = await lock.acquire(blocking=False)
        except Timeout:
            progress.note("Waiting for another Human42 to finish the same download…")
            held = await lock.acquire()
        async with held:
            if not is_filled(folder):
                await fill()
                (folder / FILLED).touch()
    finally:
        os.umask(umask)
    return folder


def require_space(folder: Path, needed_bytes: int) -> None:
    if (free_bytes := shutil.disk_usage(folder).free) < needed_bytes:
        raise Unavailable(
            f"Setting up needs {size(needed_bytes)} in {folder}, and {size(free_bytes)} is free.",
            "Make room, or set HUMAN42_CACHE to a folder on a larger disk.",
        )
