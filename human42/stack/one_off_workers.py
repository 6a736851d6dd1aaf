"""Runs a broker for one act, against the world's ledger or a scratch one."""

import asyncio
import shutil
import subprocess
import tempfile
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import AsyncExitStack, aclosing, suppress
from decimal import Decimal
from pathlib import Path

from contract.errors import InvalidRequest
from contract.events import WorldConfigured, WorldCreated
from contract.parameters import Shares
from contract.steps import BROKER_QUEUE
from domains.world.pause_guard import PauseGuard
from human42.stack.address import NotRunning, find_world
from human42.stack.embedded import chat_model_folder, sized_for_machine, start_models
from human42.stack.ports import free_port
from human42.stack.postgres import start_postgres
from human42.stack.programs import POSTGRES, fetch_program
from human42.stack.progress import Progress
from human42.stack.supervisor import Supervisor, child_environment, failure_from_log
from human42.stack.world import make_ready, open_database, process_of, supervise_alone
from substrate.db.connecting import DatabaseUnavailable
from substrate.db.database import Database
from substrate.db.log import appending
from substrate.db.provision import provision
from substrate.git.trees import FOLDERS
from substrate.settings.folders import Folders, is_filled
from substrate.settings.registry import parameters
from substrate.settings.schema import Budget, Settings
from workers.findings import Check
from workers.process import LEDGER_VARIABLE

_LINE_MAX_BYTES = 100_000_000


async def run_one_off(
    worker: str, settings: Settings, folders: Folders, progress: Progress, given: str = ""
) -> AsyncGenerator[bytes, None]:
    """Yields the lines that the worker prints.

    The embedded fallback is left out while it would have to be downloaded first.
    """
    settings = sized_for_machine(settings, folders, progress)
    async with AsyncExitStack() as stack:
        try:
            address = find_world(folders)
            login, port = address.broker_database_url, address.embedded_port
        except NotRunning:
            login, port = await _start_servers(stack, settings, folders, progress)
        lines = run_worker(worker, login, _serving(settings, port), folders, given)
        async for line in await stack.enter_async_context(aclosing(lines)):
            yield line


async def run_in_scratch_world(
    worker: str,
    settings: Settings,
    folders: Folders,
    progress: Progress,
    given: str,
    max_cost_usd: Decimal | None,
    *,
    with_roster: bool = True,
) -> AsyncGenerator[bytes, None]:
    """With the world's models, keys and cap, a database of its own and, if wanted, its roster."""
    own = sized_for_machine(settings, folders, progress)
    settings = _capped(own, max_cost_usd)
    await _refuse_if_held(folders)
    async with AsyncExitStack() as stack:
        ledger = await _broker_login(stack, own, folders, progress) if _is_paid(own) else None
        scratch = Folders(Path(stack.enter_context(tempfile.TemporaryDirectory())), folders.cache)
        scratch.run.mkdir()
        supervisor = await stack.enter_async_context(Supervisor(scratch, progress))
        try:
            port = find_world(folders).embedded_port
        except NotRunning:
            port = None
        if port is None and not settings.models:
            port = await _start_model_server(settings, scratch, supervisor, progress)
        settings = _serving(settings, port)
        programs = await fetch_program(POSTGRES, scratch.cache, progress)
        admin_url = await start_postgres(programs, scratch, supervisor, durable=False)
        logins = await provision(admin_url, scratch.secret("database"))
        if with_roster:
            for name in FOLDERS:
                if (folders.roster / name).is_dir():
                    shutil.copytree(folders.roster / name, scratch.roster / name)
            await make_ready(logins["engine"], settings, scratch, progress)
        else:
            async with Database(logins["engine"]) as database, appending(database) as log:
                await log.append(WorldCreated(standing_supply=0))
                await log.append(WorldConfigured(parameters=parameters(settings)))
        settings = settings.model_copy(update={"owner_database_url": logins["owner"]})
        lines = run_worker(worker, logins["broker"], settings, folders, given, scratch, ledger)
        async for line in await stack.enter_async_context(aclosing(lines)):
            yield line


