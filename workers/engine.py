"""The engine process: the workflows, and the activities that apply the rules."""

from typing import Final

from activities.engine import engine_activities
from contract.steps import ENGINE_QUEUE
from domains.operations.watchdog import Watchdog
from domains.privacy.service import RepositoryCleaner
from domains.roster.renderer import RendererPublisher
from domains.world.pause_guard import PauseGuard
from substrate.db.database import Database
from substrate.settings.folders import Folders
from substrate.settings.schema import Settings
from workers.loops import Loop, looping
from workers.pause_interceptor import PauseInterceptor
from workers.process import database_url, run_process
from workers.temporal import connect_patiently, make_worker
from workers.workflow_starter import WorkflowStarter
from workflows.canary import Canary
from workflows.decision import Decision
from workflows.idea import Idea
from workflows.mind import Mind
from workflows.sandboxes import Janitor, Sandboxes
from workflows.tick import Tick
from workflows.upkeep import Housekeeping, Upkeep
from workflows.workload import Workload

WORKFLOWS: Final = (
    Mind,
    Tick,
    Idea,
    Decision,
    Upkeep,
    Housekeeping,
    Canary,
    Workload,
    Sandboxes,
    Janitor,
)
_REPOSITORY_SECONDS: Final = 1
_RECONNECT_SECONDS: Final = 0.5


async def serve(settings: Settings, folders: Folders) -> None:
    async with (
        Database(database_url(settings), connections=6) as database,
        looping(
            Loop(Watchdog(database, settings, folders).watch, settings.watchdog.look_seconds),
            _following_the_repository(database, folders),
        ),
    ):
        client = await connect_patiently(settings)
        activities = engine_activities(database, settings, folders, client)
        held = [PauseInterceptor(PauseGuard(database, folders))]
        starter = WorkflowStarter(client, database, settings)
        async with looping(Loop(starter.keep_workflows_running, _RECONNECT_SECONDS)):
            await make_worker(client, ENGINE_QUEUE, activities, WORKFLOWS, held).run()


def _following_the_repository(database: Database, folders: Folders) -> Loop:
    cleaner = RepositoryCleaner(database, folders.roster)
    publisher = RendererPublisher(database, folders.roster)

    async def clean_and_publish() -> None:
        # In this order, so that a renderer whose words were just redacted is not published.
        await cleaner.clean()
        await publisher.publish()

    return Loop(clean_and_publish, _REPOSITORY_SECONDS)


if __name__ == "__main__":
    run_process(serve)
