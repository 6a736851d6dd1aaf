"""Finds what this host needs for a microVM, and runs each of those programs confined."""

import asyncio
import os
import platform
import re
import shutil
import signal
import subprocess
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from substrate.runners.host_view import SYSTEM
from substrate.runners.output import BoundedOutput
from substrate.runners.sandbox_folders import environment_for, uninterrupted
from substrate.settings.microvm import MicroVm

_PACKAGE_OF: Final = {
    "bwrap": "bubblewrap",
    "qemu-system-x86_64": "qemu-system-x86",
    "busybox": "busybox-static",
    "mksquashfs": "squashfs-tools",
    "mke2fs": "e2fsprogs",
}


class NoSandbox(Exception):
    """The job could not be started. The message says why."""


@dataclass(frozen=True)
class Programs:
    bwrap: Path
    qemu: Path
    busybox: Path
    mksquashfs: Path
    mke2fs: Path
    kernel: Path
    modules: Path

    @classmethod
    def find(cls, settings: MicroVm) -> "Programs":
        if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
            raise NoSandbox("The microVM runs only on Linux on x86-64.")
        path = os.pathsep.join([os.environ.get("PATH", ""), "/usr/sbin", "/sbin"])
        found = {
            name: Path(program).resolve()
            for name in _PACKAGE_OF
            if (program := shutil.which(name, path=path))
        }
        if "busybox" in found and not _is_static(found["busybox"]):
            del found["busybox"]
        missing = [package for name, package in _PACKAGE_OF.items() if name not in found]
        installed = sorted(Path("/boot").glob("vmlinuz-*-cloud-amd64"), key=_version)
        if not settings.kernel and not installed:
            missing.append("linux-image-cloud-amd64")
        if missing:
            raise NoSandbox(f"The microVM needs more programs: apt-get install {' '.join(missing)}")
        kernel = Path(settings.kernel or installed[-1]).expanduser().resolve()
        bwrap, qemu, busybox, mksquashfs, mke2fs = found.values()
        return cls(bwrap, qemu, busybox, mksquashfs, mke2fs, kernel, _modules_of(kernel))

    @asynccontextmanager
    async def started(
        self,
        folder: Path,
        access: Sequence[str | Path],
        command: Sequence[str | Path],
        descriptors: Sequence[int] = (),
    ) -> AsyncIterator["ConfinedProcess"]:
        """It sees the system's programs, and what `access`, in bubblewrap's arguments, adds."""
        prefix = Path(command[0]).parent.parent
        shown = [*SYSTEM, "/etc/ld.so.cache", command[0], prefix / "lib", prefix / "share/qemu"]
        starting = asyncio.ensure_future(
            asyncio.create_subprocess_exec(
                *(self.bwrap, "--unshare-all", "--as-pid-1", "--die-with-parent"),
                *("--cap-drop", "ALL", "--dev", "/dev"),
                *(part for path in shown for part in ("--ro-bind-try", path, path)),
                *access,
                *command,
                env=environment_for(folder),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=descriptors,
                start_new_session=True,
            )
        )
        confined = None
        try:
            yield (confined := ConfinedProcess(await asyncio.shield(starting)))
        finally:

            async def stop() -> None:
                await (confined or ConfinedProcess(await starting)).stop()

            await uninterrupted(stop())

    async def run(
        self, folder: Path, access: Sequence[str | Path], command: Sequence[str | Path]
    ) -> str:
        async with self.started(folder, access, command) as confined:
            if await confined.wait():
                raise NoSandbox(f"{Path(command[0]).name} failed: {confined.said.text}")
            return confined.said.text


class ConfinedProcess:
    def __init__(self, process: asyncio.subprocess.Process) -> None:
        self._process = process
        self.said = BoundedOutput(4096)
        self._reading = asyncio.create_task(self._read())

    async def wait(self) -> int:
        # The pipe closes only when the program inside has gone too.
        await asyncio.shield(self._reading)
        return await self._process.wait()

    async def stop(self) -> None:
        if not self._reading.done():
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
        await self.wait()

    async def _read(self) -> None:
        while self._process.stdout and (more := await self._process.stdout.read(65_536)):
            self.said.add(more)


def _is_static(program: Path) -> bool:
    with program.open("rb") as file:
        return b"/ld-" not in file.read(4096)


def _version(kernel: Path) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", kernel.name)]


def _modules_of(kernel: Path) -> Path:
    for lib in ("lib", "usr/lib"):
        modules = kernel.parent.parent / lib / "modules" / kernel.name.removeprefix("vmlinuz-")
        if os.access(kernel, os.R_OK) and modules.is_dir():
            return modules
    raise NoSandbox(
        f"{kernel} is not a readable kernel with its modules. Install linux-image-cloud-amd64, or "
        "unpack its kernel with dpkg -x and name the boot/vmlinuz file in runner.microvm.kernel."
    )
