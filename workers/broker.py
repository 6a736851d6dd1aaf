"""The broker process: the only one that holds a key, calls a model or can read a sealed vote."""

import asyncio
from datetime import timedelta

from activities.committees import CommitteeActivities
from activities.daydreams import DaydreamActivities
from activities.decisions import DecisionActivities
from activities.drills import DrillActivities
from activities.implementing import ImplementerActivities
from activities.intake import IntakeActivities
from activities.reviewing import ReviewActivities
from activities.task_steps import TaskSteps
from contract.steps import BROKER_QUEUE, INTAKE_QUEUE
from domains.models.service import Broker
from domains.operations.snapshots.shipping import SnapshotWriter
from domains.world.queries import PRESENCE_SECONDS, show_presence
from substrate.db.database import Database
from substrate.settings.folders import Folders
from substrate.settings.schema import Settings
from workers.notifications import notification_chores
from workers.pause_interceptor import PauseInterceptor
from workers.process import database_url, repeat, run_process
from workers.snapshots import shipping
from workers.stripe_polling import stripe_polling
from workers.temporal import connect_patiently, make_worker
from workers.watchdog import watchdog_running

_REMEMBER_SECONDS = 10


async def serve(settings: Settings, folders: Folders) -> None:
    async with (
        Database(database_url(settings), connections=8) as database,
        shipping(
            shipper := SnapshotWriter(database, settings.snapshots, folders),
            settings.snapshots.segment_seconds,
        ),
        Broker(database, settings, folders) as broker,
        stripe_polling(database, settings.stripe, folders) as payments,
        watchdog_running(
            database, settings, folders, *notification_chores(database, settings, folders)
        ),
    ):
        client = await connect_patiently(settings)
        intake = IntakeActivities(database, broker, settings.intake, settings.observatory.url)
        sitting = CommitteeActivities(database, broker)
        patience = timedelta(minutes=settings.decisions.wait_minutes)
        deciding = DecisionActivities(database, broker, patience=patience)
        tasking = TaskSteps(database, broker, settings)
        implementing = ImplementerActivities(tasking, folders.roster)
        reviewing = ReviewActivities(tasking, shipper)
        for_ideas = (
            *(intake.moderate, intake.assess),
            *(implementing.screen, implementing.score, implementing.implement),
            *(reviewing.review, reviewing.snapshot, reviewing.judge),
        )
        thinking = (
            *(sitting.remark, sitting.vote, sitting.close_ballot),
            *(
                deciding.convene,
                deciding.propose,
                deciding.discuss,
                deciding.score,
                deciding.decide,
            ),
            DaydreamActivities(database, broker, settings.daydream).daydream,
            DrillActivities(database, shipper, folders).drill,
            payments.poll,
        )

        async def be_present() -> None:
            async with database.transaction() as connection:
                await show_presence(connection, "broker")

        held = [PauseInterceptor(broker.pause_guard)]
        await asyncio.gather(
            make_worker(client, BROKER_QUEUE, thinking, guards=held).run(),
            make_worker(client, INTAKE_QUEUE, for_ideas, guards=held).run(),
            repeat(be_present, PRESENCE_SECONDS),
            repeat(intake.remember_the_rest, _REMEMBER_SECONDS),
            repeat(broker.tend, settings.broker.probe_seconds),
            payments.keep_shop(client, broker),
            keep_mirror(database, settings, folders),
        )


async def keep_mirror(database: Database, settings: Settings, folders: Folders) -> None:
    if settings.github is None:
        return
    # Imported here, since most worlds have no mirror.
    from domains.changes.mirror.mirror import ROUND_SECONDS, Mirror
    from substrate.integrations.github.api import Pace

    mirror = Mirror(database, settings.github, folders, settings.observatory.public_url, Pace())
    await repeat(mirror.mirror, ROUND_SECONDS)


if __name__ == "__main__":
    run_process(serve)
