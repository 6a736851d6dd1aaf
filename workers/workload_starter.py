"""Gives a workflow to each workload whose turn has come, and passes on the owner's cancelling."""

from typing import Final

from temporalio.client import Client
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.service import RPCStatusCode

from contract import events
from contract.steps import ENGINE_QUEUE
from contract.workload_steps import WorkloadRef, workload_workflow_id
from domains.workloads.queries import due_workloads
from substrate.db.database import Database
from workers.temporal import RPC_TIMEOUT, ignoring
from workflows.workload import Workload

WORKLOAD_NEWS: Final = {
    each.event_type
    for each in (events.WorkloadAsked, events.WorkloadCancelled, events.WorkloadEnded)
}


async def start_workloads(client: Client, database: Database, at_once: int) -> None:
    async with database.autocommit() as connection:
        due = await due_workloads(connection, at_once)
    for each in due:
        running = await client.start_workflow(
            Workload.run,
            WorkloadRef(workload=each.workload),
            id=workload_workflow_id(each.workload),
            id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
            task_queue=ENGINE_QUEUE,
            rpc_timeout=RPC_TIMEOUT,
        )
        if each.cancelling:
            # It may have just ended.
            with ignoring(RPCStatusCode.NOT_FOUND):
                await running.cancel(rpc_timeout=RPC_TIMEOUT)
