"""A folder for each sandbox on this host. Its lock says truly, after any crash, if it is in use."""

import asyncio
import re
import secrets
import shutil
from collections.abc import AsyncIterator, Awaitable, Iterator
from contextlib import ExitStack, asynccontextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Final, TypeVar

import psutil

from substrate.folder_locks import is_locked, locked
from substrate.runners.runner import Sandbox

_Result = TypeVar("_Result")
_NAME: Final = re.compile(r"[a-z0-9-]{1,40}")
_MARK: Final = "HUMAN42_SANDBOX"


class SandboxFolders:
    """Any number of processes can share the parent folder."""

    def __init__(self, parent: Path) -> None:
        parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._parent = parent.resolve()

    @asynccontextmanager
    async def new(self, name: str) -> AsyncIterator[Path]:
        if name and not _NAME.fullmatch(name):
            raise ValueError("A sandbox's name is up to 40 small letters, digits and dashes.")
        # A retry can begin while the attempt before it is still being stopped.
        unique = secrets.token_hex(6)
        folder = self._parent / f"{name or unique}.{unique}"
        with ExitStack() as held:
            with locked(self._parent):
                folder.mkdir(mode=0o700)
                held.enter_context(locked(folder))
            try:
                yield folder
            finally:
                await uninterrupted(asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True))

    async def sandboxes(self) -> list[Sandbox]:
        return list((await asyncio.to_thread(self._found)).values())

    async def remove_abandoned(self) -> list[Sandbox]:
        found = await asyncio.to_thread(self._found)
        abandoned = {folder: each for folder, each in found.items() if not each.in_use}
        for folder in abandoned:
            await asyncio.to_thread(_remove, folder)
        return list(abandoned.values())

    def _found(self) -> dict[Path, Sandbox]:
        found = {}
        # So that none is seen between being made and being locked.
        with locked(self._parent):
            for folder in sorted(self._parent.iterdir()):
                with suppress(FileNotFoundError):
                    since = datetime.fromtimestamp(folder.stat().st_mtime, UTC)
                    in_use = is_locked(folder)
                    if folder.is_dir():
                        found[folder] = Sandbox(folder.stem, since, in_use)
        return found


def environment_for(folder: Path) -> dict[str, str]:
    """For the processes that make a sandbox, so that one which outlives a crash can be found."""
    return {_MARK: folder.name}


async def uninterrupted(work: Awaitable[_Result]) -> _Result:
    """A cancellation waits for the work, which would otherwise go on in a removed folder."""
    task = asyncio.ensure_future(work)
    try:
        return await asyncio.shield(task)
    finally:
        while not task.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([task])


def _remove(folder: Path) -> None:
    # A sandbox that is still being made starts processes while others are being killed.
    killed: set[psutil.Process] = set()
    while found := set(_processes_for(folder)) - killed:
        for process in found:
            with suppress(psutil.Error):
                process.kill()
        killed |= found
    shutil.rmtree(folder, ignore_errors=True)


def _processes_for(folder: Path) -> Iterator[psutil.Process]:
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get(_MARK) == folder.name:
                yield process
