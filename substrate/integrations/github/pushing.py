"""Pushes commits. Nothing is ever fetched, so nothing made on GitHub can reach the roster."""

import asyncio
import os
import signal
from base64 import b64encode
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Final

from substrate.git.commands import git_command, git_environment
from substrate.integrations.github.api import CHECK_ACCESS, Halted
from substrate.settings.schema import GitHub
from substrate.settings.values import is_loopback

_PUSH_SECONDS: Final = 120


@dataclass(frozen=True)
class Remote:
    settings: GitHub
    repository: Path
    token: str = field(repr=False)

    async def push(self, commit: str, branch: str, *, force: bool) -> bool:
        """False if the branch would not take it."""
        url = f"{self.settings.git_url}/{self.settings.repository}.git"
        refspec = f"{'+' if force else ''}{commit}:refs/heads/{branch}"
        process = await asyncio.create_subprocess_exec(
            *git_command(self.repository, "push", "--porcelain", url, refspec),
            env=git_environment(**self._variables()),
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            # It relays the server's words, which may quote the request.
            stderr=asyncio.subprocess.DEVNULL,
            start_new_session=True,
        )
        try:
            printed, _ = await asyncio.wait_for(process.communicate(), _PUSH_SECONDS)
        except TimeoutError:
            raise Halted("A push to GitHub did not end in time.") from None
        finally:
            if process.returncode is None:
                # With the helper that holds the connection.
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                await process.wait()
        if process.returncode and b"\n!\t" not in b"\n" + printed:
            raise Halted("git could not push to GitHub.", f"It may be down. {CHECK_ACCESS}")
        return process.returncode == 0

    def _variables(self) -> dict[str, str]:
        """Other users can read a command line, and not an environment."""
        credentials = b64encode(f"x-access-token:{self.token}".encode()).decode()
        config = {
            "http.extraHeader": f"Authorization: Basic {credentials}",
            "http.followRedirects": "false",
            "credential.helper": "",
        }
        if is_loopback(self.settings.git_url):
            config["http.proxy"] = ""
        variables = {"GIT_TERMINAL_PROMPT": "0", "GIT_ASKPASS": ""}
        for number, (key, value) in enumerate(config.items()):
            variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return variables | {"GIT_CONFIG_COUNT": str(len(config))}
