"""A real broker, gate and inference host in one process. Rows are aged instead of waited for."""

import asyncio
import ssl
from contextlib import AsyncExitStack
from dataclasses import dataclass
from datetime import timedelta

import grpc
import pytest
from sqlalchemy.exc import DBAPIError

from contract.inference import Answer, Job, Progress, Pull
from contract.text import Untrusted
from domains.world import service as world
from domains.world.pause_guard import Held, PauseGuard
from human42.stack.ports import free_port
from substrate.gate import jobs, protocol
from substrate.gate.authority import Authority, serial_of
from substrate.gate.client import open_channel
from substrate.gate.identity import Identity
from substrate.gate.inference import InferenceService
from substrate.gate.model_server import ModelServer
from substrate.gate.puller import JobPuller
from substrate.gate.server import make_gate
from substrate.kill_switch import set_kill_switch
from substrate.llm.call_context import CallContext
from tests.support.brokers import ALLOWED, charges, moderate, until
from tests.support.provider import Gate, Raw, completion, usual_reply

ANSWERED = ("scripted/script-1", None)


@dataclass
class Hosts:
    store: object
    authority: Authority
    address: str
    stack: AsyncExitStack

    async def channel(self, name):
        identity = Identity.read(self.authority.ensure(name, "inference"))
        return await self.stack.enter_async_context(open_channel(self.address, identity))

    async def start(self, name, provider):
        server = await self.stack.enter_async_context(ModelServer(provider.url))
        working = asyncio.create_task(JobPuller(await self.channel(name), server).work())
        self.stack.callback(working.cancel)
        await self.seen(name)
        return working

    async def seen(self, name):
        async with self.store.gate.autocommit() as connection:
            await jobs.show_host(connection, name)

    async def call(self, name, method, message):
        call = (await self.channel(name)).unary_unary(method)
        return await call(message.model_dump_json().encode(), wait_for_ready=True)


@pytest.fixture
async def hosts(store):
    authority, address = Authority(store.folders.certs), f"127.0.0.1:{free_port()}"
    authority.ensure("gate", "gate")
    async with AsyncExitStack() as stack:
        stack.push_async_callback((listener := jobs.JobListener(store.gate)).close)
        methods = InferenceService(
            store.gate, listener, PauseGuard(store.gate, store.folders)
        ).methods
        await (gate := make_gate(authority, address, {"inference": methods})).start()
        stack.push_async_callback(gate.stop, None)
        yield Hosts(store, authority, address, stack)


def dialling_in(**server):
    return {
        "server": {"base_url": "", "hosts": ["one", "two"], **server},
        "broker": {"attempts": 1},
    }


async def test_a_job_whose_host_vanishes_goes_to_another_and_is_recorded_once(
    hosts, make_broker, provider, store
):
    broker = await make_broker(**dialling_in())
    await hosts.seen("one")
    asking = asyncio.create_task(moderate(broker))
    first = Job.model_validate_json(await hosts.call("one", protocol.PULL_JOB, Pull()))
    refusal = Answer(lease=first.lease, status=200, reply='{"class": "hate"}')
    assert await hosts.call("two", protocol.ANSWER_JOB, refusal) != protocol.HELD

    provider.script("moderation", held := Gate(0))
    await store.sql("UPDATE jobs SET leased_until = now()")
    await hosts.start("two", provider)
    await until(held.holding.is_set)
    late = Progress(lease=first.lease, loading=False)
    assert await hosts.call("one", protocol.RENEW_JOB, late) != protocol.HELD
    assert await hosts.call("one", protocol.ANSWER_JOB, refusal) != protocol.HELD
    held.open()
    assert await asking == ANSWERED
    assert (await charges(store), await store.sql("TABLE jobs")) == ([("ok", 0)], [])


async def test_with_its_last_host_gone_a_call_is_an_outage_and_the_model_comes_back(
    hosts, make_broker, provider, store
):
    broker = await make_broker(**dialling_in())
    await hosts.seen("one")
    asking = asyncio.create_task(moderate(broker))
    await hosts.call("one", protocol.PULL_JOB, Pull())
    await store.sql("UPDATE jobs SET leased_until = now()")
    await store.sql("UPDATE presence SET seen_at = now() - interval '1 minute'")
    assert await asking == "unreachable"
    await hosts.start("one", provider)
    await broker.tend()
    assert [e.type for e in await store.events("model.lost", "model.recovered")] == [
        "model.lost",
        "model.recovered",
    ]


async def test_loading_a_model_runs_up_no_timeout_and_a_loaded_one_that_hangs_does(
    hosts, make_broker, provider, store
):
    broker = await make_broker(**dialling_in(timeout_seconds=0.1))
    await hosts.start("one", provider)

    async def heartbeats(count):
        leases = set()
        while len(leases) <= count:
            leases |= set(await store.sql("SELECT leased_until FROM jobs WHERE handing > 0"))
            assert not asking.done()
            await asyncio.sleep(0.1)

    # As llama.cpp does it, and then as Ollama does.
    silent, told = Gate(0), [Raw({"error": {"message": "Loading model"}}, 503)]
    provider.script("moderation", lambda call: told.pop() if told else silent(call))
    asking = asyncio.create_task(moderate(broker))
    await heartbeats(3)
    silent.open()
    assert await asking == ANSWERED

    provider.script("moderation", hanging := Gate(0))
    assert await moderate(broker, "again") == "timeout"
    hanging.open()
    assert await charges(store) == [("ok", 0), ("timeout", 0)]


