"""The owner's way into the running world."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from human42.stack.address import Address, NotRunning, find_world
from human42.stack.current_release import require_current
from human42.stack.ports import LOOPBACK
from human42.stack.progress import Progress
from substrate.db.database import Database
from substrate.settings.folders import Folders
from substrate.settings.loading import load_settings


@dataclass(frozen=True)
class Owner:
    """A command's connection to the running world, with the owner's rights."""

    folders: Folders
    address: Address
    database: Database

    def unapplied(self) -> list[str]:
        config = self.folders.config
        if config.exists() and config.stat().st_mtime > self.address.configured_at.timestamp():
            return [f"{config} has changed since the world started. Restart it to use that."]
        return []

    def still_running(self) -> bool:
        try:
            return find_world(self.folders) == self.address
        except NotRunning:
            return False


@asynccontextmanager
async def as_owner_of_any(progress: Progress) -> AsyncIterator[Owner]:
    """Starts the world for as long as it is needed, if it is not running."""
    # Imported here, since most commands never start one.
    from human42.stack.world import running_world

    folders = Folders.from_environment()
    async with AsyncExitStack() as stack:
        try:
            find_world(folders)
        except NotRunning:
            settings = load_settings(folders.config)
            anywhere = settings.observatory.model_copy(update={"host": LOOPBACK, "port": 0})
            progress.note("Starting the world, just for this…")
            # After a long stop a daydream is due at once, and would take turns with the owner.
            awake = settings.daydream.model_copy(update={"enabled": False})
            unlisted = settings.model_copy(update={"observatory": anywhere, "daydream": awake})
            await stack.enter_async_context(running_world(unlisted, folders, progress))
        yield await stack.enter_async_context(as_owner())


@asynccontextmanager
async def as_owner() -> AsyncIterator[Owner]:
    folders = Folders.from_environment()
    require_current(folders)
    address = find_world(folders)
    async with Database(address.owner_database_url) as database:
        yield Owner(folders, address, database)
