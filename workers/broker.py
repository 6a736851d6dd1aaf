"""The broker process: the only one that holds a key, calls a model or can read a sealed vote."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from activities.broker import BrokerActivities
from contract.steps import BROKER_QUEUE, INTAKE_QUEUE, OBSERVER_QUEUE
from domains.changes.mirror.mirror import Mirror
from domains.models.service import Broker
from domains.operations.disk_forecast import SAMPLE_SECONDS, sample_disk
from domains.operations.snapshots.shipping import SnapshotWriter
from domains.operations.watchdog import Watchdog
from domains.repositories.steps import RepositorySteps
from domains.world.queries import PRESENCE_SECONDS, show_presence
from substrate.db.database import Database
from substrate.forges.api import Pace
from substrate.probation import on_probation
from substrate.settings.folders import Folders
from substrate.settings.schema import Settings
from workers.chat import chatting
from workers.loops import Loop, looping
from workers.notifications import notification_loops
from workers.pause_interceptor import PauseInterceptor
from workers.process import database_url, run_process, run_together
from workers.snapshot_shipping import shipping
from workers.stripe_polling import stripe_polling
from workers.temporal import connect_patiently, make_worker
from workflows.upkeep import Housekeeping


async def serve(settings: Settings, folders: Folders) -> None:
    async def measure_the_disk() -> None:
        await sample_disk(database, folders)

    async with (
        Database(database_url(settings), connections=8) as database,
        shipping(
            snapshots := SnapshotWriter(database, settings.snapshots, folders),
            settings.snapshots.segment_seconds,
        ),
        Broker(database, settings, folders) as broker,
        stripe_polling(database, settings.stripe, folders) as payments,
        chatting(settings, folders),
        looping(
            Loop(Watchdog(database, settings, folders).watch, settings.watchdog.look_seconds),
            Loop(measure_the_disk, SAMPLE_SECONDS),
            *notification_loops(database, settings, folders),
        ),
    ):
        client = await connect_patiently(settings)
        activities = BrokerActivities(database, settings, folders, broker, snapshots)
        chores = activities.chores(
            payments.poll,
            mirror_chore(database, settings, folders),
            RepositorySteps(database, settings, folders, Pace()).tend,
        )
        held = [PauseInterceptor(broker.pause_guard)]

        async def be_present() -> None:
            async with database.transaction() as connection:
                await show_presence(connection, "broker")

        async with looping(
            Loop(be_present, PRESENCE_SECONDS),
            Loop(broker.tend, settings.broker.probe_seconds),
            *payments.loops(client, broker),
        ):
            worker = partial(make_worker, client, drain_seconds=settings.drain_seconds)
            await run_together(
                worker(BROKER_QUEUE, activities.for_committees() + chores, guards=held).run(),
                worker(INTAKE_QUEUE, activities.for_ideas(), guards=held).run(),
                worker(OBSERVER_QUEUE, activities.for_the_observer(client), [Housekeeping]).run(),
            )


async def serve_on_probation(settings: Settings, folders: Folders) -> None:
    """Shows that it can start. It takes no work, and reaches nothing outside the world."""
    async with (
        Database(database_url(settings)) as database,
        Broker(database, settings, folders) as broker,
    ):
        await connect_patiently(settings)
        snapshots = SnapshotWriter(database, settings.snapshots, folders)
        activities = BrokerActivities(database, settings, folders, broker, snapshots)
        activities.for_committees()
        activities.for_ideas()
        while True:
            async with database.transaction() as connection:
                await show_presence(connection, "broker")
            await asyncio.sleep(PRESENCE_SECONDS)


def mirror_chore(
    database: Database, settings: Settings, folders: Folders
) -> Callable[[], Awaitable[None]]:
    site = settings.observatory.public_url
    mirrors = [Mirror(database, each, folders, site, Pace()) for each in settings.mirrors]

    async def mirror() -> None:
        await asyncio.gather(*(each.mirror() for each in mirrors))

    return mirror


if __name__ == "__main__":
    run_process(serve_on_probation if on_probation() else serve)
