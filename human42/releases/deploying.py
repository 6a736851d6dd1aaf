"""A deploy from its start to its outcome. Nothing is stopped until the release has been checked."""

import asyncio
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Final

import httpx2

from contract.deploys import Deploy, DeployStep, Release
from contract.errors import Conflict, Forbidden, Human42Error, Unavailable
from contract.wording import deploy_wording as wording
from human42.releases.installing import Installation
from human42.releases.switching import Switch, require_switchable
from human42.stack.address import NotRunning, find_world, is_supervised, world_lock
from human42.stack.progress import Progress
from substrate.releases.deploys import Deploys
from substrate.releases.source import (
    check_out,
    checked_out,
    fetch_commit,
    installed_from,
    repository_of,
)
from substrate.releases.store import Releases
from substrate.settings.folders import Folders
from substrate.settings.schema import Settings

_LOOK_SECONDS: Final = 0.25
_TAKEN_OVER_SECONDS: Final = 60
# Between two runs of `up` nobody holds the world, for as long as its files take to verify.
_UNSUPERVISED_SECONDS: Final = 45
_BEFORE_THE_SWITCH: Final[tuple[DeployStep, ...]] = ("installing", "checking", "waiting")


def repository_for(folders: Folders, typed: str | None) -> str:
    if typed is not None:
        return repository_of(typed)
    current = Deploys(folders.home).recorded().current
    release = Releases(folders.home).read(current) if current else None
    return release.repository if release else installed_from()


class Deployer:
    """The command's side of a deploy: it installs and checks, and then asks for the switch."""

    def __init__(self, settings: Settings, folders: Folders, progress: Progress) -> None:
        require_switchable(settings, folders)
        self._settings = settings
        self._folders = folders
        self._progress = progress
        self._deploys = Deploys(folders.home)
        self._releases = Releases(folders.home)
        # Whether `up` made the switch, and so starts the world again.
        self.handed_to_up = False

    async def deploy(self, repository: str, revision: str) -> Deploy:
        with self._only_deploy(), tempfile.TemporaryDirectory() as scratch:
            with self._progress.working(f"Fetching {repository}"):
                clone = Path(scratch, "source")
                commit = fetch_commit(repository, revision, clone).id
            self._require_attested(commit, revision)
            if self._releases.running() is None and checked_out() == commit:
                self._progress.note(
                    "This installation is a checkout of that very commit, so a rollback would "
                    "return to the same code."
                )
            with self._begun(commit) as deploy:
                await self._make_release(deploy.name, commit, repository, clone)
                await self._switch(deploy)
            return self._deploys.find(deploy.name)

    async def leave(self) -> Deploy:
        """The plain installation goes on probation too, since it may be older than the data."""
        with self._only_deploy():
            if self._deploys.recorded().current is None:
                raise Conflict("This world runs the plain installation.", "There is nothing to do.")
            if self._releases.running():
                raise Conflict(
                    "This is a release's own program.",
                    "Run the `human42` of the installation that you want to go back to.",
                )
            self._releases.remember_plain_python()
            with self._begun(None) as deploy:
                await self._switch(deploy)
            return self._deploys.find(deploy.name)

    async def is_open_again(self) -> bool:
        began = supervised_at = time.monotonic()
        async with httpx2.AsyncClient(trust_env=False) as client:
            while (at := time.monotonic()) < began + self._settings.deploy.probation_seconds:
                if is_supervised(self._folders):
                    supervised_at = at
                elif at > supervised_at + _UNSUPERVISED_SECONDS:
                    break
                with suppress(NotRunning, httpx2.HTTPError):
                    health = await client.get(f"{find_world(self._folders).local_url}/healthz")
                    if health.is_success:
                        return True
                await asyncio.sleep(_LOOK_SECONDS)
        return False

    @contextmanager
    def _only_deploy(self) -> Iterator[None]:
        with self._deploys.preparing():
            latest = self._deploys.recorded().latest
            if latest and latest.step == "probation":
                # Taking the lock rolls an abandoned probation back.
                with world_lock(self._folders):
                    pass
            try:
                yield
            finally:
                history = self._deploys.recorded()
                in_use = [each.name for each in history.deploys if not each.has_ended]
                self._releases.prune([history.current, history.previous, *in_use])

    @contextmanager
    def _begun(self, commit: str | None) -> Iterator[Deploy]:
        deploy, reason = self._deploys.begin(commit), wording.INTERRUPTED
        try:
            yield deploy
        except (Human42Error, OSError) as error:
            reason = str(error)
        finally:
            self._deploys.advance(deploy.name, _BEFORE_THE_SWITCH, "failed", reason)

    def _require_attested(self, commit: str, revision: str) -> None:
        try:
            self._releases.require_attested(commit)
        except Forbidden as error:
            if commit.startswith(revision):
                raise
            cause = f"{revision!a} is now at {wording.short(commit)}. {error.cause}"
            raise Forbidden(cause, error.remedy, commands=error.commands) from None

    async def _make_release(self, name: str, commit: str, repository: str, clone: Path) -> None:
        folder = self._releases.folder(name)
        folder.mkdir(parents=True)
        source = Path(shutil.move(clone, folder))
        installation = Installation(
            source,
            self._releases.environment(name),
            self._deploys.log_of(name),
            self._settings.deploy,
            self._folders,
            self._progress,
        )
        with self._progress.working(f"Installing {wording.short(commit)}"):
            check_out(source, commit)
            await installation.install()
            # Before the checks, so that what runs the world is what they were run on.
            self._releases.seal(name)
        self._deploys.advance(name, ("installing",), "checking")
        runs = await installation.check()
        self._releases.record(Release(name=name, commit=commit, repository=repository, checks=runs))
        installation.require_passed(runs)
        shutil.rmtree(source, ignore_errors=True)

    async def _switch(self, deploy: Deploy) -> None:
        self._deploys.advance(deploy.name, _BEFORE_THE_SWITCH, "waiting")
        if is_supervised(self._folders):
            return await self._follow(deploy.name)
        with Switch(self._settings, self._folders, self._progress) as switch:
            if await switch.accept():
                await switch.run(deploy)

    async def _follow(self, name: str) -> None:
        deadline, told = time.monotonic() + _TAKEN_OVER_SECONDS, "waiting"
        while not (deploy := self._deploys.find(name)).has_ended:
            if deploy.step != told:
                if not self.handed_to_up:
                    self._progress.note(
                        "`up` has taken over, and goes on if you press Ctrl-C here."
                    )
                self._progress.note(wording.state(deploy))
                self.handed_to_up, told = True, deploy.step
            if deploy.step == "waiting" and time.monotonic() > deadline:
                ignored = Unavailable(
                    "The process that runs the world did not take the deploy over.",
                    "Let it finish starting, or restart it with `up`, and deploy again.",
                )
                self._deploys.advance(name, ("waiting",), "failed", str(ignored))
            await asyncio.sleep(_LOOK_SECONDS)
        self.handed_to_up |= deploy.step != "failed"
