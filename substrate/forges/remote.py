"""Git's side of a forge: fetching and pushing, with a token that no command line shows."""

import asyncio
import os
import signal
from base64 import b64encode
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Final

from substrate.forges.api import Halted, Refused, check_access
from substrate.git.commands import git_command, git_environment
from substrate.settings.forges import ForgeAccess
from substrate.settings.values import is_loopback

_TRANSFER_SECONDS: Final = 300


@dataclass(frozen=True)
class Remote:
    forge: str
    access: ForgeAccess
    token: str = field(repr=False)

    @property
    def url(self) -> str:
        return f"{self.access.address}.git"

    async def push(self, repository: Path, commit: str, branch: str, *, force: bool) -> bool:
        """False if the branch would not take it."""
        refspec = f"{'+' if force else ''}{commit}:refs/heads/{branch}"
        worked, printed = await self._git(repository, "push", "--porcelain", self.url, refspec)
        if not worked and b"\n!\t" not in b"\n" + printed:
            raise await self._why_not(repository, "push to")
        return worked

    async def may_push(self, repository: Path, branch: str) -> bool:
        """Writes nothing: a forge checks the token before it lists its branches for a push."""
        refspec = f":refs/heads/{branch}"
        return (await self._git(repository, "push", "--dry-run", self.url, refspec))[0]

    async def tip(self, repository: Path, branch: str) -> str | None:
        wanted = f"refs/heads/{branch}"
        worked, printed = await self._git(repository, "ls-remote", self.url, wanted)
        if not worked:
            raise self._unreached("read from")
        listed = (line.partition("\t") for line in printed.decode(errors="replace").splitlines())
        return next((commit for commit, _, ref in listed if ref == wanted), None)

    async def fetch(self, repository: Path, commit: str) -> None:
        """That commit alone, without its history."""
        options = "--quiet", "--depth=1", "--no-tags", "--no-auto-gc"
        if not (await self._git(repository, "fetch", *options, self.url, commit))[0]:
            raise await self._why_not(repository, f"fetch {commit[:12]} from")

    async def _why_not(self, repository: Path, doing: str) -> Halted | Refused:
        """If the forge answers just afterwards, this was no outage, and waiting may not help."""
        if not (await self._git(repository, "ls-remote", self.url, "HEAD"))[0]:
            return self._unreached(doing)
        return Refused(f"git could not {doing} {self.forge}.", check_access(self.access))

    def _unreached(self, doing: str) -> Halted:
        return Halted(
            f"git could not {doing} {self.forge}.", f"It may be down. {check_access(self.access)}"
        )

    async def _git(self, repository: Path, *arguments: str) -> tuple[bool, bytes]:
        process = await asyncio.create_subprocess_exec(
            *git_command(repository, *arguments),
            env=git_environment(**self._variables()),
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            # It relays the server's words, which may quote the request.
            stderr=asyncio.subprocess.DEVNULL,
            start_new_session=True,
        )
        try:
            printed, _ = await asyncio.wait_for(process.communicate(), _TRANSFER_SECONDS)
        except TimeoutError:
            return False, b""
        finally:
            if process.returncode is None:
                # With the helper that holds the connection.
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                await process.wait()
        return process.returncode == 0, printed

    def _variables(self) -> dict[str, str]:
        """Other users can read a command line, and not an environment."""
        credentials = b64encode(f"x-access-token:{self.token}".encode()).decode()
        config = {
            "http.extraHeader": f"Authorization: Basic {credentials}",
            "http.followRedirects": "false",
            "credential.helper": "",
        }
        if is_loopback(self.access.git_url):
            config["http.proxy"] = ""
        variables = {"GIT_TERMINAL_PROMPT": "0", "GIT_ASKPASS": ""}
        for number, (key, value) in enumerate(config.items()):
            variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return variables | {"GIT_CONFIG_COUNT": str(len(config))}
