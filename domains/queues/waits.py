"""Works out from Temporal's description of an open run what it is waiting for."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Final

from google.protobuf.timestamp_pb2 import Timestamp
from temporalio.api.enums.v1 import PendingActivityState, TimeoutType
from temporalio.api.failure.v1 import Failure
from temporalio.api.workflow.v1 import PendingActivityInfo
from temporalio.api.workflowservice.v1 import DescribeWorkflowExecutionResponse

from contract.control import IncidentView
from contract.queues import RunFailure, Wait, WaitState
from contract.steps import HOUSEKEEPING
from contract.text import printable

_STUCK_SECONDS: Final = 60
# One failure is routine.
_FAILING_ATTEMPT: Final = 3
_LINE_MAX_CHARS: Final = 200
# A hold is waited out as retries, each of which fails with this.
_HELD: Final = "Held"
_BEGUN: Final = (
    PendingActivityState.PENDING_ACTIVITY_STATE_STARTED,
    PendingActivityState.PENDING_ACTIVITY_STATE_CANCEL_REQUESTED,
    PendingActivityState.PENDING_ACTIVITY_STATE_PAUSE_REQUESTED,
)


def waits_of(
    run: DescribeWorkflowExecutionResponse,
    own_failure: RunFailure | None,
    holds: Sequence[IncidentView],
    at: datetime,
) -> list[Wait]:
    """`own_failure` is that of the workflow's code, which is in the history and not in `run`."""
    waits = [_of_step(each, holds, at) for each in run.pending_activities]
    if run.HasField("pending_workflow_task"):
        task = run.pending_workflow_task
        begun = task.HasField("started_time")
        own = Wait(
            queue=run.workflow_execution_info.task_queue,
            state="failing" if own_failure else "running" if begun else "queued",
            seconds=_seconds_since(task.started_time if begun else task.scheduled_time, at),
            attempt=task.attempt,
            failure=own_failure,
        )
        waits.append(own)
    return waits


def _of_step(step: PendingActivityInfo, holds: Sequence[IncidentView], at: datetime) -> Wait:
    name, queue = step.activity_type.name, step.activity_options.task_queue.name
    begun = step.state in _BEGUN
    seconds = _seconds_since(step.last_started_time if begun else step.scheduled_time, at)
    failure = failure_in(step.last_failure) if step.HasField("last_failure") else None
    was_held = failure is not None and failure.kind == _HELD
    is_held = name not in HOUSEKEEPING and any(each.holds(queue) for each in holds)
    state: WaitState = "running" if begun else "queued"
    if step.paused or (is_held and (was_held or not begun)):
        state = "held"
    # An attempt that has long been due, or running, says more than the failure before it.
    elif failure and not was_held and step.attempt >= _FAILING_ATTEMPT and seconds < _STUCK_SECONDS:
        state = "failing"
    return Wait(
        step=name,
        queue=queue,
        state=state,
        seconds=seconds,
        attempt=step.attempt,
        failure=None if was_held else failure,
    )


def is_stuck(wait: Wait) -> bool:
    if wait.state == "queued":
        return wait.seconds >= _STUCK_SECONDS
    return wait.state != "running"


def failure_in(failure: Failure) -> RunFailure:
    """The cause, and not the wrapper that says only that a step or a child failed."""
    wrappers = ("activity_failure_info", "child_workflow_execution_failure_info")
    while failure.WhichOneof("failure_info") in wrappers and failure.HasField("cause"):
        failure = failure.cause
    if failure.HasField("timeout_failure_info"):
        which = TimeoutType.Name(failure.timeout_failure_info.timeout_type)
        which = which.removeprefix("TIMEOUT_TYPE_").lower().replace("_", "-")
        return RunFailure(kind=f"{which} timeout")
    kind = one_line(failure.application_failure_info.type) or "error"
    message = one_line(failure.message)
    return RunFailure(kind=kind, message=None if message == kind else message)


def one_line(text: str) -> str | None:
    """Any client of the namespace may have written it, and it is bound for a terminal."""
    return printable(" ".join(text.split()))[:_LINE_MAX_CHARS] or None


def _seconds_since(moment: Timestamp, at: datetime) -> int:
    return max(int((at - moment.ToDatetime(UTC)).total_seconds()), 0)
