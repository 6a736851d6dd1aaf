"""Runs the world's processes: starts them, restarts one that dies, and stops them all."""

import asyncio
import json
import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Final, Protocol, Self

import psutil

from contract.errors import Unavailable
from human42.stack import orphans
from human42.stack.orphans import STOP_GRACE_SECONDS, Child, stop_recorded_children
from human42.stack.progress import Progress
from human42.stack.rotation import previous_log, rotate
from substrate.settings.folders import Folders, write_private

# -P keeps a user's own `api` or `mind` folder from shadowing ours.
PYTHON_MODULE: Final = (sys.executable, "-P", "-m")
START_TIMEOUT_SECONDS: Final = 120
_DEATHS_AT_START: Final = 3
_STEADY_AFTER_SECONDS: Final = 10
_LONGEST_RESTART_WAIT_SECONDS: Final = 15
_UPKEEP_SECONDS: Final = 2
_SANDBOX_POLL_SECONDS: Final = 0.02
# A child sees only the settings that it is handed, and no key that it was not asked to use.
_WITHHELD: Final = re.compile(
    r"(?i)^(HUMAN42_|OPENAI_|OLLAMA_|TEMPORAL_|PG)|KEY|TOKEN|SECRET|PASSWORD"
)


class Sandbox(Protocol):
    """A program that runs a service as its descendant, ends with it, and passes on no signal."""

    def inherits(self, variable: str) -> bool: ...
    def around(self, command: Sequence[str | Path]) -> Sequence[str | Path]: ...
    def inner_pid(self, outer_pid: int) -> int | None:
        """The service's own, once it has started."""

    def is_outdated(self) -> bool:
        """Whether the service must be restarted to see the files as they now are."""


@dataclass(frozen=True)
class Service:
    """A process to keep running, and how to start and stop it."""

    name: str
    command: Sequence[str | Path]
    folder: Path
    environment: Mapping[str, str] = field(default_factory=dict, repr=False)
    stop_signal: signal.Signals = signal.SIGTERM
    # Extra arguments for the process's creation, such as its user.
    identity: Mapping[str, Any] = field(default_factory=dict)
    before_start: Callable[[], None] = lambda: None
    sandbox: Sandbox | None = None


@dataclass
class _RunningService:
    service: Service
    process: asyncio.subprocess.Process
    early_deaths: int = 0
    is_outdated: bool = False
    watcher: asyncio.Task[Any] = field(init=False)

    def inner_pid(self) -> int | None:
        sandbox, is_running = self.service.sandbox, self.process.returncode is None
        return sandbox.inner_pid(self.process.pid) if sandbox and is_running else None

    async def end(self) -> None:
        process, stop_signal = self.process, self.service.stop_signal
        with suppress(ProcessLookupError, TimeoutError):
            if inner_pid := self.inner_pid():
                os.kill(inner_pid, stop_signal)
            else:
                process.send_signal(stop_signal)
            await asyncio.wait_for(process.wait(), STOP_GRACE_SECONDS)
        kill_group(process)
        await process.wait()


def child_environment(added: Mapping[str, str], sandbox: Sandbox | None = None) -> dict[str, str]:
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not _WITHHELD.search(name) and (sandbox is None or sandbox.inherits(name))
    }
    return inherited | dict(added)


def failure_from_log(name: str, log: Path) -> Unavailable:
    said = "".join(log.read_text(errors="replace").strip().splitlines()[-1:])
    with suppress(ValueError, LookupError, TypeError):
        line = json.loads(said)
        return Unavailable(line["error"], line["remedy"])
    return Unavailable(
        f"The {name} process keeps stopping. It last said: {said[:600]}",
        f"Its log is {log}.",
        commands=["doctor"],
    )


