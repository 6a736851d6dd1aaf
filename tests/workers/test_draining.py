"""A process that is told to stop finishes what it has begun, and begins nothing more."""

import asyncio
import subprocess
import sys

import httpx2
import pytest

from domains.world.pause_guard import Held
from human42.stack.ports import free_port
from substrate import draining
from tests.support.brokers import PAID, charges, moderate, until
from tests.support.provider import Gate
from tests.support.servers import accepts
from tests.support.world import eventually
from workers.process import run_together

# Its one answer is ready only once the port has closed, and so after the signal has come.
SERVER = """
import asyncio, socket, sys
from starlette.responses import Response
from api.server import make_server
from workers.process import run_until_stopped

listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))

async def app(scope, receive, send):
    print("asked", flush=True)
    while not server.should_exit or server.servers[0].is_serving():
        await asyncio.sleep(0.01)
    await Response("answered")(scope, receive, send)

async def serve():
    try:
        await server.serve([listener])
    finally:
        await asyncio.sleep(0.1)
        print("tidied")

server = make_server(app, timeout_graceful_shutdown=60)
run_until_stopped(serve())
"""


async def test_an_api_answers_the_request_that_it_has_and_then_tidies_up():
    command = [sys.executable, "-c", SERVER, str(port := free_port())]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        eventually(lambda: accepts(port))
        async with httpx2.AsyncClient(trust_env=False, timeout=60) as client:
            asking = asyncio.create_task(client.get(f"http://127.0.0.1:{port}/"))
            assert await asyncio.to_thread(server.stdout.readline) == "asked\n"
            server.terminate()
            assert (await asking).text == "answered"
        assert server.stdout.read() == "tidied\n"
    assert server.returncode == 0


async def test_a_broker_hears_out_a_paid_call_and_sends_no_other(
    make_broker, provider, store, monkeypatch
):
    broker = await make_broker(**PAID)
    provider.script("moderation", gate := Gate(passing=0))
    sent = asyncio.create_task(moderate(broker, "sent"))
    await until(gate.holding.is_set)
    monkeypatch.setattr(draining, "_draining", True)
    gate.open()

    # As when both are seats of one activity, which the refusal ends.
    with pytest.raises(Held):
        await moderate(broker, "unsent")
    sent.cancel()

    assert len(provider.calls) == 1
    assert await charges(store) == [("ok", 120_000)]


async def test_workers_that_stop_together_are_all_waited_for():
    drained = []

    async def work(turns):
        try:
            await asyncio.Future()
        finally:
            for _ in range(turns):
                await asyncio.sleep(0)
            drained.append(turns)

    running = asyncio.create_task(run_together(work(0), work(50)))
    for _ in range(3):
        await asyncio.sleep(0)
    running.cancel()
    await asyncio.wait([running])
    assert drained == [0, 50]
