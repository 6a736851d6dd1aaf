"""Makes a guest's three disks: the system and the job's files, both read-only, and its scratch."""

import asyncio
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Final

from substrate.runners.host_view import JOB_ID, HostView
from substrate.runners.job_files import write_job
from substrate.runners.microvm.machine import JOB_DISK, SCRATCH_DISK
from substrate.runners.microvm.programs import Programs
from substrate.runners.runner import Job
from substrate.runners.sandbox_folders import uninterrupted

_SQUASH: Final = ("-quiet", "-no-progress", "-no-xattrs", "-no-exports", "-noappend")
_SMALLEST_DISK_BYTES: Final = 1_000_000
# The times of folders and links are left out, since bubblewrap has just made some of them.
_LIST: Final = (
    r"find /image -type f -printf '%p %m %s %T@\n' -o -printf '%p %m %l\n' 2>/dev/null | sha256sum"
)


class SystemDisk:
    """`mounts` lay the system out under /image."""

    def __init__(self, programs: Programs, mounts: Sequence[str]) -> None:
        self._programs = programs
        self._mounts = mounts

    @classmethod
    def of(cls, programs: Programs, view: HostView, root: Path | None) -> "SystemDisk":
        mounts = ["--dir", "/image"]
        # One by one, so that a toolchain can be added beside them.
        for path in sorted(root.iterdir()) if root else ():
            how = (
                ("--symlink", os.readlink(path)) if path.is_symlink() else ("--ro-bind", str(path))
            )
            mounts += [*how, f"/image/{path.name}"]
        return cls(programs, mounts + view.mounts("/image"))

    async def fingerprint(self, folder: Path) -> str:
        return (
            await self._programs.run(folder, self._mounts, [Path("/bin/sh").resolve(), "-c", _LIST])
        )[:16]

    async def write(self, target: Path) -> None:
        # The job reads what it could under bubblewrap: as root's runner, only what anyone can.
        owner = ("-all-root",) if os.geteuid() == 0 else ("-force-uid", str(JOB_ID))
        await self._programs.run(
            target.parent,
            [*self._mounts, "--bind", target.parent, "/out"],
            [
                *(self._programs.mksquashfs, "/image", f"/out/{target.name}", *_SQUASH, *owner),
                *("-comp", "lz4", "-mem", "256M"),
            ],
        )


async def write_job_disks(programs: Programs, folder: Path, job: Job, settings: bytes) -> None:
    def write() -> None:
        write_job(job, folder / "root")
        (folder / "root/settings").write_bytes(settings)
        with (folder / SCRATCH_DISK).open("wb") as disk:
            disk.truncate(max(job.limits.disk_bytes, _SMALLEST_DISK_BYTES) // 4096 * 4096)

    await uninterrupted(asyncio.to_thread(write))
    access = ("--bind", folder, "/out")
    await programs.run(
        folder,
        access,
        [
            *(programs.mksquashfs, "/out/root", f"/out/{JOB_DISK}", *_SQUASH, "-all-root"),
            *("-noI", "-noD", "-noF", "-no-duplicates", "-processors", "1", "-mem", "64M"),
        ],
    )
    await programs.run(
        folder,
        access,
        [
            *(programs.mke2fs, "-q", "-F", "-b", "4096", "-I", "256", "-i", "8192", "-m", "0"),
            *("-O", "none,extent,filetype,dir_index,dir_nlink,sparse_super,large_file,uninit_bg"),
            *("-E", "lazy_itable_init=1,nodiscard", f"/out/{SCRATCH_DISK}"),
        ],
    )
