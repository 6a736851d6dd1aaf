"""Brings a whole world up: its servers, its database, and the same processes as in production."""

import asyncio
import os
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, contextmanager
from dataclasses import replace
from datetime import datetime
from typing import Final

from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_delay

from contract.errors import Unavailable
from domains.committees.between_ticks import prepare_world
from domains.roster.agent_files import ReadFile
from domains.world.queries import PROCESSES, Process, absent_processes
from human42.stack import temporal
from human42.stack.address import Address, OpenElsewhere, publish_address, sole_supervisor
from human42.stack.api_sandbox import ApiSandbox, NoSandbox, usable_bubblewrap
from human42.stack.current_release import require_fit_to_start
from human42.stack.embedded import (
    chat_model_folder,
    fetching_encoder,
    sized_for_machine,
    start_models,
)
from human42.stack.orphans import STOP_GRACE_SECONDS
from human42.stack.ports import accepts_at, claim_port, free_port
from human42.stack.postgres import start_postgres
from human42.stack.programs import POSTGRES, TEMPORAL, fetch_program, path_with_sandbox
from human42.stack.progress import Progress
from human42.stack.supervisor import PYTHON_MODULE, Service, Supervisor, stop_orphans
from human42.stack.temporal import TemporalServer
from substrate.chat.requirements import unusable_accounts
from substrate.db.connecting import DatabaseUnavailable
from substrate.db.database import Database
from substrate.db.log import now
from substrate.db.provision import Role, provision
from substrate.gate.authority import Authority
from substrate.gate.identity import GATE, LOCAL_RUNNER
from substrate.probation import PROBATION_VARIABLE, on_probation
from substrate.runners.choosing import require_usable
from substrate.settings.folders import (
    CACHE_VARIABLE,
    HOME_VARIABLE,
    OWNER_SECRET,
    Folders,
    is_filled,
)
from substrate.settings.registry import omissions, parameters, shortcomings
from substrate.settings.schema import Settings
from substrate.settings.secret_files import require_provider_keys, unusable_secrets
from substrate.settings.setup import TEMPORAL_UI_PATH, post_temporal_ui
from workers.namespace import prepare_namespace
from workers.process import SETTINGS_VARIABLE
from workers.temporal import connect_to

_PATIENCE_SECONDS: Final = 60


@asynccontextmanager
async def running_world(
    settings: Settings, folders: Folders, progress: Progress
) -> AsyncIterator[Address]:
    """Yields once the world can think, and stops everything on the way out."""
    require_provider_keys(settings, folders.home)
    if settings.gate.local_runner:
        require_usable(settings.runner)
    with ExitStack() as stack:
        # A command such as `redact` opens a stopped world for a few seconds.
        async for attempt in AsyncRetrying(
            retry=retry_if_exception_type(OpenElsewhere),
            stop=stop_after_delay(_PATIENCE_SECONDS),
            reraise=True,
        ):
            with attempt:
                stack.enter_context(sole_supervisor(folders))
        await asyncio.to_thread(require_fit_to_start, folders)
        async with started_world(settings, folders, progress) as address:
            yield address


