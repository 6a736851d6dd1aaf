"""Each open decision gets its workflow."""

import asyncio

from temporalio.client import WorkflowExecutionStatus

from contract import steps
from contract.decisions import NewDecision
from contract.events import DecisionAsked
from domains.decisions.service import ask_as_owner
from tests.support.callers import soon
from workers import decision_starter
from workers.decision_starter import DecisionStarter
from workers.loops import Loop, looping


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
    monkeypatch.setattr(decision_starter, "_RESTART_SECONDS", 3600)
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
