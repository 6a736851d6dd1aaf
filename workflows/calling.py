"""How every workflow runs an activity and nudges another workflow."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Final

from temporalio import workflow
from temporalio.common import Priority, RawValue, RetryPolicy, SearchAttributeKey
from temporalio.exceptions import ActivityError, ApplicationError

from contract import steps
from contract.steps import Input, Result, Step

TICK: Final = SearchAttributeKey.for_int(steps.TICK_ATTRIBUTE)
IDEA: Final = SearchAttributeKey.for_keyword(steps.IDEA_ATTRIBUTE)
STAGE: Final = SearchAttributeKey.for_keyword(steps.STAGE_ATTRIBUTE)

# Activities inherit these, so a flood of new thoughts never queues ahead of a sitting committee.
# There is one tick at a time and no limit to decisions, so only they could keep the other waiting.
TICK_PRIORITY: Final = Priority(priority_key=1)
DECISION_PRIORITY: Final = Priority(priority_key=2)
IDEA_PRIORITY: Final = Priority(priority_key=4)

SIGNALS_AT_ONCE: Final = 100

# An outage is waited out. An activity that keeps failing for another reason ends itself.
_UNTIL_IT_WORKS: Final = RetryPolicy(maximum_interval=timedelta(seconds=10), maximum_attempts=0)
_ENGINE_TIMEOUT: Final = timedelta(seconds=20)
# A call may queue for as long as it takes; its heartbeat is what shows that it is alive.
_BROKER_TIMEOUT: Final = timedelta(days=1)
_BROKER_HEARTBEAT: Final = timedelta(seconds=15)
_RUNNER_PATIENCE: Final = timedelta(seconds=10)


async def run_step(step: Step[Input, Result], given: Input, summary: str) -> Result:
    slow = step.slow or step.queue != steps.ENGINE_QUEUE or step.name in steps.HOUSEKEEPING
    result: Result = await workflow.execute_activity(
        step.name,
        given,
        result_type=step.gives,
        task_queue=step.queue,
        summary=summary,
        start_to_close_timeout=_BROKER_TIMEOUT if slow else _ENGINE_TIMEOUT,
        heartbeat_timeout=_BROKER_HEARTBEAT if slow else None,
        retry_policy=_UNTIL_IT_WORKS,
    )
    return result


async def ask_runner(
    step: Step[Input, Result],
    given: Input,
    summary: str,
    seconds: float,
    *,
    heartbeats: bool = False,
    patient: bool = False,
) -> str | None:
    """What a runner said, if one did. It stays unread: a wrong type fails the workflow task.

    One that is `patient` waits for a runner to come and, if cancelled, for its job to stop.
    """
    cancelling = workflow.ActivityCancellationType
    try:
        raw: RawValue = await workflow.execute_activity(
            step.name,
            given,
            result_type=RawValue,
            task_queue=step.queue,
            summary=summary,
            schedule_to_start_timeout=None if patient else _RUNNER_PATIENCE,
            start_to_close_timeout=timedelta(seconds=seconds),
            heartbeat_timeout=_BROKER_HEARTBEAT if heartbeats else None,
            cancellation_type=(
                cancelling.WAIT_CANCELLATION_COMPLETED if patient else cancelling.TRY_CANCEL
            ),
            retry_policy=RetryPolicy(maximum_attempts=1),
        )
    except ActivityError:
        return None
    return raw.payload.data.decode(errors="replace") if isinstance(raw, RawValue) else None


async def nudge(workflow_id: str) -> None:
    # A workflow that is gone will read the log when it is started again.
    with suppress(ApplicationError):
        await workflow.get_external_workflow_handle(workflow_id).signal(steps.LOOK_SIGNAL)


async def nudge_ideas(thoughts: Sequence[str]) -> None:
    for start in range(0, len(thoughts), SIGNALS_AT_ONCE):
        batch = thoughts[start : start + SIGNALS_AT_ONCE]
        await asyncio.gather(*(nudge(steps.idea_workflow_id(thought)) for thought in batch))
