"""Lists Temporal's workflow runs, of whatever type, with what each waits for or failed at."""

import asyncio
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import chain, zip_longest
from typing import Final, get_args

from temporalio.api.common.v1 import WorkflowExecution as Execution
from temporalio.api.history.v1 import HistoryEvent
from temporalio.api.sdk.v1 import WorkflowMetadata
from temporalio.api.workflowservice.v1 import GetWorkflowExecutionHistoryReverseRequest
from temporalio.client import Client, WorkflowExecution, WorkflowQueryFailedError
from temporalio.client import WorkflowExecutionStatus as Status
from temporalio.service import RPCError, RPCStatusCode

from contract.control import IncidentView
from contract.errors import InvalidRequest, nearest
from contract.queues import RunFailure, RunList, RunState, RunView
from contract.shape import rfc3339
from contract.steps import STAGE_ATTRIBUTE
from domains.queues.waits import failure_in, is_stuck, one_line, waits_of
from domains.world.temporal_links import TemporalLinks
from substrate.db.log import now

RPC_TIMEOUT: Final = timedelta(seconds=15)
STUCK: Final = "stuck"
EXAMINED_MAX: Final = 300
_LISTED_MAX: Final = 5000
_CALLS_AT_ONCE: Final = 8
# Only a worker can say this, and there may be none.
_DETAILS_SECONDS: Final = 3
_LAST_EVENTS: Final = 10
_STATES: Final[dict[Status | None, RunState]] = {
    Status.RUNNING: "running",
    Status.COMPLETED: "completed",
    Status.FAILED: "failed",
    Status.CANCELED: "cancelled",
    Status.TERMINATED: "terminated",
    Status.TIMED_OUT: "timed_out",
    Status.CONTINUED_AS_NEW: "continued",
}
_FILTERS: Final[dict[str, str]] = {
    state: f"ExecutionStatus = '{status.name.title().replace('_', '')}'"
    for status, state in _STATES.items()
    if status
}
# Several end every minute, and would hide all else.
_NO_DONE_CHORES: Final = "(WorkflowType != 'Housekeeping' OR ExecutionStatus != 'Completed')"
# There may be thousands of these, which only wait for a signal from a tick.
_NOT_IN_THE_POOL: Final = f"({STAGE_ATTRIBUTE} IS NULL OR {STAGE_ATTRIBUTE} != 'pooled')"


def filters_of(kind: str | None, state: str | None) -> list[str]:
    """From what someone typed."""
    filters = [] if kind is not None else [_NO_DONE_CHORES]
    if kind is not None:
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_.-]{0,99}", kind):
            raise InvalidRequest(
                "That is not a kind of run.", "Give a workflow's type, such as idea or tick."
            )
        filters.append(f"WorkflowType IN ('{kind}', '{kind.capitalize()}')")
    if state is not None and state != STUCK:
        if state not in _FILTERS:
            known = (*get_args(RunState), STUCK)
            raise InvalidRequest(
                f"There is no such state: there are {', '.join(known)}.",
                f"Did you mean '{nearest(state[:50], known)}'?",
            )
        filters.append(_FILTERS[state])
    return filters


