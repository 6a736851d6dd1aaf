"""The chores that go on while Temporal is down, and while the owner holds every queue."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager

from domains.operations.watchdog import Watchdog
from substrate.db.database import Database
from substrate.settings.folders import Folders
from substrate.settings.schema import Settings
from workers.process import repeat

Chore = tuple[Callable[[], Awaitable[None]], float]


def watchdog_running(
    database: Database, settings: Settings, folders: Folders, *others: Chore
) -> AbstractAsyncContextManager[None]:
    watchdog = Watchdog(database, settings, folders)
    return _repeating((watchdog.watch, settings.watchdog.look_seconds), *others)


@asynccontextmanager
async def _repeating(*chores: Chore) -> AsyncIterator[None]:
    running = [asyncio.create_task(repeat(*chore)) for chore in chores]
    try:
        yield
    finally:
        for each in running:
            each.cancel()
        await asyncio.wait(running)
