"""All periodic work that runs as a Temporal Schedule, and how often."""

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
from temporalio.service import RPCStatusCode

from contract import steps
from contract.steps import Chore
from contract.workload_steps import TIDY_WORKLOADS
from substrate.settings.schema import Settings
from workers.temporal import ignoring
from workflows.calling import IDEA_PRIORITY


def paces(settings: Settings) -> dict[str, timedelta | None]:
    """By chore. None for one that this world has no use for."""
    stripe, observer = settings.stripe, settings.observer
    # A round polls only the sources that are due.
    rounds = [min(source.poll_seconds, 30) for source in settings.sources]
    return {
        steps.DRILL.name: timedelta(days=settings.snapshots.drill_days),
        steps.PAYMENTS.name: timedelta(seconds=max(stripe.poll_seconds, 1)) if stripe else None,
        steps.MIRROR.name: timedelta(seconds=10) if settings.mirrors else None,
        steps.REPOSITORIES.name: timedelta(seconds=10) if settings.repositories else None,
        steps.SOURCES.name: timedelta(seconds=min(rounds)) if rounds else None,
        steps.OBSERVE.name: timedelta(seconds=observer.look_seconds) if observer.enabled else None,
        steps.ARCHIVE.name: timedelta(seconds=30),
        steps.AUDIT_ROSTER.name: timedelta(minutes=1),
        steps.REMEMBER.name: timedelta(minutes=1),
        steps.FORGET_BLOBS.name: timedelta(minutes=10),
        steps.PACK_CALLS.name: timedelta(minutes=10),
        TIDY_WORKLOADS.name: timedelta(minutes=10),
    }


async def keep_schedules(client: Client, settings: Settings) -> None:
    for chore, every in paces(settings).items():
        await (_keep(client, chore, every) if every else _drop(client, chore))


def _workflow_of(chore: str) -> str:
    if chore == TIDY_WORKLOADS.name:
        return "Janitor"
    return "Housekeeping" if chore in steps.HOUSEKEEPING else "Upkeep"


async def _drop(client: Client, chore: str) -> None:
    with ignoring(RPCStatusCode.NOT_FOUND):
        await client.get_schedule_handle(steps.upkeep_workflow_id(chore)).delete()


async def _keep(client: Client, chore: str, every: timedelta) -> None:
    name = steps.upkeep_workflow_id(chore)
    every = timedelta(seconds=round(every.total_seconds()))
    spec = ScheduleSpec(intervals=[ScheduleIntervalSpec(every)])
    action = ScheduleActionStartWorkflow(
        _workflow_of(chore),
        Chore(name=chore),
        id=name,
        task_queue=steps.OBSERVER_QUEUE if chore == steps.OBSERVE.name else steps.ENGINE_QUEUE,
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
