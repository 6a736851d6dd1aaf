"""Runs each job in a virtual machine of its own, which is restored from a snapshot."""

import asyncio
import hashlib
import os
import secrets
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Final

from contract.runs import RunLimits
from substrate.runners import host_view
from substrate.runners.host_view import HostView
from substrate.runners.microvm import guest
from substrate.runners.microvm.disks import SystemDisk, write_job_disks
from substrate.runners.microvm.machine import Hardware, machine, snapshot_name
from substrate.runners.microvm.programs import NoSandbox, Programs
from substrate.runners.microvm.report import read_outcome
from substrate.runners.runner import Job, Outcome, Sandbox
from substrate.runners.sandbox_folders import SandboxFolders, uninterrupted
from substrate.settings.microvm import MicroVm

_KERNEL_MIB: Final = 192
_MEMORY_STEP_MIB: Final = 512


class MicroVmRunner:
    """The folder holds the sandboxes, and the images that guests start from."""

    def __init__(
        self, folder: Path, settings: MicroVm, toolchains: Sequence[str | Path] = ()
    ) -> None:
        self._folders = SandboxFolders(folder / "sandboxes")
        self._images = folder.resolve() / "images"
        self._settings = settings
        self._toolchains = host_view.toolchain_folders(toolchains)
        self._preparing = asyncio.Lock()
        self._hardware: Hardware | None = None

    async def sandboxes(self) -> list[Sandbox]:
        return await self._folders.sandboxes()

    async def remove_abandoned(self) -> list[Sandbox]:
        return await self._folders.remove_abandoned()

    async def run(self, job: Job) -> Outcome:
        try:
            hardware, snapshot = await self.prepare(job.limits)
            async with self._folders.new(job.name) as folder:
                return await self._run(job, folder, hardware, snapshot)
        except NoSandbox as error:
            return Outcome(str(error), "no_sandbox")

    async def prepare(self, limits: RunLimits) -> tuple[Hardware, Path | None]:
        """Makes the images for such a job, which can take minutes. `run` does so if need be."""
        async with self._preparing:
            known = self._hardware
            if not (known and known.system_disk.exists() and known.initial_file_system.exists()):
                known = await self._find_hardware()
            hardware = replace(known, memory_mib=_memory_mib(limits))
            try:
                snapshot = await self._snapshot(hardware)
            except NoSandbox:
                # A nested or restricted host can have a /dev/kvm that does not work.
                if self._hardware or not hardware.kvm or self._settings.accelerator == "kvm":
                    raise
                snapshot = await self._snapshot(hardware := replace(hardware, kvm=False))
            self._hardware = hardware
            return hardware, snapshot if self._settings.restore else None

    async def _run(
        self, job: Job, folder: Path, hardware: Hardware, snapshot: Path | None
    ) -> Outcome:
        marker = secrets.token_hex(16)
        settings = guest.job_settings(job, host_view.job_environment(self._toolchains), marker)
        await write_job_disks(hardware.programs, folder, job, settings)
        try:
            async with machine(hardware, folder, network=job.network, snapshot=snapshot) as running:
                await running.start_job()
                return await read_outcome(running.from_guest, marker.encode(), job.limits)
        except NoSandbox:
            # It may be damaged, and the next job makes another.
            if snapshot:
                snapshot.unlink(missing_ok=True)
            raise

    async def _find_hardware(self) -> Hardware:
        programs = Programs.find(self._settings)
        root = Path(self._settings.root).expanduser().resolve() if self._settings.root else None
        for each in [*self._toolchains, *([root] if root else [])]:
            if not os.path.isdir(each):
                raise NoSandbox(f"{each}, which a guest should be shown, is not a folder.")
        wanted = [*([] if root else host_view.system_folders()), *self._toolchains]
        system = SystemDisk.of(programs, HostView.of(wanted, self._images.parent), root)
        async with self._folders.new("preparing") as folder:
            fingerprint = await system.fingerprint(folder)
        initial = await asyncio.to_thread(guest.initial_file_system, programs)
        digest = hashlib.sha256(initial).hexdigest()[:16]

        async def write_initial(target: Path) -> None:
            await uninterrupted(asyncio.to_thread(target.write_bytes, initial))

        accelerator = self._settings.accelerator
        usable = accelerator == "auto" and _has_kvm()
        return Hardware(
            programs,
            await self._image("system", fingerprint, system.write),
            await self._image("initial", digest, write_initial),
            kvm=usable or accelerator == "kvm",
            cpus=self._settings.cpus,
            memory_mib=_MEMORY_STEP_MIB,
        )

    async def _snapshot(self, hardware: Hardware) -> Path:
        async def write(target: Path) -> None:
            await write_job_disks(hardware.programs, target.parent, Job(()), b"")
            async with machine(hardware, target.parent) as booted:
                await booted.save(target)

        return await self._image(f"snapshot-{hardware.memory_mib}", snapshot_name(hardware), write)

    async def _image(
        self, kind: str, version: str, write: Callable[[Path], Awaitable[None]]
    ) -> Path:
        """It appears whole or not at all, and takes the place of the other versions of its kind."""
        if (image := self._images / f"{kind}.{version}").exists():
            return image
        self._images.mkdir(mode=0o700, exist_ok=True)
        async with self._folders.new("preparing") as folder:
            await write(made := folder / "image")
            await uninterrupted(asyncio.to_thread(_replace, made, image))
        return image


def _has_kvm() -> bool:
    """Without the processor's support, as under PVM, /dev/kvm runs only kernels built for it."""
    flags = Path("/proc/cpuinfo").read_text().split()
    return os.access("/dev/kvm", os.R_OK | os.W_OK) and ("vmx" in flags or "svm" in flags)


def _replace(made: Path, image: Path) -> None:
    with made.open("rb") as file:
        os.fsync(file.fileno())
    for old in image.parent.glob(f"{image.stem}.*"):
        if old != image:
            old.unlink(missing_ok=True)
    made.replace(image)


def _memory_mib(limits: RunLimits) -> int:
    """In steps, since each size needs its own snapshot. The kernel takes 2% to track the pages."""
    needed = limits.memory_bytes * 103 // 100 // 2**20 + _KERNEL_MIB
    return -(-needed // _MEMORY_STEP_MIB) * _MEMORY_STEP_MIB
