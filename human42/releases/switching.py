"""Moves a world to a checked release: copy its data, put the release on probation, then decide."""

import asyncio
import json
import os
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Final, Self

from contract.deploys import Deploy
from contract.errors import Human42Error, InvalidRequest, Unavailable
from contract.figures import duration
from contract.text import printable
from contract.wording import deploy_wording as wording
from human42.stack import rollback
from human42.stack.address import find_deployment, world_lock
from human42.stack.progress import Progress
from human42.stack.supervisor import Service, Supervisor
from substrate.probation import PROBATION_VARIABLE
from substrate.releases.deploys import Deploys
from substrate.releases.store import Releases
from substrate.settings.folders import CACHE_VARIABLE, HOME_VARIABLE, Folders
from substrate.settings.schema import Settings
from substrate.settings.values import is_loopback

_LOOK_SECONDS: Final = 1
# Every later release must answer this with status 0 if it is healthy, and with a line of JSON.
_PROBATION: Final = ("-P", "-m", "human42", "releases", "probation", "--json")


def require_switchable(settings: Settings, folders: Folders) -> None:
    """A rollback must reach all that the new release can change, and a restart every process."""
    other_hosts = (
        not is_loopback(f"//{settings.gate.address}")
        or not settings.gate.local_runner
        or any(provider.hosts for provider in settings.providers)
    )
    if find_deployment(folders):
        raise InvalidRequest(
            "A deploy cannot restart a world that runs as separate processes, as under Compose.",
            "Upgrade it by running its install command again.",
        )
    if other_hosts:
        raise InvalidRequest(
            "This world is set up for other hosts, which a deploy cannot upgrade.",
            "Run each host's install command again.",
        )
    if settings.database_url or settings.temporal_address:
        raise InvalidRequest(
            "This world has a PostgreSQL or Temporal of your own, which a deploy cannot roll back.",
            "Take a snapshot, and upgrade it by hand.",
        )
    if not (folders.home / "postgres").exists():
        raise InvalidRequest(
            f"There is no world in {folders.home}.",
            "Set HUMAN42_HOME to the folder of one, or start one.",
            commands=["up"],
        )
    rollback.require_copyable(folders)


class Switch:
    """Takes over one waiting deploy, which has an outcome by the time that the block is left."""

    def __init__(self, settings: Settings, folders: Folders, progress: Progress) -> None:
        self._settings = settings
        self._folders = folders
        self._progress = progress
        self._deploys = Deploys(folders.home)
        self._releases = Releases(folders.home)
        self._held = ExitStack()
        self.accepted: Deploy | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._held.close()

    async def until_accepted(self) -> None:
        while True:
            # Nothing that is wrong with a deploy's records may stop the running world.
            with suppress(Human42Error, OSError):
                if await self.accept():
                    return
            await asyncio.sleep(_LOOK_SECONDS)

    async def accept(self) -> bool:
        """Whether a deploy was waiting that is worth stopping the world for."""
        deploy = self._deploys.history().latest
        if deploy is None or deploy.step != "waiting":
            return False
        with ExitStack() as held:
            held.enter_context(self._deploys.switching())
            if not self._deploys.advance(deploy.name, ("waiting",), "stopping"):
                return False
            held.callback(self._fail, deploy, wording.INTERRUPTED)
            try:
                require_switchable(self._settings, self._folders)
                if deploy.release:
                    await asyncio.to_thread(self._releases.require_fit, deploy.release)
            except Human42Error as error:
                self._fail(deploy, str(error))
                return False
            self._held, self.accepted = held.pop_all(), deploy
        return True

    async def run(self, deploy: Deploy) -> Deploy:
        """The world must have stopped. It is stopped afterwards too, whatever the outcome."""
        try:
            with world_lock(self._folders):
                await self._try(deploy)
        except (Human42Error, OSError) as error:
            self._fail(deploy, str(error))
        self._held.close()
        return self._deploys.find(deploy.name)

    async def _try(self, deploy: Deploy) -> None:
        reason = wording.INTERRUPTED
        try:
            # Not in a thread, which Ctrl-C would leave copying.
            with self._progress.working("Copying the world's data, to roll back to"):
                rollback.copy_data(self._folders)
            self._deploys.advance(deploy.name, ("stopping",), "probation")
            with self._progress.working("Starting the new release on probation"):
                remark = await self._probation(deploy)
            # Its workflows ran in a namespace of their own, which is of no further use.
            rollback.put_back(self._folders, ["temporal"])
            if deploy.release:
                await asyncio.to_thread(self._releases.require_fit, deploy.release)
            self._deploys.advance(deploy.name, ("probation",), "deployed", remark)
        except (Human42Error, OSError) as error:
            reason = str(error)
            raise
        finally:
            rollback.roll_back(self._folders, reason)

    async def _probation(self, deploy: Deploy) -> str | None:
        """Raises unless the release proves healthy. Returns anything that it could not check."""
        apart = rollback.probation_folders(self._folders)
        variables = {
            name: value for name, value in os.environ.items() if name.startswith("HUMAN42_")
        }
        variables |= {
            HOME_VARIABLE: str(self._folders.home),
            CACHE_VARIABLE: str(self._folders.cache),
            PROBATION_VARIABLE: deploy.name,
        }
        command = [str(self._releases.python(deploy.release)), *_PROBATION]
        seconds = self._settings.deploy.probation_seconds
        async with Supervisor(apart, self._progress) as supervisor:
            log = supervisor.log_of("probation")
            try:
                async with asyncio.timeout(seconds):
                    status = await supervisor.run_once(
                        Service("probation", command, apart.run, variables)
                    )
            except TimeoutError:
                late = f"The new release was not healthy after {duration(round(seconds))}."
                raise Unavailable(late, f"See {log}.") from None
        return _verdict(status, log)

    def _fail(self, deploy: Deploy, reason: str) -> None:
        self._deploys.advance(deploy.name, ("stopping",), "failed", reason)


def _verdict(status: int, log: Path) -> str | None:
    cause = f"The new release stopped with status {status}."
    for line in reversed(log.read_text(errors="replace").splitlines()):
        with suppress(ValueError, LookupError, TypeError):
            answer = json.loads(line)
            if answer["ok"] and status == 0:
                return printable(answer["result"].get("remark", "")) or None
            cause = printable(answer["error"]["cause"])
            break
    raise Unavailable(cause, f"See {log}.")
