"""Workloads on a real engine, broker, gate and runner, all in this process."""

import asyncio
import json
import subprocess
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from temporalio.common import WorkflowIDConflictPolicy
from temporalio.service import RPCError

from activities.broker import BrokerActivities
from activities.workloads import workload_activities
from contract import steps
from contract.runs import SandboxOrder, SandboxReport
from contract.workload_steps import workload_workflow_id
from contract.workloads import NewWorkload
from domains.decisions.queries import open_decisions
from domains.models.service import Broker
from domains.operations.snapshots.shipping import SnapshotWriter
from domains.workloads import queries, service
from domains.workloads.plans import read_plan
from domains.world.pause_guard import PauseGuard
from human42.stack.ports import free_port
from substrate.gate.authority import Authority
from substrate.gate.identity import GATE, LOCAL_RUNNER
from substrate.gate.runners import RunnerService
from substrate.gate.server import make_gate
from substrate.gate.tokens import Tokens
from substrate.git.commands import git_environment
from substrate.git.packs import pack_of
from tests.support.store import Store, scripted_settings
from workers import runner
from workers.engine import WORKFLOWS
from workers.pause_interceptor import PauseInterceptor
from workers.temporal import make_worker
from workers.workload_starter import start_workloads
from workflows.decision import Decision


def git(folder, *arguments, given=None):
    done = subprocess.run(
        ["git", "-C", folder, *arguments], env=git_environment(), input=given, capture_output=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.decode().strip()


def repository(folder, files):
    """Commits the files, in a repository that it makes if need be."""
    for name, content in files.items():
        (path := Path(folder, name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    git(folder, "init", "--quiet", "--initial-branch=main")
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--message=Add files")
    return Path(folder)


def run(name, command, *needs):
    return {"id": name, "run": command, "needs": list(needs)}


def act(action, **fields):
    return {"reason": "It is next.", "action": action} | fields


@dataclass
class Workshop:
    store: Store
    temporal: object
    settings: object
    started: set = field(default_factory=set)

    async def start(self, folder, stages, verify=(), **fields):
        plan = read_plan(json.dumps({"stages": stages, "verify": verify}).encode())
        new = NewWorkload(plan=plan, repository=str(folder), **fields)
        workload = await service.start(self.store.owner, new, pack_of(str(folder), "HEAD"))
        self.started.add(workload_workflow_id(workload))
        return workload

    async def until(self, workload, condition):
        """Meanwhile it starts workflows, as the engine would."""
        async with asyncio.timeout(200):
            while not condition(view := await self.ask(queries.read_workload, workload)):
                await self.start_workflows()
                await asyncio.sleep(0.1)
        return view

    async def start_workflows(self):
        await start_workloads(self.temporal, self.store.engine, self.settings.workloads.at_once)
        for decision in await self.ask(open_decisions):
            self.started.add(decision)
            await self.temporal.start_workflow(
                Decision.run,
                steps.DecisionRef(decision=decision),
                id=decision,
                id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
                task_queue=steps.ENGINE_QUEUE,
            )

    async def ended(self, workload):
        return (await self.until(workload, lambda view: view.ended_at)).wire()

    async def run(self, *given, **fields):
        return await self.ended(await self.start(*given, **fields))

    async def logs(self, view):
        found = await self.ask(queries.read_logs, view["id"])
        return {each.stage: each.log.unquoted for each in found}

    async def apply(self, view, folder):
        git(folder, "apply", given=await self.ask(queries.read_patch, view["id"]))

    async def ask(self, query, *given):
        async with self.store.owner.snapshot() as connection:
            return await query(connection, *given)

    @property
    def sandboxes(self):
        return list((self.store.folders.run / "runner" / "trees").glob("*"))


@asynccontextmanager
async def workshop(store, temporal, settings):
    await store.found(settings)
    await store.wake()
    await store.sql("INSERT INTO presence VALUES ('runner', now() + interval '100 years')")
    folders, address = store.folders, f"127.0.0.1:{free_port()}"
    (authority := Authority(folders.certs)).ensure(GATE, "gate")
    certificate = authority.ensure(LOCAL_RUNNER, "runner")
    runners = RunnerService(
        temporal, store.gate, Tokens("hunter2"), PauseGuard(store.gate, folders)
    )
    async with AsyncExitStack() as stack:
        broker = await stack.enter_async_context(Broker(store.broker, settings, folders))
        snapshots = SnapshotWriter(store.broker, settings.snapshots, folders)
        brokers = BrokerActivities(store.broker, settings, folders, broker, snapshots)
        engine = workload_activities(store.engine, settings.workloads, folders)
        held = [PauseInterceptor(PauseGuard(store.engine, folders))]
        await (gate := make_gate(authority, address, {"runner": runners.methods})).start()
        stack.push_async_callback(gate.stop, None)
        for queue, activities, workflows in [
            (steps.ENGINE_QUEUE, engine, WORKFLOWS),
            (steps.INTAKE_QUEUE, brokers.for_ideas(), ()),
            (steps.BROKER_QUEUE, brokers.for_committees(), ()),
        ]:
            await stack.enter_async_context(
                make_worker(temporal, queue, activities, workflows, held)
            )
        serving = asyncio.create_task(
            runner.serve(address, certificate, settings.runner, folders.run / "runner")
        )
        try:
            yield (shop := Workshop(store, temporal, settings))
        finally:
            # The server is shared, and the next test's workers would take up what is left.
            for workflow in shop.started:
                with suppress(RPCError):
                    await temporal.get_workflow_handle(workflow).terminate()
            serving.cancel()
            await asyncio.wait([serving])


async def assert_carries_out_a_plan(store, temporal, **runner):
    """The stages' scripts, the gate and the canary, on a runner with those settings."""
    project = repository(store.folders.home / "project", {"a": "1\n"})
    async with workshop(store, temporal, scripted_settings(runner=runner)) as shop:
        stages = [run("one", "echo 2 >>a"), run("two", "cp a b", "one")]
        view = await shop.run(project, stages, ["tail -n 1 b", "false"])
        assert [(each["status"], each["log"]) for each in view["verifications"]] == [
            (0, "2"),
            (1, ""),
        ], view
        await shop.apply(view, project)
        assert (project / "b").read_text() == "1\n2\n"
        for order in ("canary", "list"):
            said = await temporal.execute_workflow(
                "Sandboxes", SandboxOrder(act=order), id=order, task_queue=steps.ENGINE_QUEUE
            )
            assert SandboxReport.model_validate_json(said) == SandboxReport(
                isolation=runner["isolation"]
            )
