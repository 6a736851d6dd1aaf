"""Folders that all worlds share, each filled once, by one process at a time."""

import asyncio
import os
import shutil
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager
from pathlib import Path

from filelock import FileLock, Timeout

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
        with await _locked(folder.with_name(f"{folder.name}.lock"), progress):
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


async def _locked(path: Path, progress: Progress) -> AbstractContextManager[object]:
    lock = FileLock(path)
    announced = False
    while True:
        try:
            return lock.acquire(blocking=False)
        except Timeout:
            if not announced:
                progress.note("Waiting for another Human42 to finish the same download…")
            announced = True
            await asyncio.sleep(0.5)
