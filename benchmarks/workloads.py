"""What a workload adds to its commands: to one stage, and to a plan of 200."""

import asyncio
import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path
from typing import Any, Final

from benchmarks.report import figure, ratio
from contract.workloads import NewWorkload, WorkloadView
from domains.workloads import service
from domains.workloads.plans import read_plan
from domains.workloads.queries import find_workload, read_workload
from substrate.db.database import Database
from substrate.git.packs import Pack, pack_of
from tests.support.provider import Provider
from tests.support.workloads import repository, run
from tests.support.world import World, scripted_config

CHAIN: Final = 16
WAVES: Final = 25
WIDTH: Final = 8
STAGE_SECONDS: Final = (1, 3)
_THIS_REPOSITORY: Final = Path(__file__).parents[1]


async def workloads(home: Path) -> None:
    small = repository(home / "small", {f"src/{n}.txt": f"{n}\n" * 500 for n in range(50)})
    settings = {"daydream__enabled": False, "tick__reconcile_seconds": 60}
    with World(home / "world", scripted_config(Provider()), **settings) as world:
        async with Database(world.address.owner_database_url) as database:
            for name, folder in (("50 files", small), ("this repository", _THIS_REPOSITORY)):
                await _one_stage(database, name, pack_of(str(folder), "HEAD"), home)
            for seconds in STAGE_SECONDS:
                await _large_plan(database, pack_of(str(small), "HEAD"), seconds, home)


async def _one_stage(database: Database, name: str, pack: Pack, folder: Path) -> None:
    """From one stage's end to the next one's, in a chain. The first only warms the world up."""
    commands = [f"echo {n} >{n}.out" for n in range(CHAIN)]
    stages = [run(str(n), each, *[str(n - 1)][:n]) for n, each in enumerate(commands)]
    view = await _carried_out(database, stages, pack)
    ends = [stage.ended_at for stage in view.stages if stage.ended_at]
    ours = [(later - earlier).total_seconds() for earlier, later in pairwise(ends)]
    bare = [_bare([[each]], folder) for each in commands[1:]]
    added = [a - b for a, b in zip(ours, bare, strict=True)]
    figure(f"added to a stage, on {name}", added, " s", at_most=0.5)


async def _large_plan(database: Database, pack: Pack, seconds: int, folder: Path) -> None:
    """Each stage writes a file, and needs two stages of the wave before."""
    stages = [
        run(
            f"{wave}-{n}",
            f"sleep {seconds}; echo {n} >{wave}-{n}.out",
            *([f"{wave - 1}-{n}", f"{wave - 1}-{(n + 1) % WIDTH}"] if wave else []),
        )
        for wave in range(WAVES)
        for n in range(WIDTH)
    ]
    view = await _carried_out(database, stages, pack)
    ours = ((view.ended_at or view.asked_at) - view.asked_at).total_seconds()
    commands = [each["run"] for each in stages]
    bare = _bare([commands[n : n + WIDTH] for n in range(0, len(commands), WIDTH)], folder)
    figure(f"{len(stages)} stages of {seconds} s", [ours], " s")
    figure("the same commands, bare", [bare], " s")
    ratio("ratio", [ours], [bare], at_most=1.3)


async def _carried_out(
    database: Database, stages: list[dict[str, Any]], pack: Pack
) -> WorkloadView:
    new = NewWorkload(plan=read_plan(json.dumps({"stages": stages}).encode()), repository="bench")
    workload = await service.start(database, new, pack)
    async with database.autocommit() as connection:
        while not (await find_workload(connection, workload)).ended_at:
            await asyncio.sleep(1)
        view = await read_workload(connection, workload)
    if view.state != "completed" or len(view.files) != len(stages):
        raise SystemExit(f"The workload {view.state}, with {len(view.files)} files.")
    return view


def _bare(waves: list[list[str]], folder: Path) -> float:
    def shell(command: str) -> None:
        subprocess.run(["sh", "-c", command], cwd=folder, check=True)

    began = time.monotonic()
    with ThreadPoolExecutor(WIDTH) as threads:
        for wave in waves:
            list(threads.map(shell, wave))
    return time.monotonic() - began
