"""What a provider refuses is worked round where it can be, and is shown to the owner otherwise."""

from contextlib import suppress

import pytest

from contract.errors import InvalidRequest
from contract.steps import WaitingForModel
from domains.operations.calls import read_calls, standing_refusals
from domains.operations.status import read_status
from substrate.llm.failures import NoAnswer
from substrate.settings.registry import pairs
from tests.support.brokers import ALLOWED, PAID, THIRTY_CENTS_A_CALL, entry, moderate
from tests.support.provider import Raw, completion, usual_reply
from tests.support.proxies import socks_proxy
from tests.support.stepped_world import stepped_world
from tests.support.store import scripted_settings
from tests.support.strict_providers import error

ANSWERED = ("scripted/script-1", None)
VIOLENT = '{"class": "violence"}'
GUARDRAIL = error(403, "Blocked by a guardrail")


async def test_a_refused_limit_is_sent_by_its_newer_name_and_still_reserved(
    make_broker, store, provider
):
    refusal = error(400, "Unsupported parameter: 'max_tokens'", code="unsupported_parameter")
    provider.script("moderation", lambda c: refusal if "max_tokens" in c.body else usual_reply(c))
    broker = await make_broker(**PAID)
    assert [await moderate(broker), await moderate(broker, "next")] == [ANSWERED] * 2
    _, *taken = (call.body for call in provider.calls)
    assert [(b["max_completion_tokens"], b["reasoning_effort"]) for b in taken] == [
        (50, "none")
    ] * 2
    assert await store.sql("SELECT DISTINCT reserved_micros FROM calls") == [(300_000,)]


@pytest.mark.parametrize(
    "message",
    [
        {"content": "", "reasoning_content": ALLOWED},
        {"content": None, "reasoning": f"It is a park.</think>{ALLOWED}"},
        {"content": f'<thought>maybe {{"class":"violence"}}</thought>{ALLOWED}'},
        {"content": f'[THINK]maybe {{"class":"violence"}}[/THINK]\n{ALLOWED}'},
        {"content": f'maybe {{"class":"violence"}}</reasoning> <answer>{ALLOWED}</answer>'},
        {"content": f"<|START_THINKING|>{VIOLENT}<|END_THINKING|>{ALLOWED}"},
        {"content": f"<|thinking|>{VIOLENT}<|/thinking|><|begin_of_box|>{ALLOWED}<|end_of_box|>"},
        {"content": f"<final_thoughts>{VIOLENT}</final_thoughts>{ALLOWED}"},
        {"content": f"{ALLOWED}\n<think>Not {VIOLENT}.</think>"},
        {"content": f"<classification>{ALLOWED}</classification>"},
        {"content": f"<s>{ALLOWED}"},
    ],
)
async def test_the_answer_is_told_from_the_reasoning(make_broker, provider, message):
    provider.script("moderation", completion("", message=message))
    assert await moderate(await make_broker()) == ANSWERED


@pytest.mark.parametrize("purpose", ["moderation", "assessment"])
async def test_a_filter_that_refuses_harmless_words_too_is_an_outage(
    store, provider, clock, purpose
):
    provider.script(purpose, GUARDRAIL)
    async with stepped_world(store, scripted_settings(provider.url)) as room:
        thought = await store.submit("Plant a park")
        for _ in range(5):
            with suppress(WaitingForModel):
                await room.pool(thought)
            clock.advance(hours=1)
            await room.broker.tend()
        assert (await room.read(thought)).status == "received"
        assert len(await store.events("model.lost")) == 1
        async with store.owner.snapshot() as connection:
            (quoted,) = await standing_refusals(connection)
        assert quoted.error.unquoted == "Blocked by a guardrail"
        provider.script(purpose, usual_reply)
        clock.advance(hours=1)
        await room.broker.tend()
        await room.pool(thought)
        assert (await room.read(thought)).status == "pooled"


