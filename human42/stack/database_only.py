"""Reaches a world's database, and starts nothing else if the world is not running."""

from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager

from contract.errors import NotFound
from human42.stack.address import NotRunning, find_world
from human42.stack.progress import Progress
from human42.stack.world import admin_address, opening_database, supervise_alone
from substrate.db.provision import Role, provision
from substrate.settings.folders import Folders
from substrate.settings.loading import load_settings

# Each is looked up when it is needed, since a deployment keeps them apart.
Logins = Callable[[Role], str]


@asynccontextmanager
async def database_only(folders: Folders, progress: Progress) -> AsyncIterator[Logins]:
    async with AsyncExitStack() as stack:
        logins: Logins
        try:
            logins = find_world(folders).login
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
    supervisor = await supervise_alone(stack, folders, progress)
    admin_url = await admin_address(settings, folders, supervisor, progress)
    with opening_database():
        logins = await provision(admin_url, folders.secret("database"))
    return logins.__getitem__
