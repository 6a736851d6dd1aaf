"""Runs a job in bubblewrap: no credentials, no network unless it is granted, limited resources.

There are two layers. The outer one makes the job's one disk and, for root, gives root up. The
inner one is the sandbox, in which each folder that can be written is a part of that disk.
"""

import asyncio
import json
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Final

import psutil

from contract.runs import RunFault
from substrate.runners import host_view
from substrate.runners.host_view import JOB_ID, OWN_FILES, WRITABLE, HostView
from substrate.runners.job_files import INPUT, write_job
from substrate.runners.output import BoundedOutput
from substrate.runners.runner import SCRATCH, TREE, Job, Outcome, Sandbox
from substrate.runners.sandbox_folders import SandboxFolders, environment_for, uninterrupted
from substrate.runners.usage import Usage

_NOBODY: Final = 65534
_SAMPLE_SECONDS: Final = 0.05
_STARTED: Final = b"started\n"
# Says that it has started, so that a sandbox which cannot be made is told from a failing command,
# and waits until it is being watched. Bash calls the limit on processes -u, and dash -p.
_START: Final = f"""
{{ ulimit -u "$1" || ulimit -p "$1"; }} 2>/dev/null; ulimit -c 0; umask 022; shift
echo 1000 >/proc/self/oom_score_adj
echo started && read -r _ && exec "$@" <{INPUT}
"""


class Bubblewrap:
    """A job sees the system's programs, the toolchains, and this Python with our packages."""

    def __init__(self, folder: Path, toolchains: Sequence[str | Path] = ()) -> None:
        """The folder is for sandboxes alone."""
        self._folder = folder
        self._folders = SandboxFolders(folder)
        self._toolchains = host_view.toolchain_folders(toolchains)

    async def sandboxes(self) -> list[Sandbox]:
        return await self._folders.sandboxes()

    async def remove_abandoned(self) -> list[Sandbox]:
        return await self._folders.remove_abandoned()

    async def run(self, job: Job) -> Outcome:
        if (program := shutil.which("bwrap")) is None:
            return Outcome("Install bubblewrap: there is no bwrap on the PATH.", "no_sandbox")
        if missing := [each for each in self._toolchains if not os.path.isdir(each)]:
            return Outcome(f"The toolchain {missing[0]} is not a folder.", "no_sandbox")
        async with self._folders.new(job.name) as folder:
            await uninterrupted(asyncio.to_thread(write_job, job, folder / "root"))
            running = _Running(job)
            try:
                layers = self._layers(Path(program).resolve(), job, folder, running.info_descriptor)
                await uninterrupted(running.start(layers, folder))
                return await running.outcome()
            finally:
                await uninterrupted(running.close())

    def _layers(self, program: Path, job: Job, folder: Path, info_descriptor: int) -> list[str]:
        wanted = [*host_view.system_folders(), *host_view.own_python(), *self._toolchains]
        view = HostView.of(wanted + [Path("/etc/resolv.conf")] * job.network, self._folder)
        shown = view.mounts()
        if not view.shows(python := Path(sys.executable)):
            shown += ["--symlink", str(python.resolve()), str(python)]
        own = [TREE, INPUT, *OWN_FILES]
        parts = {path: f"/disk/{number}" for number, path in enumerate(WRITABLE)}

        outer = [str(program), "--die-with-parent", *shown]
        outer += ["--dev", "/dev", "--bind", "/proc", "/proc", "--dir", "/tmp"]  # noqa: S108
        # conda-forge's build looks for its libraries beside it.
        outer += ["--dir", "/outer/bin", "--ro-bind", str(program), "/outer/bin/bwrap"]
        outer += ["--ro-bind-try", str(program.parent.parent / "lib"), "/outer/lib"]
        outer += ["--ro-bind", str(folder / "root"), "/outer/job"]
        size = str(max(job.limits.disk_bytes, 1))
        outer += ["--perms", "1777", "--size", size, "--tmpfs", "/disk"]
        if _can_give_up_root():
            # To take another user's process along as it dies, a parent needs root's rights.
            outer += ["/bin/sh", "-c", '"$@"; exit', "sh"]
            # No limit on processes binds root, and it owns the host's files in any namespace.
            outer += ["setpriv", f"--reuid={_NOBODY}", f"--regid={_NOBODY}", "--clear-groups"]
        # By the job's own user, since git refuses to work in another's folder.
        outer += ["/bin/sh", "-c", f'mkdir {" ".join(parts.values())} && exec "$@"', "sh"]

        inner = ["/outer/bin/bwrap", "--die-with-parent", "--new-session", "--unshare-all"]
        # In a user namespace of its own making, a job could mount a disk with no limit.
        inner += ["--unshare-user", "--disable-userns", "--cap-drop", "ALL"]
        inner += ["--uid", str(JOB_ID), "--gid", str(JOB_ID), "--hostname", "sandbox"]
        inner += ["--share-net"] * job.network
        inner += ["--info-fd", str(info_descriptor), "--dev", "/dev", "--proc", "/proc"]
        for path, part in parts.items():
            inner += ["--bind", part, path]
        for path in own:
            inner += ["--ro-bind", f"/outer/job{path}", path]
        inner += [*shown, "--remount-ro", "/dev", "--remount-ro", "/", "--chdir", SCRATCH]
        inner.append("--clearenv")
        for variable in host_view.job_environment(self._toolchains).items():
            inner += ["--setenv", *variable]
        # One more, for bubblewrap's own first process.
        start = ["/bin/sh", "-c", _START, "sh", str(job.limits.processes + 1)]
        return [*outer, *inner, *start, *job.command]


