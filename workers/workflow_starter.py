"""Keeps the Mind and the Schedules running, and wakes each workflow that the log has news for."""

import asyncio
import time
from typing import Final

from temporalio.client import Client, WorkflowExecutionStatus

from contract import events, steps
from contract.steps import MindState
from domains.world.queries import PRESENCE_SECONDS, show_presence
from substrate.db.database import Database
from substrate.settings.schema import Settings
from substrate.waiting import is_set_within
from workers.decision_starter import DecisionStarter
from workers.loops import Loop, looping
from workers.namespace import prepare_namespace
from workers.schedules import keep_schedules
from workers.task_waker import TaskWaker
from workers.temporal import RPC_TIMEOUT
from workers.workload_starter import WORKLOAD_NEWS, start_workloads
from workflows.calling import TICK_PRIORITY
from workflows.mind import Mind

# Gathers a burst of thoughts into one signal.
_GATHER_SECONDS: Final = 0.1
# How soon a Schedule that somebody has deleted is made again.
_SCHEDULE_SECONDS: Final = 60
_NEWS: Final = {
    news.event_type
    for news in (
        events.ThoughtInjected,
        events.ThoughtOverturned,
        events.ThoughtAssessed,
        events.IdeaRaised,
        events.RosterAttested,
        events.TaskJudged,
        events.TaskOverturned,
        events.DaydreamEnded,
        events.LedgerRestated,
    )
}
_NEWS_FOR_TASKS: Final = {
    name
    for name, kind in events.PAYLOAD_TYPES.items()
    if issubclass(kind, events.TaskEvent | events.TickCompleted | events.MindAwakened)
}


class WorkflowStarter:
    def __init__(self, client: Client, database: Database, settings: Settings) -> None:
        self._client = client
        self._database = database
        self._settings = settings
        self._tasks = TaskWaker(client, database)
        self._decisions = DecisionStarter(client, database)

    async def keep_workflows_running(self) -> None:
        """Runs until Temporal or the database is lost."""
        news, heard = asyncio.Event(), set[str]()

        def on_event(event_type: str) -> None:
            self._decisions.hear(event_type)
            if any(event_type in each for each in (_NEWS, _NEWS_FOR_TASKS, WORKLOAD_NEWS)):
                heard.add(event_type)
                news.set()

        async with (
            self._database.listening(on_event) as listener,
            looping(Loop(self._decisions.start_decisions, _GATHER_SECONDS)),
        ):
            await prepare_namespace(self._client, self._settings.temporal_retention_days)
            # Whatever happened while nobody listened is news too.
            await self._wake_mind()
            scheduled_at = float("-inf")
            while not listener.is_closed():
                if time.monotonic() > scheduled_at + _SCHEDULE_SECONDS:
                    await keep_schedules(self._client, self._settings)
                    scheduled_at = time.monotonic()
                async with self._database.transaction() as connection:
                    await show_presence(connection, "engine")
                await self._start_workloads()
                await self._tasks.wake_tasks()
                await is_set_within(news, PRESENCE_SECONDS)
                for_the_mind, quiet = bool(heard & _NEWS), not heard
                for_workloads = bool(heard & WORKLOAD_NEWS)
                news.clear()
                heard.clear()
                if for_workloads:
                    await self._start_workloads()
                if for_the_mind:
                    await self._wake_mind()
                if quiet and not await self._mind_is_running():
                    return
                await asyncio.sleep(_GATHER_SECONDS)

    async def _start_workloads(self) -> None:
        await start_workloads(self._client, self._database, self._settings.workloads.at_once)

    async def _mind_is_running(self) -> bool:
        mind = await self._client.get_workflow_handle(steps.MIND_ID).describe(
            rpc_timeout=RPC_TIMEOUT
        )
        return mind.status == WorkflowExecutionStatus.RUNNING

    async def _wake_mind(self) -> None:
        await self._client.start_workflow(
            Mind.run,
            MindState(),
            id=steps.MIND_ID,
            task_queue=steps.ENGINE_QUEUE,
            static_summary="the mind",
            priority=TICK_PRIORITY,
            start_signal=steps.LOOK_SIGNAL,
            rpc_timeout=RPC_TIMEOUT,
        )