async def _refuse_if_held(folders: Folders) -> None:
    """A scratch world's broker sees the switch, but none of the holds in the real world's log."""
    with suppress(NotRunning, DatabaseUnavailable):
        logins = find_world(folders).logins
        if login := logins.get("broker") or logins.get("owner"):
            async with Database(login) as database:
                await PauseGuard(database, folders).check(BROKER_QUEUE)


def _is_paid(settings: Settings) -> bool:
    return any(model.prices and not model.prices.free for model in settings.models)


async def _broker_login(
    stack: AsyncExitStack, settings: Settings, folders: Folders, progress: Progress
) -> str:
    try:
        return find_world(folders).broker_database_url
    except NotRunning:
        supervisor = await supervise_alone(stack, folders, progress)
        return (await open_database(settings, folders, supervisor, progress))["broker"]


def _capped(settings: Settings, max_cost_usd: Decimal | None) -> Settings:
    if _is_paid(settings):
        if max_cost_usd is None:
            raise InvalidRequest(
                "This calls paid models.",
                "Give the most that it may cost with --max-cost.",
            )
        if max_cost_usd > (cap := settings.budget.monthly_usd or 0):
            raise InvalidRequest(f"--max-cost is above the monthly cap of ${cap}.", "Lower it.")
    shares = Shares(**dict.fromkeys(Shares.model_fields, 0) | {"decisions": 100})
    budget = Budget(monthly_usd=max_cost_usd or 0, shares=shares)
    # What is measured is the configured models, so nothing stands in for them.
    embedded = settings.embedded.model_copy(update={"fallback": False})
    return settings.model_copy(
        update={"budget": budget, "database_url": None, "embedded": embedded}
    )


def _serving(settings: Settings, port: int | None) -> Settings:
    fallback = settings.embedded.fallback and bool(port)
    embedded = settings.embedded.model_copy(update={"port": port or 0, "fallback": fallback})
    return settings.model_copy(update={"embedded": embedded})


async def run_check(worker: str, settings: Settings, folders: Folders) -> AsyncIterator[Check]:
    """For `doctor`: one that needs no database, and leaves nothing in the world's folder."""
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Folders(Path(temporary), folders.cache)
        scratch.logs.mkdir()
        async for line in run_worker(worker, None, settings, folders, "", scratch):
            yield Check.model_validate_json(line)


async def run_worker(
    worker: str,
    login: str | None,
    settings: Settings,
    folders: Folders,
    given: str,
    scratch: Folders | None = None,
    ledger: str | None = None,
) -> AsyncGenerator[bytes, None]:
    service = process_of(worker, login, settings, folders)
    log = (scratch or folders).logs / f"{worker}.log"
    with log.open("wb") as errors, tempfile.TemporaryFile("w+", encoding="utf-8") as orders:
        orders.write(given)
        orders.seek(0)
        process = await asyncio.create_subprocess_exec(
            *service.command,
            cwd=log.parent,
            env=child_environment(service.environment)
            | ({LEDGER_VARIABLE: ledger} if ledger else {}),
            stdin=orders,
            stdout=subprocess.PIPE,
            stderr=errors,
            limit=_LINE_MAX_BYTES,
        )
    try:
        while process.stdout and (line := await process.stdout.readline()):
            yield line
        if await process.wait():
            raise failure_from_log("broker", log)
    finally:
        if process.returncode is None:
            process.terminate()
            await process.wait()


async def _start_servers(
    stack: AsyncExitStack, settings: Settings, folders: Folders, progress: Progress
) -> tuple[str, int | None]:
    supervisor = await supervise_alone(stack, folders, progress)
    login = (await open_database(settings, folders, supervisor, progress))["broker"]
    at_hand = is_filled(chat_model_folder(settings.embedded, folders.cache))
    if settings.models and not (settings.embedded.fallback and at_hand):
        return login, None
    return login, await _start_model_server(settings, folders, supervisor, progress)


async def _start_model_server(
    settings: Settings, folders: Folders, supervisor: Supervisor, progress: Progress
) -> int:
    embedded = settings.embedded.model_copy(update={"port": free_port()})
    await start_models(embedded, folders, supervisor, progress)
    return embedded.port
