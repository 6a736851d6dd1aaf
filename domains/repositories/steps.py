"""The broker's chore, which brings each listed repository level with what the world holds."""

import asyncio
from functools import partial

from domains.changes.mirror.retries import Retries
from domains.changes.mirror.state import MirrorState
from domains.repositories.proposals import Proposals
from domains.repositories.reports import Reports
from substrate.db.database import Database
from substrate.forges.api import Pace
from substrate.forges.connecting import connect
from substrate.settings.folders import Folders
from substrate.settings.forges import Repository
from substrate.settings.schema import Settings
from substrate.temporary_folders import remove_abandoned_folders
from substrate.together import together


class RepositorySteps:
    def __init__(
        self, database: Database, settings: Settings, folders: Folders, pace: Pace
    ) -> None:
        self._database = database
        self._settings = settings
        self._home = folders.home
        self._pace = pace
        self._retries = {
            each: Retries(database, each.access.address) for each in settings.repositories
        }

    async def tend(self) -> None:
        """One round. A forge is called only if something is due there."""
        await asyncio.to_thread(remove_abandoned_folders)
        await together(
            retries.run(partial(self._round, each)) for each, retries in self._retries.items()
        )

    async def _round(self, repository: Repository, _: MirrorState) -> None:
        retries, site = self._retries[repository], self._settings.observatory.public_url
        due = [
            *await Proposals(self._database, repository, site).due(),
            *await Reports(self._database, repository, self._settings.messages, site).due(),
        ]
        if acts := [act for act in due if not retries.is_set_aside(act.key)]:
            async with connect(repository.access, self._home, self._pace) as forge:
                # A token or a name that is wrong then halts the round, and costs no act a try.
                await forge.describe()
                for act in acts:
                    await retries.attempt(act.key, act.do(forge))
