"""Reaches a world's database, and starts nothing else if the world is not running."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field

from contract.errors import NotFound
from human42.stack.address import NotRunning, find_world, sole_supervisor
from human42.stack.progress import Progress
from human42.stack.supervisor import Supervisor, stop_orphans
from human42.stack.world import admin_address, opening_database
from substrate.db.provision import Role, provision
from substrate.settings.folders import Folders
from substrate.settings.loading import load_settings


@dataclass(frozen=True)
class Logins:
    """Each is looked up when it is needed, since a deployment keeps them apart."""

    of: Callable[[Role], str] = field(repr=False)

    @property
    def owner(self) -> str:
        return self.of("owner")

    @property
    def broker(self) -> str:
        return self.of("broker")


@asynccontextmanager
async def database_only(folders: Folders, progress: Progress) -> AsyncIterator[Logins]:
    async with AsyncExitStack() as stack:
        try:
            logins = Logins(find_world(folders).login)
        except NotRunning:
            logins = await _start(stack, folders, progress)
        yield logins


async def _start(stack: AsyncExitStack, folders: Folders, progress: Progress) -> Logins:
    settings = load_settings(folders.config)
    has_database = settings.database_url or (folders.home / "postgres").exists()
    if not has_database or not (folders.roster / ".git").exists():
        raise NotFound(
            f"There is no world in {folders.home}.",
            "Set HUMAN42_HOME to the folder of one, or start one.",
            commands=["up"],
        )
    stack.enter_context(sole_supervisor(folders))
    await asyncio.to_thread(stop_orphans, folders)
    supervisor = await stack.enter_async_context(Supervisor(folders, progress))
    admin_url = await admin_address(settings, folders, supervisor, progress)
    with opening_database():
        logins = await provision(admin_url, folders.secret("database"))
    return Logins(logins.__getitem__)
