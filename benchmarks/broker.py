"""What the broker adds to one priced call, beside a direct call and LiteLLM's proxy."""

import asyncio
import json
import os
import secrets
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from types import SimpleNamespace
from typing import Any, Final

import httpx2
import openai

from benchmarks.canned import LAST_POSTED_PATH
from benchmarks.gateway import litellm_proxy
from benchmarks.processes import HOST, cpu_seconds, listening, module
from benchmarks.report import figure, ratio
from human42.stack.ports import free_port
from tests.support.brokers import ALLOWED, brokers, charges, moderate
from tests.support.store import postgres_server, scratch_store

Call = Callable[[], Awaitable[None]]

AT_ONCE: Final = (1, 50)
ROUNDS: Final = 5
ROUND_SECONDS: Final = 2
_PRICED: Final = {
    "model": {"input_usd_per_mtok": "1", "output_usd_per_mtok": "1"},
    "budget": {"monthly_usd": "100000"},
    "server": {"concurrency": max(AT_ONCE)},
}
_MESSAGE: Final = {"role": "assistant", "content": ALLOWED}
_REPLY: Final = {
    "id": "reply",
    "object": "chat.completion",
    "created": 0,
    "model": "script-1",
    "choices": [{"index": 0, "message": _MESSAGE, "finish_reason": "stop"}],
    "usage": {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120},
}


@dataclass(frozen=True)
class Round:
    call_ms: float
    cpu_ms: float
    calls_a_second: float


async def broker(home: Path) -> None:
    (reply := home / "reply.json").write_text(json.dumps(_REPLY))
    port, key, made = free_port(), f"sk-{secrets.token_hex(16)}", 0
    upstream = f"http://{HOST}:{port}/v1"
    async with AsyncExitStack() as stack:
        stack.enter_context(listening(module("canned", port, reply), port))
        postgres = stack.enter_context(postgres_server(home))
        store = await stack.enter_async_context(scratch_store(postgres, home))
        make = await stack.enter_async_context(brokers(store, SimpleNamespace(url=upstream)))
        ours = await make(**_PRICED)

        async def brokered() -> None:
            nonlocal made
            made += 1
            if isinstance(failure := await moderate(ours, f"call-{made}"), str):
                raise SystemExit(f"The broker gave no answer: {failure}")

        # The other sides send the very request that the broker wrote.
        await brokered()
        request = httpx2.get(f"http://{HOST}:{port}{LAST_POSTED_PATH}", trust_env=False).json()
        proxy = stack.enter_context(litellm_proxy(home, upstream, request["model"], key))
        sides = {
            "direct": await _by_sdk(stack, upstream, key, request),
            "broker": brokered,
            "LiteLLM": await _by_sdk(stack, proxy, key, request),
        }
        for at_once in AT_ONCE:
            rounds = [
                [await _round(call, at_once) for call in sides.values()] for _ in range(ROUNDS + 1)
            ]
            # The first round only warms all three up.
            _report(at_once, dict(zip(sides, zip(*rounds[1:], strict=True), strict=True)))
        # At a dollar a million, a token costs a micro-dollar.
        ledger = Counter(await charges(store))
        if ledger != {("ok", _REPLY["usage"]["total_tokens"]): made}:
            raise SystemExit(f"The broker made {made} calls, and the log holds {dict(ledger)}.")
        print(f"  all {made:,} of the broker's calls are in the log, at the right price")


async def _by_sdk(stack: AsyncExitStack, url: str, key: str, request: dict[str, Any]) -> Call:
    http = openai.DefaultAsyncHttpxClient(trust_env=False)
    client = openai.AsyncOpenAI(base_url=url, api_key=key, max_retries=0, http_client=http)
    await stack.enter_async_context(client)

    async def call() -> None:
        # As the broker uses the SDK. Its typed methods cost more, which would flatter the broker.
        reply = await client.post("/chat/completions", body=request, cast_to=httpx2.Response)
        if reply.json()["choices"][0]["message"]["content"] != ALLOWED:
            raise SystemExit(f"A call got the wrong reply: {reply.text}")

    return call


async def _round(call: Call, at_once: int) -> Round:
    """The CPU time is that of the caller, PostgreSQL, the proxy and the stand-in together."""
    seconds: list[float] = []

    async def keep_calling() -> None:
        while (asked := time.monotonic()) < began + ROUND_SECONDS:
            await call()
            seconds.append(time.monotonic() - asked)

    used, began = cpu_seconds(os.getpid()), time.monotonic()
    await asyncio.gather(*(keep_calling() for _ in range(at_once)))
    rate = len(seconds) / (time.monotonic() - began)
    # What a side finishes after it has answered is still its own work.
    await asyncio.sleep(0.2)
    used = cpu_seconds(os.getpid()) - used
    return Round(1000 * median(seconds), 1000 * used / len(seconds), rate)


def _report(at_once: int, sides: dict[str, Sequence[Round]]) -> None:
    print(f"  {at_once} at once")
    for name, rounds in sides.items():
        figure(f"  {name}, rate", [each.calls_a_second for each in rounds], " calls a second")
    for label, measure, target in (("time", "call_ms", 0.4), ("CPU", "cpu_ms", None)):
        values = {name: [getattr(r, measure) for r in rounds] for name, rounds in sides.items()}
        direct = values.pop("direct")
        figure(f"  {label} of a direct call", direct, " ms")
        added = {n: [a - b for a, b in zip(v, direct, strict=True)] for n, v in values.items()}
        for name, each in added.items():
            figure(f"  {label} added by {name}", each, " ms")
        ratio(f"  {label} added, against LiteLLM", added["broker"], added["LiteLLM"], target)
