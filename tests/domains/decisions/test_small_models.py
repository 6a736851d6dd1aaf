"""A small model reasons, then chooses in an option's own words, one seat at a time."""

import math
import re

import pytest

from contract.decisions import DecisionView, NewDecision
from contract.steps import Acted, DecisionRef, DecisionTurn
from contract.wording import decision_wording
from domains.decisions import service as decisions
from domains.decisions.steps import DecisionSteps
from substrate.db.log import appending
from tests.support.provider import completion, odds
from tests.support.stepped_world import stepped_world
from tests.support.store import scripted_settings


@pytest.fixture
def decide(store, provider):
    provider.script("prose", completion(" it is simple."))

    async def deciding(question="Which queue?", options=("Kafka", "SQS"), accuracy="0.85"):
        model = {"capabilities": ["logprobs"], "accuracy": accuracy}
        async with stepped_world(store, scripted_settings(provider.url, model=model)) as stepped:
            return await stepped.decide(question, options=options, seats=5)

    return deciding


def shown_first(call):
    return re.search(r'Options: "(\w+)"', call.prompt)[1]


async def test_two_seats_that_agree_in_both_orders_spare_the_rest(decide, provider):
    provider.script("odds", odds(SQS=-0.02, Kafka=-5))
    decided = await decide()
    assert (decided["winner"], [vote["scores"] for vote in decided["votes"]]) == (
        "SQS",
        [[0, 7]] * 2,
    )
    assert {shown_first(call) for call in provider.calls if call.purpose == "odds"} == {
        "Kafka",
        "SQS",
    }
    assert "spared the votes of 3 seats" in decided["notes"][0]
    # The chair's remark is its vote's reasoning, and is paid for once.
    assert decided["conversation"][0]["text"] == decided["votes"][0]["rationale"]
    assert (
        sum(call.purpose == "prose" and "Options:" in call.prompt for call in provider.calls) == 2
    )
    assert decided["recommendation"]["why"] == "Because it is simple."


async def test_a_model_that_takes_whatever_comes_first_names_no_winner(decide, provider):
    provider.script("odds", lambda call: odds(**{shown_first(call): -0.02}))
    decided = await decide()
    assert (decided["doubt"], "winner" in decided) == ("too_close", False)
    assert len(decided["votes"]) > 2


@pytest.mark.parametrize(
    ("word", "doubt"),
    [("Cannot", "notes_do_not_say"), ("Either", "too_close"), ("None", "none_is_good")],
)
async def test_it_can_say_why_there_is_no_winner(decide, provider, word, doubt):
    provider.script("odds", odds(**{word: -0.3, "SQS": -1.5}))
    decided = await decide()
    assert (decided["doubt"], len(decided["votes"])) == (doubt, 2)


async def test_options_that_begin_alike_are_told_apart_by_a_further_call(decide, provider):
    provider.script(
        "odds", lambda call: odds(bus=-0.01) if call.prompt.endswith('"The') else odds(The=-0.01)
    )
    assert (await decide(options=["The train", "The bus"]))["winner"] == "The bus"


@pytest.mark.parametrize(
    ("said", "form"),
    [
        ("choice: Kafka | SQS", "options"),
        ("choice: use Kafka | use SQS", "options"),
        ("choice: Kafka | Pigeons", "open"),
        ("choice: Kafka | SQS++", "open"),
        ("choice: Kafka | SQS | ???", "open"),
        ("yes or no", "yes_no"),
    ],
)
async def test_it_reads_a_form_and_brings_no_option_of_its_own(decide, provider, said, form):
    provider.script("odds", odds(Cannot=-0.1))
    provider.script("prose", completion(said))
    assert (await decide("Do we use Kafka or SQS?", ()))["form"] == form


@pytest.mark.parametrize(("doubt", "winner"), [(0.47, None), (0.4, None), (0.15, "SQS")])
async def test_a_choice_must_be_well_ahead_of_cannot_tell(decide, provider, doubt, winner):
    provider.script("odds", odds(SQS=math.log(1 - doubt), Cannot=math.log(doubt)))
    assert (await decide()).get("winner") == winner


async def test_a_model_too_weak_for_a_winner_says_so_and_claims_no_near_thing(decide, provider):
    provider.script("odds", odds(SQS=-0.02))
    decided = DecisionView.model_validate(await decide(accuracy="0.6"))
    assert (decided.winner, decided.recommendation) == (None, None)
    assert decision_wording.result(decided).startswith("No winner: these models are right too")
    assert decision_wording.NO_RECOMMENDATION not in decided.notes


async def test_a_vote_that_is_asked_for_again_still_says_that_it_settled_the_result(
    store, provider
):
    provider.script("prose", completion(" it is simple."))
    provider.script("odds", odds(SQS=-0.02))
    model = {"capabilities": ["logprobs"], "accuracy": "0.85"}
    async with stepped_world(store, scripted_settings(provider.url, model=model)) as stepped:
        deciding = DecisionSteps(store.broker, stepped.broker)
        async with appending(store.owner) as log:
            asked = await decisions.ask(
                log.connection, NewDecision(question="Which?", options=["Kafka", "SQS"])
            )
        await deciding.sit(DecisionRef(decision=asked))
        again = await deciding.score(DecisionTurn(decision=asked, seat=1))
    assert again == Acted(act="voted", settled=True)