@asynccontextmanager
async def started_world(
    settings: Settings, folders: Folders, progress: Progress
) -> AsyncIterator[Address]:
    """The caller sees to it that nothing else opens the world."""
    await asyncio.to_thread(stop_orphans, folders)
    progress.post(None)
    settings = _with_ports(sized_for_machine(settings, folders, progress))
    # A longer drain would have the broker killed before its last snapshot.
    drain_seconds = min(settings.drain_seconds, STOP_GRACE_SECONDS // 2)
    settings = settings.model_copy(update={"drain_seconds": drain_seconds})
    for sentence in (
        *omissions(settings),
        *shortcomings(settings),
        *unusable_secrets(settings, folders.home),
        *unusable_accounts(settings.chat, folders.home),
    ):
        progress.note(sentence)
    async with Supervisor(folders, progress) as supervisor:
        address = await _start(settings, folders, supervisor, progress)
        try:
            async with fetching_encoder(settings, folders, progress):
                yield address
        finally:
            # The broker ships a last segment as it stops, so the other writers go first.
            await asyncio.gather(*map(supervisor.stop, ["engine", *_api_names(settings)]))


async def _start(
    settings: Settings, folders: Folders, supervisor: Supervisor, progress: Progress
) -> Address:
    configured_at = now()
    logins = await open_database(settings, folders, supervisor, progress)
    # The page is up from here on, and thoughts sent to it wait safely.
    no_sandbox = await _start_apis(logins, settings, folders, supervisor, progress)
    if settings.uses_embedded_models and not is_filled(
        chat_model_folder(settings.embedded, folders.cache)
    ):
        progress.note(
            f"While the models download, the observatory is at {settings.observatory.url}"
        )
    server = await _temporal(settings, folders, supervisor, progress)
    settings = settings.model_copy(update={"temporal_address": server.address})
    address = address_of(settings, server, configured_at).model_copy(
        update={
            "pid": os.getpid(),
            "embedded_port": settings.embedded.port if settings.uses_embedded_models else None,
            "no_api_sandbox": no_sandbox,
            "logins": {"owner": logins["owner"], "broker": logins["broker"]},
        }
    )
    if not on_probation():
        # On probation no command may find the world, since a rollback would undo what it did.
        publish_address(folders, address)
    post_temporal_ui(folders, server.ui_url)
    await supervisor.start(process_of("engine", logins["engine"], settings, folders))
    authority = Authority(folders.certs)
    authority.ensure(GATE, "gate")
    await supervisor.start(process_of("gate", logins["gate"], settings, folders))
    if settings.gate.local_runner:
        certificate = authority.ensure(LOCAL_RUNNER, "runner")
        given = address.gate_address, str(certificate), settings.runner.model_dump_json()
        command = [*PYTHON_MODULE, "workers.runner", *given]
        # It is told where the world's folder is only so that it can hide that from its jobs.
        path = await path_with_sandbox(folders.cache, progress)
        environment = {"PATH": path, HOME_VARIABLE: str(folders.home)}
        await supervisor.start(Service("runner", command, folders.run / "runner", environment))
    if settings.uses_embedded_models:
        await start_models(settings.embedded, folders, supervisor, progress)
    await supervisor.start(process_of("broker", logins["broker"], settings, folders))
    async with Database(logins["owner"]) as database:
        await supervisor.until(lambda: _can_think(database, address, settings), "The world")
    return address


async def _start_apis(
    logins: dict[Role, str],
    settings: Settings,
    folders: Folders,
    supervisor: Supervisor,
    progress: Progress,
) -> str | None:
    """Returns why they have no sandbox, if they have none."""
    # The secrets are made here, or several api processes could each make their own.
    folders.secret("api")
    folders.secret(OWNER_SECRET)
    program, no_sandbox = None, None
    try:
        program = await usable_bubblewrap(settings, folders, progress)
    except NoSandbox as error:
        progress.note(no_sandbox := str(error))
    # A tool server's command, and a feed's address, may hold a token.
    public = settings.model_copy(
        update={
            "owner_database_url": logins["owner"],
            "tools": (),
            "sources": tuple(each.without_its_path() for each in settings.sources),
        }
    )
    api = process_of("api", logins["api"], public, folders)
    for name in _api_names(settings):
        sandbox = ApiSandbox(program, settings, folders) if program else None
        await supervisor.start(replace(api, name=name, sandbox=sandbox))
    return no_sandbox


def _api_names(settings: Settings) -> list[str]:
    return ["api", *(f"api-{n}" for n in range(2, settings.observatory.processes + 1))]


def _with_ports(settings: Settings) -> Settings:
    observatory = settings.observatory
    embedded = settings.embedded
    gate = settings.gate
    port = claim_port(observatory.host, observatory.port)
    return settings.model_copy(
        update={
            "observatory": observatory.model_copy(update={"port": port}),
            "gate": gate.model_copy(update={"port": claim_port(gate.host, gate.port)}),
            "embedded": embedded.model_copy(update={"port": free_port(embedded.port)}),
        }
    )


async def supervise_alone(
    stack: AsyncExitStack, folders: Folders, progress: Progress
) -> Supervisor:
    """For a command that starts some of a stopped world's servers."""
    stack.enter_context(sole_supervisor(folders))
    await asyncio.to_thread(stop_orphans, folders)
    return await stack.enter_async_context(Supervisor(folders, progress))


async def open_database(
    settings: Settings, folders: Folders, supervisor: Supervisor, progress: Progress
) -> dict[Role, str]:
    admin_url = await admin_address(settings, folders, supervisor, progress)
    with opening_database():
        logins = await provision(admin_url, folders.secret("database"))
    await make_ready(logins["engine"], settings, folders, progress)
    return logins


async def make_ready(login: str, settings: Settings, folders: Folders, progress: Progress) -> None:
    async with Database(login) as database:
        _report(await prepare_world(database, parameters(settings), folders.roster), progress)


async def admin_address(
    settings: Settings, folders: Folders, supervisor: Supervisor, progress: Progress
) -> str:
    """Starts the embedded PostgreSQL, unless the settings name another."""
    if settings.database_url:
        return settings.database_url
    programs = await fetch_program(POSTGRES, folders.cache, progress)
    return await start_postgres(programs, folders, supervisor)


@contextmanager
def opening_database() -> Iterator[None]:
    try:
        yield
    except DatabaseUnavailable as error:
        raise Unavailable(
            f"The database could not be opened: {error.__cause__}.",
            "Check database_url, or remove it to use the embedded PostgreSQL.",
        ) from None


async def _temporal(
    settings: Settings, folders: Folders, supervisor: Supervisor, progress: Progress
) -> TemporalServer:
    address, namespace = settings.temporal_address, settings.temporal_namespace
    if address is None:
        programs = await fetch_program(TEMPORAL, folders.cache, progress)
        root = settings.observatory.root_path
        server = await temporal.start_temporal(programs, folders, supervisor, namespace, root)
        if server.is_open_to_others:
            progress.note(
                "This system gives Temporal no network of its own, so other users can reach it."
            )
        return server
    await require_temporal(settings)
    return TemporalServer(address, ui_url=None)


async def require_temporal(settings: Settings) -> None:
    address, namespace = settings.temporal_address, settings.temporal_namespace
    if not await temporal.serves(settings):
        raise Unavailable(
            f"No Temporal server at {address} serves the namespace '{namespace}'.",
            "Check temporal_address, temporal_namespace, temporal_api_key_file and "
            "[temporal_tls], or remove them for the embedded one.",
        )
    # The engine does this too, and would only log what the owner has to add.
    await prepare_namespace(await connect_to(settings), settings.temporal_retention_days)


def address_of(settings: Settings, server: TemporalServer, configured_at: datetime) -> Address:
    behind_console = server.ui_url or settings.temporal_ui_upstream
    in_console = behind_console and settings.observatory.url + TEMPORAL_UI_PATH
    return Address(
        configured_at=configured_at,
        url=settings.observatory.url,
        local_url=settings.observatory.local_url,
        gate_address=settings.gate.local_address,
        temporal_address=server.address,
        temporal_namespace=settings.temporal_namespace,
        temporal_tls=settings.temporal_tls,
        temporal_api_key_file=settings.temporal_api_key_file,
        temporal_ui_url=settings.temporal_ui_url or in_console,
        has_identity_provider=settings.identity is not None,
    )


def process_of(role: str, login: str | None, settings: Settings, folders: Folders) -> Service:
    environment = {
        HOME_VARIABLE: str(folders.home),
        CACHE_VARIABLE: str(folders.cache),
        SETTINGS_VARIABLE: settings.model_copy(update={"database_url": login}).model_dump_json(
            by_alias=False
        ),
    }
    if on_probation():
        environment[PROBATION_VARIABLE] = os.environ[PROBATION_VARIABLE]
    return Service(role, [*PYTHON_MODULE, f"workers.{role}"], folders.run, environment)


def _report(left_out: Iterable[ReadFile], progress: Progress) -> None:
    for file in left_out:
        for line in file.complaints():
            progress.note(f"Left out: {line}")


async def _can_think(database: Database, address: Address, settings: Settings) -> bool:
    wanted: tuple[Process, ...] = (
        (*PROCESSES, "runner") if settings.gate.local_runner else PROCESSES
    )
    try:
        async with database.transaction() as connection:
            absent = await absent_processes(connection, wanted)
    except DatabaseUnavailable:
        return False
    return not absent and await accepts_at(address.local_url)
