"""What grows in a world that never rests, and what one with nothing to do uses."""

import asyncio
import sys
import tempfile
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import Final

import psutil

from benchmarks.full_pool import full_pool
from benchmarks.growth import MINUTES_A_DAY, MOST_MB_A_DAY, let_a_week_pass
from benchmarks.limits import report_histories
from benchmarks.processes import cpu_seconds
from benchmarks.report import figure
from tests.support.load import survey_histories
from tests.support.provider import Provider
from tests.support.world import World, scripted_config

TICKS: Final = 1000
_PARTS: Final = 10
_OURS: Final = ("engine", "broker", "api", "gate", "runner")
_IDLE_SECONDS: Final = 60

_MOST_EVENTS: Final = """SELECT
    (SELECT max(n) FROM (
        SELECT count(*) n FROM (
            SELECT thought, count(*) FILTER (WHERE type = 'tick.opened') OVER (ORDER BY seq) tick
            FROM events
        ) placed WHERE thought IS NULL AND tick > 1 GROUP BY tick
    ) each_tick),
    max(before), max(since)
FROM (
    SELECT count(*) FILTER (WHERE events.seq < seated.seq) before,
        count(*) FILTER (WHERE events.seq >= seated.seq) since
    FROM events JOIN events seated USING (thought)
    WHERE seated.type = 'committee.seated' GROUP BY thought
) each_thought"""


async def soak(home: Path, ticks: int = TICKS) -> None:
    """Judged from its second tenth to its last, since caches fill in the first."""
    seconds: list[float] = []
    samples = defaultdict(list)
    async with full_pool(home, pool__promotions_per_tick=1) as pool:
        world, part = pool.world, ticks // _PARTS
        async for ticked in pool.ticks(ticks, refill=True):
            seconds.append(ticked.seconds)
            if len(seconds) % part == 0:
                await let_a_week_pass(pool)
                for name, value in _sample(world).items():
                    samples[name].append(value)
                latest = ", ".join(f"{name} {values[-1]:.0f}" for name, values in samples.items())
                print(f"  {len(seconds)} ticks, {median(seconds[-part:]):.2f} s each: {latest}")
        ((a_tick, a_thought, a_committee),) = world.sql(_MOST_EVENTS)
        report_histories(f"{ticks:,} ticks", await survey_histories(world))
    slowed = median(seconds[-part:]) / median(seconds[part : 2 * part])
    figure("a tick at the end, against the start", [slowed], "x", at_most=1.1)
    cpu = samples["CPU"]
    figure("  its CPU", [(cpu[-1] - cpu[-2]) / (cpu[1] - cpu[0])], "x", at_most=1.1)
    for name in (*_OURS, "temporal", "postgres"):
        figure(f"{name}'s memory", [samples[name][-1] / samples[name][1]], "x", at_most=1.1)
    for name, most in (("database", MOST_MB_A_DAY), ("temporal's disk", None)):
        each_tick = (samples[name][-1] - samples[name][0]) / (ticks - part)
        figure(f"{name} a day, at a committee a minute", [each_tick * MINUTES_A_DAY], " MB", most)
    an_hour = 60 * (samples["events"][-1] - samples["events"][0]) / (ticks - part)
    counts = (
        ("most events of a tick's own", a_tick, 5),
        ("most events of a thought before its committee", a_thought, 8),
        ("most events of a committee", a_committee, 60),
        ("events an hour, at a committee a minute", an_hour, 5000),
    )
    # Unlike a time, a count does not depend on the machine.
    if [name for name, count, most in counts if figure(name, [count], "", at_most=most) > most]:
        raise SystemExit("The log grows faster than it may.")


def _sample(world: World) -> dict[str, float]:
    memory = {name: _own_bytes(world.process(name)) / 1e6 for name in (*_OURS, "temporal")}
    memory["postgres"] = 0
    for backend in world.process("postgres").children():
        with suppress(psutil.NoSuchProcess):
            memory["postgres"] += _own_bytes(backend) / 1e6
    ((stored, events),) = world.sql(
        "SELECT pg_database_size(current_database()), seq FROM log_head"
    )
    temporal = sum(path.stat().st_size for path in (world.home / "temporal").glob("state.db*"))
    sizes = {"events": events, "database": stored / 1e6, "temporal's disk": temporal / 1e6}
    return memory | sizes | {"CPU": cpu_seconds(world.supervisor.pid)}


def _own_bytes(process: psutil.Process) -> int:
    """Not shared buffers, which fill to a fixed size, or libraries, which the kernel may drop."""
    memory = process.memory_info()
    return memory.rss - memory.shared


async def idle(home: Path) -> None:
    defaults = {"tick__min_seconds": 30, "tick__reconcile_seconds": 60, "broker__probe_seconds": 5}
    with World(home, scripted_config(Provider()), daydream__enabled=False, **defaults) as world:
        world.ended(world.send("One thought, so that everything has been loaded"))
        await asyncio.sleep(_IDLE_SECONDS / 2)
        everything = psutil.Process(world.supervisor.pid)
        parts = {name: world.process(name) for name in (*_OURS, "postgres", "temporal")}
        whole, *each = await asyncio.gather(*map(_percent_of_a_core, (everything, *parts.values())))
        with world.frozen(*_OURS):
            alone = await _percent_of_a_core(parts["temporal"])
    for name, used in zip(parts, each, strict=True):
        figure(name, [used], "% of a core")
    figure("Temporal with no client", [alone], "% of a core")
    figure("the whole world, beyond that", [whole - alone], "% of a core", at_most=5)


async def _percent_of_a_core(process: psutil.Process) -> float:
    before = cpu_seconds(process.pid)
    await asyncio.sleep(_IDLE_SECONDS)
    return 100 * (cpu_seconds(process.pid) - before) / _IDLE_SECONDS


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(soak(Path(scratch), *map(int, sys.argv[1:])))
