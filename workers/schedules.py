"""Keeps the Temporal Schedules of the upkeep in being, at the pace that the settings give."""

from datetime import timedelta

from temporalio.client import (
    Client,
    Schedule,
    ScheduleActionStartWorkflow,
    ScheduleAlreadyRunningError,
    ScheduleIntervalSpec,
    ScheduleSpec,
    ScheduleUpdate,
    ScheduleUpdateInput,
)
from temporalio.service import RPCError, RPCStatusCode

from contract import steps
from contract.steps import Chore
from substrate.settings.schema import Settings
from workflows.calling import IDEA_PRIORITY
from workflows.upkeep import Upkeep


async def keep_schedules(client: Client, settings: Settings) -> None:
    await _keep(client, steps.DRILL.name, timedelta(days=settings.snapshots.drill_days))
    if stripe := settings.stripe:
        await _keep(client, steps.PAYMENTS.name, timedelta(seconds=max(stripe.poll_seconds, 1)))
    else:
        await _drop(client, steps.PAYMENTS.name)


async def _drop(client: Client, chore: str) -> None:
    try:
        await client.get_schedule_handle(steps.upkeep_workflow_id(chore)).delete()
    except RPCError as error:
        if error.status != RPCStatusCode.NOT_FOUND:
            raise


async def _keep(client: Client, chore: str, every: timedelta) -> None:
    name = steps.upkeep_workflow_id(chore)
    every = timedelta(seconds=round(every.total_seconds()))
    spec = ScheduleSpec(intervals=[ScheduleIntervalSpec(every)])
    action = ScheduleActionStartWorkflow(
        Upkeep.run,
        Chore(name=chore),
        id=name,
        task_queue=steps.ENGINE_QUEUE,
        priority=IDEA_PRIORITY,
    )

    def repace(given: ScheduleUpdateInput) -> ScheduleUpdate | None:
        """A schedule that an operator has paused stays paused."""
        known = given.description.schedule
        if [each.every for each in known.spec.intervals] == [every]:
            return None
        return ScheduleUpdate(Schedule(action, spec, known.policy, known.state))

    try:
        await client.create_schedule(name, Schedule(action, spec))
    except ScheduleAlreadyRunningError:
        await client.get_schedule_handle(name).update(repace)
