"""What one decision of 9 seats uses of each process, of the log and of the disk."""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.processes import cpu_seconds
from benchmarks.report import figure
from human42 import Client
from tests.support.provider import Provider
from tests.support.world import World, scripted_config

ROUNDS = 3
DECISIONS = 16
AT_ONCE = 4
PROCESSES = ("api", "engine", "broker", "postgres", "temporal")


async def capacity(home: Path) -> None:
    provider = Provider()
    used = defaultdict[tuple[str, str], list[float]](list)
    with (
        World(home, scripted_config(provider), daydream__enabled=False) as world,
        Client(str(world.http.base_url), world.command("token")["token"]) as client,
        ThreadPoolExecutor(AT_ONCE) as threads,
    ):

        def decide(number: int) -> None:
            question, options = f"Which queue should team {number} adopt?", ["Kafka", "SQS", "NATS"]
            decided = client.ask(question, options=options, context="We are four.")
            if decided.status != "decided":
                raise SystemExit(f"A decision was {decided.status}.")

        # The first round only warms up.
        for first in range(0, (ROUNDS + 1) * DECISIONS, DECISIONS):
            before = _totals(world, provider)
            list(threads.map(decide, range(first, first + DECISIONS)))
            for what, total in _totals(world, provider).items():
                used[what].append((total - before[what]) / DECISIONS)
    for (label, unit), values in used.items():
        figure(f"for each decision, {label}", values[1:], unit)


def _totals(world: World, provider: Provider) -> dict[tuple[str, str], float]:
    cpu = {name: cpu_seconds(world.process(name).pid) for name in PROCESSES}
    ((events, size),) = world.sql("SELECT seq, pg_database_size(current_database()) FROM log_head")
    return {
        **{(f"CPU of the {name}", " s"): seconds for name, seconds in cpu.items()},
        ("CPU of them all", " s"): sum(cpu.values()),
        ("model calls", ""): len(provider.calls),
        ("events", ""): events,
        ("the database's growth", " KB"): size / 1000,
    }
