"""Decisions get their workflows, and a crowd of them leaves a tick its slots in the broker."""

import asyncio

import pytest
from temporalio import activity
from temporalio.client import WorkflowExecutionStatus

from contract import steps
from contract.decisions import NewDecision
from contract.events import DecisionAsked
from contract.steps import Acted, DecisionRef, DecisionTurn, Procedure, TickRef
from domains.decisions.service import ask_as_owner
from tests.support.callers import soon
from tests.support.workers import stand_in, start, workers
from workers import decision_starter
from workers.decision_starter import DecisionStarter
from workers.loops import Loop, looping
from workflows.decision import Decision
from workflows.tick import Tick


async def asked(store, temporal):
    decision = await ask_as_owner(store.owner, NewDecision(question="Which?", options=["A", "B"]))
    return temporal.get_workflow_handle(steps.decision_workflow_id(decision))


async def running(handle):
    async def check():
        (described,) = await asyncio.gather(handle.describe(), return_exceptions=True)
        return getattr(described, "status", None) == WorkflowExecutionStatus.RUNNING

    await soon(check)


async def test_a_new_decision_is_started_on_the_news_and_a_lost_one_in_the_next_round(
    store, temporal, monkeypatch
):
    # Only the news can start the second.
    monkeypatch.setattr(decision_starter, "_HEALING_SECONDS", 3600)
    await store.found()
    starter, first = DecisionStarter(temporal, store.engine), await asked(store, temporal)
    async with looping(Loop(starter.start_decisions, 0.1)):
        await running(first)
        await first.terminate()
        second = await asked(store, temporal)
        starter.hear(DecisionAsked.event_type)
        await running(second)
        assert (await first.describe()).status == WorkflowExecutionStatus.TERMINATED
    async with looping(Loop(starter.start_decisions, 0.1)):
        await running(first)
    for each in (first, second):
        await each.terminate()


@pytest.mark.slow
async def test_a_tick_sits_while_the_seats_of_thirty_decisions_wait_for_a_model(temporal):
    waiting, all_wait, answered = set(), asyncio.Event(), asyncio.Event()

    @activity.defn(name=steps.SCORE.name)
    async def score(turn: DecisionTurn) -> Acted:
        waiting.add(turn)
        if len(waiting) == 30 * 9:
            all_wait.set()
        await answered.wait()
        return Acted(act="voted")

    committee = steps.Committee(thought="t", agents=tuple("abcdefghi"), page="")
    answers = {
        steps.CONVENE: Procedure(seats=9, rounds=0),
        steps.DECIDE: steps.Nothing(),
        steps.OPEN_TICK: steps.TickPlan(triaging=(), rounds=0),
        steps.PROMOTE: steps.Promotions(committees=[committee], expired=()),
        steps.VOTE: Acted(act="voted"),
        steps.CLOSE_BALLOT: steps.BallotResult(revealed=True),
        steps.CLOSE_TICK: steps.TickResult(tick=1, verdicts=1),
    }
    activities = {step: stand_in(step, answer, []) for step, answer in answers.items()}
    async with workers(temporal, activities | {steps.SCORE: score}), asyncio.timeout(600):
        crowd = [await start(temporal, Decision, DecisionRef(decision=str(n))) for n in range(30)]
        await all_wait.wait()
        assert (await (await start(temporal, Tick, TickRef(tick=1))).result()).verdicts == 1
        answered.set()
        for each in crowd:
            await each.result()
