"""What a decision of 9 seats takes beyond its model calls, with an empty pool and a full one."""

import asyncio
import time
from collections.abc import Sequence
from pathlib import Path

import httpx2

from benchmarks.report import figure, ratio
from contract.events import ThoughtAllowed, ThoughtAssessed, ThoughtInjected
from contract.features import FEATURES
from contract.text import Untrusted
from domains.thoughts.memory import unremembered
from human42 import Client
from substrate.db.database import Database
from substrate.db.log import appending
from substrate.db.texts import keep_text, new_id
from tests.support.provider import Call, Provider, number_from, usual_reply
from tests.support.world import World, scripted_config

SEATS = 9
# Two rounds of conversation, and the ballot.
WAVES = 3
IDEAS = 2000
ROUNDS = 9
CALL_SECONDS = 0.5
QUESTION = "Which queue should we adopt?"
_RUNNING_IDEAS = "WorkflowType = 'Idea' AND ExecutionStatus = 'Running'"


async def decision(home: Path) -> None:
    provider = Provider()
    for purpose in ("remark", "vote", "scores"):
        provider.script(purpose, _in_a_while)
    # With room for the committees' calls too, so that no call of the decision queues for one.
    with World(home, scripted_config(provider, concurrency=64)) as world:
        await _measure(world, provider, "an empty pool")
        await _pool(world, IDEAS)
        await _settled(world)
        # The mind has been at work on them meanwhile.
        await _pool(world, IDEAS - world.get("/v1/status")["thoughts"]["pooled"])
        await _settled(world)
        before = world.get("/v1/status")["tick"]
        await _measure(world, provider, "a full pool")
        status = world.get("/v1/status")
    pooled = status["thoughts"]["pooled"]
    print(f"  meanwhile the mind ran {status['tick'] - before} ticks, and left {pooled:,} pooled")


def _in_a_while(call: Call) -> object:
    time.sleep(CALL_SECONDS)
    return usual_reply(call)


async def _measure(world: World, provider: Provider, setting: str) -> None:
    ours, baseline = [], []
    with Client(str(world.http.base_url), world.command("token")["token"]) as client:
        # The first round only warms both up.
        for _ in range(ROUNDS + 1):
            provider.calls.clear()
            began = time.monotonic()
            decided = client.ask(QUESTION, options=["Kafka", "SQS", "NATS"], context="We are four.")
            ours.append(time.monotonic() - began)
            # The recommendation's two calls are answered at once, and count as time added.
            asked = (call for call in provider.calls if QUESTION in call.prompt)
            calls = [call for call in asked if call.purpose in ("remark", "scores")]
            if decided.status != "decided" or len(calls) != SEATS * WAVES:
                raise SystemExit(f"The decision was {decided.status}, after {len(calls)} calls.")
            baseline.append(await _post_in_waves(provider, calls))
    figure(f"with {setting}, a decision", ours[1:], " s")
    figure("its calls alone, posted in the same waves", baseline[1:], " s")
    added = [a - b for a, b in zip(ours[1:], baseline[1:], strict=True)]
    figure("added", added, " s")
    ratio("  against its calls alone", added, baseline[1:], at_most=0.3)


async def _post_in_waves(provider: Provider, calls: Sequence[Call]) -> float:
    async with httpx2.AsyncClient(base_url=provider.url, trust_env=False) as http:
        began = time.monotonic()
        for start in range(0, len(calls), SEATS):
            wave = calls[start : start + SEATS]
            await asyncio.gather(*(http.post("/chat/completions", json=c.body) for c in wave))
        return time.monotonic() - began


async def _pool(world: World, count: int) -> None:
    """Appends what intake would have, which spares two model calls for each idea."""
    async with Database(world.admin_url) as database, appending(database) as log:
        for _ in range(count):
            thought, model = new_id(8), "scripted/script-1"
            words = Untrusted(f"Thought {thought}")
            text = await keep_text(
                log.connection, words, origin="owner", visibility="public", thought=thought
            )
            features = {name: number_from(thought, name) % 1001 for name in FEATURES}
            intake = (
                ThoughtInjected(thought=thought, origin="owner", sender="owner", text=text),
                ThoughtAllowed(thought=thought, moderator=model),
                ThoughtAssessed(
                    thought=thought, assessor=model, kind="proposal", features=features
                ),
            )
            await log.extend(intake)


async def _settled(world: World) -> None:
    """Waits until every open thought has its workflow and its embedding."""
    client = await world.temporal()
    async with Database(world.admin_url) as database, asyncio.timeout(1800):
        while True:
            running = (await client.count_workflows(_RUNNING_IDEAS)).count
            async with database.autocommit() as connection:
                embedded = not await unremembered(connection, 0, 1)
            if not embedded:
                await world.run_chore("remember")
            if embedded and running >= world.get("/v1/status")["thoughts"]["pooled"]:
                return
            await asyncio.sleep(2)
