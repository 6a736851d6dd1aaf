"""Installs a commit in an environment of its own, and runs its checks there."""

import asyncio
import os
import subprocess
import sysconfig
import tempfile
import time
import venv
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from shutil import which
from typing import Final

from contract.deploys import CheckRun
from contract.errors import InvalidRequest, Unavailable
from contract.figures import duration
from human42.stack.programs import path_with_sandbox
from human42.stack.progress import Progress
from human42.stack.supervisor import child_environment, kill_group
from substrate.releases.libraries import CONSTRAINTS, Needs, installed_pip, link_library
from substrate.settings.deploying import Deploying
from substrate.settings.folders import CACHE_VARIABLE, HOME_VARIABLE, Folders

_PIP_SECONDS: Final = 3600
_PROBE_SECONDS: Final = 60
# An older commit would neither go on probation nor hand the world on to the next release.
_MARK_OF_A_DEPLOYABLE_COMMIT: Final = "substrate/probation.py"
_SEEN_BY_CHECKS: Final = ("LANG", "LC_ALL", "TZ", "SSL_CERT_FILE", "SSL_CERT_DIR")


@dataclass(frozen=True)
class Installation:
    """The making of one release. Whatever its commands print goes to the log."""

    source: Path
    environment: Path
    log: Path
    settings: Deploying
    folders: Folders
    progress: Progress

    async def install(self) -> None:
        if not (self.source / _MARK_OF_A_DEPLOYABLE_COMMIT).exists():
            raise InvalidRequest(
                "That commit is not of Human42, or is from before it could be deployed.",
                "Deploy a later one.",
            )
        needs = Needs.of(self.source)
        extras = needs.extras(self.settings.extras)
        linked = await asyncio.to_thread(self._make_environment, needs, extras)
        self.progress.note(f"{linked} libraries are the same as in this installation, and reused.")
        pip = [str(self.environment / "bin" / "python"), "-I", "-m", "pip", "install", "--no-input"]
        project = f".[{','.join(extras)}]" if extras else "."
        variables = child_environment({"PIP_DISABLE_PIP_VERSION_CHECK": "1"})
        command = [*pip, "-c", CONSTRAINTS, project]
        if await self._run(f"pip install {project}", command, variables, _PIP_SECONDS) != 0:
            raise Unavailable("pip could not install it.", f"See {self.log}.")

    async def check(self) -> list[CheckRun]:
        """Stops at the first that fails."""
        path = await path_with_sandbox(self.folders.cache, self.progress)
        runs = []
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            variables = {name: os.environ[name] for name in _SEEN_BY_CHECKS if name in os.environ}
            variables |= {
                "PATH": f"{self.environment / 'bin'}{os.pathsep}{path}",
                "HOME": scratch,
                HOME_VARIABLE: f"{scratch}/world",
                CACHE_VARIABLE: str(self.folders.cache),
            }
            hiding = await self._hiding_the_world(path, variables)
            for command in self.settings.checks:
                began = time.monotonic()
                with self.progress.working(f"Checking: {command}"):
                    shell = [*hiding, "/bin/sh", "-c", command]
                    status = await self._run(command, shell, variables, self.settings.check_seconds)
                took_ms = round(1000 * (time.monotonic() - began))
                runs.append(CheckRun(command=command, status=status, took_ms=took_ms))
                if status != 0:
                    break
        return runs

    def require_passed(self, runs: Sequence[CheckRun]) -> None:
        for run in runs:
            if run.status != 0:
                late = f"took over {duration(round(self.settings.check_seconds))}"
                fault = late if run.status is None else f"ended with status {run.status}"
                raise Unavailable(f"The check `{run.command}` {fault}.", f"See {self.log}.")

    def _make_environment(self, needs: Needs, extras: Sequence[str]) -> int:
        venv.create(self.environment, symlinks=True)
        bases = dict.fromkeys(("base", "platbase"), str(self.environment))
        site = Path(sysconfig.get_path("purelib", "venv", bases))
        if not ((pip := installed_pip()) and link_library(pip, site, self.environment)):
            venv.create(self.environment, symlinks=True, with_pip=True)
        return sum(link_library(each, site, self.environment) for each in needs.at_hand(extras))

    async def _hiding_the_world(self, path: str, variables: Mapping[str, str]) -> list[str]:
        """What to put before a command so that it sees neither the world's files nor processes."""
        if bubblewrap := which("bwrap", path=path):
            shown = (self.folders.cache.resolve(), self.environment.parent.resolve())
            hiding = [
                *(bubblewrap, "--dev-bind", "/", "/", "--tmpfs", str(self.folders.home.resolve())),
                *(word for each in shown for word in ("--bind-try", str(each), str(each))),
                *("--unshare-pid", "--proc", "/proc", "--die-with-parent", "--"),
            ]
            if await self._run("bwrap true", [*hiding, "true"], variables, _PROBE_SECONDS) == 0:
                return hiding
        self.progress.note(
            "bubblewrap does not work here, so a check that looked for the world's folder "
            "could read it."
        )
        return []

    async def _run(
        self,
        shown: str,
        command: Sequence[str],
        variables: Mapping[str, str],
        seconds: float,
    ) -> int | None:
        """Its status, or None if it took too long. Nothing that it started is left running."""
        with self.log.open("a") as log:
            print(f"$ {shown}", file=log, flush=True)
            process = await asyncio.create_subprocess_exec(
                *command,
                cwd=self.source,
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        try:
            return await asyncio.wait_for(process.wait(), seconds)
        except TimeoutError:
            return None
        finally:
            kill_group(process)
            await process.wait()
