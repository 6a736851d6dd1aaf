"""Export and replay of a simulated society with a full pool, at one size and at ten times it."""

import asyncio
import subprocess
import sys
import time
from pathlib import Path
from typing import Final

from benchmarks.processes import module
from benchmarks.report import figure, ratio
from contract.events import Payload
from domains.research.bundle.reading import Bundle
from domains.research.bundle.writing import write_bundle
from human42.research.replay import replay_log
from substrate.db.database import Database
from substrate.db.log import appending
from substrate.db.provision import provision
from tests.support.simulation import Society
from tests.support.store import empty_database, postgres_server

TICKS: Final = 50
POOL: Final = 2000
ROUNDS: Final = 3


async def replay(home: Path) -> None:
    lived: list[Payload] = []
    society, paths = Society(1, lived.append), [home / "short.zip", home / "long.zip"]
    exporting, replaying = [], []
    with postgres_server(home) as server:
        url = await empty_database(server)
        owner = (await provision(url, "secret"))["owner"]
        async with Database(url) as database:
            for ticks, path in zip((TICKS, 10 * TICKS), paths, strict=True):
                while society.world_state.state.tick < ticks:
                    for _ in range(POOL - len(society.world_state.pool)):
                        society.send()
                    society.tick()
                    async with appending(database) as log:
                        await log.extend(lived)
                    lived.clear()
                exporting.append(_peak_mb(path, owner))
                replaying.append(_peak_mb(path))
    ours, reading = [], []
    for _ in range(ROUNDS):
        began = time.process_time()
        events = sum(1 for _ in Bundle(paths[1]).entries())
        reading.append(time.process_time() - began)
        began = time.process_time()
        ticks = replay_log(Bundle(paths[1])).ticks
        ours.append(time.process_time() - began)
    print(f"  {ticks:,} ticks, {events:,} events, {len(society.world_state.state.members)} agents")
    figure("replayed", [ticks / seconds for seconds in ours], " ticks a CPU second")
    ratio("CPU against only reading the bundle and checking its chain", ours, reading, at_most=6)
    for name, (short, long) in {"export": exporting, "replay": replaying}.items():
        figure(f"{name}'s peak memory at {TICKS} ticks", [short], " MB")
        figure("  at ten times the ticks", [long / short], "x", at_most=1.2)


def _peak_mb(*arguments: object) -> float:
    return int(subprocess.check_output(module("replay", *arguments))) / 1000


async def _export(path: Path, url: str) -> None:
    async with Database(url) as database, database.snapshot() as connection:
        await write_bundle(connection, path.with_name("archive"), path, None, None)


if __name__ == "__main__":
    if len(sys.argv) > 2:
        asyncio.run(_export(Path(sys.argv[1]), sys.argv[2]))
    else:
        replay_log(Bundle(Path(sys.argv[1])))
    # Not getrusage, whose peak starts from the parent's.
    print(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
