"""A model that opts into log-probabilities is asked for its odds, and never for a number."""

import pytest

from contract.wording import thought_wording
from tests.support.provider import completion, odds
from tests.support.stepped_world import stepped_world
from tests.support.store import scripted_settings


def prose(call):
    return completion("Dig up the lawn." if "Restate" in call.prompt else " Think of the shade.")


@pytest.fixture
async def small(store, provider):
    provider.script("prose", prose)
    settings = scripted_settings(
        provider.url, model={"capabilities": ["logprobs"]}, committee={"seats": 3, "rounds": 1}
    )
    async with stepped_world(store, settings) as stepped:
        yield stepped


async def sit(small, text, kind="proposal", form=None):
    thought = await small.store.pool(text, kind, form=form)
    await small.run_tick(rounds=1)
    return await small.read(thought)


@pytest.mark.parametrize(
    ("kind", "reply", "stance"),
    [
        ("proposal", odds(**{"for": -0.5, "against": -2.5}), 2),
        ("proposal", odds(**{"for": -19, "Against": -0.1}), -10),
        ("proposal", odds(**{"for": -1, "against": -1}), 0),
        # A word that is not listed is taken to be as likely as the last one that is.
        ("change", odds(**{"for": -0.5, "fine": -3.5}), 3),
        ("question", odds(yes=-3.5, no=-0.5), -3),
    ],
)
async def test_a_stance_is_read_from_the_odds_after_the_reason(
    small, provider, kind, reply, stance
):
    provider.script("odds", reply)
    thought = await sit(small, "Should we plant a park", kind)
    assert {(vote.stance, vote.rationale.unquoted) for vote in thought.votes} == {
        (stance, "Think of the shade.")
    }
    asked_for_odds = [call.prompt for call in provider.calls if call.purpose == "odds"]
    assert [': "Think of the shade."' in prompt for prompt in asked_for_odds] == [True] * 3
    assert not any("response_format" in call.body for call in provider.calls)


async def test_a_proposal_is_restated_once_and_no_seat_sees_its_tone(small, provider):
    provider.script("odds", odds(**{"for": -1, "against": -4}))
    await sit(small, "Let's lovingly refresh the dear old lawn")
    first, *others = (call.prompt for call in provider.calls)
    assert "dear old lawn" in first
    assert len(others) == 3 * 3
    assert all("dear old" not in prompt and '"Dig up the lawn."' in prompt for prompt in others)


async def test_a_complaint_about_the_display_is_restated_as_a_change_to_a_page(small, provider):
    await small.store.pool("I cannot tell who is winning", "change")
    await small.store.sql("UPDATE thoughts SET about = 'observatory'")
    await small.converse(await small.convene(), 1)
    restating = provider.calls[0].prompt
    assert "change to that page" in restating
    assert restating.endswith('"I cannot tell who is winning"')


async def test_seats_speak_in_turn_and_each_answers_the_one_before(small, provider):
    provider.script("odds", odds(**{"for": -1, "against": -4}))
    thought = await sit(small, "Plant a park")
    speakers = [remark.agent for remark in thought.conversation]
    assert [remark.to for remark in thought.conversation] == [None, *speakers[:2]]
    assert sum(" said: " in call.prompt for call in provider.calls) == 2


async def test_an_open_question_is_answered_in_words(small, provider):
    provider.script("odds", odds(yes=-1, no=-3))
    thought = await sit(small, "What makes a park good?", "question", "open")
    assert (thought.status, thought.answer.text.unquoted) == ("answered", "Think of the shade.")
    assert thought_wording.state_of(thought) == "Answered: in words, with no sides to count."
    assert "Are you sure" in provider.calls[-1].prompt


@pytest.mark.parametrize("reply", [odds(purple=-1), completion("for")])
async def test_without_odds_no_vote_is_made_up(small, provider, reply):
    provider.script("odds", reply)
    thought = await sit(small, "Plant a park")
    assert (thought.status, thought.votes) == ("pooled", None)
    assert {seat.blocked for seat in thought.committees[0].seats} == {"invalid_reply"}
