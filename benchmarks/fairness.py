"""A decision behind 190 thoughts, and a tick behind 30 decisions, each beside its time alone."""

import asyncio
import threading
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from benchmarks.full_pool import next_event
from benchmarks.report import figure, ratio
from contract.events import TickCompleted
from domains.decisions.queries import open_decisions
from human42 import Client
from substrate.db.database import Database
from substrate.db.log import appending, now
from tests.support import graduates
from tests.support.load import send_many
from tests.support.provider import Call, Provider, Raw, completion, odds
from tests.support.world import World, scripted_config, scripted_model

THOUGHTS: Final = 190
DECISIONS: Final = 30
ROUNDS: Final = 3
CALL_SECONDS: Final = 1
_OPTIONS: Final = ("Kafka", "SQS")
# For a backlog to reach the model, and for the work of one round to end before the next.
_SETTLING_SECONDS: Final = 5
_SMALL_MODEL: Final = """
[committee]
seats = 5
rounds = 1
""" + scripted_model("small", roles=["agent"], capabilities=["logprobs"], context_tokens=4096)


class SlowProvider(Provider):
    """Like a model server, it takes a while over each call and serves only a few at once."""

    def __init__(self, concurrency: int) -> None:
        self._slots = threading.Semaphore(concurrency)
        super().__init__()
        self.script("prose", completion(" it is simple."))
        self.script("odds", odds(SQS=-0.02, Kafka=-5, yes=-1, no=-3, **{"for": -1, "against": -4}))

    def answer(self, call: Call) -> Raw:
        with self._slots:
            time.sleep(CALL_SECONDS)
            return super().answer(call)


@dataclass(frozen=True)
class Timed:
    world: World
    database: Database
    client: Client

    async def decision_seconds(self) -> float:
        began = time.monotonic()
        decided = self.client.ask("Which queue should we adopt?", options=_OPTIONS)
        if decided.status != "decided" or decided.blocked:
            raise SystemExit(f"The decision was {decided.status}. Blocked: {decided.blocked}")
        return time.monotonic() - began

    async def tick_seconds(self) -> float:
        """From when its idea enters the pool, so a wait to open counts too."""
        async with appending(self.database) as log:
            await graduates.pooled(log, "question")
        began = now()
        completed = await next_event(self.database, log.seq, TickCompleted)
        if completed.payload["verdicts"] != 1:
            raise SystemExit("The tick did not reach its verdict.")
        return (completed.occurred_at - began).total_seconds()


async def fairness(home: Path) -> None:
    for concurrency, is_small in ((4, False), (1, True)):
        seats = "in turn, as on the embedded model" if is_small else "together"
        print(f"  calls of {CALL_SECONDS} s, {concurrency} at once, with seats that act {seats}")
        async with _world(home / f"thoughts-{concurrency}", concurrency, is_small) as timed:
            await _decision_behind_thoughts(timed)
        async with _world(home / f"decisions-{concurrency}", concurrency, is_small) as timed:
            await _tick_behind_decisions(timed)


async def _decision_behind_thoughts(timed: Timed) -> None:
    # The first only warms the world up.
    alone = [await timed.decision_seconds() for _ in range(ROUNDS + 1)][1:]
    await send_many(timed.world, (f"Thought number {number}" for number in range(THOUGHTS)))
    # By then the first of them sit in committees, which want the model too.
    while not timed.world.get("/v1/status")["tickOpen"]:
        await asyncio.sleep(1)
    behind = [await timed.decision_seconds() for _ in range(ROUNDS)]
    waiting = timed.world.get("/v1/status")["thoughts"].get("received", 0)
    _report("a decision", alone, f"{THOUGHTS} thoughts", behind, waiting)


async def _tick_behind_decisions(timed: Timed) -> None:
    async def ticks(count: int) -> list[float]:
        seconds = []
        for _ in range(count):
            await asyncio.sleep(_SETTLING_SECONDS)
            seconds.append(await timed.tick_seconds())
        return seconds

    alone = (await ticks(ROUNDS + 1))[1:]
    for number in range(DECISIONS):
        timed.client.ask(f"Which queue should team {number} adopt?", options=_OPTIONS, wait=False)
    behind = await ticks(ROUNDS)
    async with timed.database.autocommit() as connection:
        waiting = len(await open_decisions(connection))
    _report("a tick", alone, f"{DECISIONS} decisions", behind, waiting)


def _report(work: str, alone: list[float], load: str, behind: list[float], waiting: int) -> None:
    if not waiting:
        raise SystemExit(f"The {load} were done before the last round was.")
    figure(f"  {work} alone", alone, " s")
    figure(f"  behind {load}, of which {waiting} still waited at the end", behind, " s")
    ratio("    ratio", behind, alone, at_most=2)


@asynccontextmanager
async def _world(home: Path, concurrency: int, is_small: bool) -> AsyncIterator[Timed]:
    provider = SlowProvider(concurrency)
    config = scripted_config(provider, concurrency=concurrency)
    if is_small:
        config = config.replace('roles = ["agent", ', "roles = [") + _SMALL_MODEL
    usual = {"tick__reconcile_seconds": 60, "broker__probe_seconds": 5, "daydream__enabled": False}
    with (
        World(home, config, **usual) as world,
        Client(str(world.http.base_url), world.command("token")["token"]) as client,
    ):
        async with Database(world.admin_url) as database:
            yield Timed(world, database, client)
    provider.stop()
