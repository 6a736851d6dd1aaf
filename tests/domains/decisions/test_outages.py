"""A decision says what went wrong on its way, waits for its models, and can be retried."""

from datetime import timedelta

import pytest

from contract.decisions import NewDecision
from contract.errors import Conflict
from contract.steps import DecisionRef, WaitingForModel
from contract.wording import decision_wording
from domains.decisions import service as decisions
from domains.decisions.queries import read_decision
from domains.decisions.service import retry
from domains.decisions.steps import DecisionSteps
from substrate.db.log import appending
from tests.support.brokers import entry
from tests.support.provider import Raw, scores, usual_reply
from tests.support.stepped_world import see_through, stepped_world
from tests.support.store import scripted_settings

OPTIONS = ["Kafka", "SQS"]


@pytest.fixture
async def room(store, provider, clock):
    settings = scripted_settings(provider.url, committee={"seats": 3, "rounds": 1})
    async with stepped_world(store, settings) as made:
        yield made


async def ask(store):
    async with appending(store.owner) as log:
        return await decisions.ask(
            log.connection, NewDecision(question="Which queue?", options=OPTIONS)
        )


async def attempt(room, decision):
    """One try at all that is left, as Temporal would make it."""
    deciding = DecisionSteps(room.store.broker, room.broker, patience=timedelta(minutes=30))
    await room.broker.tend()
    try:
        await see_through(deciding, DecisionRef(decision=decision))
    except* WaitingForModel:
        pass
    async with room.store.owner.snapshot() as connection:
        return await read_decision(connection, decision, "")


def asked_for(provider, purpose):
    return [call.purpose for call in provider.calls].count(purpose)


async def test_it_waits_out_an_outage_and_says_why(room, store, provider, clock):
    provider.script("scores", Raw({}, 503))
    waiting = await attempt(room, decision := await ask(store))
    assert (waiting.status, waiting.waiting.reason) == ("deliberating", "unreachable")
    assert waiting.waiting.until == clock.at + timedelta(minutes=30)
    provider.script("scores", usual_reply)
    clock.advance(minutes=10)
    decided = await attempt(room, decision)
    assert (decided.status, decided.waiting, decided.blocked) == ("decided", None, ())
    assert asked_for(provider, "remark") == 3


@pytest.mark.parametrize("status", [504, 402, 401])
async def test_a_timeout_or_a_refused_key_is_waited_out_too(room, store, provider, clock, status):
    provider.script("scores", Raw({}, status))
    assert (await attempt(room, decision := await ask(store))).waiting
    provider.script("scores", usual_reply)
    clock.advance(minutes=10)
    assert (await attempt(room, decision)).status == "decided"


async def test_a_model_that_another_voted_for_is_named(store, provider):
    provider.script(
        "scores", lambda c: Raw({}, 429) if c.body["model"] == "two" else usual_reply(c)
    )
    settings = scripted_settings(provider.url, models=[entry("one"), entry("two")])
    async with stepped_world(store, settings) as room:
        decided = await room.decide("Which queue?", options=OPTIONS, seats=4)
    assert decision_wording.stood_in_for("scripted/two") in decided["notes"]


async def test_one_that_is_asked_during_an_outage_waits_too(room, store, provider, clock):
    provider.stop()
    await attempt(room, await ask(store))
    assert await store.events("model.lost")
    assert (await attempt(room, decision := await ask(store))).waiting.reason == "unreachable"
    provider.start()
    clock.advance(minutes=10)
    assert (await attempt(room, decision)).status == "decided"


async def test_past_its_deadline_it_fails_and_a_retry_pays_only_for_the_rest(
    room, store, provider, clock
):
    provider.script("scores", Raw({}, 503))
    await attempt(room, decision := await ask(store))
    clock.advance(minutes=31)
    assert (await attempt(room, decision)).status == "failed"
    provider.script("scores", usual_reply)
    clock.advance(hours=1)
    await retry(store.owner, decision)
    decided = await attempt(room, decision)
    assert (decided.status, len(decided.votes), asked_for(provider, "remark")) == ("decided", 3, 3)
    with pytest.raises(Conflict, match="no result"):
        await retry(store.owner, decision)


async def test_with_no_remark_it_says_that_there_was_no_debate(room, provider):
    provider.script("remark", Raw({}, 429))
    decided = await room.decide("Which queue?", options=OPTIONS)
    assert (decided["status"], len(decided["blocked"])) == ("decided", 3)
    assert decision_wording.NO_DEBATE in decided["notes"]


async def test_options_that_every_seat_dislikes_are_ranked_and_none_is_called_good(room, provider):
    provider.script("scores", lambda call: scores(call, {"Kafka": -9, "SQS": -5}.get))
    decided = await room.decide("Which queue?", options=OPTIONS)
    assert (decided["doubt"], "winner" in decided) == ("none_is_good", False)
    assert [each["option"] for each in decided["ranking"]] == ["SQS", "Kafka"]
    provider.script("scores", lambda call: scores(call, {"Kafka": -9, "SQS": -2}.get))
    assert decision_wording.LEAST_BAD in (await room.decide("Which?", options=OPTIONS))["notes"]


@pytest.mark.parametrize(("lines", "is_cut"), [(9000, False), (33_000, True)])
async def test_a_model_that_could_not_sit_is_named_and_an_excerpt_is_called_one(
    store, provider, lines, is_cut
):
    models = [entry("small", context_tokens=8192), entry("large", context_tokens=100_000)]
    context = [{"name": "long", "text": "So it goes.\n" * lines}]
    async with stepped_world(store, scripted_settings(provider.url, models=models)) as room:
        decided = await room.decide("Which queue?", options=OPTIONS, context=context, seats=3)
    assert decided["models"] == ["scripted/large"]
    assert decision_wording.absent("scripted/small", "too_small") in decided["notes"]
    assert {"only an excerpt" in call.prompt for call in provider.calls} == {is_cut}
