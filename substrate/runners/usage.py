"""Reads a running bubblewrap sandbox from outside, so that the job has no say in the answers."""

import os
import re
import stat
from contextlib import suppress
from typing import Final

from substrate.runners.runner import ARTIFACT, SCRATCH

_RESIDENT: Final = re.compile(rb"^(?:RssAnon|RssShmem|VmSwap):\s+(\d+) kB", re.MULTILINE)
_OWN_SHARE: Final = re.compile(rb"^(?:Pss_Anon|Pss_Shmem|SwapPss):\s+(\d+) kB", re.MULTILINE)
# What the kernel keeps for a file, even for an empty one, which takes none of the disk.
_BYTES_A_FILE: Final = 1024


class Usage:
    """Made before the job starts. It keeps the job's disk readable until it is closed."""

    def __init__(self, first_process: int) -> None:
        self._scratch = os.open(f"/proc/{first_process}/root{SCRATCH}", os.O_DIRECTORY)
        self._proc = os.open(f"/proc/{first_process}/root/proc", os.O_DIRECTORY)

    def close(self) -> None:
        os.close(self._scratch)
        os.close(self._proc)

    def disk_is_full(self) -> bool:
        return os.fstatvfs(self._scratch).f_bavail == 0

    def memory_exceeds(self, max_bytes: int) -> bool:
        disk = os.fstatvfs(self._scratch)
        max_bytes -= (disk.f_files - disk.f_ffree) * _BYTES_A_FILE
        resident = dict(self._resident(each) for each in os.listdir(self._proc) if each.isdigit())
        # The first sum is cheap, but counts a page again for each fork that shares it.
        return sum(resident.values()) > max_bytes and max_bytes < sum(
            self._bytes(f"{task}/smaps_rollup", _OWN_SHARE, if_refused=size)
            for task, size in resident.items()
        )

    def artifact(self, max_bytes: int) -> bytes | None:
        """None if it is too large. Anything but a plain file is no artifact."""
        name = os.path.basename(ARTIFACT)
        with suppress(FileNotFoundError, PermissionError):
            found = os.stat(name, dir_fd=self._scratch, follow_symlinks=False)
            if stat.S_ISREG(found.st_mode):
                if found.st_size > max_bytes:
                    return None
                flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
                with open(os.open(name, flags, dir_fd=self._scratch), "rb") as file:
                    return file.read(found.st_size)
        return b""

    def _resident(self, process: str) -> tuple[str, int]:
        if size := self._bytes(f"{process}/status", _RESIDENT):
            return process, size
        # A process whose first thread has ended shows its memory only under the others.
        with suppress(OSError):
            threads = os.open(f"{process}/task", os.O_DIRECTORY, dir_fd=self._proc)
            try:
                task = f"{process}/task/{os.listdir(threads).pop()}"
            except IndexError:
                return process, 0
            finally:
                os.close(threads)
            return task, self._bytes(f"{task}/status", _RESIDENT)
        return process, 0

    def _bytes(self, path: str, fields: re.Pattern[bytes], if_refused: int = 0) -> int:
        try:
            with open(os.open(path, os.O_RDONLY, dir_fd=self._proc), "rb") as file:
                return 1024 * sum(map(int, fields.findall(file.read())))
        except PermissionError:
            return if_refused
        except (FileNotFoundError, ProcessLookupError):
            return 0
