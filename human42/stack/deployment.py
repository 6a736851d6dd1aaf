"""A world whose processes are started one by one, by whatever supervises the host."""

from contextlib import suppress
from dataclasses import replace
from typing import Final

from sqlalchemy import text
from temporalio.api.workflowservice.v1 import RegisterNamespaceRequest
from temporalio.service import RPCError
from tenacity import AsyncRetrying, stop_after_delay, wait_fixed

from contract.errors import Forbidden, InvalidRequest, Unavailable
from human42.stack import temporal
from human42.stack.address import Address, find_deployment, is_supervised, publish_deployment
from human42.stack.embedded import fetch_encoder
from human42.stack.progress import Progress
from human42.stack.supervisor import Service, Supervisor
from human42.stack.world import address_of, open_database, process_of, require_temporal
from substrate.db.database import Database
from substrate.db.log import now
from substrate.db.poolers import require_fit_pooler
from substrate.db.provision import Role
from substrate.gate.authority import Authority
from substrate.gate.identity import GATE, LOCAL_RUNNER
from substrate.settings.folders import OWNER_SECRET, Folders, write_private
from substrate.settings.registry import omissions, shortcomings
from substrate.settings.schema import Settings
from substrate.settings.secret_files import require_provider_keys
from workers.namespace import retention
from workers.temporal import connect_to

USUAL_GATE_PORT: Final = 7443
_NAMESPACE_SECONDS: Final = 30


async def prepare(settings: Settings, folders: Folders, progress: Progress) -> Address:
    """Safe to repeat, and to be repeated after an upgrade or a change of settings."""
    configured_at, settings = now(), _deployable(settings)
    if settings.database_url is None or settings.temporal_address is None:
        raise InvalidRequest(
            "A deployment needs a PostgreSQL and a Temporal server of its own.",
            "Set database_url and temporal_address, or let `up` run the embedded ones.",
        )
    if is_supervised(folders):
        raise InvalidRequest(f"`up` is running the world in {folders.home}.", "Stop it first.")
    for folder in (folders.run, folders.logs):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for sentence in omissions(settings) + shortcomings(settings):
        progress.note(sentence)
    await ensure_namespace(settings)
    logins = await open_database(settings, folders, Supervisor(folders, progress), progress)
    for role, login in logins.items():
        write_private(folders.login(role), login)
    for name in ("api", OWNER_SECRET):
        folders.secret(name)
    authority = Authority(folders.certs)
    authority.ensure(GATE, "gate")
    if settings.gate.local_runner:
        authority.ensure(LOCAL_RUNNER, "runner")
    server = temporal.TemporalServer(settings.temporal_address, ui_url=None)
    address = address_of(settings, server, configured_at)
    publish_deployment(folders, address)
    try:
        await fetch_encoder(settings.embedded, folders, progress)
    except Unavailable as error:
        progress.note(f"Until this is run again, memory matches words alone. {error.cause}")
    return address


async def process_for(role: Role, settings: Settings, folders: Folders) -> Service:
    """It is handed its own login, and never the one in the settings, which may do anything."""
    if (address := find_deployment(folders)) is None:
        raise InvalidRequest(
            f"{folders.home} has not been prepared for separate processes.",
            "Prepare it, or run the whole world with `up`.",
            commands=["prepare"],
        )
    if role == "broker":
        require_provider_keys(settings, folders.home)
    handed = {
        "temporal_address": settings.temporal_address or address.temporal_address,
        "temporal_namespace": address.temporal_namespace,
        "owner_database_url": address.login("owner") if role == "api" else None,
    }
    await require_fit_pooler(login := address.login(role))
    await _require_role(login, role)
    service = process_of(role, login, _deployable(settings).model_copy(update=handed), folders)
    return replace(service, folder=folders.home)


def _deployable(settings: Settings) -> Settings:
    if settings.uses_embedded_models:
        raise InvalidRequest(
            "Only `up` runs the embedded models.",
            "List yours under [[models]], and leave fallback under [embedded] off.",
        )
    if not settings.observatory.port:
        raise InvalidRequest("A deployment needs a fixed port.", "Set port under [observatory].")
    gate = settings.gate.model_copy(update={"port": settings.gate.port or USUAL_GATE_PORT})
    return settings.model_copy(update={"gate": gate})


async def ensure_namespace(settings: Settings) -> None:
    if not await temporal.serves(settings):
        wanted = RegisterNamespaceRequest(
            namespace=settings.temporal_namespace,
            workflow_execution_retention_period=retention(settings.temporal_retention_days),
        )
        with suppress(RuntimeError, RPCError):
            client = await connect_to(settings)
            await client.workflow_service.register_namespace(wanted, retry=True)
            # It is described at once, and usable only when the server has next read its list.
            patiently = AsyncRetrying(
                stop=stop_after_delay(_NAMESPACE_SECONDS), wait=wait_fixed(1), reraise=True
            )
            await patiently(client.count_workflows)
    await require_temporal(settings)


async def _require_role(login: str, role: Role) -> None:
    """With another's login a worker would take tasks from its queue, and fail them all."""
    member = text("SELECT pg_has_role(CAST(:role AS name), 'USAGE')")
    async with Database(login) as database, database.autocommit() as connection:
        if not await connection.scalar(member, {"role": f"human42_{role}"}):
            raise Forbidden(
                f"The login that was found for the {role} is not the {role}'s.",
                "Have it written again.",
                commands=["prepare"],
            )
