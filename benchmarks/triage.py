"""The triage sync of 200 agents over 2,000 ideas, beside a bare workflow on the same server."""

import asyncio
from pathlib import Path

from temporalio.client import WorkflowHandle

from benchmarks import bare
from benchmarks.report import figure
from contract.steps import TRIAGE, tick_workflow_id
from domains.roster.repository import LAUNCH_ROSTER
from tests.support.load import send_many
from tests.support.provider import Provider
from tests.support.world import World, eventually, scripted_config

AGENTS = 200
IDEAS = 2000
ROUNDS = 7


async def triage(home: Path) -> None:
    write_roster(home)
    settings = {
        "pool__promotions_per_tick": 0,
        "tick__min_seconds": 3600,
        "tick__reconcile_seconds": 3600,
    }
    with World(home, scripted_config(Provider()), **settings) as world:
        await send_many(world, (f"Thought number {number}" for number in range(IDEAS)))
        eventually(lambda: world.get("/v1/status")["thoughts"]["pooled"] == IDEAS, 1800, every=2)
        client = await world.temporal()
        ours, baseline = [], []
        with bare.working(world.address.temporal_address):
            # The first round only warms both up.
            for number in range(ROUNDS + 1):
                await _quiet(world)
                handle = await client.start_workflow(
                    bare.Bare.run, [AGENTS], id=f"bare-{number}", task_queue=bare.QUEUE
                )
                baseline.append(await _sync_seconds(handle, "nothing"))
                await _quiet(world)
                ours.append(await _tick(world, number))
    sync = figure(f"triage of {AGENTS} agents over {IDEAS:,} ideas", ours[1:], " s", at_most=8)
    plain = figure(f"bare workflow of {AGENTS} activities", baseline[1:], " s")
    figure("ratio", [sync / plain], "x", at_most=1.5)


def write_roster(home: Path, agents: int = AGENTS) -> None:
    launch = sorted(LAUNCH_ROSTER.rglob("*.md"))
    for number in range(agents):
        source = launch[number % len(launch)]
        name = f"{source.stem}-{number}"
        path = home / "roster" / "agents" / source.parent.name / f"{name}.md"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(source.read_text().replace(f"name: {source.stem}", f"name: {name}"))


async def _quiet(world: World) -> None:
    await asyncio.sleep(3)
    while world.get("/v1/status")["tickOpen"]:
        await asyncio.sleep(3)


async def _tick(world: World, number: int) -> float:
    """One more thought starts a tick, which then expires one to keep the pool at its size."""
    tick = world.get("/v1/status")["tick"] + 1
    await send_many(world, [f"One more, number {number}"])
    eventually(lambda: world.events(type="tick.opened")[-1]["payload"]["tick"] >= tick, every=2)
    client = await world.temporal()
    return await _sync_seconds(client.get_workflow_handle(tick_workflow_id(tick)), TRIAGE.name)


async def _sync_seconds(handle: WorkflowHandle[object, object], activity: str) -> float:
    """From the workflow task that schedules the sync to the end of the one that sees it finish."""
    await handle.result()
    events = (await handle.fetch_history()).events
    scheduled = [
        e
        for e in events
        if e.activity_task_scheduled_event_attributes.activity_type.name == activity
    ]
    if len(scheduled) != AGENTS:
        raise SystemExit(f"The sync had {len(scheduled)} activities, not {AGENTS}.")
    ids = {event.event_id for event in scheduled}
    last = max(
        e.event_id
        for e in events
        if e.activity_task_completed_event_attributes.scheduled_event_id in ids
    )
    began = events[scheduled[0].event_id - 3]
    ended = next(e for e in events[last:] if e.HasField("workflow_task_completed_event_attributes"))
    return (ended.event_time.ToNanoseconds() - began.event_time.ToNanoseconds()) / 1e9
