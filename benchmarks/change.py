"""How long a patch's checks take, and what tasks that wait for the owner cost a tick."""

import asyncio
import os
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Final

from benchmarks.full_pool import next_event
from benchmarks.processes import cpu_seconds
from benchmarks.report import figure, ratio
from benchmarks.triage import AGENTS, write_roster
from contract import events as e
from contract.runs import RunRequest
from domains.changes.checking import PatchChecker
from domains.changes.service import give_patch
from domains.roster.loading import read_attested_commit
from domains.thoughts.memory import unremembered
from human42.stack.programs import path_with_sandbox
from substrate.db.database import Database
from substrate.db.log import appending, head_seq
from substrate.git.trees import Tree, commit_edits, read_tree
from substrate.runners.bubblewrap import Bubblewrap
from tests.support import graduates
from tests.support.provider import Provider
from tests.support.store import quiet
from tests.support.task_driver import diff
from tests.support.world import World, scripted_config
from workflows.calling import STAGE

CHECK_ROUNDS: Final = 5
TICK_ROUNDS: Final = 10
WAITING: Final = 2000
HOOK: Final = "def react(ideas, outcomes, memory):\n    return [{} / 10 for idea in ideas]\n"
# The Mind compares Temporal with the log as often as it does by default.
_SETTINGS: Final = {"tick__reconcile_seconds": 60, "daydream__enabled": False}
_AWAITING: Final = f"ExecutionStatus = 'Running' AND {STAGE.name} = 'awaiting_approval'"


async def checks(home: Path) -> None:
    write_roster(home)
    ours, baseline, used = [], [], []
    with World(home, scripted_config(Provider()), **_SETTINGS) as world:
        os.environ["PATH"] = await path_with_sandbox(world.folders.cache, quiet())
        async with Database(world.admin_url) as database:
            async with appending(database) as log:
                thought = await graduates.graduated(log, "change")
                base = await read_attested_commit(log.connection)
            tree = read_tree(world.folders.roster, base)
            path = min(name for name in tree if name.endswith(".md")).removesuffix("md") + "py"
            # The first round only warms both up.
            for number in range(CHECK_ROUNDS + 1):
                hook, before = HOOK.format(number), cpu_seconds(world.supervisor.pid)
                ours.append(await _through_the_gate(world, database, thought, diff(path, "", hook)))
                used.append(cpu_seconds(world.supervisor.pid) - before)
                baseline.append(await _in_place(home, base, tree, {path: hook.encode()}))
    figure(f"checks on a patch with a hook, among {AGENTS} agents", ours[1:], " s", at_most=5)
    figure("the runner's part alone, called directly", baseline[1:], " s")
    ratio("ratio", ours[1:], baseline[1:])
    figure("the whole world's CPU, from the patch to its offer", used[1:], " s")


async def _through_the_gate(world: World, database: Database, thought: str, patch: str) -> float:
    async with database.autocommit() as connection:
        start = await head_seq(connection)
    await give_patch(database, world.folders.roster, thought, patch.encode())
    patched = await next_event(database, start, e.TaskPatched)
    checked = await next_event(database, start, e.TaskChecked, e.TaskSetBack, e.TaskHeld)
    if not checked.payload.get("results", {}).get("hooks"):
        raise SystemExit(f"The hook did not pass: {checked.type}, {checked.payload.get('reason')}.")
    await next_event(database, start, e.TaskOffered)
    return (checked.occurred_at - patched.occurred_at).total_seconds()


async def _in_place(home: Path, base: str, tree: Tree, edits: Tree) -> float:
    request = RunRequest(base=base, tree="0" * 64, edits="0" * 64)
    began = time.monotonic()
    run = await PatchChecker(Bubblewrap(home / "baseline")).check(request, tree, edits)
    if run.fault or any(run.complaints.values()):
        raise SystemExit(f"The baseline's checks did not pass: {run.fault or run.complaints}")
    return time.monotonic() - began


@dataclass
class Side:
    world: World
    database: Database
    tick_seconds: list[float] = field(default_factory=list)

    async def tick(self) -> None:
        async with appending(self.database) as log:
            await graduates.pooled(log)
        opened = await next_event(self.database, log.seq, e.TickOpened)
        completed = await next_event(self.database, opened.seq, e.TickCompleted)
        if completed.payload["verdicts"] != 1:
            raise SystemExit("A tick did not reach its one verdict.")
        self.tick_seconds.append((completed.occurred_at - opened.occurred_at).total_seconds())
        # What follows a verdict would otherwise fall on the other side's tick.
        await asyncio.sleep(1)

    def cpu_seconds(self) -> float:
        return cpu_seconds(self.world.supervisor.pid)


async def waiting(home: Path) -> None:
    """Two worlds take turns, so that a busy spell on the machine falls on both."""
    config = scripted_config(Provider())
    with World(home / "full", config, **_SETTINGS) as crowded:
        await _fill(crowded)
        with World(home / "empty", config, **_SETTINGS) as idle:
            async with Database(crowded.admin_url) as one, Database(idle.admin_url) as other:
                full, empty = sides = [Side(crowded, one), Side(idle, other)]
                # The first round only warms both up.
                for side in sides:
                    await side.tick()
                    side.tick_seconds.clear()
                before = full.cpu_seconds(), empty.cpu_seconds()
                for number in range(TICK_ROUNDS):
                    for side in reversed(sides) if number % 2 else sides:
                        await side.tick()
                used = full.cpu_seconds() - before[0], empty.cpu_seconds() - before[1]
        if (left := await _awaiting(crowded)) != WAITING:
            raise SystemExit(f"{left} workflows were waiting at the end, not {WAITING}.")
    figure(f"a tick, with {WAITING:,} Ideas awaiting the owner", full.tick_seconds, " s")
    figure("a tick, with none", empty.tick_seconds, " s")
    ratio("ratio", full.tick_seconds, empty.tick_seconds, at_most=1.1)
    # One world's upkeep can slow the other's tick, which the ratio above would hide.
    figure("the whole world's CPU per round, with them", [used[0] / TICK_ROUNDS], " s")
    figure("with none", [used[1] / TICK_ROUNDS], " s")
    figure("ratio", [used[0] / used[1]], "x")


async def _fill(world: World) -> None:
    async with Database(world.admin_url) as database, asyncio.timeout(1800):
        async with appending(database) as log:
            base = await read_attested_commit(log.connection)
            edits = {"framings/conversation.md": b"Be brief.\n"}
            commit = commit_edits(world.folders.roster, base, edits, "Be brief")
            for _ in range(WAITING):
                await graduates.offered(log, await graduates.graduated(log, "change"), base, commit)
        while True:
            async with database.autocommit() as connection:
                embedded = not await unremembered(connection, 0, 1)
            if not embedded:
                await world.run_chore("remember")
            if embedded and await _awaiting(world) == WAITING:
                return
            await asyncio.sleep(2)


async def _awaiting(world: World) -> int:
    return (await (await world.temporal()).count_workflows(_AWAITING)).count
