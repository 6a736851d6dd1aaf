"""10,000 pollers of a busy, crowded world, beside stock uvicorn serving a snapshot from memory."""

import gzip
import json
import time
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from statistics import quantiles
from typing import Final

from websockets.asyncio.client import connect

from api.live.serving import SNAPSHOT_PATH
from benchmarks.lively import lively_world, talkative_provider
from benchmarks.pollers import Pollers
from benchmarks.processes import HOST, cpu_seconds, listening, module
from benchmarks.report import figure, ratio
from human42.stack.ports import free_port
from tests.support.world import eventually
from workers.api import allow_many_sockets

POLLERS: Final = 10_000
ROUNDS: Final = 3
ROUND_SECONDS: Final = 6
# The last answers come after the last turn, so even a perfect round is a little short.
_SERVED_SHARE: Final = 0.99


@dataclass
class Side:
    name: str
    served: list[float] = field(default_factory=list)
    cpu_us: list[float] = field(default_factory=list)
    cores: list[float] = field(default_factory=list)
    slow_ms: list[float] = field(default_factory=list)
    answer_kb: list[float] = field(default_factory=list)
    snapshots: list[float] = field(default_factory=list)
    failures: Counter[str] = field(default_factory=Counter)


async def crowd(home: Path) -> None:
    allow_many_sockets()
    # Every poller comes from one address.
    settings = {"observatory__observers": 0, "observatory__connections_per_address": 10**6}
    async with lively_world(home / "world", talkative_provider(), 80, **settings) as world:
        async with connect(f"ws://{HOST}:{world.port}/v1/live", proxy=None) as client:
            if json.loads(await client.recv())["type"] != "crowded":
                raise SystemExit("The world is not in crowded mode.")
        # A snapshot grows for the first two ticks.
        eventually(lambda: world.get("/v1/status")["tick"] >= 3, 300, every=1)
        ours, plain = Side("Human42"), Side("uvicorn with fixed bytes")
        for _ in range(ROUNDS):
            _round(ours, world.port, world.process("api").pid)
            # Taken afresh, so that both sides send about as much.
            snapshot, port = home / "snapshot.gz", free_port()
            snapshot.write_bytes(gzip.compress(world.http.get(SNAPSHOT_PATH).content))
            with listening(module("canned", port, snapshot), port) as baseline:
                _round(plain, port, baseline.pid)
        if not world.get(SNAPSHOT_PATH)["state"]["world"]["waiting"]:
            raise SystemExit("The world ran out of thoughts, so it was not busy throughout.")
    _report(ours, at_least=POLLERS * _SERVED_SHARE)
    figure("  different snapshots", ours.snapshots, " a second")
    _report(plain)
    ratio(f"CPU against {plain.name}", ours.cpu_us, plain.cpu_us)
    if lost := ours.failures + plain.failures:
        raise SystemExit(f"Polls were lost: {dict(lost)}")


def _round(side: Side, port: int, pid: int) -> None:
    with closing(Pollers(port, POLLERS)) as pollers:
        side.failures += pollers.join().failures
        used, began = cpu_seconds(pid), time.monotonic()
        tally = pollers.poll(ROUND_SECONDS)
        seconds, used = time.monotonic() - began, cpu_seconds(pid) - used
    side.failures += tally.failures
    if not (answers := len(tally.waits)):
        raise SystemExit(f"{side.name} answered nothing: {dict(side.failures)}")
    side.served.append(answers / seconds)
    side.cpu_us.append(1e6 * used / answers)
    side.snapshots.append(len(tally.etags) / seconds)
    side.cores.append(used / seconds)
    side.slow_ms.append(1000 * quantiles(tally.waits, n=100)[-1])
    side.answer_kb.append(tally.received_bytes / answers / 1000)


def _report(side: Side, at_least: float | None = None) -> None:
    print(f"  {side.name}, polled by {POLLERS:,}: {side.failures.total()} failures")
    figure("  served", side.served, " a second", at_least=at_least)
    figure("  99th percentile of the wait", side.slow_ms, " ms")
    figure("  mean answer", side.answer_kb, " KB")
    figure("  server CPU", side.cores, " cores")
    figure("  server CPU per answer", side.cpu_us, " µs")
