"""The gate process: lets each other host do its own work, and nothing else."""

import asyncio
import time

from api.relay.gate_service import RelayService
from contract.inference import LEASE_SECONDS
from domains.world.pause_guard import PauseGuard
from domains.world.queries import PRESENCE_SECONDS, show_presence
from substrate.db.database import Database
from substrate.gate.authority import Authority
from substrate.gate.identity import GATE, Duty, Identity
from substrate.gate.inference import InferenceService
from substrate.gate.jobs import JobListener, forget_unwanted_jobs
from substrate.gate.runners import RunnerService
from substrate.gate.server import Methods, make_gate
from substrate.gate.tokens import Tokens
from substrate.settings.folders import Folders
from substrate.settings.schema import Settings
from workers.loops import Loop, looping
from workers.process import database_url, run_process
from workers.temporal import connect_patiently

_LOOK_SECONDS = 0.25
_RENEW_SECONDS = 3600
_REDIAL_SECONDS = 1


async def serve(settings: Settings, folders: Folders) -> None:
    authority = Authority(folders.certs)
    identity = Identity.read(authority.folder_of(GATE))
    client = await connect_patiently(settings)
    async with Database(database_url(settings), connections=4) as database:
        runners = RunnerService(
            client,
            database,
            Tokens(identity.pem.decode()),
            pause_guard := PauseGuard(database, folders),
        )
        hosts = InferenceService(database, listener := JobListener(database), pause_guard)
        relays = RelayService(database, settings)
        duties: dict[Duty, Methods] = {
            "runner": runners.methods,
            "inference": hosts.methods,
            "relay": relays.methods,
        }
        gate = make_gate(authority, settings.gate.address, duties)
        shown_at = float("-inf")

        async def show_runners_present() -> None:
            nonlocal shown_at
            if runners.present and time.monotonic() > shown_at + PRESENCE_SECONDS:
                async with database.autocommit() as connection:
                    await show_presence(connection, "runner")
                shown_at = time.monotonic()

        async def forget_jobs() -> None:
            async with database.autocommit() as connection:
                await forget_unwanted_jobs(connection)

        async def renew_certificates() -> None:
            await asyncio.to_thread(authority.renew_own)

        await gate.start()
        try:
            async with looping(
                Loop(show_runners_present, _LOOK_SECONDS),
                Loop(forget_jobs, LEASE_SECONDS),
                Loop(renew_certificates, _RENEW_SECONDS),
                Loop(relays.feed.follow, _REDIAL_SECONDS),
            ):
                await asyncio.Future()
        finally:
            await listener.close()
            await gate.stop(None)
            await relays.close()


if __name__ == "__main__":
    run_process(serve)
