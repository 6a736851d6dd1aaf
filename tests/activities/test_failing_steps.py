"""What becomes of a step that keeps failing, with the real activities on a real Temporal."""

from dataclasses import replace
from pathlib import Path

import pytest
from temporalio.exceptions import ApplicationError
from temporalio.testing import ActivityEnvironment

from activities import binding
from activities.broker import BrokerActivities
from activities.engine import engine_activities
from contract import steps, workload_steps
from contract.decisions import NewDecision
from contract.steps import Nothing
from contract.wording.message_wording import message_about
from domains.decisions import service as decisions
from domains.decisions.queries import read_decision
from domains.models.service import Broker
from domains.operations.snapshots.shipping import SnapshotWriter
from substrate.db.connecting import DatabaseUnavailable
from substrate.db.log import appending
from substrate.git.commands import GitFailed
from tests.support.stepped_world import stepped_world
from tests.support.store import scripted_settings
from tests.support.workers import start, workers
from workflows.decision import Decision
from workflows.idea import Idea
from workflows.tick import Tick


@pytest.fixture
async def stepped(store, provider, temporal, monkeypatch):
    monkeypatch.setattr(binding, "FAULTS_MAX", 1)
    settings = scripted_settings(provider.url, committee={"seats": 3, "rounds": 0})
    async with stepped_world(store, settings) as stepped:
        snapshots = SnapshotWriter(store.broker, settings.snapshots, store.folders)
        brokers = BrokerActivities(store.broker, settings, store.folders, stepped.broker, snapshots)
        activities = [
            *engine_activities(store.engine, settings, store.folders, temporal),
            *brokers.for_ideas(),
            *brokers.for_committees(),
        ]
        known = [*vars(steps).values(), *vars(workload_steps).values(), *steps.TASK_STEPS.values()]
        by_name = {step.name: step for step in known if isinstance(step, steps.Step)}
        named = {
            by_name[getattr(each, "__temporal_activity_definition").name]: each
            for each in activities
        }
        async with workers(temporal, named):
            yield stepped


@pytest.fixture
def broken_broker(monkeypatch):
    async def fail(*_, **__):
        raise ZeroDivisionError("words of a visitor")

    def breaking():
        (patch := pytest.MonkeyPatch()).setattr(Broker, "first_answer", fail)
        patches.append(patch)
        return patch

    patches = []
    yield breaking
    for patch in patches:
        patch.undo()


async def told(store):
    failed = await store.events("work.failed")
    messages = [message_about(each.decoded(), each.occurred_at) for each in failed]
    assert all(each.kind == "alert" and "visitor" not in each.body for each in messages)
    return [(each.payload["step"], each.payload["error"], each.payload["ended"]) for each in failed]


async def run_idea(temporal, thought, stage, **task):
    given = steps.IdeaState(thought=thought, stage=stage, page="", **task)
    await (await start(temporal, Idea, given)).result()


async def test_a_thought_ends_with_the_reason(stepped, store, temporal, broken_broker):
    broken_broker()
    await run_idea(temporal, thought := await store.submit("Plant a park"), "moderating")
    assert (await stepped.read(thought)).expiry.reason == "fault"
    assert await told(store) == [("moderate", "ZeroDivisionError", True)]


async def test_a_tick_goes_on_without_its_seats(stepped, store, temporal, broken_broker):
    thought = await store.pool("Plant a park")
    broken_broker()
    await (await start(temporal, Tick, steps.TickRef(tick=1))).result()
    view = await stepped.read(thought)
    assert (view.status, {seat.blocked for seat in view.committees[0].seats}) == (
        "pooled",
        {"fault"},
    )
    assert await told(store) == [("vote", "ZeroDivisionError", True)]


async def test_a_task_is_dropped(stepped, store, temporal, broken_broker):
    thought = await store.pool("Calm the amygdala", "change")
    await stepped.run_tick()
    broken_broker()
    await run_idea(temporal, thought, "graduated", step="look")
    task = (await stepped.read(thought)).task
    assert (task.status, "a fault of its own" in task.message) == ("dropped", True)


async def test_a_decision_fails_and_can_be_retried(stepped, store, temporal, broken_broker):
    async def decided():
        await (await start(temporal, Decision, steps.DecisionRef(decision=decision))).result()
        async with store.owner.snapshot() as connection:
            return await read_decision(connection, decision, "")

    async with appending(store.owner) as log:
        decision = await decisions.ask(
            log.connection, NewDecision(question="Which?", options=["A", "B"])
        )
    patch = broken_broker()
    assert "a fault of its own" in (await decided()).failure
    patch.undo()
    await decisions.retry(store.owner, decision)
    assert (await decided()).status == "decided"


@pytest.mark.parametrize(
    ("error", "reported"),
    [
        (DatabaseUnavailable(), 0),
        (ConnectionError(), 0),
        (steps.WaitingForModel("timeout"), 0),
        (KeyError(), 1),
    ],
)
async def test_an_outage_is_waited_out_and_so_is_a_step_that_nothing_can_replace(
    store, error, reported
):
    async def fail(_):
        raise error

    step = binding.Binder(store.engine).step(replace(steps.SURVEY, takes=Nothing), fail)
    for attempt in range(1, 2 * binding.FAULTS_MAX):
        with pytest.raises((type(error), ApplicationError)):
            await ActivityEnvironment().run(step, Nothing())
        assert len(await told(store)) == reported * (attempt >= binding.FAULTS_MAX)


@pytest.mark.parametrize("error", [GitFailed(Path("roster"), "bad object"), PermissionError()])
async def test_a_broken_repository_is_reported_and_costs_no_work(store, monkeypatch, error):
    monkeypatch.setattr(binding, "FAULTS_MAX", 1)

    async def fail(_):
        raise error

    step = binding.Binder(store.engine).step(steps.DECIDE, fail, binding.answering(Nothing()))
    with pytest.raises(type(error)):
        await ActivityEnvironment().run(step, Nothing())
    assert [ended for *_, ended in await told(store)] == [False]
