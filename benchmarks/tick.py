"""A whole tick, beside a bare workflow with the same activities, and with ten times the agents."""

import asyncio
import time
from collections import Counter
from pathlib import Path
from statistics import median
from typing import Final

from temporalio.client import Client

from benchmarks import bare
from benchmarks.full_pool import full_pool
from benchmarks.report import figure, ratio
from benchmarks.triage import write_roster
from contract.steps import tick_workflow_id

ROUNDS: Final = 3
_TICKS_A_ROUND: Final = 2
_SETTLING_SECONDS: Final = 4


async def tick(home: Path) -> None:
    few = await _measure(home / "few", 100)
    ratio("  ratio", *few, at_most=1.4)
    many = await _measure(home / "many", 1000)
    ratio("  ratio", *many)
    figure("ten times the agents", [median(many[0]) / median(few[0])], "x", at_most=10)


async def _measure(home: Path, agents: int) -> tuple[list[float], list[float]]:
    write_roster(home, agents)
    ours, baseline = [], []
    async with full_pool(home, roster__most=agents, standing__supply=2000 * agents) as pool:
        client = await pool.world.temporal()
        with bare.working(pool.world.address.temporal_address):
            for _ in range(ROUNDS):
                ticked = [each async for each in pool.ticks(_TICKS_A_ROUND, refill=False)][-1]
                ours.append(ticked.seconds)
                syncs = await _syncs(client, ticked.number)
                baseline.append(await _bare_seconds(client, syncs))
    figure(f"a tick of {agents:,} agents and three committees", ours, " s")
    figure(f"  a bare workflow of its {sum(syncs)} activities", baseline, " s")
    return ours, baseline


async def _syncs(client: Client, number: int) -> list[int]:
    """How many activities the tick started at each of its steps."""
    history = await client.get_workflow_handle(tick_workflow_id(number)).fetch_history()
    steps = Counter(
        event.activity_task_scheduled_event_attributes.workflow_task_completed_event_id
        for event in history.events
        if event.HasField("activity_task_scheduled_event_attributes")
    )
    return list(steps.values())


async def _bare_seconds(client: Client, syncs: list[int]) -> float:
    # The held tick has still to reach its first model call.
    await asyncio.sleep(_SETTLING_SECONDS + sum(syncs) / 100)
    began = time.monotonic()
    await client.execute_workflow(bare.Bare.run, syncs, id=f"bare-{began}", task_queue=bare.QUEUE)
    return time.monotonic() - began
