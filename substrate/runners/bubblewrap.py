"""Runs a command over a tree in bubblewrap: no network, no credentials, and limited resources."""

import asyncio
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from pathlib import Path
from typing import Final

from contract.runs import RunLimits

TREE: Final = "/tree"
_SYSTEM: Final = ("/usr", "/bin", "/lib", "/lib64", "/etc/ld.so.cache")
_OWN_PACKAGES: Final = ("contract", "domains", "mind", "roster", "substrate")
_SCRATCH: Final = "/scratch"
_SCRATCH_BYTES: Final = 16_000_000
_STARTED: Final = b"started\n"
# Says that it has started, so that a sandbox which cannot be made is told from a failing command.
_LIMITED: Final = 'ulimit -t "$1" && ulimit -d "$2" && shift 2 && echo started && exec "$@"'


class NoSandbox(Exception):
    pass


@dataclass(frozen=True)
class CommandResult:
    status: int
    output: str


async def run_confined(command: Sequence[str], tree: Path, limits: RunLimits) -> CommandResult:
    """However it ends, cancelled too, nothing that the command started outlives it."""
    if (program := shutil.which("bwrap")) is None:
        raise NoSandbox
    process = await asyncio.create_subprocess_exec(
        *(program, *_walls(tree), "/bin/sh", "-c", _LIMITED, "sh"),
        *(str(ceil(limits.seconds)), str(limits.memory_bytes // 1024), *command),
        env={},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    try:
        output = b""
        while process.stdout and (more := await process.stdout.read(limits.output_bytes)):
            output = (output + more)[: limits.output_bytes]
        status = await process.wait()
    finally:
        if process.returncode is None:
            # Its namespace's first process dies with it, and takes the rest along.
            process.kill()
            await process.wait()
    if not output.startswith(_STARTED):
        raise NoSandbox
    return CommandResult(status, output.removeprefix(_STARTED).decode(errors="replace"))


def _walls(tree: Path) -> list[str]:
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