class Supervisor:
    """Keeps services running until its block is left, and then stops them in reverse order."""

    def __init__(self, folders: Folders, progress: Progress) -> None:
        self._folders = folders
        self._progress = progress
        self._running: dict[str, _RunningService] = {}
        self._children: dict[str, Child] = {}
        self._record = folders.run / f"children-{os.getpid()}-{time.time_ns()}.json"
        self._record_is_behind = False

    async def __aenter__(self) -> Self:
        self._folders.logs.mkdir(mode=0o700, exist_ok=True)
        self._orphan_stopper = await asyncio.create_subprocess_exec(
            *PYTHON_MODULE,
            orphans.__name__,
            self._record,
            env=child_environment({}),
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self._upkeep = asyncio.create_task(self._maintain())
        return self

    async def __aexit__(self, *exception: object) -> None:
        self._upkeep.cancel()
        for name in reversed(list(self._running)):
            await self.stop(name)
        await self._orphan_stopper.communicate(b"")

    async def start(self, service: Service) -> None:
        self._keep_previous_log(service.name)
        running = self._running[service.name] = _RunningService(service, await self._spawn(service))
        running.watcher = asyncio.create_task(self._watch(running))

    async def run_once(self, service: Service) -> int:
        """Returns its exit status. If this is cancelled, it is stopped with all the others."""
        self._keep_previous_log(service.name)
        running = self._running[service.name] = _RunningService(service, await self._spawn(service))
        running.watcher = asyncio.create_task(running.process.wait())
        status: int = await running.watcher
        return status

    async def stop(self, name: str) -> None:
        running = self._running.pop(name)
        running.watcher.cancel()
        await asyncio.wait([running.watcher])
        await running.end()

    async def until(self, ready: Callable[[], Awaitable[bool]], what: str) -> None:
        deadline = time.monotonic() + START_TIMEOUT_SECONDS
        while not await ready():
            for name, running in self._running.items():
                if running.early_deaths >= _DEATHS_AT_START:
                    raise failure_from_log(name, self.log_of(name))
            if time.monotonic() > deadline:
                raise Unavailable(
                    f"{what} was not ready after {START_TIMEOUT_SECONDS} seconds.",
                    f"The logs are in {self._folders.logs}.",
                    commands=["doctor"],
                )
            await asyncio.sleep(0.1)

    def log_of(self, name: str) -> Path:
        return self._folders.logs / f"{name}.log"

    def _keep_previous_log(self, name: str) -> None:
        if (log := self.log_of(name)).exists():
            log.replace(previous_log(log))

    async def _maintain(self) -> None:
        while True:
            await asyncio.sleep(_UPKEEP_SECONDS)
            if self._record_is_behind:
                self._write_record()
            for name, running in list(self._running.items()):
                with suppress(OSError):
                    await asyncio.to_thread(rotate, self.log_of(name))
                sandbox = running.service.sandbox
                if sandbox and running.process.returncode is None and sandbox.is_outdated():
                    running.is_outdated = True
                    await running.end()

    async def _spawn(self, service: Service) -> asyncio.subprocess.Process:
        service.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        await asyncio.to_thread(service.before_start)
        sandbox = service.sandbox
        command = sandbox.around(service.command) if sandbox else service.command
        with self.log_of(service.name).open("ab") as log:
            process = await asyncio.create_subprocess_exec(
                *command,
                cwd=service.folder,
                env=child_environment(service.environment, sandbox),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                # Ctrl-C then reaches only the supervisor, which stops the rest in order.
                start_new_session=True,
                **service.identity,
            )
        self._note_child(service, process.pid)
        return process

    def _note_child(self, service: Service, pid: int) -> None:
        with suppress(psutil.NoSuchProcess):
            started = psutil.Process(pid).create_time()
            self._children[service.name] = Child(service.name, pid, started, service.stop_signal)
            self._record_is_behind = True
            self._write_record()

    def _write_record(self) -> None:
        # A full disk must not cost the supervisor its hold on a running process.
        with suppress(OSError):
            write_private(self._record, json.dumps(list(self._children.values())))
            self._record_is_behind = False

    async def _note_inner_child(self, running: _RunningService) -> None:
        """Whoever reads the record then signals the service itself, and not its sandbox."""
        while running.service.sandbox and running.process.returncode is None:
            if inner_pid := running.inner_pid():
                return self._note_child(running.service, inner_pid)
            await asyncio.sleep(_SANDBOX_POLL_SECONDS)

    async def _watch(self, running: _RunningService) -> None:
        name = running.service.name
        while True:
            started = time.monotonic()
            await self._note_inner_child(running)
            status = await running.process.wait()
            kill_group(running.process)
            steady = running.is_outdated or time.monotonic() - started > _STEADY_AFTER_SECONDS
            running.early_deaths = 0 if steady else running.early_deaths + 1
            self._progress.note(
                f"The {name} process is being restarted, since a file that it reads was replaced."
                if running.is_outdated
                else f"The {name} process stopped (status {status}) and will be restarted. "
                f"Its log is {self.log_of(name)}."
            )
            running.is_outdated = False
            await asyncio.sleep(
                min(0.2 * 2 ** min(running.early_deaths, 10), _LONGEST_RESTART_WAIT_SECONDS)
            )
            try:
                running.process = await self._spawn(running.service)
            except OSError as error:
                self._progress.note(f"The {name} process could not be started: {error}")


def stop_orphans(folders: Folders) -> None:
    """Only the holder of the world's lock may call this."""
    for record in sorted(folders.run.glob("children-*.json")):
        stop_recorded_children(record)


def kill_group(process: asyncio.subprocess.Process) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
