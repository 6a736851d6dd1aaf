"""A real, migrated PostgreSQL database for each test, reached through the real roles."""

import asyncio
import secrets
import shutil
import threading
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass

from rich.console import Console
from sqlalchemy import text

from contract.events import ThoughtAllowed, ThoughtAssessed
from contract.features import FEATURES
from domains.committees.between_ticks import prepare_world
from domains.roster.repository import LAUNCH_ROSTER
from domains.thoughts.ideas import awaiting_intake
from domains.thoughts.intake import Submission, submit_as_owner, thought_text
from domains.world.queries import PROCESSES, show_presence
from human42.stack.postgres import DATABASE, start_postgres
from human42.stack.programs import POSTGRES, fetch_program
from human42.stack.progress import Progress
from human42.stack.supervisor import Supervisor
from substrate.db.database import Database
from substrate.db.log import EventFilter, appending, read_events
from substrate.db.provision import provision
from substrate.db.texts import publish_text
from substrate.settings.folders import Folders
from substrate.settings.registry import parameters
from substrate.settings.schema import Settings
from tests.support.provider import number_from

SITE = "http://mind.test"
# This server never crashes, and its passwords guard nothing.
_QUICKER = ("scram_iterations = 1", "full_page_writes = off", "autovacuum = off")


def quiet():
    return Progress(Console(quiet=True))


@contextmanager
def postgres_server(home):
    folders = Folders(home, Folders.from_environment().cache)
    loop, stack = asyncio.new_event_loop(), AsyncExitStack()
    threading.Thread(target=loop.run_forever, daemon=True).start()

    async def start():
        supervisor = await stack.enter_async_context(Supervisor(folders, quiet()))
        programs = await fetch_program(POSTGRES, folders.cache, quiet())
        url = await start_postgres(programs, folders, supervisor, durable=False)
        async with Database(url) as server, server.autocommit() as sql:
            for setting in _QUICKER:
                await sql.execute(text(f"ALTER SYSTEM SET {setting}"))
            await sql.execute(text("SELECT pg_reload_conf()"))
        # Each test copies this database, which is quicker than migrating its own.
        await provision(url, "secret")
        return url

    try:
        yield asyncio.run_coroutine_threadsafe(start(), loop).result()
    finally:
        asyncio.run_coroutine_threadsafe(stack.aclose(), loop).result()
        loop.call_soon_threadsafe(loop.stop)


async def empty_database(server_url, template="template1"):
    name = f"test_{secrets.token_hex(6)}"
    async with Database(server_url) as server, server.autocommit() as sql:
        await sql.execute(text(f"CREATE DATABASE {name} TEMPLATE {template} STRATEGY FILE_COPY"))
    return f"{server_url.rpartition('/')[0]}/{name}"


def scripted_settings(provider_url="http://127.0.0.1:9/v1", *, model=None, server=None, **sections):
    entry = {
        "id": "script-1",
        "provider": "scripted",
        "family": "script",
        "roles": ["agent", "assessor", "moderator"],
        "input_usd_per_mtok": "0",
        "output_usd_per_mtok": "0",
    }
    given = {
        "providers": [
            {"name": "scripted", "base_url": provider_url, "concurrency": 32} | (server or {})
        ],
        "models": [entry | (model or {})],
        "broker": {"backoff_seconds": 0},
    }
    return Settings.model_validate(given | sections)


@dataclass
class Store:
    folders: Folders
    admin_url: str
    logins: dict
    admin: Database
    engine: Database
    broker: Database
    api: Database
    owner: Database
    gate: Database

    async def found(self, settings=None, kinds=("region",)):
        for kind in kinds:
            folder = self.folders.roster / "agents" / kind
            caches = shutil.ignore_patterns("__pycache__")
            shutil.copytree(LAUNCH_ROSTER / kind, folder, dirs_exist_ok=True, ignore=caches)
        configured = parameters(settings or scripted_settings())
        return await prepare_world(self.engine, configured, self.folders.roster)

    async def wake(self):
        """Shows the engine and the broker as running, however long the test takes."""
        async with self.broker.transaction() as connection:
            for process in PROCESSES:
                await show_presence(connection, process)
        await self.sql("UPDATE presence SET seen_at = now() + interval '100 years'")

    async def submit(self, typed, **fields):
        async with appending(self.owner) as log:
            return (await submit_as_owner(log, Submission(thought_text(typed), **fields), SITE)).id

    async def pool(self, typed, kind="proposal", form=None):
        return await self.admit(await self.submit(typed), typed, kind, form)

    async def admit(self, thought, typed="", kind="proposal", form=None):
        features = {name: number_from(typed, name) % 1001 for name in FEATURES}
        async with appending(self.broker) as log:
            waiting = await awaiting_intake(log.connection, thought, "moderating")
            await publish_text(log.connection, waiting.text_id)
            await log.append(ThoughtAllowed(thought=thought, moderator="test"))
            await log.append(
                ThoughtAssessed(
                    thought=thought, assessor="test", kind=kind, features=features, form=form
                )
            )
        return thought

    async def events(self, *types):
        async with self.owner.transaction() as connection:
            return await read_events(connection, EventFilter(types), after=0, limit=10**6)

    async def sql(self, statement, role="admin", **values):
        async with getattr(self, role).transaction() as connection:
            result = await connection.execute(text(statement), values)
            return result.all() if result.returns_rows else None


@asynccontextmanager
async def scratch_store(server_url, home):
    url = await empty_database(server_url, template=DATABASE)
    logins = await provision(url, "secret")
    async with AsyncExitStack() as stack:
        databases = {
            role: await stack.enter_async_context(Database(login, connections=5))
            for role, login in (logins | {"admin": url}).items()
        }
        yield Store(Folders(home, Folders.from_environment().cache), url, logins, **databases)
    async with Database(server_url) as server, server.autocommit() as sql:
        await sql.execute(text(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)"))
