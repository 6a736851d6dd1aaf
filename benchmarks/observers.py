"""A real world's diffs sent to 1,000 observers, beside a plain send loop and nginx with nchan."""

import asyncio
import json
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from statistics import mean
from typing import Any, Final

import httpx2
from websockets.asyncio.client import connect

from api.live.feed import DIFF_SECONDS
from benchmarks import nchan
from benchmarks.audience import Audiences, Observer, messages
from benchmarks.lively import lively_world, talkative_provider
from benchmarks.processes import HOST, cpu_seconds, listening, module
from benchmarks.report import figure, ratio
from human42.stack.ports import free_port
from workers.api import allow_many_sockets

Json = dict[str, Any]

OBSERVERS: Final = 1000
ROUNDS: Final = 5
DIFFS_A_ROUND: Final = 40


@dataclass
class Side:
    name: str
    port: int
    pid: int
    publish: Callable[[bytes], object]
    audience: list[Observer] = field(default_factory=list)
    cpu_us: list[float] = field(default_factory=list)
    diffs_a_second: list[float] = field(default_factory=list)


async def observers(home: Path) -> None:
    allow_many_sockets()
    opening, *diffs = recording = await _record(home / "world")
    with ExitStack() as servers, Audiences() as audiences:
        sides = [
            _piped(servers, home, "ours", "Human42"),
            _piped(servers, home, "plain", "plain loop"),
        ]
        if nchan.installed():
            sides.append(_nchan(servers, home / "nginx"))
        else:
            print(f"  nginx with nchan is skipped. To include it: {nchan.HOW_TO_INSTALL}")
        for side in sides:
            side.audience = audiences.gather(side.port, OBSERVERS)
        # Ours greets each observer with a snapshot, which is still empty.
        audiences.wait_for(sides[0].audience, 1)
        for observer in sides[0].audience:
            observer.frames.clear()
        for side in sides:
            side.publish(_encoded(opening))
            audiences.wait_for(side.audience, 1)
        for start in range(0, len(diffs), DIFFS_A_ROUND):
            for side in sides:
                _round(audiences, side, diffs[start : start + DIFFS_A_ROUND])
    for side in sides:
        # Most observers got the very same bytes, which need reading only once.
        for frames in {tuple(observer.frames) for observer in side.audience}:
            if messages(frames) != recording:
                raise SystemExit(f"{side.name}: an observer did not get what was sent.")
    _report(sides, diffs)


async def _record(home: Path) -> list[Json]:
    """As a new hub would send it: the whole state as the first diff, and then the others."""
    async with (
        lively_world(home, talkative_provider(), thoughts=40) as world,
        connect(f"ws://{HOST}:{world.port}/v1/live", proxy=None) as client,
        asyncio.timeout(600),
    ):
        patches = [json.loads(await client.recv())["state"]]
        for _ in range(ROUNDS * DIFFS_A_ROUND):
            patches.append(json.loads(await client.recv())["patch"])
    return [{"type": "diff", "seq": seq, "patch": each} for seq, each in enumerate(patches, 1)]


def _piped(servers: ExitStack, home: Path, kind: str, name: str) -> Side:
    port = free_port()
    process = servers.enter_context(
        listening(module("fanout", kind, port, home), port, stdin=subprocess.PIPE)
    )

    def publish(message: bytes) -> None:
        process.stdin.write(message + b"\n")
        process.stdin.flush()

    return Side(name, port, process.pid, publish)


def _nchan(servers: ExitStack, folder: Path) -> Side:
    port = free_port()
    process = servers.enter_context(listening(nchan.command(folder, port), port))
    http = servers.enter_context(httpx2.Client(base_url=f"http://{HOST}:{port}", trust_env=False))

    def publish(message: bytes) -> None:
        http.post(nchan.PUBLISH_PATH, content=message).raise_for_status()

    return Side("nginx with nchan", port, process.pid, publish)


def _round(audiences: Audiences, side: Side, diffs: Sequence[Json]) -> None:
    used, began = cpu_seconds(side.pid), time.monotonic()
    for number, diff in enumerate(diffs, 1):
        side.publish(_encoded(diff))
        audiences.read_until(began + number * DIFF_SECONDS)
    audiences.wait_for(side.audience, diffs[-1]["seq"])
    side.diffs_a_second.append(len(diffs) / (time.monotonic() - began))
    side.cpu_us.append(1e6 * (cpu_seconds(side.pid) - used) / (len(diffs) * OBSERVERS))


def _report(sides: Sequence[Side], diffs: Sequence[Json]) -> None:
    ours, plain, *others = sides
    print(
        f"  {OBSERVERS:,} observers of each server got all {len(diffs)} diffs, intact and in order"
    )
    figure("mean diff as JSON", [mean(len(_encoded(diff)) for diff in diffs) / 1000], " KB")
    for side in sides:
        sizes = [len(frame) / 1000 for frame in side.audience[0].frames[1:]]
        print(f"  {side.name}")
        figure("  mean compressed diff", [mean(sizes)], " KB", 1 if side is ours else None)
        figure("  largest compressed diff", [max(sizes)], " KB")
        figure("  diffs delivered to all", side.diffs_a_second, " a second")
        figure("  server CPU per delivery", side.cpu_us, " µs")
    ratio(f"CPU against the {plain.name}", ours.cpu_us, plain.cpu_us, at_most=1 / 3)
    for other in others:
        ratio(f"CPU against {other.name}", ours.cpu_us, other.cpu_us, at_most=1)


def _encoded(message: Json) -> bytes:
    return json.dumps(message, ensure_ascii=False, separators=(",", ":")).encode()
