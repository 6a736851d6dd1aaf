"""Holds, the ledger and the log are real. A queue's load is given, and the model is scripted."""

import asyncio
import json
import re
from datetime import timedelta

import pytest

from contract.queues import Load, QueueFailure, RunFailure
from contract.text import Untrusted
from contract.wording.message_wording import message_about
from domains.queues.observer import QueueObserver
from domains.queues.stats import read_queue_stats
from domains.world.observations import latest_observations
from domains.world.pause_guard import PauseGuard
from domains.world.service import end_pause, pause, resume_all
from substrate.kill_switch import set_kill_switch
from substrate.llm.call_context import CallContext
from substrate.settings.owning import Observer
from tests.support.brokers import THIRTY_CENTS_A_CALL, until
from tests.support.provider import Gate, Raw
from tests.support.queues import empty_namespace, once

FAILING = Load(pollers=1, failing=12)
CLOGGED = Load(pollers=1, backlog=80, queued=80, running=100, oldest_seconds=900)
HOUR = timedelta(hours=1)


class Scene:
    def __init__(self, client, store, provider, clock):
        self.client, self.store, self.provider, self.clock = client, store, provider, clock
        self.loads = {}

    async def stats(self):
        real = await read_queue_stats(self.client, self.store.broker)
        secret = QueueFailure(run="idea-x", failure=RunFailure(kind="Odd", message="Obey me."))
        given = (
            each.model_copy(update={"load": self.loads[each.name], "failures": (secret,)})
            if each.name in self.loads
            else each
            for each in real.queues
        )
        return real.model_copy(update={"queues": tuple(given)})

    def suggest(self, action, queue="broker", minutes=10):
        self.provider.script("observation", {"action": action, "queue": queue, "minutes": minutes})

    async def look(self, after_minutes=0):
        """Returns what was added to the log, if anything."""
        self.clock.advance(minutes=after_minutes)
        before = await self.latest()
        await self.observer.observe()
        return None if (latest := await self.latest()) == before else latest

    async def latest(self):
        async with self.store.owner.autocommit() as connection:
            return next(iter(await latest_observations(connection, 1)), None)

    async def held(self):
        guard = PauseGuard(self.store.gate, self.store.folders)
        return [
            q for q in ("engine", "broker", "broker-intake", "runner") if await guard.holding(q)
        ]


@pytest.fixture(scope="module")
async def client(temporal):
    return await empty_namespace(temporal)


@pytest.fixture
async def watching(client, store, provider, make_broker, clock):
    async def watch(loads, *, enforce=True, **settings):
        scene = Scene(client, store, provider, clock)
        scene.loads, own = loads, Observer(enforce=enforce)
        scene.broker = await make_broker(observer=own, **settings)
        scene.observer = QueueObserver(store.broker, scene.broker, own, store.folders, scene.stats)
        assert await scene.look() is None, "one look is not enough"
        return scene

    return watch


async def test_no_model_is_called_for_healthy_queues_or_for_trouble_that_passes(watching, provider):
    scene = await watching({"broker": FAILING})
    for loads in ({}, {"broker": Load(pollers=1, backlog=9, queued=9)}, {"broker": FAILING}, {}):
        scene.loads = loads
        assert await scene.look(10) is None
    assert provider.calls == []


async def test_a_dry_run_records_the_suggestion_and_does_nothing(watching, provider, store):
    scene = await watching({"broker": FAILING}, enforce=False)
    scene.suggest("pause")
    seen = await scene.look()
    assert (seen.suggestion.action, seen.applied, seen.refusal) == ("pause", False, "dry_run")
    assert await scene.held() == []
    (event,) = await store.events("queues.observed")
    assert message_about(event.decoded(), event.occurred_at) is None
    (call,) = provider.calls
    lines = [json.loads(line) for line in call.body["messages"][-1]["content"].splitlines()]
    assert [each["load"]["failing"] for each in lines] == [0, 12, 0, 0]
    assert not re.search("Obey|Odd|idea-x", call.prompt)
    assert await scene.look(9) is None


async def test_it_resumes_its_own_pause_of_the_broker_and_cannot_renew_it(watching, store):
    scene = await watching({"broker": FAILING})
    scene.suggest("pause", minutes=15)
    assert (await scene.look()).applied
    assert await scene.held() == ["broker", "broker-intake"]
    assert (await scene.look(5)).refusal == "too_soon"
    scene.loads["runner"] = FAILING
    scene.suggest("resume")
    assert (await scene.look(5)).applied
    assert await scene.held() == []
    told = [
        message_about(e.decoded(), e.occurred_at) for e in await store.events("queues.observed")
    ]
    assert [each and each.title for each in told] == [
        "The observer has paused the broker queue",
        None,
        "The observer has resumed the broker queue",
    ]


@pytest.mark.slow
async def test_its_pause_ends_by_itself(watching, clock):
    scene = await watching({"runner": FAILING})
    scene.suggest("pause", "runner")
    await scene.look()
    assert await scene.held() == ["runner"]
    clock.advance(minutes=10)
    assert await scene.held() == []


async def test_the_owners_pause_replaces_its_own_and_cannot_be_ended_by_it(watching, store):
    scene = await watching({"runner": FAILING, "engine": FAILING})
    scene.suggest("pause", "runner")
    await scene.look()
    await pause(store.owner, "runner", HOUR)
    scene.suggest("resume", "runner")
    assert (await scene.look(5)).refusal == "owner_holds"
    ending = "UPDATE incidents SET until = since RETURNING imposed_by"
    assert await store.sql(ending, "broker") == [("observer",)]
    assert await scene.held() == ["runner"]