class _Running:
    """The processes of one job. Once it is closed, none of them is left."""

    def __init__(self, job: Job) -> None:
        self._limits = job.limits
        self._output = BoundedOutput(job.limits.output_bytes)
        self._opening = b""
        self._spoke = asyncio.Event()
        self._process: asyncio.subprocess.Process | None = None
        self._first: psutil.Process | None = None
        self._open = ExitStack()
        self._info, self.info_descriptor = self._pipe()
        self._said, self._stdout = self._pipe()
        self._stdin, self._go = self._pipe()
        # Otherwise a job that runs as another user cannot open /dev/stderr.
        os.fchmod(self._stdout, 0o622)
        os.set_blocking(self._said, False)
        os.set_blocking(self._info, False)

    async def start(self, command: Sequence[str], folder: Path) -> None:
        self._process = await asyncio.create_subprocess_exec(
            *command,
            env=environment_for(folder),
            stdin=self._stdin,
            stdout=self._stdout,
            stderr=subprocess.STDOUT,
            pass_fds=[self.info_descriptor],
            start_new_session=True,
        )
        self._exit = asyncio.create_task(self._process.wait())
        self._exit.add_done_callback(lambda _: self._spoke.set())
        asyncio.get_running_loop().add_reader(self._said, self._read)

    async def outcome(self) -> Outcome:
        fault: RunFault | None
        try:
            async with asyncio.timeout(self._limits.seconds):
                await self._spoke.wait()
                if (usage := self._watched()) is None:
                    self._drain()
                    return Outcome(self._opening.decode(errors="replace"), "no_sandbox")
                os.write(self._go, b"\n")
                fault = await self._watch(usage)
        except TimeoutError:
            fault = "time"
        await self._stop()
        self._drain()
        if fault in ("time", "memory") or usage is None:
            return Outcome(self._output.text, fault)
        status, most = self._exit.result(), self._limits.artifact_bytes
        artifact = await uninterrupted(asyncio.to_thread(usage.artifact, most)) if most else b""
        if artifact is None:
            return Outcome(self._output.text, "artifact", status)
        return Outcome(self._output.text, fault, status, artifact)

    async def close(self) -> None:
        await self._stop()
        asyncio.get_running_loop().remove_reader(self._said)
        # The kernel frees the whole disk in this call.
        await asyncio.to_thread(self._open.close)

    def _watched(self) -> Usage | None:
        if not self._opening.endswith(_STARTED):
            return None
        first = json.loads(os.read(self._info, 4096))["child-pid"]
        try:
            self._first, usage = psutil.Process(first), Usage(first)
        except (OSError, psutil.Error) as error:
            self._opening = f"The sandbox cannot be watched: {error}".encode()
            return None
        self._open.callback(usage.close)
        return usage

    async def _watch(self, usage: Usage) -> RunFault | None:
        was_full = False
        while not (await asyncio.wait([self._exit], timeout=_SAMPLE_SECONDS))[0]:
            # Many programs remove what they could not finish writing.
            was_full = was_full or usage.disk_is_full()
            sample = asyncio.to_thread(usage.memory_exceeds, self._limits.memory_bytes)
            if await uninterrupted(sample):
                return "memory"
        if not self._exit.result():
            return None
        return "disk" if was_full or usage.disk_is_full() else "error"

    async def _stop(self) -> None:
        if self._process is None:
            return
        if self._first is None:
            # Killed while it is being made, a sandbox can leave a process waiting for ever.
            await self._spoke.wait()
            self._watched()
        if self._first is not None:
            with suppress(psutil.NoSuchProcess):
                # The first process of a namespace takes the others along, and ends last.
                self._first.kill()
                while self._first.status() != psutil.STATUS_ZOMBIE:
                    await asyncio.sleep(0.002)
        elif self._process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
        await asyncio.wait([self._exit])

    def _read(self) -> bool:
        try:
            more = os.read(self._said, 65_536)
        except BlockingIOError:
            return False
        if self._first is not None:
            self._output.add(more)
        else:
            self._opening = (self._opening + more)[-4096:]
            if self._opening.endswith(_STARTED):
                self._spoke.set()
        return True

    def _drain(self) -> None:
        # A pipe holds a megabyte at most.
        for _ in range(16):
            if not self._read():
                break

    def _pipe(self) -> tuple[int, int]:
        ends = os.pipe()
        for end in ends:
            self._open.callback(os.close, end)
        return ends


def _can_give_up_root() -> bool:
    """The root of a user namespace may have no other user to become, and is not the real one."""
    if os.geteuid() != 0:
        return False
    ranges = (
        map(int, line.split()) for line in Path("/proc/self/uid_map").read_text().splitlines()
    )
    return any(first <= _NOBODY < first + count for first, _, count in ranges)
