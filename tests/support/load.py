"""Loads that the tests run small and the benchmarks run at full size."""

import asyncio
import shutil
from collections import Counter
from dataclasses import dataclass

from temporalio.client import WorkflowExecutionStatus

from domains.roster.repository import LAUNCH_ROSTER
from domains.thoughts.intake import Submission, submit_as_owner, thought_text
from substrate.db.database import Database
from substrate.db.log import appending
from tests.support.world import NO_LIMITS, VERDICTS, World, eventually, scripted_config

_TROUBLE = {
    WorkflowExecutionStatus.FAILED,
    WorkflowExecutionStatus.TERMINATED,
    WorkflowExecutionStatus.TIMED_OUT,
}


@dataclass
class Histories:
    mind_runs: int
    most_events: int
    most_bytes: int
    most_ideas_in_a_run: int
    troubles: list


async def survey_histories(world):
    client = await world.temporal()
    runs = [each async for each in client.list_workflows()]
    minds = [each for each in runs if each.workflow_type == "Mind"]
    most_ideas, troubles = 0, [each.id for each in runs if each.status in _TROUBLE]
    for run in minds:
        history = await client.get_workflow_handle(run.id, run_id=run.run_id).fetch_history()
        started = [e.child_workflow_execution_started_event_attributes for e in history.events]
        most_ideas = max(most_ideas, sum(each.workflow_type.name == "Idea" for each in started))
        failures = [e.workflow_task_failed_event_attributes.failure.message for e in history.events]
        # A signal that lands while a run is closing makes the server ask for the task again.
        troubles += [message for message in failures if message and message != "UnhandledCommand"]
    return Histories(
        mind_runs=len(minds),
        most_events=max(each.history_length for each in runs),
        most_bytes=max(each.raw_info.history_size_bytes for each in runs),
        most_ideas_in_a_run=most_ideas,
        troubles=troubles,
    )


async def running_ideas(world, expected, seconds):
    client = await world.temporal()
    query = "WorkflowType = 'Idea' AND ExecutionStatus = 'Running'"
    async with asyncio.timeout(seconds):
        while (await client.count_workflows(query)).count < expected:
            await asyncio.sleep(1)
    return sorted([each.id async for each in client.list_workflows(query)])


async def send_many(world, texts):
    async with Database(world.address.owner_database_url) as database:
        thoughts = []
        for text in texts:
            async with appending(database) as log:
                thoughts.append((await submit_as_owner(log, Submission(thought_text(text)), "")).id)
    return thoughts


def small_roster(home, kind="region"):
    shutil.copytree(LAUNCH_ROSTER / kind, home / "roster" / "agents" / kind)


async def flood_and_rebuild(home, provider, count, seconds):
    """Pools `count` thoughts, loses Temporal, and returns what each start left in it."""
    small_roster(home)
    settings = {"pool__size": count, "pool__promotions_per_tick": 0, "tick__min_seconds": 3600}
    world = World(home, scripted_config(provider), tick__reconcile_seconds=60, **settings)
    with world:
        thoughts = await send_many(world, (f"Thought number {number}" for number in range(count)))
        expected = sorted(f"idea-{thought}" for thought in thoughts)
        eventually(lambda: world.get("/v1/status")["thoughts"]["pooled"] == count, seconds, every=1)
        assert await running_ideas(world, count, seconds) == expected
        taken_in = await survey_histories(world)
    shutil.rmtree(home / "temporal")
    with world:
        assert await running_ideas(world, count, seconds) == expected
        assert len(world.events(type="thought.assessed")) == count
        return taken_in, await survey_histories(world)


async def many_ticks(home, provider, ticks, seconds):
    """One committee a tick, with 20 KB replies, while thoughts keep arriving."""
    small_roster(home)
    provider.script("remark", {"move": "statement", "to": "everyone", "text": "Listen. " * 2560})
    provider.script("vote", {"rationale": "Because. " * 2300, "stance": 5})
    settings = {"pool__promotions_per_tick": 1, "committee__seats": 3, "committee__rounds": 1}
    with World(home, scripted_config(provider), **settings, **NO_LIMITS) as world:
        thoughts = []
        for number in range(ticks):
            thoughts.append(world.send(f"Thought number {number}"))
            if number >= 2:
                world.ended(thoughts[number - 2], seconds)
        eventually(lambda: world.get("/v1/status")["thoughts"]["graduated"] == ticks, seconds)
        verdicts = Counter(e["payload"]["thought"] for e in world.events(type=",".join(VERDICTS)))
        assert verdicts == Counter(thoughts)
        assert world.get("/v1/status")["tick"] >= ticks
        return await survey_histories(world)
