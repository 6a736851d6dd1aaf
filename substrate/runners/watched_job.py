"""Starts a job's bubblewrap, watches it from outside, and stops it at its limits."""

import asyncio
import json
import os
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Final

import psutil

from contract.runs import RunFault, RunLimits
from substrate.runners.output import BoundedOutput
from substrate.runners.runner import Outcome
from substrate.runners.sandbox_folders import environment_for, uninterrupted
from substrate.runners.usage import Usage
from substrate.waiting import is_set_within

_SAMPLE_SECONDS: Final = 0.05
_START_SECONDS: Final = 30
_STARTED: Final = b"started\n"


class WatchedJob:
    """The sandbox says "started", and waits for a line. Once this is closed, none of it is left."""

    def __init__(self, limits: RunLimits) -> None:
        self._limits = limits
        self._output = BoundedOutput(limits.output_bytes)
        self._opening = b""
        self._spoke = asyncio.Event()
        self._process: asyncio.subprocess.Process | None = None
        self._first: psutil.Process | None = None
        self._open = ExitStack()
        # Not a pipe: with its reader dead, bubblewrap would die and leave its child waiting.
        # Nor a memfd, which conda-forge's builds of Python lack.
        info = self._open.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self.info_descriptor = info.fileno()
        self._said, self._stdout = self._pipe()
        self._stdin, self._go = self._pipe()
        # Otherwise a job that runs as another user cannot open /dev/stderr.
        os.fchmod(self._stdout, 0o622)
        os.set_blocking(self._said, False)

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
        if (usage := await self._watched()) is None:
            self._drain()
            return Outcome(self._opening.decode(errors="replace"), "no_sandbox")
        os.write(self._go, b"\n")
        try:
            async with asyncio.timeout(self._limits.seconds):
                fault = await self._watch(usage)
        except TimeoutError:
            fault = "time"
        stopped = not self._exit.done()
        await self._stop()
        self._drain()
        if stopped or fault in ("time", "memory"):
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

    async def _watched(self) -> Usage | None:
        await is_set_within(self._spoke, _START_SECONDS)
        if not self._opening.endswith(_STARTED):
            return None
        first = json.loads(os.pread(self.info_descriptor, 4096, 0))["child-pid"]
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
            # The kernel refuses sooner, except to a root that could not be given up.
            if await uninterrupted(asyncio.to_thread(usage.threads)) > self._limits.processes:
                self._output.add(b"\nIt was stopped for having too many processes.\n")
                return "error"
        if not self._exit.result():
            return None
        return "disk" if was_full or usage.disk_is_full() else "error"

    async def _stop(self) -> None:
        if self._process is None:
            return
        if self._first is None:
            # Killed while it is being made, a sandbox can leave a process waiting for ever.
            await self._watched()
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