async def test_a_model_that_refuses_only_votes_is_quoted_and_set_aside(store, provider, clock):
    refusal = error(400, "This schema is too deep.")
    provider.script("vote", lambda c: refusal if c.body["model"] == "one" else usual_reply(c))
    settings = scripted_settings(provider.url, models=[entry("one"), entry("two")])
    async with stepped_world(store, settings) as room:
        thought = await store.pool("Plant a park")
        await room.run_tick()
        assert (await room.read(thought)).status == "graduated"
        async with store.owner.snapshot() as connection:
            (standing,) = await standing_refusals(connection)
            calls = await read_calls(connection, store.folders.archive, thought)
        assert (standing.purpose, standing.error.unquoted) == ("vote", "This schema is too deep.")
        assert {call.outcome for call in calls} == {"ok", "rejected"}
        assert all("Plant a park" in call.prompt[-1].content.unquoted for call in calls)
        with pytest.raises(NoAnswer) as probed:
            await room.broker.probe(room.broker.models[0], every_kind=True)
        assert probed.value.call == "vote"
        for _ in range(2):
            clock.advance(hours=1)
            await room.broker.tend()
    async with store.api.snapshot() as connection:
        states = [model.state for model in (await read_status(connection)).models]
    assert states == ["lost", "ok"]


async def test_the_owner_cannot_read_a_vote_from_its_call_before_the_reveal(store, provider):
    async def replies():
        async with store.owner.snapshot() as connection:
            return [
                bool(call.reply)
                for call in await read_calls(connection, store.folders.archive, thought)
            ]

    async with stepped_world(
        store, scripted_settings(provider.url, committee={"seats": 3})
    ) as room:
        thought, seats = await store.pool("Plant a park"), await room.convene()
        for seat in seats:
            await room.seat_steps.vote(seat)
        assert await replies() == [False] * 3
        await room.close(seats)
    assert await replies() == [True] * 3


async def test_one_model_that_overbills_leaves_the_rest_of_its_provider_in_use(
    make_broker, provider
):
    provider.script(
        "moderation", lambda c: completion(ALLOWED, (10, 51 if c.body["model"] == "one" else 5))
    )
    models = [entry(name, **THIRTY_CENTS_A_CALL) for name in ("one", "two")]
    broker = await make_broker(models=models, budget=PAID["budget"])
    answered = [(await moderate(broker, f"key {n}"))[0] for n in range(3)]
    assert answered == ["scripted/one", "scripted/two", "scripted/two"]


def test_the_embedded_fallback_moderates_only_where_nothing_else_does():
    def moderators(**model):
        settings = scripted_settings(model=model, embedded={"fallback": True})
        return [pair.card.provider for pair in pairs(settings) if "moderator" in pair.card.roles]

    assert (moderators(), moderators(roles=["agent"])) == (["scripted"], ["encoder"])


async def test_an_address_without_v1_is_found(make_broker, provider):
    provider.pages["/chat/completions"] = lambda body: Raw({}, 404)
    broker = await make_broker(server={"base_url": provider.url.removesuffix("/v1")})
    assert await moderate(broker) == ANSWERED


async def test_a_socks_proxy_is_used_and_one_that_cannot_be_is_named(
    make_broker, provider, monkeypatch
):
    for name in ("http", "https", "all", "no"):
        for spelling in (f"{name}_proxy", f"{name}_proxy".upper()):
            monkeypatch.delenv(spelling, raising=False)
    far = {"base_url": "http://models.test/v1"}
    async with socks_proxy(to_port=provider.port) as (port, asked_for):
        monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{port}")
        assert (await moderate(await make_broker(server=far)), asked_for) == (
            ANSWERED,
            ["models.test"],
        )
    monkeypatch.setenv("ALL_PROXY", "socks4://127.0.0.1:9")
    with pytest.raises(InvalidRequest, match="ALL_PROXY names"):
        await make_broker(server=far)
