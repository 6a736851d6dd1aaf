"""A Temporal namespace with nothing in it, and a workflow that the product has never heard of."""

import asyncio
from datetime import timedelta

from google.protobuf.duration_pb2 import Duration
from temporalio import activity, workflow
from temporalio.api.workflowservice.v1 import RegisterNamespaceRequest
from temporalio.common import RetryPolicy
from temporalio.exceptions import ApplicationError
from temporalio.service import RPCError
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from substrate.db.texts import new_id
from workers.namespace import prepare_namespace
from workers.temporal import connect


async def empty_namespace(temporal):
    """Other tests leave runs behind on the same queues."""
    name, day = new_id(), Duration(seconds=86_400)
    await temporal.workflow_service.register_namespace(
        RegisterNamespaceRequest(namespace=name, workflow_execution_retention_period=day)
    )
    client = await connect(temporal.service_client.config.target_host, name)

    async def is_ready():
        try:
            await prepare_namespace(client, None)
            await client.count_workflows("Stage IS NULL")
        except RPCError:
            return False
        return True

    await once(is_ready)
    return client


async def once(read, holds=bool):
    """Temporal's lists and statistics lag."""
    async with asyncio.timeout(90):
        while not holds(found := await read()):
            await asyncio.sleep(0.4)
    return found


@workflow.defn
class Errand:
    @workflow.run
    async def run(self, what: str) -> None:
        if what == "sleep":
            workflow.set_current_details("Waiting for\n\nthe \x1b[2Jpost.")
            await workflow.wait_condition(lambda: False)
        elif what == "bug":
            raise KeyError("lost")
        elif what != "nothing":
            step, queue = what.split("@")
            await workflow.execute_activity(
                "fetch",
                step,
                task_queue=queue,
                start_to_close_timeout=timedelta(minutes=5),
                retry_policy=RetryPolicy(timedelta(seconds=0.1), backoff_coefficient=3),
            )


@activity.defn
async def fetch(how: str) -> None:
    if how == "hang":
        await asyncio.Event().wait()
    raise ApplicationError("The shop is shut.", type="Shut", non_retryable=how == "give up")


def errands(client):
    runner = UnsandboxedWorkflowRunner()
    return Worker(client, task_queue="engine", workflows=[Errand], workflow_runner=runner)


def fetching(client, queue):
    return Worker(client, task_queue=queue, activities=[fetch])


def start_errand(client, name, what, **options):
    return client.start_workflow(Errand.run, what, id=name, task_queue="engine", **options)
