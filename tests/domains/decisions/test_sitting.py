"""Seats record their acts in batches, and each act still counts once."""

import asyncio

import pytest

from contract.decisions import NewDecision
from contract.steps import Acted, DecisionRef, DecisionSync, DecisionTurn
from domains.decisions.deliberation import NewAct, NewScores, OpenDecision
from domains.decisions.service import ask_as_owner
from domains.decisions.sitting import Sitting
from domains.decisions.steps import DecisionSteps
from tests.support.brokers import until
from tests.support.provider import Gate
from tests.support.stepped_world import stepped_world
from tests.support.store import scripted_settings


@pytest.fixture
async def deciding(store, provider):
    settings = scripted_settings(provider.url, committee={"seats": 3})
    async with stepped_world(store, settings) as room:
        yield DecisionSteps(store.broker, room.broker)


@pytest.fixture
async def ref(store, deciding):
    new = NewDecision(question="Which queue?", options=["Kafka", "SQS"])
    await deciding.convene(made := DecisionRef(decision=await ask_as_owner(store.owner, new)))
    return made


def turn(ref, seat, number=0):
    return DecisionTurn(decision=ref.decision, seat=seat, round=number)


def scores(ref, seat, score):
    vote = {"scores": [score, 0], "rationale": "So it is."}
    return NewScores(turn(ref, seat), {"model": "m", "family": "f"}, vote, [{"score": score}])


async def test_of_two_attempts_at_one_act_the_first_is_kept(store, ref):
    sitting = Sitting(store.broker, ref.decision)
    said = [(1, "first"), (0, "other"), (1, "second")]
    acts = [NewAct(turn(ref, seat, 1), "discuss", {"text": text}) for seat, text in said]
    assert await asyncio.gather(*map(sitting.record, acts)) == [True, True, False]
    assert not await sitting.record(acts[2])
    assert [act.act["text"] for act in (await sitting.read()).state.acts] == ["other", "first"]


async def test_a_seat_that_votes_twice_in_one_batch_has_one_commitment(store, ref):
    sitting = Sitting(store.broker, ref.decision)
    given = [scores(ref, 1, 5), scores(ref, 1, -5), scores(ref, 0, 2)]
    assert await asyncio.gather(*map(sitting.seal, given)) == [True, False, True]
    assert not await sitting.seal(scores(ref, 0, 9))
    state = (await sitting.read()).state
    assert [act.act["scores"][0] for act in state.of_step("score")] == [2, 5]
    assert [act.act["citations"] for act in state.of_step("cite")] == [
        [{"score": 2}],
        [{"score": 5}],
    ]
    logged = [event.payload["commitment"] for event in await store.events("decision.voted")]
    assert logged == [act.act["commitment"] for act in reversed(state.of_step("score"))]


async def test_no_vote_is_taken_once_it_has_closed(store, deciding, ref):
    sitting = Sitting(store.broker, ref.decision)
    await deciding.close(ref)
    assert (await sitting.seal(scores(ref, 0, 5)), await sitting.read()) == (False, None)
    assert not await store.events("decision.voted")


async def test_a_step_that_runs_twice_gives_the_same_answer_for_one_call(deciding, ref, provider):
    spoken = [await deciding.discuss(turn(ref, 0, 1)) for _ in range(2)]
    voted = [await deciding.score(turn(ref, 0)) for _ in range(2)]
    assert [each.act for each in spoken + voted] == ["spoke", "spoke", "voted", "voted"]
    assert [call.purpose for call in provider.calls] == ["remark", "scores"]


async def test_a_seat_that_fails_among_others_is_left_over_and_spoils_none_of_their_turns(
    deciding, ref, provider, monkeypatch
):
    brief = OpenDecision.brief

    def broken_for_one(decision, step, seat, *rest):
        if seat == 1:
            raise LookupError
        return brief(decision, step, seat, *rest)

    sync = DecisionSync(**ref.wire(), act="vote", seats=(0, 1, 2))
    voted = Acted(act="voted")
    with monkeypatch.context() as patch:
        patch.setattr(OpenDecision, "brief", broken_for_one)
        assert (await deciding.act_together(sync)).acts == (voted, None, voted)
    assert (await deciding.act_together(sync)).acts == (voted, voted, voted)
    assert [call.purpose for call in provider.calls] == ["scores"] * 3


async def test_past_the_limit_of_shared_steps_every_seat_is_left_to_its_own(
    deciding, ref, provider, monkeypatch
):
    monkeypatch.setattr("domains.decisions.steps.SHARED_STEPS_MAX", 1)
    provider.script("remark", gate := Gate(0))
    first, second = (DecisionSync(**ref.wire(), act="speak", seats=(0, 1), round=n) for n in (1, 2))
    speaking = asyncio.create_task(deciding.act_together(first))
    await until(gate.holding.is_set)
    assert (await deciding.act_together(second)).acts == (None, None)
    gate.open()
    assert all((await speaking).acts)
    assert all((await deciding.act_together(second)).acts)
