"""Every page and read route of a world with 10,000 events, and of the same with a million."""

import time
from pathlib import Path
from statistics import median
from typing import Final

from benchmarks.full_pool import full_pool
from benchmarks.report import figure
from substrate.db.columns import metadata
from tests.support.world import World

COPIES: Final = 99
_COMMITTEES: Final = 170
_ROUNDS: Final = 15
_PATHS: Final = (
    *("/", "/yours", "/status", "/about", "/colophon", "/changes", "/incidents", "/agents"),
    *("/agents/{agent}", "/t/{thought}", "/journal", "/journal?q={word}", "/journal?q=thought"),
    *("/v1/status", "/v1/snapshot", "/v1/changes", "/v1/incidents", "/v1/agents"),
    *("/v1/agents/{agent}", "/v1/thoughts", "/v1/thoughts?status=abandoned"),
    *("/v1/thoughts/{thought}", "/v1/thoughts/{thought}/related", "/v1/recall?q=parks"),
    *(
        "/v1/events?after=5000",
        "/v1/events?type=idea.graduated&limit=100",
        "/v1/events?thought={thought}",
    ),
)
# What a longer life would have added to.
_GROWING: Final = (
    *("events", "texts", "thoughts", "ticks", "committees", "seats", "remarks", "standings"),
    *("calls", "memories"),
)
_NAMES: Final = ("id", "thought", "text_id", "key")
_NUMBERS: Final = ("tick", "number", "promotion")


async def pages(home: Path) -> None:
    async with full_pool(home, _COMMITTEES, pool__promotions_per_tick=10) as pool:
        world = pool.world
        async for _ in pool.ticks(_COMMITTEES // 10 - 1, refill=False):
            pass
        world.command("resume")
        ((thought, agent),) = world.sql("SELECT thought, agent FROM seats ORDER BY tick LIMIT 1")
        paths = [path.format(thought=thought, agent=agent, word=thought) for path in _PATHS]
        # They would take the copies for news.
        with world.frozen("engine", "broker"):
            short = _milliseconds(world, paths)
            _lengthen(world)
            long = _milliseconds(world, paths)
    for path, before, after in zip(_PATHS, short, long, strict=True):
        figure(f"{path}, {before:.1f} ms and then {after:.1f}", [after / before], "x", at_most=1.5)


def _milliseconds(world: World, paths: list[str]) -> list[float]:
    world.sql("VACUUM ANALYZE")
    print(f"  {world.get('/v1/status')['events']:,} events")
    rounds = []
    for _ in range(_ROUNDS):
        taken = []
        for path in paths:
            began = time.perf_counter()
            world.http.get(path).raise_for_status()
            taken.append(1000 * (time.perf_counter() - began))
        rounds.append(taken)
    return [median(each) for each in zip(*rounds, strict=True)]


def _lengthen(world: World) -> None:
    """Copies of the world's life under new names, which living would take five hours to make.

    The chain is not valid afterwards, and no page checks it.
    """
    ((head,),) = world.sql("SELECT seq FROM log_head")
    statements = ["SET session_replication_role = replica"]
    for table in _GROWING:
        columns = [column.name for column in metadata.tables[table].columns]
        copied = ", ".join(_in_copy(table, column, head) for column in columns)
        statements.append(
            f"INSERT INTO {table} ({', '.join(columns)}) OVERRIDING SYSTEM VALUE "  # noqa: S608
            f"SELECT {copied} FROM {table}, generate_series(1, {COPIES}) copy"
        )
    world.sql(";".join([*statements, f"UPDATE log_head SET seq = {head * (COPIES + 1)}"]))  # noqa: S608


def _in_copy(table: str, column: str, head: int) -> str:
    if column.endswith("seq") or column in _NUMBERS or (table, column) == ("memories", "id"):
        return f"{column} + copy * {head}"
    return f"{column} || '-' || copy" if column in _NAMES else column
