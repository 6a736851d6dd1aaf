"""What MCP and the OpenAI route add to a decision, through the official client of each."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

import httpx2
import mcp
from openai import AsyncOpenAI

from benchmarks.report import figure, ratio
from contract.decisions import NewDecision
from contract.events import DecisionClosed
from contract.evidence import TYPED_NOTES, NewDocument
from domains.decisions.queries import read_decision
from domains.decisions.service import ask_as_owner
from substrate.db.database import Database
from tests.support.mcp_clients import over_http, over_stdio
from tests.support.provider import Provider
from tests.support.world import World, scripted_config

ROUNDS = 15
QUESTION = "Which queue should we adopt?"
OPTIONS = ["Kafka", "SQS", "NATS"]
NOTES = "We are four."
BASELINE = "straight into the database"
TARGET_MS = 100


async def connecting(home: Path) -> None:
    with World(home, scripted_config(Provider())) as world:
        url, token = world.address.local_url, world.command("token")["token"]
        web, closed = httpx2.AsyncClient(trust_env=False), asyncio.Event()
        async with (
            Database(world.address.owner_database_url) as database,
            database.listening(lambda kind: kind == DecisionClosed.event_type and closed.set()),
            over_http(url, token) as by_http,
            over_http(url, token, "legacy") as by_older_http,
            over_stdio(home) as by_stdio,
            AsyncOpenAI(base_url=f"{url}/v1", api_key=token, http_client=web) as chat,
        ):
            ways = {
                BASELINE: partial(_directly, database, closed),
                "MCP over HTTP": partial(_by_mcp, by_http),
                "MCP over HTTP, with the older handshake": partial(_by_mcp, by_older_http),
                "MCP on stdio": partial(_by_mcp, by_stdio),
                "the OpenAI route": partial(_by_chat, chat, stream=False),
                "the OpenAI route, streamed": partial(_by_chat, chat, stream=True),
            }
            await _measure(database, ways)


async def _measure(database: Database, ways: dict[str, Callable[[], Awaitable[str]]]) -> None:
    whole, added, seen = defaultdict(list), defaultdict(list), set()
    # The first round only warms each up.
    for _ in range(ROUNDS + 1):
        for name, ask in ways.items():
            began = time.monotonic()
            decision = await ask()
            whole[name].append(time.monotonic() - began)
            async with database.snapshot() as connection:
                view = await read_decision(connection, decision, "")
            if view.status != "decided" or decision in seen:
                raise SystemExit(f"By {name}, the decision was {view.status}, or not a new one.")
            seen.add(decision)
            own_seconds = (view.closed_at - view.asked_at).total_seconds()
            added[name].append(1000 * (whole[name][-1] - own_seconds))
    figure(f"a decision, asked {BASELINE}", whole[BASELINE][1:], " s")
    figure("of which before its first event or after its last", added[BASELINE][1:], " ms")
    for name in list(ways)[1:]:
        figure(f"{name} adds", added[name][1:], " ms", at_most=TARGET_MS)
        ratio("  the whole, against the baseline", whole[name][1:], whole[BASELINE][1:])
        print(f"    its first call added {added[name][0]:.0f} ms")


async def _directly(database: Database, closed: asyncio.Event) -> str:
    closed.clear()
    notes = NewDocument(name=TYPED_NOTES, text=NOTES)
    decision = await ask_as_owner(
        database, NewDecision(question=QUESTION, options=OPTIONS, context=[notes])
    )
    await closed.wait()
    async with database.snapshot() as connection:
        return (await read_decision(connection, decision, "")).id


async def _by_mcp(client: mcp.Client) -> str:
    async def on_progress(*told: object) -> None:
        pass

    asked = {"question": QUESTION, "options": OPTIONS, "context": NOTES}
    result = await client.call_tool("ask", asked, progress_callback=on_progress)
    return result.structured_content["id"]


async def _by_chat(client: AsyncOpenAI, *, stream: bool) -> str:
    reply = await client.chat.completions.create(
        model="human42",
        messages=[{"role": "system", "content": NOTES}, {"role": "user", "content": QUESTION}],
        extra_body={"options": OPTIONS},
        stream=stream,
    )
    last = [chunk async for chunk in reply][-1] if stream else reply
    return last.decision["id"]
