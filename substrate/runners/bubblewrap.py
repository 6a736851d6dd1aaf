"""Runs a command over a tree in bubblewrap: no network, no credentials, and limited resources."""

import asyncio
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from math import ceil
from pathlib import Path
from typing import Final

from substrate.runners.runner import TREE, Job, Outcome

_SYSTEM: Final = ("/usr", "/bin", "/lib", "/lib64", "/etc/ld.so.cache")
_OWN_PACKAGES: Final = ("contract", "domains", "mind", "roster", "substrate")
_SCRATCH: Final = "/scratch"
_SCRATCH_BYTES: Final = 16_000_000
_STARTED: Final = b"started\n"
# Says that it has started, so that a sandbox which cannot be made is told from a failing command.
_LIMITED: Final = 'ulimit -t "$1" && ulimit -d "$2" && shift 2 && echo started && exec "$@"'


class Bubblewrap:
    """A job's command is a program and its arguments. Its files are under `TREE`, read-only."""

    def __init__(self, folder: Path) -> None:
        """The folder is its own, and whatever an earlier process left there goes."""
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        self._folder = folder.resolve()

    async def run(self, job: Job) -> Outcome:
        if (program := shutil.which("bwrap")) is None:
            return Outcome(fault="no_sandbox")
        with tempfile.TemporaryDirectory(dir=self._folder) as tree:
            # Not in a thread, which a cancellation would leave writing into a removed tree.
            _write(job.files, Path(tree))
            try:
                async with asyncio.timeout(job.limits.seconds):
                    status, output = await _confined(program, job, Path(tree))
            except TimeoutError:
                return Outcome("It was stopped.", "time")
        if not output.startswith(_STARTED):
            return Outcome(fault="no_sandbox")
        said = output.removeprefix(_STARTED).decode(errors="replace")
        return Outcome(said, "error" if status else None)


def _write(files: Mapping[str, bytes], tree: Path) -> None:
    for name, content in files.items():
        if (path := tree / name).resolve().is_relative_to(tree):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)


async def _confined(program: str, job: Job, tree: Path) -> tuple[int, bytes]:
    """However it ends, cancelled too, nothing that the command started outlives it."""
    limits, most = job.limits, len(_STARTED) + job.limits.output_bytes
    with tempfile.TemporaryFile() as given:
        given.write(job.given.encode())
        given.seek(0)
        process = await asyncio.create_subprocess_exec(
            *(program, *_isolation(tree), "/bin/sh", "-c", _LIMITED, "sh"),
            # The processor's limit is a second line of defence, behind the clock's.
            *(str(ceil(limits.seconds) + 1), str(limits.memory_bytes // 1024), *job.command),
            env={},
            stdin=given,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
    try:
        output = b""
        while process.stdout and (more := await process.stdout.read(most)):
            output = (output + more)[:most]
        return await process.wait(), output
    finally:
        if process.returncode is None:
            # Its namespace's first process dies with it, and takes the rest along.
            process.kill()
            await process.wait()


def _isolation(tree: Path) -> list[str]:
    ours = Path(__file__).parents[2]
    shown = [*_SYSTEM, sys.base_prefix, sys.prefix, *(str(ours / name) for name in _OWN_PACKAGES)]
    return [
        *("--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"),
        *("--dev", "/dev", "--proc", "/proc", "--size", str(_SCRATCH_BYTES), "--tmpfs", _SCRATCH),
        *(part for path in dict.fromkeys(shown) for part in ("--ro-bind-try", path, path)),
        *("--ro-bind", str(tree), TREE, "--chdir", _SCRATCH, "--remount-ro", "/"),
        *("--setenv", "TMPDIR", _SCRATCH, "--setenv", "OPENBLAS_NUM_THREADS", "1"),
        *("--setenv", "PATH", f"{Path(sys.executable).parent}:/usr/bin:/bin"),
    ]
