"""The engine process: the workflows, and the activities that apply the rules."""

import asyncio
from typing import Final

from activities.merging import MergeActivities
from activities.mind import MindActivities
from activities.tick import TickActivities
from contract.steps import ENGINE_QUEUE
from domains.operations.histories import archive_histories
from domains.privacy.service import RepositoryCleaner
from domains.roster.loading import note_direct_push
from domains.world.pause_guard import PauseGuard
from substrate.db.blobs import forget_passing_blobs
from substrate.db.database import Database
from substrate.settings.folders import Folders
from substrate.settings.registry import parameters
from substrate.settings.schema import Settings
from workers.pause_interceptor import PauseInterceptor
from workers.process import database_url, repeat, run_process
from workers.schedules import keep_schedules
from workers.task_waker import TaskWaker
from workers.temporal import connect_patiently, make_worker
from workers.watchdog import watchdog_running
from workers.workflow_starter import WorkflowStarter
from workflows.canary import Canary
from workflows.decision import Decision
from workflows.idea import Idea
from workflows.mind import Mind
from workflows.tick import Tick
from workflows.upkeep import Upkeep

WORKFLOWS: Final = (Mind, Tick, Idea, Decision, Upkeep, Canary)
_TASK_SECONDS: Final = 1
_CLEAN_SECONDS: Final = 5
_FORGET_SECONDS: Final = 600
_ARCHIVE_SECONDS: Final = 30


async def serve(settings: Settings, folders: Folders) -> None:
    site = settings.observatory.url
    async with (
        Database(database_url(settings), connections=6) as database,
        watchdog_running(database, settings, folders),
    ):
        client = await connect_patiently(settings)
        mind_activities = MindActivities(database, settings, folders.roster)
        ticking = TickActivities(database, parameters(settings), folders.roster, site)
        merging = MergeActivities(database, folders.roster, site)
        activities = (
            mind_activities.survey,
            mind_activities.find_strays,
            mind_activities.read_idea,
            ticking.open_tick,
            ticking.triage,
            ticking.promote,
            ticking.close_tick,
            merging.prepare_check,
            merging.conclude_check,
            merging.prepare_canary,
            merging.offer,
            merging.heed,
            merging.merge,
        )
        held = [PauseInterceptor(PauseGuard(database, folders))]
        worker = make_worker(client, ENGINE_QUEUE, activities, WORKFLOWS, held)

        async def forget_blobs() -> None:
            async with database.transaction() as connection:
                await forget_passing_blobs(connection)

        async def schedule() -> None:
            await keep_schedules(client, settings)

        async def archive() -> None:
            await archive_histories(client, database)

        async def watch_repository() -> None:
            await note_direct_push(database, folders.roster)

        await asyncio.gather(
            worker.run(),
            repeat(
                WorkflowStarter(client, database, settings.temporal_retention_days).keep_mind, 0.5
            ),
            repeat(TaskWaker(client, database).wake_tasks, _TASK_SECONDS),
            repeat(watch_repository, settings.tick.reconcile_seconds),
            repeat(RepositoryCleaner(database, folders.roster).clean, _CLEAN_SECONDS),
            repeat(forget_blobs, _FORGET_SECONDS),
            repeat(archive, _ARCHIVE_SECONDS),
            repeat(schedule, settings.tick.reconcile_seconds),
        )


if __name__ == "__main__":
    run_process(serve)
