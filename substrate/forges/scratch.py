"""A bare repository for making one commit and pushing it. No file is ever checked out."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Final

from substrate.forges.api import Refused
from substrate.forges.remote import Remote
from substrate.git.bare_copy import BareCopy, TooManyChanges
from substrate.git.commands import GitFailed, git, git_environment, git_line
from substrate.git.packs import Pack, pack_of
from substrate.git.trees import write_tree
from substrate.settings.forges import OUR_BRANCHES
from substrate.temporary_folders import private_folder

# What a forge, or a service that watches it, takes its instructions from.
_CI_FILE: Final = re.compile(
    r"(\.(github|gitea|forgejo|gitlab|ci|circleci|buildkite|woodpecker|semaphore|tekton|teamcity"
    r"|azure-pipelines)(/|$))"
    r"|(\.(gitlab-ci|woodpecker|drone|travis|cirrus|appveyor|readthedocs|pre-commit-config)\.)"
    r"|((.*/)?(Jenkinsfile[^/]*|(azure-pipelines|bitbucket-pipelines|appveyor|cloudbuild"
    r"|buildspec|action)\.ya?ml)$)",
    re.IGNORECASE | re.DOTALL,
)


def defines_ci(path: str) -> bool:
    return bool(_CI_FILE.match(path))


@dataclass(frozen=True)
class Scratch:
    """A temporary repository, for fetching from a remote and pushing to it."""

    path: Path
    remote: Remote

    async def tip(self, branch: str) -> str | None:
        return await self.remote.tip(self.path, branch)

    async def fetch(self, commit: str) -> None:
        await self.remote.fetch(self.path, commit)

    async def pack(self, commit: str) -> Pack:
        return await asyncio.to_thread(pack_of, str(self.path), commit, git_environment())

    async def patched(self, commit: str, patch: bytes) -> tuple[str, list[str]] | None:
        """The tree that it makes, and the paths at which that differs. None if it fails."""
        copy = BareCopy(self.path)
        try:
            made = await asyncio.to_thread(copy.patched, commit, patch, "patch")
        except (GitFailed, TooManyChanges):
            return None
        return f"{made}^{{tree}}", await asyncio.to_thread(copy.touched, commit, made)

    async def with_file(self, commit: str | None, path: str, content: bytes) -> str:
        """A tree. With no commit, that file is all it holds."""
        start = commit or await self._git("mktree")
        return await asyncio.to_thread(write_tree, self.path, start, {path: content})

    async def holds(self, commit: str, path: str) -> bool:
        return bool(await self._git("ls-tree", commit, "--", path))

    async def commit(self, tree: str, parent: str | None, message: str, at: datetime) -> str:
        """The same one each time, so that a push which is done again changes nothing."""
        date, parents = f"{int(at.timestamp())} +0000", ("-p", parent) if parent else ()
        dates = {"GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date}
        return await self._git("commit-tree", tree, *parents, given=message.encode(), **dates)

    async def push(self, commit: str, branch: str, *, base: str) -> None:
        """Only to a branch of our own, and never by force."""
        if branch == base or not branch.startswith(OUR_BRANCHES):
            raise Refused(
                f"Nothing is ever pushed to {branch}.", f"Use a base outside {OUR_BRANCHES}."
            )
        if not await self.remote.push(self.path, commit, branch, force=False):
            raise Refused(
                f"{self.remote.forge} refused a push to {branch}.",
                "Check for a rule that protects that branch, or another's commit on it.",
            )

    async def _git(self, *arguments: str, given: bytes = b"", **variables: str) -> str:
        return await asyncio.to_thread(git_line, self.path, *arguments, given=given, **variables)


@asynccontextmanager
async def scratch_repository(remote: Remote) -> AsyncIterator[Scratch]:
    with private_folder() as folder:
        await asyncio.to_thread(git, folder, "init", "--quiet", "--bare", "--template=")
        yield Scratch(folder, remote)