@dataclass(frozen=True)
class RunReader:
    client: Client
    holds: Sequence[IncidentView] = ()
    links: TemporalLinks | None = None
    _turns: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(_CALLS_AT_ONCE))

    async def list_runs(self, kind: str | None, state: str | None, limit: int) -> RunList:
        """Open runs come first, and then the newest."""
        filters = filters_of(kind, state)
        if state == STUCK:
            examined, unexamined = await self.open_runs(*filters)
            stuck = sorted((r for r in examined if r.stuck), key=lambda run: run.started_at)
            return RunList(runs=tuple(stuck[:limit]), more=len(stuck) > limit or unexamined > 0)
        listed = await self._list(filters, limit + 1)
        views = await self._examine(listed[:limit])
        deadline = asyncio.get_running_loop().time() + _DETAILS_SECONDS
        detailed = await asyncio.gather(*(self._with_details(each, deadline) for each in views))
        return RunList(runs=tuple(detailed), more=len(listed) > limit)

    async def open_runs(self, *filters: str) -> tuple[list[RunView], int]:
        """The oldest of each kind, so that no flood hides another, and how many were left out."""
        wanted = (*filters, _FILTERS["running"], _NOT_IN_THE_POOL)
        listed = await self._list(wanted, _LISTED_MAX)
        count = len(listed)
        if count == _LISTED_MAX:
            query = " AND ".join(wanted)
            count = (await self.client.count_workflows(query, rpc_timeout=RPC_TIMEOUT)).count
        kinds = defaultdict(list)
        for run in sorted(listed, key=lambda run: run.start_time):
            kinds[run.workflow_type].append(run)
        chosen = list(filter(None, chain(*zip_longest(*kinds.values()))))[:EXAMINED_MAX]
        return await self._examine(chosen), max(count - len(chosen), 0)

    async def failed_runs(self, within: timedelta) -> list[RunView]:
        ended = f"({_FILTERS['failed']} OR {_FILTERS['timed_out']})"
        since = f"CloseTime > '{rfc3339(now() - within)}'"
        return await self._examine(await self._list((ended, since), EXAMINED_MAX))

    async def _list(self, filters: Sequence[str], limit: int) -> list[WorkflowExecution]:
        found = self.client.list_workflows(
            " AND ".join(filters), limit=limit, rpc_timeout=RPC_TIMEOUT
        )
        return [run async for run in found]

    async def _examine(self, runs: Sequence[WorkflowExecution]) -> list[RunView]:
        async def examine(run: WorkflowExecution) -> RunView | None:
            try:
                async with self._turns:
                    return await self._view(run)
            except RPCError as error:
                # It was deleted since it was listed.
                if error.status == RPCStatusCode.NOT_FOUND:
                    return None
                raise

        return [view for view in await asyncio.gather(*map(examine, runs)) if view]

    async def _view(self, run: WorkflowExecution) -> RunView:
        waits = []
        if run.status == Status.RUNNING:
            # The listing lags, so the run may turn out to have ended.
            handle = self.client.get_workflow_handle(run.id, run_id=run.run_id)
            run = described = await handle.describe(rpc_timeout=RPC_TIMEOUT)
            raw = described.raw_description
            own = await self._last_failure(run) if raw.pending_workflow_task.attempt > 1 else None
            if run.status == Status.RUNNING:
                waits = waits_of(raw, own, self.holds, now())
        # A run that an operator has paused in Temporal is still open.
        state = _STATES.get(run.status, "running")
        return RunView(
            id=run.id,
            run_id=run.run_id,
            kind=run.workflow_type,
            state=state,
            queue=run.task_queue,
            started_at=run.start_time,
            closed_at=run.close_time,
            stuck=any(map(is_stuck, waits)),
            waits=tuple(waits),
            failure=await self._last_failure(run) if state in ("failed", "timed_out") else None,
            url=self.links and self.links.run(run.id, run.run_id),
        )

    async def _last_failure(self, run: WorkflowExecution) -> RunFailure | None:
        request = GetWorkflowExecutionHistoryReverseRequest(
            namespace=self.client.namespace,
            execution=Execution(workflow_id=run.id, run_id=run.run_id),
            maximum_page_size=_LAST_EVENTS,
        )
        reply = await self.client.workflow_service.get_workflow_execution_history_reverse(
            request, timeout=RPC_TIMEOUT
        )
        return next(filter(None, map(_failure_told_by, reply.history.events)), None)

    async def _with_details(self, view: RunView, deadline: float) -> RunView:
        if view.state != "running" or view.waits:
            return view
        handle = self.client.get_workflow_handle(view.id, run_id=view.run_id)
        with suppress(TimeoutError, RPCError, WorkflowQueryFailedError):
            async with asyncio.timeout_at(deadline), self._turns:
                told = await handle.query(
                    "__temporal_workflow_metadata", result_type=WorkflowMetadata
                )
            return view.model_copy(update={"details": one_line(told.current_details)})
        return view


def _failure_told_by(event: HistoryEvent) -> RunFailure | None:
    match event.WhichOneof("attributes"):
        case "workflow_execution_failed_event_attributes":
            return failure_in(event.workflow_execution_failed_event_attributes.failure)
        case "workflow_task_failed_event_attributes":
            return failure_in(event.workflow_task_failed_event_attributes.failure)
        case "workflow_execution_timed_out_event_attributes":
            return RunFailure(kind="run timeout")
        case "workflow_task_timed_out_event_attributes":
            return RunFailure(kind="workflow task timeout")
    return None
