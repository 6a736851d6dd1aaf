"""The owner's connection to the database, for commands that need nothing else of the world."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from human42.cli.output import Output
from human42.stack.address import NotRunning, find_world
from human42.stack.progress import Progress
from substrate.db.database import Database
from substrate.settings.folders import Folders


@asynccontextmanager
async def owners_database(out: Output) -> AsyncIterator[Database]:
    """Whether or not the world is running."""
    folders = Folders.from_environment()
    async with AsyncExitStack() as stack:
        try:
            login = find_world(folders).owner_database_url
        except NotRunning:
            # Slow to import, and a pause is wanted at once.
            from human42.stack.database_only import database_only

            logins = await stack.enter_async_context(database_only(folders, Progress(out.aside)))
            login = logins("owner")
        yield await stack.enter_async_context(Database(login))
