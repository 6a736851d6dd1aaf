"""A thinking world's CPU with 10,000 observers on two relays, beside the same world with 10."""

import os
import subprocess
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Final

import psutil

from api.live.hub import state_after
from benchmarks.audience import Audiences, Observer, messages
from benchmarks.lively import lively_world, talkative_provider
from benchmarks.processes import HOST, cpu_seconds, listening
from benchmarks.report import figure, ratio
from human42.stack.ports import free_port
from tests.support.world import HUMAN42, World, eventually
from workers.api import allow_many_sockets

OBSERVERS: Final = int(os.environ.get("RELAY_OBSERVERS", "10000"))
FEW: Final = 10
RELAYS: Final = 2
# Neither audience always comes first, so a world that slows or speeds up favours neither.
ORDER: Final = (FEW, OBSERVERS, OBSERVERS, FEW)
ROUND_SECONDS: Final = 15
_THOUGHTS: Final = 200
_JOINING_AT_ONCE: Final = 250
_SETTLING_SECONDS: Final = 2
_HOME: Final = ("engine", "broker", "api", "gate")


@dataclass
class Side:
    """The rounds with one size of audience."""

    observers: int
    cpu_percent: dict[str, list[float]] = field(default_factory=dict)
    events_a_second: list[float] = field(default_factory=list)
    diffs_a_second: list[float] = field(default_factory=list)
    relay_megabytes: list[float] = field(default_factory=list)


async def relay(home: Path) -> None:
    allow_many_sockets()
    sides = {count: Side(count) for count in ORDER}
    async with lively_world(home / "world", talkative_provider(), _THOUGHTS) as world:
        with ExitStack() as servers:
            relays = dict(_start(servers, world, home / f"relay-{n}") for n in range(RELAYS))
            for count in ORDER:
                _round(world, relays, sides[count])
    _report(sides[FEW], sides[OBSERVERS])


def _start(servers: ExitStack, world: World, folder: Path) -> tuple[int, int]:
    """Returns its port and its process, once it has the front page."""
    world.command("certs", "issue", folder.name, "--duty", "relay", "--to", str(folder))
    port = free_port()
    command = [HUMAN42, "relay", f"--gate={world.address.gate_address}", f"--port={port}"]
    # The whole audience comes from one address.
    command += [f"--certificate={folder}", f"--connections-per-address={OBSERVERS}"]
    process = servers.enter_context(listening(command, port, stderr=subprocess.DEVNULL))
    eventually(lambda: world.http.get(f"http://{HOST}:{port}/healthz").is_success)
    return port, process.pid


def _round(world: World, relays: dict[int, int], side: Side) -> None:
    with Audiences() as audiences:
        each = side.observers // RELAYS
        crowds = [_gather(audiences, port, each) for port in relays]
        audiences.read_until(time.monotonic() + _SETTLING_SECONDS)
        pids = {name: [world.process(name).pid] for name in _HOME}
        pids |= {"all of home": [world.supervisor.pid], "both relays": list(relays.values())}

        def used() -> dict[str, float]:
            return {name: sum(map(cpu_seconds, its)) for name, its in pids.items()}

        events, diffs = _events(world), len(crowds[0][0].frames)
        before, began = used(), time.monotonic()
        audiences.read_until(began + ROUND_SECONDS)
        after, seconds = used(), time.monotonic() - began
        for name in pids:
            percent = 100 * (after[name] - before[name]) / seconds
            side.cpu_percent.setdefault(name, []).append(percent)
        if not (appended := _events(world) - events):
            raise SystemExit("The world ran out of thoughts, so its CPU says nothing.")
        side.events_a_second.append(appended / seconds)
        side.diffs_a_second.append((len(crowds[0][0].frames) - diffs) / seconds)
        side.relay_megabytes += [psutil.Process(p).memory_info().rss / 1e6 for p in relays.values()]
        for crowd in crowds:
            _check(audiences, crowd)


def _gather(audiences: Audiences, port: int, count: int) -> list[Observer]:
    """Those who have joined are read meanwhile, or the relay would drop them as too slow."""
    crowd: list[Observer] = []
    while len(crowd) < count:
        crowd += audiences.gather(port, min(_JOINING_AT_ONCE, count - len(crowd)))
        audiences.read_until(0)
    audiences.wait_for(crowd, 1)
    return crowd


def _check(audiences: Audiences, crowd: Sequence[Observer]) -> None:
    """Each must have got the very diffs that the first got, from the moment that it joined."""
    first = list(crowd[0].frames)
    opening, *diffs = read = messages(first)
    if [each["seq"] for each in diffs] != [opening["seq"] + n + 1 for n in range(len(diffs))]:
        raise SystemExit("An observer missed a diff.")
    state: dict[str, Any] = {}
    for message in read:
        if "outage" in (state := state_after(state, message))["world"]:
            raise SystemExit(f"A relay lost the world: {state['world']['outage']['notice']}")
    joined = {frame: messages([frame])[0]["seq"] for frame in {each.frames[0] for each in crowd}}
    for observer in crowd:
        due = first[1 + joined[observer.frames[0]] - opening["seq"] :]
        audiences.wait_for([observer], 1 + len(due))
        if observer.frames[1 : 1 + len(due)] != due:
            raise SystemExit("An observer did not get what was sent.")


def _events(world: World) -> int:
    return world.sql("SELECT max(seq) FROM events")[0][0]


def _report(few: Side, many: Side) -> None:
    for side in (few, many):
        print(f"  {side.observers:,} observers on {RELAYS} relays got every diff, in order")
        figure("  events in the log", side.events_a_second, " a second")
        figure("  diffs to each observer", side.diffs_a_second, " a second")
        for name, percents in side.cpu_percent.items():
            figure(f"  CPU of {name}", percents, "% of a core")
        figure("  memory of a relay", side.relay_megabytes, " MB")
    for name in (*_HOME, "all of home"):
        label = f"CPU of {name}, against {FEW} observers"
        most = 1.1 if name == "all of home" else None
        ratio(label, many.cpu_percent[name], few.cpu_percent[name], at_most=most)
    # On shared cores the crowd can slow the world, which would flatter the figure above.
    ratio(f"events a second, against {FEW} observers", many.events_a_second, few.events_a_second)
