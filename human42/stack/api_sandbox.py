"""Runs the api in bubblewrap, where it can read its own secrets and no others.

It keeps the machine's network, and has a list of processes and a view of the files of its own.
"""

import asyncio
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Final

import psutil

from contract.errors import Unavailable
from human42.stack.api_view import ApiView, stand_in_home
from human42.stack.programs import BUBBLEWRAP, fetch_program
from human42.stack.progress import Progress
from substrate.settings.folders import Folders
from substrate.settings.schema import Settings

# Any other variable could hold a key, whatever it is called.
_INHERITED: Final = re.compile(
    r"PATH|HOME|USER|TZ|LANG|LC_\w+|LD_LIBRARY_PATH|PYTHON[A-Z]+|SSL_CERT_(FILE|DIR)"
    r"|\w+_NUM_THREADS|OTEL_(SERVICE_NAME|RESOURCE_ATTRIBUTES)|(?i:(https?|all|no)_proxy)"
)
_FIRST_UNPRIVILEGED_PORT: Final = 1024
_TRIAL: Final = """
import importlib.util, shutil, socket, sys
for name in ("fastapi", "workers"):
    importlib.util.find_spec(name) or sys.exit(f"the package {name} cannot be seen from inside")
shutil.which("git") or sys.exit("git cannot be seen from inside")
listener = socket.socket(socket.AF_INET6 if ":" in sys.argv[1] else socket.AF_INET)
listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
listener.bind((sys.argv[1], int(sys.argv[2])))
"""


class NoSandbox(Unavailable):
    def __init__(self, reason: str) -> None:
        super().__init__(
            f"The api has no sandbox ({reason}), so it could read the providers' keys.",
            "Before you let strangers in, run it on Linux with user namespaces, or in containers.",
        )


async def usable_bubblewrap(settings: Settings, folders: Folders, progress: Progress) -> Path:
    """The pinned one, or else the system's, since some systems allow only their own to run.

    No api of this world may be running.
    """
    if sys.platform != "linux":
        raise NoSandbox("bubblewrap needs Linux")
    shutil.rmtree(stand_in_home(folders), ignore_errors=True)
    programs, reason = [], "bubblewrap could not be fetched"
    with suppress(Unavailable):
        programs.append(await fetch_program(BUBBLEWRAP, folders.cache, progress) / "bwrap")
    if installed := shutil.which("bwrap"):
        programs.append(Path(installed))
    for program in programs:
        if not (reason := await asyncio.to_thread(ApiSandbox(program, settings, folders).fault)):
            return program
    raise NoSandbox(reason)


class ApiSandbox:
    """The supervisor's `Sandbox` for one api process."""

    def __init__(self, program: Path, settings: Settings, folders: Folders) -> None:
        self._program = program
        self._settings = settings
        self._folders = folders
        self._view: ApiView | None = None

    def inherits(self, variable: str) -> bool:
        return bool(_INHERITED.fullmatch(variable))

    def around(self, command: Sequence[str | Path]) -> list[str | Path]:
        self._view = ApiView(self._settings, self._folders)
        apart = ["--unshare-pid", "--unshare-ipc", "--unshare-cgroup-try", "--cap-drop", "ALL"]
        if os.geteuid() == 0 and self._settings.observatory.port < _FIRST_UNPRIVILEGED_PORT:
            # In a user namespace, this right would not count in the machine's network.
            apart += ["--cap-add", "CAP_NET_BIND_SERVICE"]
        else:
            apart.append("--unshare-user")
        return [self._program, *apart, *self._view.mounts(), *command]

    def inner_pid(self, outer_pid: int) -> int | None:
        # Bubblewrap's child is the sandbox's first process, and the command is that one's child.
        with suppress(psutil.NoSuchProcess, ValueError):
            (first,) = psutil.Process(outer_pid).children()
            return min(first.children(), key=psutil.Process.create_time).pid
        return None

    def is_outdated(self) -> bool:
        return self._view is not None and self._view.is_outdated()

    def fault(self) -> str:
        """Why the api could not run in it, or nothing if it can."""
        at = self._settings.observatory
        trial = [sys.executable, "-P", "-c", _TRIAL, at.host, str(at.port)]
        environment = {name: value for name, value in os.environ.items() if self.inherits(name)}
        try:
            done = subprocess.run(
                self.around(trial), env=environment, stdin=subprocess.DEVNULL, capture_output=True
            )
        except OSError as error:
            return str(error)
        said = done.stderr.decode(errors="replace").strip().splitlines()[-1:]
        return "".join(said or ["bubblewrap failed"]).rstrip(".") if done.returncode else ""
