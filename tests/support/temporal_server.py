"""A real Temporal server, with its state in a folder of its own."""

from contextlib import asynccontextmanager

from human42.stack.programs import TEMPORAL, fetch_program
from human42.stack.supervisor import Supervisor
from human42.stack.temporal import start_temporal
from substrate.settings.folders import Folders
from tests.support.store import quiet


@asynccontextmanager
async def temporal_server(home, namespace="default"):
    folders = Folders(home, Folders.from_environment().cache)
    async with Supervisor(folders, quiet()) as supervisor:
        programs = await fetch_program(TEMPORAL, folders.cache, quiet())
        yield await start_temporal(programs, folders, supervisor, namespace)
