"""Copies each closed workflow's history out of Temporal, which keeps it for only some days."""

import asyncio
from contextlib import suppress
from datetime import timedelta
from typing import Any, Final

from sqlalchemy import func, select
from sqlalchemy.dialects.postgresql import insert
from temporalio.api.history.v1 import History, HistoryEvent
from temporalio.client import Client, WorkflowExecution, WorkflowHistory
from temporalio.common import SearchAttributeKey
from temporalio.service import RPCError, RPCStatusCode

from contract.shape import rfc3339
from contract.steps import APPROVE_SIGNAL, CHECK_SIGNAL, REJECT_SIGNAL, TICK_ATTRIBUTE
from domains.operations.history_format import compressed
from domains.operations.tables import histories
from substrate.db.database import Database

# Temporal lists a workflow as closed some time after it has closed, and not always in order.
_LISTING_LAG: Final = timedelta(minutes=10)
# They are no part of the mind's story.
_UNARCHIVED: Final = ("Housekeeping", "Janitor", "Sandboxes", "Workload")
_TICK: Final = SearchAttributeKey.for_int(TICK_ATTRIBUTE)


async def archive_histories(client: Client, database: Database) -> int:
    """Returns how many it added. The oldest go first, so an interruption leaves no gap."""
    query, known = f"ExecutionStatus != 'Running' AND WorkflowType NOT IN {_UNARCHIVED}", set()
    async with database.autocommit() as connection:
        if newest := await connection.scalar(select(func.max(histories.c.closed_at))):
            since = newest - _LISTING_LAG
            query += f" AND CloseTime > '{rfc3339(since + timedelta(seconds=1))}'"
            recent = select(histories.c.run_id).where(histories.c.closed_at >= since)
            known = set(await connection.scalars(recent))
    closed = [run async for run in client.list_workflows(query) if run.run_id not in known]
    added = 0
    for run in sorted(closed, key=lambda run: run.close_time or run.start_time):
        with suppress(_Expired):
            await _keep(database, run, await _fetch(client, run))
            added += 1
    return added


def publishable(history: WorkflowHistory) -> History:
    for event in history.events:
        forget_the_machine(event)
        _forget_what_was_signalled(event)
        _forget_the_poll(event)
    return History(events=history.events)


def forget_the_machine(message: Any) -> None:
    """A history may be published, and these fields name hosts, processes and paths."""
    for field, value in message.ListFields():
        if field.name in ("identity", "stack_trace"):
            message.ClearField(field.name)
        elif field.name == "normal_name":
            message.name = "sticky"
        elif hasattr(value, "ListFields"):
            forget_the_machine(value)


def _forget_what_was_signalled(event: HistoryEvent) -> None:
    """A code or a reason that the owner typed into Temporal. A replay reads neither."""
    signalled = event.workflow_execution_signaled_event_attributes
    if signalled.signal_name in (APPROVE_SIGNAL, REJECT_SIGNAL):
        signalled.ClearField("input")
    if event.activity_task_scheduled_event_attributes.activity_type.name == CHECK_SIGNAL.name:
        event.activity_task_scheduled_event_attributes.ClearField("input")


def _forget_the_poll(event: HistoryEvent) -> None:
    """The random id of a worker's request for its task, which is a fifth of a history's size."""
    for kind in (
        "activity_task_started_event_attributes",
        "workflow_task_started_event_attributes",
    ):
        if event.WhichOneof("attributes") == kind:
            getattr(event, kind).ClearField("request_id")


class _Expired(Exception):
    """It was deleted between the listing and the fetch."""


async def _fetch(client: Client, run: WorkflowExecution) -> WorkflowHistory:
    try:
        return await client.get_workflow_handle(run.id, run_id=run.run_id).fetch_history()
    except RPCError as error:
        if error.status == RPCStatusCode.NOT_FOUND:
            raise _Expired from None
        raise


async def _keep(database: Database, run: WorkflowExecution, history: WorkflowHistory) -> None:
    row = {
        "workflow_id": run.id,
        "run_id": run.run_id,
        "workflow_type": run.workflow_type,
        "tick": run.typed_search_attributes.get(_TICK),
        "started_at": run.start_time,
        "closed_at": run.close_time,
        "content": await asyncio.to_thread(lambda: compressed(publishable(history))),
    }
    async with database.transaction() as connection:
        await connection.execute(insert(histories).on_conflict_do_nothing(), row)