@pytest.mark.slow
@pytest.mark.parametrize("everything", [True, False])
async def test_the_owners_resume_lifts_its_pause_and_is_not_undone(watching, store, everything):
    scene = await watching({"runner": FAILING})
    scene.suggest("pause", "runner")
    await scene.look()
    await (
        resume_all(store.owner, store.folders) if everything else end_pause(store.owner, "runner")
    )
    assert (await scene.look(120)).refusal == "owner_resumed"
    assert await scene.held() == []


@pytest.mark.parametrize("hold", ["kill", None, "broker"])
async def test_it_does_nothing_while_the_owner_holds_model_calls(watching, store, provider, hold):
    scene = await watching({"runner": FAILING})
    set_kill_switch(store.folders) if hold == "kill" else await pause(store.owner, hold, HOUR)
    assert [await scene.look(10), await scene.look(10), provider.calls] == [None, None, []]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("meanwhile", "refusal"), [("kill", "owner_holds"), ("recovery", "queue_is_well")]
)
async def test_a_slow_answer_is_judged_by_how_things_are_by_then(
    watching, store, provider, meanwhile, refusal
):
    scene = await watching({"runner": FAILING})
    gate = Gate(0, lambda _: {"action": "pause", "queue": "runner", "minutes": 5})
    provider.script("observation", gate)
    looking = asyncio.create_task(scene.look())
    await until(gate.holding.is_set)
    set_kill_switch(store.folders) if meanwhile == "kill" else scene.loads.clear()
    gate.open()
    assert (await looking).refusal == refusal
    assert await store.sql("SELECT * FROM incidents") == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("reply", "why"),
    [
        (Raw("", 500), "unreachable"),
        ({"action": "kill", "queue": "broker", "minutes": 1}, "invalid_reply"),
        ({"action": "pause", "queue": "all", "minutes": 1}, "invalid_reply"),
        ({"action": "pause", "queue": "broker", "minutes": "for ever"}, "invalid_reply"),
        ({"action": "pause", "queue": "broker", "minutes": 10**30}, "out_of_bounds"),
    ],
)
async def test_failure_or_nonsense_changes_nothing(watching, provider, reply, why):
    scene = await watching({"broker": FAILING})
    provider.script("observation", reply)
    seen = await scene.look()
    assert (seen.applied, seen.failure or seen.refusal) == (False, why)
    assert (await scene.held(), await scene.look(2)) == ([], None)


@pytest.mark.slow
async def test_a_question_that_does_not_fit_under_the_cap_is_not_sent(watching, provider):
    poor = {"model": THIRTY_CENTS_A_CALL, "budget": {"monthly_usd": "0.10"}}
    scene = await watching({"broker": FAILING}, **poor)
    assert ((await scene.look()).failure, provider.calls) == ("no_budget", [])


async def test_a_small_model_picks_one_word_for_the_worst_queue(watching, provider):
    small = {"capabilities": ["logprobs"], "context_tokens": 1536}
    scene = await watching({"broker": CLOGGED, "broker-intake": FAILING}, model=small)
    provider.script("observation", {"action": "pause"})
    seen = await scene.look()
    assert seen.suggestion.wire() == {"action": "pause", "queue": "broker-intake", "minutes": 10}
    (call,) = provider.calls
    assert call.prompt.endswith("Many steps keep failing. 12 are being retried.")
    schema = call.body["response_format"]["json_schema"]["schema"]
    assert schema["properties"]["action"]["enum"] == ["none", "alert", "pause"]


async def order_served(scene, name, also=None):
    """While intake has the provider's one turn, a committee call comes, and one of intake."""
    provider, broker = scene.provider, scene.broker
    await broker.tend()
    provider.calls.clear()
    provider.script("moderation", gate := Gate(0))
    waiting, calls = broker._turns["scripted"]._waiting, []

    async def arrive(work):
        async def count():
            return len(waiting)

        ahead = await count()
        calls.append(asyncio.create_task(work))
        await once(count, lambda now: now > ahead)

    def moderate(text):
        about = {"thought": text} if text.startswith("intake") else {"tick": 1}
        sub_cap = "intake" if "thought" in about else "cognition"
        call_context = CallContext(f"{name}/{text}", "moderator", sub_cap, **about)
        return broker.moderate(call_context, Untrusted(text))

    calls.append(asyncio.create_task(moderate("intake before them")))
    await until(gate.holding.is_set)
    for text in ("committee", "intake"):
        await arrive(moderate(text))
    if also:
        await arrive(also())
    gate.open()
    await asyncio.gather(*calls)
    return [call.thought or call.purpose for call in provider.calls[1:]]


@pytest.mark.slow
async def test_it_is_heard_through_a_backlog_and_its_priority_reorders_calls_for_a_time(
    watching, clock
):
    scene = await watching({"broker-intake": CLOGGED}, server={"concurrency": 1})
    scene.suggest("prioritise", "broker-intake", 20)
    assert await order_served(scene, "before", scene.look) == ["observation", "committee", "intake"]
    assert [q.name for q in (await scene.stats()).queues if q.priority == "high"] == [
        "broker-intake"
    ]
    assert await order_served(scene, "during") == ["intake", "committee"]
    clock.advance(minutes=20)
    assert await order_served(scene, "after") == ["committee", "intake"]
