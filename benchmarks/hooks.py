"""A sync of 100 hooks through a world's own gate and runner, beside the same with no gate."""

import json
import subprocess
import sys
import time
from itertools import cycle, islice
from pathlib import Path

from benchmarks import ungated
from benchmarks.report import figure, ratio
from contract.features import FEATURES
from contract.hooks import HOOK_OUTCOMES, HookJob, idea_as_seen, outcome_as_seen
from contract.steps import RUNNER_QUEUE
from domains.roster.repository import LAUNCH_ROSTER
from substrate.db.blobs import put_blob
from substrate.db.database import Database
from tests.support.provider import Provider, number_from
from tests.support.world import World, scripted_config
from workers.temporal import make_worker

HOOKS = 100
IDEAS = 10
ROUNDS = 11


async def hooks(home: Path) -> None:
    quiet = {"daydream__enabled": False, "tick__reconcile_seconds": 3600}
    seconds: dict[str, list[float]] = {RUNNER_QUEUE: [], ungated.QUEUE: []}
    with World(home, scripted_config(Provider()), **quiet) as world:
        client = await world.temporal()
        command = [sys.executable, "-m", ungated.__name__, world.address.temporal_address]
        baseline = subprocess.Popen([*command, home / "trees"], stdin=subprocess.PIPE, text=True)
        try:
            with baseline.stdin as orders:
                orders.write(world.login("gate"))
            async with (
                Database(world.login("engine")) as database,
                make_worker(client, "sync", [], [ungated.Sync]),
            ):
                # The first round only warms both up.
                for number in range(ROUNDS + 1):
                    jobs = await _jobs(database, number)
                    answers = []
                    for queue in sorted(seconds, reverse=number % 2):
                        began = time.perf_counter()
                        said = await client.execute_workflow(
                            ungated.Sync.run, args=(queue, jobs), id=queue, task_queue="sync"
                        )
                        seconds[queue].append(time.perf_counter() - began)
                        answers.append(said)
                    sound = all(each and json.loads(each)["movesMilli"] for each in answers[0])
                    if number and not (sound and answers[0] == answers[1]):
                        raise SystemExit("A hook was lost, or the two sides differ.")
        finally:
            baseline.terminate()
            baseline.wait()
    gated, direct = seconds[RUNNER_QUEUE][1:], seconds[ungated.QUEUE][1:]
    figure(f"{HOOKS} hooks through the gate", gated, " s")
    figure("the same without it", direct, " s")
    ratio("ratio", gated, direct, at_most=1.5)


async def _jobs(database: Database, turn: int) -> list[HookJob]:
    """As in a tick, each hook is shown something new, which no cache holds."""
    sources = islice(cycle(sorted(LAUNCH_ROSTER.rglob("*.py"))), HOOKS)
    async with database.transaction() as connection:
        return [
            HookJob(
                source=await put_blob(connection, source.read_bytes(), keep=False),
                view=await put_blob(connection, _view(turn * HOOKS + place), keep=False),
            )
            for place, source in enumerate(sources)
        ]


def _view(seed: int) -> bytes:
    def features(number: int) -> dict[str, int]:
        return {name: number_from(seed, number, name) % 1001 for name in FEATURES}

    ideas = [idea_as_seen(seed * IDEAS + n, 500 * n, features(n)) for n in range(IDEAS)]
    outcomes = [
        outcome_as_seen(seed + n, "graduated", 3000, 4, features(-n)) for n in range(HOOK_OUTCOMES)
    ]
    return json.dumps({"ideas": ideas, "outcomes": outcomes}).encode()
