"""Runs a job in bubblewrap: no credentials, no network unless it is granted, limited resources.

There are two layers. The outer one makes the job's one disk and, for root, gives root up. The
inner one is the sandbox, in which each folder that can be written is a part of that disk.
"""

import asyncio
import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Final

from substrate.runners import host_view
from substrate.runners.host_view import JOB_ID, OWN_FILES, WRITABLE, HostView
from substrate.runners.job_files import INPUT, write_job
from substrate.runners.runner import SCRATCH, TREE, Job, Outcome, Sandbox
from substrate.runners.sandbox_folders import SandboxFolders, uninterrupted
from substrate.runners.watched_job import WatchedJob

_NOBODY: Final = 65534
_SETGID_SETUID_SYS_ADMIN: Final = 1 << 6 | 1 << 7 | 1 << 21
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
        outcome = await self._attempt(program, job)
        # It ended without a word before the job began, so trying again repeats nothing.
        if outcome.fault == "no_sandbox" and not outcome.output:
            return await self._attempt(program, job)
        return outcome

    async def _attempt(self, program: str, job: Job) -> Outcome:
        async with self._folders.new(job.name) as folder:
            running = WatchedJob(job.limits)
            try:
                await uninterrupted(asyncio.to_thread(write_job, job, folder / "root"))
                layers = self._layers(Path(program).resolve(), job, folder, running.info_descriptor)
                await uninterrupted(running.start(layers, folder))
            except OSError as error:
                return Outcome(f"The sandbox could not be made: {error.strerror}.", "no_sandbox")
            else:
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
        else:
            outer.append("--unshare-user")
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


def _can_give_up_root() -> bool:
    """In a container, root may lack the capabilities for it, or any other user to become."""
    status = Path("/proc/self/status").read_text()
    capabilities = int(status.partition("CapEff:")[2].split()[0], 16)
    if os.geteuid() != 0 or ~capabilities & _SETGID_SETUID_SYS_ADMIN:
        return False
    ranges = (
        map(int, line.split()) for line in Path("/proc/self/uid_map").read_text().splitlines()
    )
    return any(first <= _NOBODY < first + count for first, _, count in ranges)