async def test_after_a_kill_a_waiting_job_is_withdrawn_and_none_is_handed_out(
    hosts, make_broker, store
):
    broker = await make_broker(**dialling_in())
    await hosts.seen("one")
    asking = asyncio.create_task(moderate(broker))
    while not await store.sql("TABLE jobs"):
        assert not asking.done()
    set_kill_switch(store.folders)
    with pytest.raises(Held):
        await asking
    async with store.broker.autocommit() as connection:
        await jobs.add_job(connection, "a", ["one"], "broker", "model", "{}")
    assert await hosts.call("one", protocol.PULL_JOB, Pull()) == b""
    assert await store.events("model.lost") == []


async def test_a_pause_of_intake_holds_its_waiting_jobs_and_no_others(hosts, make_broker, store):
    broker = await make_broker(**dialling_in())
    await hosts.seen("one")
    call_context = CallContext(
        "key", "moderator", "intake", thought=await store.submit("Plant a park")
    )
    asking = asyncio.create_task(broker.moderate(call_context, Untrusted("Plant a park")))
    while not await store.sql("TABLE jobs"):
        assert not asking.done()
    await world.pause(store.owner, "broker-intake", timedelta(hours=1))
    async with store.broker.autocommit() as connection:
        for job, queue in (("held", "broker-intake"), ("free", "broker")):
            await jobs.add_job(connection, job, ["one"], queue, "model", "{}")
    pulled = Job.model_validate_json(await hosts.call("one", protocol.PULL_JOB, Pull()))
    assert pulled.lease.job == "free"
    with pytest.raises(Held):
        await asking


async def test_a_servers_failures_keep_their_meaning_through_the_gate(hosts, make_broker, provider):
    broker = await make_broker(**dialling_in())
    await hosts.start("one", provider)
    replies = {
        "too_long": Raw({"error": {"type": "exceed_context_size_error"}}, 400),
        "rate_limited": Raw({"error": {"code": 429}}),
        "rejected": completion("x" * 2 * protocol.PUT_MAX_BYTES),
        "invalid_reply": Raw("\0not JSON"),
    }
    for failure, reply in replies.items():
        provider.script("moderation", reply)
        assert await moderate(broker, failure) == failure
    provider.script("moderation", usual_reply)
    assert await moderate(broker) == ANSWERED


async def test_a_host_gets_only_its_own_wanted_jobs_and_the_loaded_models_first(hosts, store):
    async with store.broker.autocommit() as connection:
        for job, host, model in ("a1x", "b2x", "c1y", "d1y"):
            await jobs.add_job(connection, job, [host], "broker", model, "{}")
    await store.sql("UPDATE jobs SET wanted_until = now() WHERE id = 'd'")
    async with store.gate.autocommit() as connection:
        claimed = [await jobs.claim_job(connection, "1", ["broker"], "y") for _ in range(3)]
        assert [job and job.lease.job for job in claimed] == ["c", "a", None]
        await jobs.answer_job(
            connection, "1", Answer(lease=claimed[0].lease, status=200, reply=ALLOWED)
        )
        await jobs.forget_unwanted_jobs(connection)
    assert await store.sql("SELECT id FROM jobs ORDER BY id") == [("a",), ("b",), ("c",)]
    assert await store.sql("SELECT * FROM unshipped WHERE table_name = 'jobs'") == []
    for role in ("gate", "engine", "api", "owner"):
        with pytest.raises(DBAPIError, match="permission denied"):
            await store.sql("SELECT reply FROM jobs", role)
    with pytest.raises(grpc.aio.AioRpcError, match="no valid Answer"):
        await hosts.call("one", protocol.ANSWER_JOB, Pull())


async def test_the_gate_shows_its_renewed_certificate_without_a_restart(hosts):
    client = hosts.authority.ensure("one", "inference")
    context = ssl.create_default_context(cafile=client / "ca.pem")
    context.load_cert_chain(client / "identity.pem")
    context.check_hostname = False
    context.set_alpn_protocols(["h2"])

    async def shown():
        _, writer = await asyncio.open_connection(*hosts.address.split(":"), ssl=context)
        certificate = writer.get_extra_info("ssl_object").getpeercert(binary_form=True)
        writer.transport.abort()
        return serial_of(ssl.DER_cert_to_PEM_cert(certificate).encode())

    ageing = hosts.authority.issue("gate", "gate", timedelta(days=1))
    assert await shown() == ageing.serial
    hosts.authority.renew_own()
    assert await shown() == hosts.authority.latest()["gate"].serial != ageing.serial
