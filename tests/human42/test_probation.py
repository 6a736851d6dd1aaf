"""What a release on probation may run, and what it must be able to continue."""

import asyncio
from dataclasses import replace
from datetime import timedelta
from types import SimpleNamespace

import pytest
from temporalio import workflow
from temporalio.exceptions import ApplicationError
from temporalio.testing import ActivityEnvironment
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from contract import steps
from contract.errors import Unavailable
from domains.world.pause_guard import PauseGuard
from human42.releases.probation import require_replay
from substrate.probation import PROBATION_VARIABLE
from tests.support.temporal_server import temporal_server
from workers.pause_interceptor import PauseInterceptor
from workers.temporal import connect


@pytest.fixture
def guard(monkeypatch):
    monkeypatch.setenv(PROBATION_VARIABLE, "one")
    return PauseGuard(None, None)


async def test_only_the_runners_queue_is_free(guard):
    queues = (steps.BROKER_QUEUE, steps.INTAKE_QUEUE, steps.ENGINE_QUEUE, steps.RUNNER_QUEUE)
    assert [queue for queue in queues if not await guard.holding(queue)] == [steps.RUNNER_QUEUE]


async def test_only_the_canarys_steps_run_and_not_even_housekeeping(guard):
    async def run(kind, step):
        environment = ActivityEnvironment()
        environment.info = replace(
            environment.info,
            workflow_type=kind,
            activity_type=step.name,
            task_queue=step.queue,
            start_to_close_timeout=timedelta(milliseconds=1),
        )
        inner = SimpleNamespace(execute_activity=lambda _: asyncio.sleep(0, "ran"))
        return await environment.run(
            PauseInterceptor(guard).intercept_activity(inner).execute_activity, None
        )

    assert await run("Canary", steps.PREPARE_CANARY) == "ran"
    for kind, step in (("Tick", steps.OPEN_TICK), ("Housekeeping", steps.ARCHIVE)):
        with pytest.raises(ApplicationError, match="on probation"):
            await run(kind, step)


@workflow.defn(name="Canary", sandboxed=False)
class CanaryOfAnotherRelease:
    @workflow.run
    async def run(self):
        await workflow.sleep(timedelta(days=1))

    @workflow.query
    def has_begun(self):
        return True


@pytest.mark.slow
async def test_an_open_workflow_that_this_code_cannot_continue_fails_it(tmp_path):
    async with temporal_server(tmp_path) as server:
        address = SimpleNamespace(temporal_address=server.address)
        client = await connect(server.address, "default")
        for namespace in ("default", "deleted"):
            await require_replay(address, namespace)
        async with Worker(
            client,
            task_queue="old",
            workflows=[CanaryOfAnotherRelease],
            workflow_runner=UnsandboxedWorkflowRunner(),
        ):
            handle = await client.start_workflow("Canary", id="open", task_queue="old")
            await handle.query("has_begun")
        while not (await client.count_workflows("ExecutionStatus = 'Running'")).count:
            await asyncio.sleep(0.1)
        with pytest.raises(Unavailable, match="cannot continue the open workflow 'open'"):
            await require_replay(address, "default")
