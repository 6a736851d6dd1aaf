"""The broker process: the only one that holds a key, calls a model or can read a sealed vote."""

import asyncio
from datetime import timedelta

from activities.committees import Sitting
from activities.daydreams import Dreaming
from activities.decisions import Deciding
from activities.drills import Drilling
from activities.implementing import Implementing
from activities.intake import Intake
from activities.reviewing import Reviewing
from activities.task_steps import Tasking
from contract.steps import BROKER_QUEUE, INTAKE_QUEUE
from domains.models.service import Broker
from domains.operations.snapshots.shipping import Shipper
from domains.world.queries import PRESENCE_SECONDS, show_presence
from substrate.db.database import Database
from substrate.settings.folders import Folders
from substrate.settings.schema import Settings
from workers.notifications import telling
from workers.pause_interceptor import Holding
from workers.process import database_url, repeat, run_process
from workers.snapshots import shipping
from workers.stripe_polling import collecting
from workers.temporal import connect_patiently, make_worker
from workers.watchdog import watching

_REMEMBER_SECONDS = 10


async def serve(settings: Settings, folders: Folders) -> None:
    async with (
        Database(database_url(settings), connections=8) as database,
        shipping(
            shipper := Shipper(database, settings.snapshots, folders),
            settings.snapshots.segment_seconds,
        ),
        Broker(database, settings, folders) as broker,
        collecting(database, settings.stripe, folders) as till,
        watching(database, settings, folders, *telling(database, settings, folders)),
    ):
        client = await connect_patiently(settings)
        intake = Intake(database, broker, settings.intake, settings.observatory.url)
        sitting = Sitting(database, broker)
        patience = timedelta(minutes=settings.decisions.wait_minutes)
        deciding = Deciding(database, broker, patience=patience)
        tasking = Tasking(database, broker, settings)
        implementing = Implementing(tasking, folders.roster)
        reviewing = Reviewing(tasking, shipper)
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
            Dreaming(database, broker, settings.daydream).daydream,
            Drilling(database, shipper, folders).drill,
            till.poll,
        )

        async def be_present() -> None:
            async with database.transaction() as connection:
                await show_presence(connection, "broker")

        held = [Holding(broker.brake)]
        await asyncio.gather(
            make_worker(client, BROKER_QUEUE, thinking, guards=held).run(),
            make_worker(client, INTAKE_QUEUE, for_ideas, guards=held).run(),
            repeat(be_present, PRESENCE_SECONDS),
            repeat(intake.remember_the_rest, _REMEMBER_SECONDS),
            repeat(broker.tend, settings.broker.probe_seconds),
            till.keep_shop(client, broker),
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
