"""Models that fail are set aside, others stand in within the lineage, and they come back."""

from contextlib import suppress

import pytest

from contract.errors import Conflict
from contract.steps import WaitingForModel
from domains.budget.model_states import resume_provider
from domains.operations.status import read_status
from substrate.db.log import appending
from tests.support.brokers import ALLOWED, PAID, charges, entry, moderate
from tests.support.provider import Raw, completion, usual_reply
from tests.support.stepped_world import stepped_world
from tests.support.store import scripted_settings

ANSWERED = ("scripted/script-1", None)


def failing(names, reply):
    return lambda call: reply if call.body["model"] in names else usual_reply(call)


async def types(store, *wanted):
    return [event.type for event in await store.events(*wanted)]


async def test_a_lost_provider_is_not_called_until_it_is_back(make_broker, store, provider):
    broker = await make_broker(**PAID)
    provider.stop()
    assert [await moderate(broker), await moderate(broker, "other")] == ["unreachable"] * 2
    await broker.tend()
    assert await charges(store) == [("unreachable", 0)] * 3
    provider.start()
    await broker.tend()
    assert await moderate(broker) == ANSWERED
    assert await types(store, "model.lost", "model.recovered") == ["model.lost", "model.recovered"]


async def test_the_next_model_answers_when_the_first_cannot(make_broker, provider):
    provider.script("moderation", failing({"one"}, Raw({}, 404)))
    broker = await make_broker(models=[entry("one"), entry("two")])
    assert [await moderate(broker), await moderate(broker)] == [("scripted/two", None)] * 2
    assert len(provider.calls) == 2


async def test_retry_after_is_honoured(make_broker, store, provider):
    replies = iter([Raw({}, 429, {"Retry-After": "1"})])
    provider.script("moderation", lambda call: next(replies, usual_reply(call)))
    assert await moderate(await make_broker()) == ANSWERED
    ((waited,),) = await store.sql("SELECT max(issued_at) - min(issued_at) FROM calls")
    assert waited.total_seconds() >= 1


async def test_a_long_retry_after_sets_the_model_aside_for_that_long(make_broker, provider, clock):
    provider.script("moderation", Raw({}, 429, {"Retry-After": "600"}))
    broker = await make_broker()
    await moderate(broker)
    provider.script("moderation", usual_reply)
    clock.advance(seconds=599)
    await broker.tend()
    assert (await moderate(broker, "early"), len(provider.calls)) == ("rate_limited", 1)
    clock.advance(seconds=2)
    await broker.tend()
    assert await moderate(broker, "late") == ANSWERED


async def test_an_error_inside_a_200_falls_back_within_the_lineage(store, provider):
    models = [entry("one"), entry("builder", roles=["agent", "implementer"]), entry("two")]
    provider.script("vote", failing({"one"}, Raw({"choices": None, "error": {"code": 429}})))
    async with stepped_world(store, scripted_settings(provider.url, models=models)) as stepped:
        thought = await store.pool("Plant a park")
        await stepped.run_tick()
        view = await stepped.read(thought)
    assert [vote.model for vote in view.votes] == ["scripted/two"] * 9
    on_one = sum(seat.model == "scripted/one" for seat in view.committees[0].seats)
    asked = [call.body["model"] for call in provider.calls]
    assert (asked.count("one"), asked.count("builder")) == (3 * on_one, 0)
    # Fallbacks say nothing of how a model suits an agent.
    assert await store.sql("SELECT sum(votes) FROM fits") == [(9 - on_one,)]


async def test_with_no_model_of_its_lineage_a_seat_is_blocked(store, provider):
    models = [entry("one"), entry("builder", roles=["implementer"])]
    provider.script("vote", failing({"one"}, Raw({}, 503)))
    async with stepped_world(store, scripted_settings(provider.url, models=models)) as stepped:
        thought = await store.pool("Plant a park")
        await stepped.run_tick()
        view = await stepped.read(thought)
    assert {seat.blocked for seat in view.committees[0].seats} == {"unreachable"}
    assert {call.body["model"] for call in provider.calls} == {"one"}


