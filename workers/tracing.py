"""Traces and times every workflow and activity, without adding anything to a history."""

import time
from typing import Any, Final

from temporalio import activity, workflow
from temporalio.worker import (
    ActivityInboundInterceptor,
    ExecuteActivityInput,
    ExecuteWorkflowInput,
    Interceptor,
    WorkflowInboundInterceptor,
    WorkflowInterceptorClassInput,
)

from substrate.telemetry import recording
from substrate.telemetry.places import SpanContext, arrival_place, idea_place, place_of
from substrate.telemetry.recording import ERROR, Span

# Of an input, only these ids are ever repeated.
_IDS: Final = ("tick", "thought", "agent", "round", "decision", "seat")
# The other workflows reuse their ids, and get a trace for each run.
_ONE_OF_A_KIND: Final = ("Idea", "Tick", "Decision")


class TracingInterceptor(Interceptor):
    def intercept_activity(self, next: ActivityInboundInterceptor) -> ActivityInboundInterceptor:  # noqa: A002
        return _TracedActivity(next) if recording.is_on() else next

    def workflow_interceptor_class(
        self,
        input: WorkflowInterceptorClassInput,  # noqa: A002
    ) -> type[WorkflowInboundInterceptor] | None:
        return _TracedWorkflow if recording.is_on() else None


class _TracedActivity(ActivityInboundInterceptor):
    async def execute_activity(self, input: ExecuteActivityInput) -> Any:  # noqa: A002
        info, ids, began = activity.info(), _ids(input), time.monotonic()
        own = _place(info.workflow_type or "", info.workflow_id or "", info.workflow_run_id or "")
        # A committee sits in a tick, and is shown in the trace of its thought.
        under = idea_place(str(thought)) if (thought := ids.get("human42.thought")) else own
        facts = ids | {"temporal.workflow_id": info.workflow_id, "temporal.attempt": info.attempt}
        span = Span(info.activity_type, facts, under=under, link=own if own != under else None)
        try:
            with recording.tracing(span):
                return await super().execute_activity(input)
        finally:
            named = {"temporal.activity_type": info.activity_type, ERROR: span.facts.get(ERROR)}
            recording.measure("human42.activity.duration", time.monotonic() - began, named)


class _TracedWorkflow(WorkflowInboundInterceptor):
    """A run may outlive many processes, so its span only marks its start."""

    async def execute_workflow(self, input: ExecuteWorkflowInput) -> Any:  # noqa: A002
        info, ids = workflow.info(), _ids(input)
        kind, thought = info.workflow_type, ids.get("human42.thought")
        carried_on = kind in _ONE_OF_A_KIND and info.continued_run_id
        if not workflow.unsafe.is_replaying() and not carried_on:
            span = Span(
                kind,
                ids | {"temporal.workflow_id": info.workflow_id},
                at=_place(kind, info.workflow_id, info.run_id),
                under=arrival_place(str(thought)) if kind == "Idea" else None,
            )
            with workflow.unsafe.sandbox_unrestricted():
                recording.mark(span)
        result = await super().execute_workflow(input)
        if not workflow.unsafe.is_replaying():
            seconds = (workflow.now() - info.workflow_start_time).total_seconds()
            with workflow.unsafe.sandbox_unrestricted():
                recording.measure(
                    "human42.workflow.duration", seconds, {"temporal.workflow_type": kind}
                )
        return result


def _place(kind: str, workflow_id: str, run_id: str) -> SpanContext:
    return place_of(workflow_id if kind in _ONE_OF_A_KIND else run_id)


def _ids(given: ExecuteActivityInput | ExecuteWorkflowInput) -> dict[str, str | int | None]:
    first = next(iter(given.args), None)
    found = {name: getattr(first, name, None) for name in _IDS}
    return {f"human42.{name}": each for name, each in found.items() if isinstance(each, str | int)}