async def test_a_model_that_breaks_the_schema_is_failed_over_and_probed_later(
    store, provider, clock
):
    replies = iter(range(10**6))
    provider.script(
        "vote",
        lambda c: {} if c.body["model"] == "one" and next(replies) % 4 == 0 else usual_reply(c),
    )
    settings = scripted_settings(
        provider.url, models=[entry("one"), entry("two")], committee={"seats": 4}
    )
    async with stepped_world(store, settings) as stepped:

        async def voices():
            await store.pool(f"Idea {stepped.tick}")
            await stepped.run_tick()
            clock.advance(seconds=1)
            await stepped.broker.tend()
            return set((await store.events("tick.opened"))[-1].payload["assignment"])

        both = {"scripted/one", "scripted/two"}
        assert [await voices() for _ in range(11)] == [both] * 10 + [{"scripted/two"}]
        clock.advance(seconds=settings.broker.failover_seconds)
        await stepped.broker.tend()
        assert await voices() == both
    noted = await types(store, "model.demoted", "model.recovered")
    assert noted == ["model.demoted", "model.recovered"]


async def test_an_hourly_budget_is_never_passed(make_broker, provider, clock):
    broker = await make_broker(models=[entry("one", requests_per_hour=3), entry("two")])

    async def answering(label):
        return [(await moderate(broker, f"{label}{n}"))[0][9:] for n in range(5)]

    assert await answering("first") == ["one"] * 3 + ["two"] * 2
    clock.advance(minutes=59)
    await broker.tend()
    assert await answering("early") == ["two"] * 5
    clock.advance(minutes=2)
    await broker.tend()
    assert await answering("late") == ["one"] * 3 + ["two"] * 2


async def test_a_provider_that_overbills_is_suspended_until_the_owner_resumes_it(
    make_broker, store, provider
):
    provider.script("moderation", completion(ALLOWED, usage=(10, 51)))
    broker = await make_broker(**PAID)
    assert [await moderate(broker), await moderate(broker, "next")] == [ANSWERED, "suspended"]
    await broker.tend()
    assert await charges(store) == [("ok", 306_000)]
    async with store.api.snapshot() as connection:
        assert [model.state for model in (await read_status(connection)).models] == ["suspended"]
    async with appending(store.owner) as log:
        with pytest.raises(Conflict, match="Did you mean 'scripted/script-1'"):
            await resume_provider(log, "scriptd")
        await resume_provider(log, "scripted")
    assert await moderate(broker, "again") == ANSWERED


async def test_the_cost_of_a_vote_is_not_logged_while_its_ballot_is_open(store, provider):
    async with stepped_world(store, scripted_settings(provider.url, **PAID)) as stepped:
        thought = await store.pool("Plant a park")
        seats = await stepped.convene()
        for seat in seats:
            await stepped.seat_steps.vote(seat)
        await stepped.broker.tend()
        assert (await charges(store), (await stepped.read(thought)).cost_micros) == ([], 0)
        await stepped.close(seats)
    assert await charges(store) == [("ok", 120_000)] * 9


@pytest.mark.parametrize(
    ("reply", "reason"),
    [(Raw({"error": {"metadata": {"flagged_input": "x"}}}, 403), "filtered"), ({}, "unreadable")],
)
async def test_a_thought_that_a_sound_model_will_not_read_does_not_wait_for_ever(
    store, provider, clock, reply, reason
):
    provider.script("moderation", reply, "Baffle the moderator")
    async with stepped_world(store, scripted_settings(provider.url)) as stepped:
        thought = await store.submit("Baffle the moderator")
        for _ in range(5):
            with suppress(WaitingForModel):
                await stepped.moderate(thought)
            clock.advance(hours=1)
            await stepped.broker.tend()
        view = await stepped.read(thought)
    assert (view.expiry.reason, view.text) == (reason, None)
